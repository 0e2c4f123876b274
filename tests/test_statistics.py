"""Every route from rows to statistics gives the same numbers."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree

import bayesjax as bj
from tests.catalogue import CASES, assert_trees_close, cases, every_layout, outcome

NORMAL, BERNOULLI = CASES["normal"].model, CASES["bernoulli"].model


def two_pass(x, ids, groups, weights=None):
    """Count, mean and M2 in extended precision, about each group's first value."""
    weights = np.ones(len(x)) if weights is None else weights
    pivot = np.zeros(groups, np.longdouble)
    pivot[ids[::-1]] = x[::-1]

    def total(values):
        sums = np.zeros(groups, np.longdouble)
        np.add.at(sums, ids, weights * values)
        return sums

    count, shifted = total(1), x - pivot[ids]
    mean = total(shifted) / count
    return [part.astype(float) for part in (count, pivot + mean, total((shifted - mean[ids]) ** 2))]


@pytest.mark.slow
@every_layout
@pytest.mark.parametrize("size", [300, 40_000], ids=["one kernel", "streamed"])
def test_host_and_traced_rows_agree_with_row_by_row_sums(case, size):
    rng = np.random.default_rng(1)
    rows = case.rows(size) | {"weights": rng.uniform(0, 2, size), "mask": rng.random(size) < 0.8}
    ids, model = rng.integers(0, 5, size), case.model

    def grouped(rows, ids):
        return model.statistics(**rows, groups=ids, num_groups=6)

    statistics = grouped(rows, ids)
    assert_trees_close(
        outcome(model, statistics), outcome(model, jax.jit(grouped)(rows, ids)), 1e-10
    )
    assert_trees_close(model.condition(**rows, groups=ids, num_groups=6), model.update(statistics))
    pooled = model.statistics(**rows, axis=0)
    assert_trees_close(outcome(model, sum(statistics)), outcome(model, pooled), 1e-10)

    # Bayes' rule recovers the weighted log likelihood, which SciPy gives row by row.
    posterior, evidence = outcome(model, pooled)
    theta, weights = posterior.belief.mean, rows.pop("weights") * rows.pop("mask")
    recovered = posterior.belief.log_prob(theta) - model.belief.log_prob(theta) + evidence
    expected = case.likelihood(jax.device_get(theta), **rows) @ weights
    assert recovered == pytest.approx(expected, rel=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(3, 4, 5), (30, 40, 50)])
@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (0, 1, 2), ()], ids=str)
def test_axes(shape, axis):
    x = np.random.default_rng(0).normal(size=shape)
    moments, counts = NORMAL.statistics(x, axis=axis), BERNOULLI.statistics(x > 0, axis=axis)
    assert_trees_close(moments.mean, x.mean(axis), atol=1e-15)
    assert_trees_close(moments.m2, x.var(axis) * moments.count)
    np.testing.assert_array_equal(counts.successes, (x > 0).sum(axis))


@pytest.mark.slow
@pytest.mark.parametrize("size", [50, 20_000])
def test_groups_keep_the_datas_further_axes(size):
    rng = np.random.default_rng(0)
    x, ids = rng.normal([0, 1e9, -3], size=(size, 3)), np.arange(size) % 4
    mask = rng.random(x.shape) < 0.9
    for model, data in [(NORMAL, x), (BERNOULLI, x > 0)]:
        together = model.condition(data, groups=ids, mask=mask)
        for k in range(3):
            assert_trees_close(
                together[:, k], model.condition(data[:, k], groups=ids, mask=mask[:, k])
            )


@pytest.mark.parametrize("burst", [0, 700, 10**6], ids=["bytes", "bytes overflow", "no bytes"])
@pytest.mark.parametrize("masked", [False, True])
def test_millions_of_labels_are_counted_exactly(burst, masked):
    rng, size, groups = np.random.default_rng(0), 4_500_001, 300_000
    ids, x = rng.integers(0, groups, size), rng.random(size) < 0.3
    ids[:burst] = 7
    mask = rng.random(size) < (0.9 if masked else 1)
    statistics = BERNOULLI.statistics(
        x, groups=ids, num_groups=groups, mask=mask if masked else None
    )
    expected = np.bincount((2 * ids + x)[mask], minlength=2 * groups)
    np.testing.assert_array_equal(statistics.counts.ravel(), expected)


@pytest.mark.parametrize("size", [1000, 2_200_000])
@pytest.mark.parametrize("far_share", [0.01, 0.9])
def test_each_group_keeps_its_digits_whatever_the_others_hold(size, far_share):
    rng, groups = np.random.default_rng(0), size // 5
    ids, far = rng.permutation(size) % groups, rng.random(groups) < far_share
    centres = far * rng.choice([1e3, 1e9, -1e12], groups)
    spreads = np.where(far, 1.0, rng.choice([1e-9, 1.0], groups, p=[0.01, 0.99]))
    x, weights = centres[ids] + spreads[ids] * rng.normal(size=size), rng.uniform(0.1, 2, size)
    statistics = NORMAL.statistics(x, groups=ids, weights=weights)
    count, mean, m2 = two_pass(x, ids, groups, weights)
    assert_trees_close((statistics.count, statistics.m2), (count, m2), rtol=4e-12)
    assert (abs(statistics.mean - mean) <= 1e-13 * spreads + 4e-16 * abs(mean)).all()


def test_a_large_group_of_little_weight_keeps_its_digits():
    ids = np.arange(2_000_000) % 4
    x = np.random.default_rng(0).normal(size=len(ids)) + 30 * (ids == 3)
    weights = 1e-3**ids
    m2 = NORMAL.statistics(x, groups=ids, weights=weights).m2
    assert_trees_close(m2, two_pass(x, ids, 4, weights)[2], rtol=4e-12)


@pytest.mark.parametrize("mean", [1e9, 1e12])
def test_readings_far_from_zero_survive_merging_one_by_one(mean):
    x = mean + np.random.default_rng(0).normal(size=2000)
    each = NORMAL.statistics(x, axis=())
    merged, _ = jax.lax.scan(lambda total, row: (total + row, None), each[0], each[1:])
    for statistics in (merged, NORMAL.statistics(x, axis=0)):
        assert statistics.m2 == pytest.approx(2000 * (x - mean).var(), rel=1e-12)


@pytest.mark.parametrize("size", [7, 20_000])
def test_equal_readings_have_no_spread(size):
    ids = np.arange(size) % 2
    statistics = NORMAL.statistics(np.array([0.1, 1e9 + 0.3])[ids], groups=ids)
    np.testing.assert_array_equal(statistics.mean, [0.1, 1e9 + 0.3])
    np.testing.assert_array_equal(statistics.m2, 0)


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.uint8])
def test_large_arrays_are_read_rightly_at_any_alignment(dtype):
    memory = np.random.default_rng(0).integers(0, 200, 140_200).astype(dtype)
    model = bj.PoissonModel(bj.Gamma(1.0, 1.0))
    for x in [memory[k : k + 70_000] for k in range(0, 66, 5)] + [memory[:140_000:2]]:
        np.testing.assert_array_equal(model.statistics(x, axis=()).events, x)


@pytest.mark.slow
@given(
    st.lists(st.tuples(st.floats(-1e6, 1e6), st.integers(0, 2), st.booleans()), max_size=30),
    st.floats(0.01, 10),
)
def test_any_split_merges_and_scaling_distributes(rows, factor):
    x, ids, left = np.array(rows).reshape(-1, 3).T

    def statistics(**options):
        return NORMAL.statistics(x, groups=ids, num_groups=3, **options)

    merged = statistics(mask=left).scale(factor) + statistics(mask=1 - left).scale(factor)
    expected = outcome(NORMAL, statistics(weights=factor))
    assert_trees_close(outcome(NORMAL, merged), expected, rtol=1e-11, atol=1e-9)


def test_forgetting_returns_to_the_prior():
    model = bj.PoissonModel(bj.Gamma(1.0, 1.0))
    statistics = model.statistics(3)
    for _ in range(100):
        statistics = statistics.scale(0.9)
    assert_trees_close(model.update(statistics), (1 + 3 * 0.9**100, 1 + 0.9**100))


def test_scale_takes_one_factor_for_each_group():
    statistics = CASES["categorical"].model.statistics([0, 2], axis=()).scale([2.0, 0.5])
    np.testing.assert_array_equal(statistics.counts, [[2, 0, 0], [0, 0, 0.5]])


@pytest.mark.slow(but=["normal mean, both scales"])
@every_layout
def test_no_rows_leave_the_prior(case):
    nothing = case.rows(0)
    assert_trees_close(case.model.condition(**nothing, axis=0), case.model, rtol=0)
    assert case.model.condition(**nothing, groups=np.zeros(0, int)).batch_shape == (0,)


def test_a_posterior_keeps_its_size_when_the_last_groups_are_absent():
    posterior = BERNOULLI.expand(4).condition([1, 1], groups=[0, 1])
    np.testing.assert_array_equal(posterior.belief.alpha, [3, 3, 2, 2])


@pytest.mark.parametrize("size", [10, 20_000])
def test_known_rows_work_inside_a_callers_jit(size):
    x, ids = np.arange(size) % 2, np.arange(size) % 3
    traced = jax.jit(lambda model: model.condition(x, groups=ids))(BERNOULLI)
    assert_trees_close(traced, BERNOULLI.condition(x, groups=ids))
    with pytest.raises(ValueError, match=r"x\[1\] = 2"):
        jax.jit(lambda model: model.condition(2 * x, groups=ids))(BERNOULLI)


def test_gradients_reach_the_data():
    x = np.array([0.3, 1.9, -0.4, 1.1])
    slope = jax.grad(lambda x: NORMAL.statistics(x, groups=[0, 0, 0, 1]).m2.sum())(x)
    assert_trees_close(slope, np.append(2 * (x[:3] - x[:3].mean()), 0), atol=1e-15)


def test_many_traced_rows_give_the_hosts_sums_faults_and_gradients():
    rng, size, groups = np.random.default_rng(0), 150_001, 40
    ids, weights = rng.integers(0, groups, size), rng.uniform(0, 2, size)
    x = rng.normal(1e6 * ids)

    def statistics(x, ids):
        return NORMAL.statistics(x, groups=ids, num_groups=groups, weights=weights)

    traced, (count, mean, m2) = jax.jit(statistics), two_pass(x, ids, groups, weights)
    found = traced(x, ids)
    assert_trees_close((found.count, found.mean, found.m2), (count, mean, m2), 4e-12, 1e-15)
    slope = jax.grad(lambda x: traced(x, ids).m2.sum())(x)
    assert_trees_close(slope, 2 * weights * (x - mean[ids]), atol=1e-7)
    for row in (0, size - 1):
        spoiled = np.isnan(traced(np.where(np.arange(size) == row, np.inf, x), ids).count)
        np.testing.assert_array_equal(spoiled, np.arange(groups) == ids[row])
    assert np.isnan(traced(x, np.append(ids[1:], groups)).count).all()


@pytest.mark.parametrize("size", [2**18 - 1, 2**18, 2**18 + 1, 2**20 + 2**14 + 3, 2**22 + 1])
def test_every_row_is_read_once_wherever_the_chunks_end(size):
    x, ids, model = np.arange(size), np.arange(size) % 7, CASES["poisson"].model
    np.testing.assert_array_equal(model.statistics(x, groups=ids).events, np.bincount(ids, x))
    x[-1] = -1
    with pytest.raises(ValueError, match=rf"x\[{size - 1}\] = -1"):
        model.statistics(x, groups=ids)


@pytest.mark.parametrize(("shape", "axis"), [((3, 30_000), 0), ((30_000, 3), 1)])
def test_a_wide_batch_keeps_its_digits_and_names_a_bad_value(shape, axis):
    x = 1e9 + np.random.default_rng(0).normal(size=shape)
    assert_trees_close(NORMAL.statistics(x, axis=axis).m2, 3 * (x - 1e9).var(axis), 1e-11)
    x[2, 1] = np.nan
    with pytest.raises(ValueError, match=r"x\[2, 1\] = nan"):
        NORMAL.condition(x, axis=axis)


@pytest.mark.slow
def test_masked_ids_and_lone_rows_among_many_groups():
    rng, groups = np.random.default_rng(0), 20_000
    ids = np.append(np.arange(groups), rng.integers(1000, groups, 10 * groups))
    x = rng.normal(size=len(ids))
    junk, kept = np.array([np.nan, -1, 2.0**40, 5]), np.arange(len(ids) + 4) >= 4
    found = NORMAL.statistics(np.append(junk, x), groups=np.append(junk, ids), mask=kept)
    assert_trees_close((found.count, found.mean, found.m2), two_pass(x, ids, groups), 4e-12, 1e-15)
    np.testing.assert_array_equal(found.mean[:1000], x[:1000])
    np.testing.assert_array_equal(found.m2[:1000], 0)


def test_a_prior_stepped_out_of_its_support_gives_no_plausible_posterior():
    prior = bj.BinomialModel(bj.Beta([1.0, 5.0], 5.0))
    stepped = jax.tree.map(lambda value: value - 2, prior)
    stats = prior.statistics([9, 9], trials=20, axis=())
    for posterior in (stepped.update(stats), stepped.condition([9, 9], trials=20, axis=())):
        np.testing.assert_array_equal(posterior.belief.alpha, [np.nan, 12])


@pytest.mark.slow(but=["normal"])
@cases("normal", "normal mean, row scales", "log-normal", "vectors", "regression")
def test_the_derivative_in_weights_that_are_all_zero(case):
    rows, ids = case.rows(4), np.array([0, 0, 1, 1])

    def answers(weights):
        found = outcome(case.model, case.model.statistics(**rows, groups=ids, weights=weights))
        return ravel_pytree(found)[0]

    at, direction, step = np.array([0, 0, 0, 1.0]), np.array([1.0, 2, 3, 0]), 1e-6
    here, near, far = (answers(at + k * step * direction) for k in range(3))
    value, slope = jax.jvp(answers, (at,), (direction,))
    assert_trees_close(value, here, atol=1e-15)
    assert_trees_close(slope, (4 * near - 3 * here - far) / (2 * step), 1e-6, 1e-7)


def test_a_row_of_weight_zero_stays_out_of_a_light_group_under_differentiation():
    def mean(factor):
        weights = factor * np.array([1e-120, 1e-120, 0])
        return NORMAL.statistics([1.0, 3, 1e60], axis=0, weights=weights).mean

    assert jax.value_and_grad(mean)(1.0)[0] == pytest.approx(2)
