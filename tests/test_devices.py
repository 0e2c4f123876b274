"""The public calls on data that live on a GPU, or without one on four CPU devices.

`make test-gpu` runs this file, so it imports nothing beyond the library's needs, SciPy and pytest.
"""

import collections
import contextlib
import re

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal
from scipy import stats

import bayesjax as bj
from bayesjax.statistics.scatter import add_spread, spread_places
from tests.catalogue import CASES, assert_trees_close, cases, every_layout, outcome

ON_GPU = jax.default_backend() == "gpu"
KEY, BERNOULLI = jax.random.key(0), CASES["bernoulli"].model
several_devices = pytest.mark.skipif(jax.device_count() < 2, reason="there is one device")


def sharded(tree, axis_type=AxisType.Auto):
    mesh = jax.make_mesh((jax.device_count(),), ("all",), axis_types=(axis_type,))
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec("all")))


@contextlib.contextmanager
def only_flags_come_back(most=1):
    """Implicit transfers to the host raise, and explicit ones may be only so many numbers."""
    sizes, fetch = [0], jax.device_get

    def counted(tree):
        sizes.extend(leaf.size for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
        return fetch(tree)

    with pytest.MonkeyPatch.context() as patch, jax.transfer_guard_device_to_host("disallow"):
        patch.setattr(jax, "device_get", counted)
        yield
    assert max(sizes) <= most


def collectives(function, *arguments):
    program = jax.jit(function).lower(*arguments).compile().as_text()
    return collections.Counter(
        re.findall(r" (all-\w+|all-to-all|collective-\w+)(?:-start)?\(", program)
    )


@pytest.mark.slow
@every_layout
def test_rows_stay_on_their_devices(case):
    rng = np.random.default_rng(0)
    rows = case.rows(64) | {"groups": rng.integers(0, 5, 64), "mask": rng.random(64) < 0.9}
    placed = sharded(rows)
    with only_flags_come_back():
        found = outcome(case.model, case.model.statistics(**placed))
    assert_trees_close(found, outcome(case.model, case.model.statistics(**rows)), 1e-10, 1e-12)
    assert all(leaf.is_fully_replicated for leaf in jax.tree.leaves(found))


@pytest.mark.slow(but=["AxisType.Explicit"])
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_a_whole_job_stays_on_the_devices(axis_type):
    rng, groups = np.random.default_rng(0), 40_000
    trials = rng.integers(0, 30, groups).astype(np.uint32)
    data = rng.binomial(trials, rng.beta(3, 9, groups)), trials, np.full(groups, 2.0)

    def job(x, trials, alpha):
        model = bj.BinomialModel(bj.Beta(1.0, 1.0))
        statistics = model.statistics(x, trials=trials, axis=())
        result = bj.fit(model, statistics + statistics.scale(0.0))
        belief = result.model.update(statistics).belief
        own = bj.BinomialModel(bj.Beta(alpha, 3.0))
        answers = belief.interval(), belief.mean, belief.sample(KEY), own.log_evidence(statistics)
        return (
            result.model,
            result.log_evidence,
            answers,
            own.statistics(x % 2, trials=1, groups=trials),
            repr(own),
        )

    placed = sharded(data, axis_type)
    with only_flags_come_back(most=10):
        *found, text = job(*placed)
    *expected, expected_text = job(*data)
    assert_trees_close(found, expected, 1e-7, 1e-12)
    assert text == expected_text
    assert found[2][0][0].sharding.is_equivalent_to(placed[0].sharding, 1)


def test_a_bad_row_is_named_without_fetching_the_rest():
    x, ids = sharded((np.arange(64) // 30, np.zeros(64, np.int32)))
    with only_flags_come_back(), pytest.raises(ValueError, match=r"x\[60\] = 2 \(3 more like it\)"):
        BERNOULLI.statistics(x, groups=ids)
    with only_flags_come_back(), pytest.raises(ValueError, match=r"alpha\[0\] = 0 \(29 more"):
        bj.Beta(x, 1.0)
    with only_flags_come_back(), pytest.raises(IndexError):
        BERNOULLI.expand(2)[x]
    counts = jax.jit(lambda x, ids: BERNOULLI.statistics(x, groups=ids, num_groups=8).counts)(
        x, sharded(np.arange(64) // 8)
    )
    assert np.isnan(counts).any(1).tolist() == [False] * 7 + [True]


@several_devices
@pytest.mark.parametrize(
    ("name", "merges"),
    [("bernoulli", 1), ("poisson with exposure", 1), ("normal", 2), ("regression", 3)],
)
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_sharded_rows_meet_once_for_each_sweep(name, merges, axis_type):
    case = CASES[name]
    rows = sharded(case.rows(64) | {"groups": np.arange(64) % 5}, axis_type)
    found = collectives(lambda rows: case.model.statistics(**rows, num_groups=5), rows)
    assert found == {"all-reduce": merges}


@pytest.mark.slow
@several_devices
@cases("bernoulli", "categorical", "normal", "regression")
def test_sharded_groups_never_meet(case):
    def summaries(statistics):
        belief = case.model.update(statistics).belief
        return (
            belief,
            belief.mean,
            belief.variance,
            belief.interval(),
            case.model.log_evidence(statistics),
        )

    assert not collectives(summaries, sharded(case.model.statistics(**case.rows(5000), axis=())))


@pytest.mark.slow
@several_devices
def test_groups_on_two_axes_of_a_batch_or_a_mesh_never_meet():
    belief = bj.Beta(np.ones((8, 64)), 2.0)
    grid = jax.sharding.Mesh(np.reshape(jax.devices(), (2, -1)), ("a", "b"))
    for placed in (
        sharded(belief),
        jax.device_put(belief, NamedSharding(grid, PartitionSpec(("a", "b")))),
    ):
        assert not collectives(lambda belief: belief.cdf(0.5), placed)


@pytest.mark.parametrize("devices", sorted({1, jax.device_count()}))
def test_an_explicit_mesh_indexes_reshapes_and_fits(devices):
    mesh = jax.make_mesh(
        (devices,), ("all",), devices=jax.devices()[:devices], axis_types=(AxisType.Explicit,)
    )
    uniform, rng = CASES["uniform"].model, np.random.default_rng(0)

    def job(x, ids):
        belief = bj.Beta(x, 3.0)
        statistics = uniform.statistics(x.reshape(32, 2), axis=1)
        pooled = jax.jit(lambda x, ids: uniform.statistics(x, groups=ids, num_groups=5))(x, ids)
        return (
            belief[3],
            belief[:5],
            belief[ids],
            belief.reshape((2, 32)),
            pooled,
            bj.fit(uniform, statistics).model,
        )

    data = rng.uniform(0, 1 + rng.pareto(2, 32).repeat(2)), np.arange(64) % 5
    assert_trees_close(
        job(*jax.device_put(data, NamedSharding(mesh, PartitionSpec("all")))), job(*data), 1e-8
    )


def test_a_maximum_over_sharded_rows_keeps_its_gradient():
    model, x = CASES["uniform"].model, np.array([0.1, 0.5, 2, 0.3, 0.2, 0.9, 1, 0.4])
    gradient = jax.grad(lambda x: model.log_evidence(model.statistics(x, axis=0)))(sharded(x))
    assert_trees_close(gradient, np.where(x == 2, -(5 + 8) / 2, 0))


@pytest.mark.slow
@several_devices
def test_a_gradient_over_sharded_groups_only_adds_up():
    statistics = BERNOULLI.statistics(np.arange(4000) % 2, groups=np.arange(4000) // 10)
    gradient = jax.grad(lambda model, own: model.log_evidence(own).sum())
    assert set(collectives(gradient, BERNOULLI, sharded(statistics))) == {"all-reduce"}
    assert_trees_close(gradient(BERNOULLI, sharded(statistics)), gradient(BERNOULLI, statistics))


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_crowded_groups_are_spread_and_still_exact(share):
    rng, rows = np.random.default_rng(0), 2**20
    ids = np.where(rng.random(rows) < share, 7 + np.arange(rows) % 2, rng.integers(-5, 1005, rows))
    places, kept = jnp.asarray(ids, jnp.int32), (ids >= 0) & (ids < 1000)
    spread = np.asarray(jax.jit(spread_places, static_argnums=1)(places, 1000)[1])
    assert np.bincount(spread[kept]).max() < rows / 500
    found = jax.jit(add_spread)(jnp.ones(1000, int), places, jnp.ones(rows, int))
    np.testing.assert_array_equal(found, 1 + np.bincount(ids[kept], minlength=1000))
    x, ids = rng.random(rows) < 0.3, ids.clip(0, 999)
    counts = BERNOULLI.statistics(sharded(x), groups=sharded(ids), num_groups=1000).counts
    np.testing.assert_array_equal(counts.ravel(), np.bincount(2 * ids + x, minlength=2000))


class Lent:
    """An array of some library that NumPy cannot read."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("library", ["any", "torch", "cupy"])
def test_other_libraries_lend_their_memory(library):
    from bayesjax._core.arrays import as_array

    values = np.arange(64.0) % 2
    if library == "any":
        address, lent = (own := jnp.asarray(values)).unsafe_buffer_pointer(), Lent(own)
    elif not ON_GPU:
        pytest.skip("there is no GPU")
    elif library == "torch":
        lent = pytest.importorskip("torch").tensor(values, device="cuda")
        address = lent.data_ptr()
    else:
        lent = pytest.importorskip("cupy").asarray(values)
        address = lent.data.ptr
    assert as_array("x", lent).unsafe_buffer_pointer() == address
    assert BERNOULLI.statistics(lent, groups=lent).counts.tolist() == [[32, 0], [0, 32]]
    if library != "any":
        assert BERNOULLI.statistics(lent[1::2], axis=0).counts.tolist() == [0, 32]
    assert bj.Normal(lent, 1.0).loc.unsafe_buffer_pointer() != address


def test_running_out_of_memory_is_named_and_loses_nothing():
    posterior = BERNOULLI.condition(sharded(np.ones(64)), axis=())
    wide = bj.MultivariateNormalModel(bj.NormalInverseWishart(np.zeros(64), 1.0, 70.0, 1.0))
    with pytest.raises(MemoryError, match=r"no room .* unchanged"):
        wide.statistics(jnp.ones((1, 64)), groups=jnp.zeros(1, int), num_groups=2**31 - 1)
    assert_trees_close(posterior.belief.mean, np.full(64, 3 / 6.5))


@pytest.mark.slow
def test_answers_and_tables_have_scipys_values():
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(-1, 5, (2, 4096))
    belief, peer = bj.Beta(*sharded((a, b))), stats.beta(a, b)
    assert_trees_close(belief.interval(), peer.interval(0.95), 1e-8)
    assert stats.kstest(peer.cdf(belief.sample(KEY))[b > 1], "uniform").pvalue > 0.001
    assert_trees_close(
        bj.probability_best(bj.Beta([51, 68], [951, 934]))[1], 0.946829541172, 0, 1e-7
    )
    rows = {"k": rng.integers(0, 50, 100_000), "y": rng.normal(1e9, 1, 100_000)}
    table = bj.PosteriorTable(CASES["normal"].model, by="k").update(rows, x="y")
    expected = [np.var(rows["y"][rows["k"] == k] - 1e9) for k in table.keys["k"]]
    assert_trees_close(table.statistics.m2 / table.statistics.count, np.array(expected), 1e-9)


@pytest.mark.slow
@pytest.mark.usefixtures("numpyro_broadcasting")
@pytest.mark.parametrize("method", ["NUTS", "SVI"])
def test_both_sites_give_the_exact_posterior(method):
    x = jnp.linspace(-1, 3, 8)
    statistics = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0).statistics(x, axis=())

    def model():
        loc = numpyro.sample("loc", dist.Normal(0, 1))
        bj.sites.marginalize(
            "groups", bj.NormalMeanModel(bj.Normal(loc, 1.0), scale=1.0), statistics
        )
        bj.sites.observe("summary", dist.Normal(loc, 1.0), dist.Normal(2.0, 1.0), count=5)

    if method == "NUTS":
        mcmc = MCMC(NUTS(model), num_warmup=200, num_samples=2000, progress_bar=False)
        mcmc.run(KEY)
        draws = mcmc.get_samples()["loc"]
    else:
        guide = AutoNormal(model)
        svi = SVI(model, guide, optax.adam(optax.cosine_decay_schedule(0.1, 1000)), Trace_ELBO(16))
        params = svi.run(KEY, 1000, progress_bar=False).params
        draws = guide.sample_posterior(KEY, params, sample_shape=(2000,))["loc"]
    assert_trees_close((draws.mean(), draws.std()), (1.4, 0.1**0.5), 0, 0.04)
