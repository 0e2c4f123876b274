"""cdf, sf, quantile, interval and hdi."""

import jax
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import bayesjax as bj
from bayesjax.special import (
    AsinhT,
    LogF,
    LogGamma,
    LogInverseGamma,
    blocks,
    find_root,
    integrate,
)
from bayesjax.special.standard import log_f
from tests import oracles
from tests.catalogue import assert_trees_close

SIZE = 64
"""Most tests use this one batch size, so that they share their compilations."""


def filled(*values):
    return [np.resize(np.asarray(value, float), SIZE) for value in values]


def parameter(rng):
    """From 1e-2 to 1e10, with both ends and many of the small values where methods switch."""
    wide, small = 10 ** rng.uniform(-2, 10, SIZE), 10 ** rng.uniform(-2, 2, SIZE)
    return rng.permuted([*[0.01, 1e10] * 4, *wide[:28], *small[:28]])


LAWS = {
    "beta": (bj.Beta, oracles.beta_tails, "++"),
    "gamma": (bj.Gamma, oracles.gamma_tails, "++"),
    "inverse gamma": (bj.InverseGamma, oracles.inverse_gamma_tails, "++"),
    "student": (bj.StudentT, oracles.student_tails, "+0+"),
    "normal": (bj.Normal, oracles.normal_tails, "0+"),
}
every_law = pytest.mark.parametrize(("kind", "oracle", "signs"), LAWS.values(), ids=LAWS.keys())


@pytest.mark.slow
@every_law
def test_tails_and_quantiles_match_mpmath(kind, oracle, signs):
    rng = np.random.default_rng(len(kind.__name__))
    fields = [parameter(rng) if sign == "+" else rng.normal(size=SIZE) for sign in signs]
    tail = np.where(np.arange(SIZE) % 3, 10 ** rng.uniform(-12, -1, SIZE), rng.random(SIZE) / 2)
    p = np.where(np.arange(SIZE) % 2, tail, 1 - tail)
    law, info = kind(*fields), np.finfo(float)
    x = np.asarray(law.quantile(p))
    low, high = law.bounds
    inner = np.clip(x, max(low + info.tiny, -1e300), min(high - info.epsneg, 1e300))
    cdf, sf = np.asarray(law.cdf(inner)), np.asarray(law.sf(inner))

    for i in range(SIZE):
        below, above, density = oracle(*(field[i] for field in fields), inner[i])
        assert [cdf[i], sf[i]] == pytest.approx([float(below), float(above)], rel=1e-10, abs=0)
        miss = below - p[i] if p[i] < 0.5 else (1 - p[i]) - above
        if x[i] == inner[i]:
            assert abs(miss / density) <= 1e-9 * abs(x[i])
        else:  # the true quantile must lie further out than floats go
            assert (miss > 0) == (x[i] < inner[i]) or abs(miss / density) < 4 * info.eps


@pytest.mark.slow
def test_values_that_other_libraries_get_wrong():
    a = filled([1e8, 1e10, 1e20])[0]
    np.testing.assert_allclose(bj.Beta(a, a).cdf(*filled(0.5)), 0.5, rtol=1e-13)
    belief = bj.Beta(*filled([1000, 1], [1e10, 5]))
    expected = [1.062921041642e-7, 0.450719728347]
    np.testing.assert_allclose(belief.quantile(*filled([0.975, 0.95]))[:2], expected, rtol=2e-12)
    assert not bj.Gamma(*filled(10.0 ** -np.arange(5, 30), 1)).quantile(*filled(0.975)).any()
    slope = jax.grad(lambda a: bj.Beta(a, 1.0).cdf(0.5))(2.0)
    assert slope == pytest.approx(-0.173286795140, abs=1e-12)


@given(st.floats(-2, 10), st.floats(-2, 10))
def test_quantiles_increase_and_invert_the_cdf(log_a, log_b):
    p = np.linspace(0.001, 0.999, SIZE)
    belief = bj.Gamma(*filled(10**log_a, 10**log_b))
    x = np.asarray(belief.quantile(p))
    assert (np.diff(x) >= 0).all()
    np.testing.assert_allclose(np.asarray(belief.cdf(x))[x > 0], p[x > 0], rtol=1e-9)
    np.testing.assert_allclose(belief.cdf(x) + belief.sf(x), 1, rtol=1e-15)


@pytest.mark.slow
def test_every_quantile_of_a_wide_sweep_takes_few_steps(monkeypatch):
    """No element is hard, and one that runs out of steps is NaN and not its last guess."""
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(-2, [[10], [3]], (2, 50_000))
    p, upper = 10 ** rng.uniform(-12, -0.3, a.size), rng.random(a.size) < 0.5

    def offsets(steps):
        monkeypatch.setattr(log_f, "_MAX_STEPS", steps)
        return np.asarray(jax.jit(lambda *args: LogF(a, b)._inverse(*args))(p, upper))

    solved, hurried = offsets(4), offsets(1)
    assert np.isfinite(solved).all()
    assert np.isnan(hurried).mean() > 0.1
    np.testing.assert_allclose(np.where(np.isnan(hurried), solved, hurried), solved, rtol=1e-14)


def test_jit_cannot_mistake_one_standard_distribution_for_another():
    structures = [jax.tree.structure(kind(1.0)) for kind in (LogGamma, LogInverseGamma, AsinhT)]
    assert [structures.count(structure) for structure in structures] == [1, 1, 1]


def test_searches_that_fail_give_nan():
    assert np.isnan(
        find_root(lambda x: jax.numpy.log(-1 - x * x), jax.numpy.zeros(()), (-9, 9), 1e-9)
    )
    assert np.isnan(integrate(lambda x: (jax.numpy.cos(x) + 1, x * 0 + 1, x * 0 + 1), 1.0, 1.0))


@pytest.mark.slow
@every_law
def test_edges_of_the_support(kind, oracle, signs):
    law = kind(*filled(*[2.0] * len(signs)))
    low, high = law.bounds
    x = filled([-np.inf, low - 1, low, high, high + 1, np.inf, -1e300, 1e300])[0]
    assert law.cdf(x)[:8].tolist() == [0, 0, 0, 1, 1, 1, 0, 1]
    assert law.sf(x)[:6].tolist() == [1, 1, 1, 0, 0, 0]
    assert law.quantile(*filled([0, 1]))[:2].tolist() == [low, high]


DERIVATIVES = {
    "beta": (bj.Beta, oracles.beta_tails, [(2, 3), (0.05, 40), (50, 50), (3e6, 7e6)]),
    "gamma": (bj.Gamma, oracles.gamma_tails, [(1, 1), (0.05, 3), (25, 2), (1e8, 1e3)]),
    "student": (bj.StudentT, oracles.student_tails, [(3, 1, 2), (0.5, -1, 1), (4, 2, 3)]),
}


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "oracle", "cases"), DERIVATIVES.values(), ids=DERIVATIVES.keys())
def test_gradients_match_mpmath(kind, oracle, cases):
    law, p = kind(*np.array(cases, float).T), np.array([0.2, 0.9, 0.5, 0.01][: len(cases)])
    x, pull = jax.vjp(kind.quantile, law, p)
    of_quantile, in_p = pull(np.ones_like(p))
    of_cdf, in_x = jax.grad(lambda law, x: law.cdf(x).sum(), (0, 1))(law, x)
    for i, fields in enumerate(cases):
        point, density = float(x[i]), float(oracle(*fields, float(x[i]))[2])
        assert [in_x[i], 1 / in_p[i]] == pytest.approx([density] * 2, rel=1e-8)
        for j, name in enumerate(kind.fields):
            step = mp.mpf(fields[j]) * 1e-10
            ends = [[v + s * (k == j) for k, v in enumerate(fields)] for s in (step, -step)]
            slope = float((oracle(*ends[0], point)[0] - oracle(*ends[1], point)[0]) / (2 * step))
            found = [getattr(of_cdf, name)[i], -getattr(of_quantile, name)[i] * density]
            assert found == pytest.approx([slope] * 2, rel=1e-8, abs=1e-15)


@pytest.mark.slow
def test_second_derivatives_and_gradients_at_the_edges():
    curvature = jax.grad(jax.grad(lambda a: bj.Gamma(a, 1.0).cdf(2.0)))(3.0)
    assert curvature == pytest.approx(float(mp.diff(lambda a: mp.gammainc(a, 0, 2, True), 3, 2)))
    belief = bj.Beta(*np.full((2, 4), 2.0))
    at_edges = jax.grad(lambda law, x: law.cdf(x).sum(), (0, 1))(belief, np.array([-1.0, 0, 1, 2]))
    assert_trees_close(at_edges, jax.tree.map(np.zeros_like, at_edges))


def shortest(frozen, mass):
    best = optimize.minimize_scalar(
        lambda p: frozen.ppf(p + mass) - frozen.ppf(p),
        bounds=(0, 1 - mass),
        options={"xatol": 1e-13},
    )
    return best.fun


HDI = {
    "beta": (bj.Beta, stats.beta, [(2, 9), (1.2, 400), (30, 1.5), (1.001, 3), (3e6, 7e6), (4, 4)]),
    "gamma": (bj.Gamma, lambda a, b: stats.gamma(a, scale=1 / b), [(1.5, 2), (40, 1e-6)]),
    "inverse gamma": (bj.InverseGamma, lambda a, b: stats.invgamma(a, scale=b), [(0.5, 2), (9, 1)]),
}


@pytest.mark.slow(but=["gamma"])
@pytest.mark.parametrize(("kind", "frozen", "cases"), HDI.values(), ids=HDI.keys())
def test_hdi_is_the_shortest_interval(kind, frozen, cases):
    belief = kind(*filled(*np.array(cases).T))
    for mass in (0.95, 0.3):
        lower, upper = map(np.asarray, belief.hdi(mass))
        for i, fields in enumerate(cases):
            peer = frozen(*fields)
            assert peer.cdf(upper[i]) - peer.cdf(lower[i]) == pytest.approx(mass, abs=1e-9)
            assert upper[i] - lower[i] <= shortest(peer, mass) * (1 + 1e-9)
            assert lower[i] == 0 or peer.pdf(lower[i]) == pytest.approx(peer.pdf(upper[i]), 1e-7)


def test_hdi_of_j_shapes_u_shapes_and_extreme_masses():
    a, b = [1, 0.5, 5, 0.3, 0.6, 0.5, 1], [5, 1, 1, 0.6, 0.3, 0.5, 1]
    lower, upper = (end[:7] for end in bj.Beta(*filled(a, b)).hdi(0.9))
    start = np.array([0, 0, 0.1, 0, 0.1, 0, 0.05])
    assert_trees_close((lower, upper), tuple(stats.beta(a, b).ppf([start, start + 0.9])), 1e-10)
    assert bj.Gamma(*filled(0.7, 1)).hdi(0.9)[0][0] == 0
    peaked = bj.Beta(*filled(2, 9))
    assert [end[0] for end in peaked.hdi(1.0)] == [0, 1]
    assert [end[0] for end in peaked.hdi(0.0)] == pytest.approx([1 / 9] * 2, rel=1e-4)
    assert_trees_close(bj.Normal(1.0, 2.0).hdi(0.9), stats.norm(1, 2).interval(0.9))


@pytest.mark.slow
def test_hdi_converges_everywhere():
    rng = np.random.default_rng(1)
    for _ in range(10):
        belief = bj.Beta(1 + parameter(rng) / 1e4, 1 + parameter(rng))
        (lower, upper), (left, right) = belief.hdi(0.95), belief.interval(0.95)
        assert (upper - lower <= (right - left) * (1 + 1e-9)).all()


@pytest.mark.slow
def test_joint_families_answer_through_their_marginals():
    joint = bj.NormalInverseGamma(*filled(1.0, 2.0, 3.0, 4.0))
    loc, variance = stats.t(6, 1, (4 / 6) ** 0.5), stats.invgamma(3, scale=4)
    lower, upper = joint.interval(0.9)
    assert_trees_close((lower.loc, upper.loc), loc.interval(0.9), 1e-10)
    assert_trees_close((lower.variance, upper.variance), variance.interval(0.9), 1e-10)
    assert_trees_close(joint.sf((0.5, 2.0)), (loc.sf(0.5), variance.sf(2.0)), 1e-10)
    for name, peer in {"loc": loc, "variance": variance}.items():
        marginal = joint[0].marginal(name)
        assert_trees_close((marginal.mean, marginal.variance), (peer.mean(), peer.var()))
        x = np.array([-1, 0.01, 1, 1.7, 1e9])
        assert_trees_close(marginal.log_prob(x), peer.logpdf(x))

    counts = np.array([[1.0, 2.0, 5.0], [1e9, 1e-2, 1.0]])
    shares, others = bj.Dirichlet(counts), counts @ (1 - np.eye(3))
    assert_trees_close(shares.quantile(0.3), stats.beta(counts, others).ppf(0.3), 1e-8)
    assert_trees_close(shares.marginal(-1), bj.Beta(counts[:, 2], others[:, 2]))


@pytest.mark.slow
def test_jit_vmap_broadcasting_and_blocks_agree(monkeypatch):
    rng = np.random.default_rng(2)
    a, p = rng.uniform(0.5, 50, 7), rng.random((3, 1))
    belief, expected = bj.Gamma(a, 2.0), stats.gamma(a, scale=0.5).ppf(p)
    assert_trees_close(jax.vmap(bj.Gamma.quantile, (0, None), 1)(belief, p[:, 0]), expected, 1e-10)
    monkeypatch.setattr(blocks, "_CPU_BLOCK", 5)
    assert_trees_close(jax.jit(bj.Gamma.quantile)(belief, p), expected, 1e-10)
    assert bj.Normal(np.zeros(0), 1.0).interval()[0].shape == (0,)


def test_bad_arguments_raise_or_if_traced_give_nan():
    belief = bj.Normal([0.0, 1.0], 1.0)
    for call, name in [(belief.quantile, "p"), (belief.interval, "mass"), (belief.hdi, "mass")]:
        for bad in (95, -0.1, np.nan):
            with pytest.raises(ValueError, match=f"{name} must be a probability from 0 to 1"):
                call(bad)
        result = jax.tree.leaves(jax.jit(call)(np.array([0.5, 1.5])))
        assert all(np.isnan(part).tolist() == [False, True] for part in result)
    with pytest.raises(ValueError, match=r"value\[1\] = nan"):
        belief.cdf([0.0, np.nan])
    with pytest.raises(ValueError, match="do not broadcast"):
        belief.cdf([0.0, 1.0, 2.0])
    broken = jax.tree.map(lambda field: -field, belief)
    assert np.isnan([broken.cdf(np.inf), broken.quantile(0.0)]).all()
    with pytest.raises(IndexError, match="out of range for 2 categories"):
        bj.Dirichlet([1.0, 1.0]).marginal(2)
    with pytest.raises(ValueError, match='"loc" or "variance"'):
        bj.NormalInverseGamma(0, 1, 1, 1).marginal("mean")


@pytest.mark.slow
def test_gradients_pass_through_searches_for_a_root():
    def ends(alpha):
        arms = bj.Beta(alpha * np.array([1, 2]), 9.0)
        return arms.hdi()[1][0] + bj.lift(arms).quantile(0.3)

    slope = float(ends(4 + 1e-3) - ends(4 - 1e-3)) / 2e-3
    assert jax.grad(ends)(4.0) == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("df", [0.01, 3.0, 1e13])
def test_the_density_of_a_t_far_out_and_its_curvature_in_the_middle(df):
    belief, values = bj.StudentT(df, 0.0, 2.0), [0.0, -1e-9, 7.0, 1e150, -1e250]
    with mp.workdps(60):
        half = mp.mpf(df) / 2
        peak = mp.loggamma(half + 0.5) - mp.loggamma(half) - mp.log(2 * mp.sqrt(df * mp.pi))
        expected = [float(peak - (half + 0.5) * mp.log1p(mp.mpf(x) ** 2 / 4 / df)) for x in values]
    assert_trees_close(belief.log_prob(values), np.array(expected), 1e-12)
    assert belief.log_prob(np.inf) == -np.inf
    assert_trees_close(jax.hessian(belief.log_prob)(0.0), -(1 + 1 / df) / 4, 1e-12)
