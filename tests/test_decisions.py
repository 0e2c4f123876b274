"""P(best), expected loss, lift, Thompson sampling and the Bayes factor."""

import jax
import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesjax as bj
from tests.catalogue import assert_trees_close, every_layout

KEY = jax.random.key(0)


def by_quadrature(peers, minimize):
    """(P(best), expected loss), by Gauss–Legendre between many quantiles of every arm."""
    levels = special.expit(np.linspace(-32, 32, 200))
    edges = np.unique([peer.ppf(levels) for peer in peers])
    nodes, weights = special.roots_sh_legendre(10)
    lengths = np.diff(edges)[:, None]
    x, weights = (edges[:-1, None] + lengths * nodes).ravel(), (lengths * weights).ravel()
    beaten = np.array([peer.sf(x) if minimize else peer.cdf(x) for peer in peers])
    others = np.array([np.delete(beaten, k, 0).prod(0) for k in range(len(peers))])
    densities = np.array([peer.pdf(x) for peer in peers])
    return (densities * others) @ weights, (beaten * (1 - others)) @ weights


ARMS = {
    "beta": (bj.Beta, stats.beta, [(3, 7), (3e6, 7e6), (0.8, 2), (29, 70)]),
    "gamma": (
        bj.Gamma,
        lambda a, rate: stats.gamma(a, scale=1 / rate),
        [(4, 2), (4e6, 2e6), (0.4, 0.3), (100, 51)],
    ),
    "normal": (bj.Normal, stats.norm, [(0, 1), (0.3, 1e-3), (0.301, 1e-4), (-50, 40)]),
    "student": (bj.StudentT, stats.t, [(4, 0, 1), (5, 0.3, 1e-3), (300, -0.2, 0.5), (6, -9, 3)]),
    "inverse gamma": (
        bj.InverseGamma,
        lambda a, scale: stats.invgamma(a, scale=scale),
        [(5, 4), (5e4, 5e4), (4, 1), (30, 28)],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "minimize"), [(name, False) for name in ARMS] + [("beta", True), ("student", True)]
)
def test_arms_of_very_different_widths_match_quadrature(name, minimize):
    kind, frozen, cases = ARMS[name]
    arms = kind(*np.array(cases, float).T)
    best, loss = by_quadrature([frozen(*case) for case in cases], minimize)
    assert_trees_close(bj.probability_best(arms, minimize=minimize), best, 0, 1e-8)
    assert_trees_close(bj.expected_loss(arms, minimize=minimize), loss, 1e-7)


@pytest.mark.slow
def test_published_two_arm_values():
    best = bj.probability_best(bj.Beta([[51, 68], [8503, 8280]], [[951, 934], [36199, 37211]]))
    assert best[:, 1].tolist() == pytest.approx([0.946829541172, 7.773386646e-4], abs=1e-11)


@pytest.mark.slow
def test_closed_forms_over_the_whole_range():
    """P(G₁ / r₁ > G₂ / r₂) is a Beta's cdf, and exponential arms race in closed form."""
    rng = np.random.default_rng(0)
    a = 10 ** rng.uniform(-2, [10, 6], (300, 2))
    rate = a * np.exp(rng.normal(size=a.shape) / np.sqrt(1 + a))
    exact = special.betainc(a[:, 1], a[:, 0], rate[:, 1] / rate.sum(1))
    arms = bj.Gamma(a, rate)
    assert_trees_close(bj.probability_best(arms)[:, 0], exact, 0, 1e-7)
    assert_trees_close(bj.lift(arms).cdf(0.0), exact, 0, 1e-7)

    rate = 10 ** rng.uniform(-2, 2, (3, 100))
    race, total = bj.Gamma(1.0, rate), rate.sum(1, keepdims=True)
    assert_trees_close(bj.probability_best(race, minimize=True), rate / total, 0, 1e-9)
    assert_trees_close(bj.expected_loss(race, minimize=True), 1 / rate - 1 / total, 1e-8)


@pytest.mark.slow
def test_a_needle_far_behind_the_leader_is_found():
    loc = -np.linspace(2, 6, 50)
    best = bj.probability_best(bj.Normal(np.stack([0 * loc, loc], 1), [1, 1e-9]))
    assert_trees_close(best[:, 1], special.ndtr(loc), 0, 1e-8)


@pytest.mark.slow
def test_tiny_concentrations_that_underflow():
    """The largest of Beta(aₖ, 1) arms is arm k with probability aₖ / Σa."""
    a = np.array([0.01, 0.02, 0.001, 0.004])
    assert_trees_close(bj.probability_best(bj.Beta(a, 1.0)), a / a.sum(), 0, 1e-9)
    assert_trees_close(bj.probability_best(bj.Beta(1.0, a), minimize=True), a / a.sum(), 0, 1e-9)
    loss = a.sum() / (a.sum() + 1) - a / (a + 1)
    assert_trees_close(bj.expected_loss(bj.Beta(a, 1.0)), loss, 1e-8)
    chosen = bj.thompson_sample(KEY, bj.Beta(a, 1.0).expand((40_000, 4)))
    assert stats.chisquare(np.bincount(chosen), 40_000 * a / a.sum()).pvalue > 1e-4


def test_heavy_tails_and_infinite_means():
    narrow = [1e3, 1e3, 1e3]
    arms = bj.StudentT([1.01, *narrow], [0, 0, -1, -1], [1, 1e-12, 1e-12, 1e-12])
    half_of_mean_size = stats.t(1.01).pdf(0) * 1.01 / 0.01
    assert bj.expected_loss(arms)[1] == pytest.approx(half_of_mean_size, rel=1e-7)
    no_mean = bj.StudentT([0.02, 0.02, 0.02, 0.02], 0.0, 1.0)
    assert_trees_close(bj.probability_best(no_mean), 0.25, 0, 1e-9)
    assert (bj.expected_loss(no_mean) == np.inf).all()
    one_infinite = bj.expected_loss(bj.InverseGamma([0.5, 3, 3, 3], 1.0))
    assert np.isinf(one_infinite).tolist() == [False, True, True, True]


@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (1e30, 0), (2.0**-10, 1e9)])
def test_results_do_not_depend_on_the_unit(unit, origin):
    loc, scale = np.array([0, 0.25, 0.5, -1]), np.array([1, 2.0**-10, 0.5, 3])
    plain, moved = bj.Normal(loc, scale), bj.Normal(origin + unit * loc, unit * scale)
    assert_trees_close(bj.probability_best(moved), bj.probability_best(plain), 0, 1e-10)
    assert_trees_close(bj.expected_loss(moved) / unit, bj.expected_loss(plain), 1e-9)
    ends = [np.array(bj.lift(arms, relative=False).interval()) for arms in (plain, moved)]
    assert_trees_close(ends[1] / unit, ends[0], 1e-8)
    rates = [bj.Gamma([2, 3, 40, 0.5], u * np.array([1, 2, 20, 1])) for u in (1, unit)]
    assert_trees_close(bj.expected_loss(rates[1]) * unit, bj.expected_loss(rates[0]), 1e-9)


def test_joint_families():
    counts = np.array([3.0, 5.0, 4.0, 0.5])
    draws = np.random.default_rng(0).dirichlet(counts, 1_000_000)
    shares = bj.Dirichlet(counts)
    assert_trees_close(bj.probability_best(shares), np.bincount(draws.argmax(1)) / 1e6, 0, 2e-3)
    assert_trees_close(bj.expected_loss(shares), draws.max(1).mean() - draws.mean(0), 0, 1e-3)
    assert bj.lift(shares).sf(0.5) == pytest.approx(stats.betaprime(5, 3).sf(1.5), abs=1e-9)
    with pytest.raises(ValueError, match="not independent"):
        bj.lift(shares, relative=False)
    joint = bj.NormalInverseGamma([0, 0.1, 0.2, 0], 5.0, [2, 3, 4, 5], 1.0)
    assert_trees_close(bj.probability_best(joint), bj.probability_best(joint.marginal("loc")))


@pytest.mark.slow
def test_lift_matches_closed_forms():
    p = np.array([[0.001, 0.025, 0.5, 0.975]]).T
    a, rate = np.array([[40, 55], [0.5, 2], [1e8, 3]]), np.array([[9, 10], [1, 1], [1e8, 2]])
    gain = bj.lift(bj.Gamma(a, rate))
    ratio = stats.betaprime(a[:, 1], a[:, 0], scale=rate[:, 0] / rate[:, 1])
    assert_trees_close(gain.quantile(p) + 1, ratio.ppf(p), 1e-7)
    assert gain.quantile(np.array([[0, 1, 0, 1]]).T)[:2, 0].tolist() == [-1, np.inf]

    difference = bj.lift(bj.Normal([5.0, 1.0, 2.0], [9.0, 3.0, 4.0]), 1, -1, relative=False)
    assert_trees_close(difference.interval(0.9), stats.norm(1, 5).interval(0.9), 1e-8)
    assert jax.grad(difference.cdf)(2.0) == pytest.approx(stats.norm(1, 5).pdf(2), 1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("relative", [True, False])
@pytest.mark.parametrize(
    ("kind", "frozen", "control", "treatment"),
    [
        (bj.Beta, stats.beta, (51, 951), (68, 934)),
        (bj.Beta, stats.beta, (3, 2), (2, 0.5)),
        (bj.StudentT, stats.t, (3, -1, 2), (5, 0.5, 1)),
    ],
)
def test_lift_tails_match_quadrature(kind, frozen, control, treatment, relative):
    gain = bj.lift(kind(*np.array([control, treatment], float).T), relative=relative)
    first, second = frozen(*control), frozen(*treatment)
    values = np.array([-2, -0.3, 0.01, 0.1, 0.6])

    def beyond(u):
        x = first.ppf(u)
        return second.sf(x + values * (abs(x) if relative else 1))

    exact, _ = integrate.quad_vec(beyond, 0, 1, epsabs=1e-10, epsrel=0)
    assert_trees_close(gain.sf(values), exact, 0, 1e-8)


@pytest.mark.slow
def test_a_lift_that_carries_the_control_past_1():
    """The integrand is 0 up to a point in the control's bulk, and then rises as a power."""
    control, treatment = stats.beta(2790.4, 13201.3), stats.beta(801.7, 3.65)
    gain = bj.lift(bj.Beta(*np.transpose([control.args, treatment.args])))
    ends = np.array(gain.interval())
    exact, _ = integrate.quad_vec(
        lambda u: control.cdf(treatment.ppf(u) / (1 + ends)), 0, 1, epsabs=1e-10, epsrel=0
    )
    assert_trees_close(exact, np.array([0.975, 0.025]), 1e-7)


@pytest.mark.slow
def test_thompson_sampling_follows_the_probabilities():
    arms = bj.Normal([0.0, 0.5, 1.0, -1.0], [1.0, 0.2, 1.0, 3.0])
    many = arms.expand((40_000, 4))
    ranked = np.asarray(bj.thompson_sample(KEY, many, k=4))
    assert (np.sort(ranked) == np.arange(4)).all()
    np.testing.assert_array_equal(ranked[:, 0], bj.thompson_sample(KEY, many))
    np.testing.assert_array_equal(ranked[:, -1], bj.thompson_sample(KEY, many, minimize=True))
    expected = 40_000 * np.asarray(bj.probability_best(arms))
    assert stats.chisquare(np.bincount(ranked[:, 0]), expected).pvalue > 1e-4
    with pytest.raises(ValueError, match="k must be from 1 to the 4 arms"):
        bj.thompson_sample(KEY, arms, k=5)


@pytest.mark.slow
@every_layout
def test_the_bayes_factor_compares_separate_with_pooled_rows(case):
    model, rows = case.model, case.rows(12)
    by_arm = model.statistics(**rows, groups=np.arange(12) % 3)
    expected = model.log_evidence(by_arm).sum() - model.log_evidence(
        model.statistics(**rows, axis=0)
    )
    assert_trees_close(bj.log_bayes_factor(model, by_arm), expected, atol=1e-11)


def test_the_bayes_factor_of_a_batch_has_its_closed_form():
    x, n, a = np.array([[50, 67], [3, 9]]), np.array([[1000, 1000], [10, 12]]), np.array([1, 2.0])
    model = bj.BinomialModel(bj.Beta(a, 1.0))
    counts = model.statistics(x, trials=n, axis=())
    separate = special.betaln(a[:, None] + x, 1 + n - x).sum(1) - special.betaln(a, 1)
    expected = separate - special.betaln(a + x.sum(1), 1 + (n - x).sum(1))
    assert_trees_close(bj.log_bayes_factor(model, counts), expected, 1e-10)
    with pytest.raises(ValueError, match="must share one prior"):
        bj.log_bayes_factor(model.update(counts[0]).expand((2, 2)), counts)
    with pytest.raises(ValueError, match=r"evidence for stats\[0, 1\] is NaN"):
        bj.log_bayes_factor(model, jax.jit(counts.scale)(np.array([[1, -1], [1, 1]])))


@pytest.mark.slow
def test_a_nan_arm_raises_or_if_traced_spoils_its_experiment():
    arms = jax.jit(bj.Normal)(np.zeros((2, 3)), np.array([[1, 1, 1], [1, 1, -1.0]]))
    for call in (bj.probability_best, bj.expected_loss, lambda arms: bj.lift(arms).sf(0.0)):
        with pytest.raises(ValueError, match=r"belief\[1, 2\] is Normal\(loc=nan"):
            call(arms)
        result = jax.jit(call)(arms)
        assert np.isfinite(result[0]).all()
        assert np.isnan(result[1]).all()
    assert_trees_close(jax.vmap(bj.probability_best)(arms)[0], 1 / 3, 1e-9)
    assert jax.jit(bj.thompson_sample)(KEY, arms)[1] == 3


def test_bad_arms_are_named():
    with pytest.raises(TypeError, match=r"Pass the model's \.belief"):
        bj.probability_best(bj.BernoulliModel(bj.Beta([1, 1], 1)))
    for belief in (bj.Beta(1, 1), bj.Beta(np.ones((3, 1)), 1)):
        with pytest.raises(ValueError, match="two or more arms on its last axis"):
            bj.expected_loss(belief)
    with pytest.raises(IndexError, match="treatment = 2 is out of range"):
        bj.lift(bj.Beta([1, 1], 1), treatment=2)
    with pytest.raises(ValueError, match="both arm 1"):
        bj.lift(bj.Beta([1, 1], 1), 1, -1)


@pytest.mark.slow
def test_lifts_at_tiny_concentrations_and_in_deep_tails():
    """Each has a closed form: a power law, a normal, two Cauchys, and a ratio of normals."""
    p = np.array([0.005, 0.025, 0.4, 1e-3])
    power = bj.lift(bj.Beta([0.01, 0.01], 1.0))
    assert_trees_close(power.sf((2 * p) ** -100 - 1), p, 1e-7)
    assert_trees_close(power.quantile(1 - p), (2 * p) ** -100 - 1, 1e-5)

    p = np.array([1e-50, 1e-15, 1e-12, 0.3])
    normal = bj.lift(bj.Normal(0.0, [1.0, 1e-3]), relative=False)
    assert_trees_close(normal.quantile(p), stats.norm(0, np.hypot(1, 1e-3)).ppf(p), 1e-8)
    ratio = np.asarray(bj.lift(bj.Normal(0.0, [1.0, 1.0])).quantile(p))
    assert_trees_close((stats.cauchy.cdf(ratio - 1) + stats.cauchy.cdf(ratio + 1)) / 2, p, 1e-7)
    gain = np.array([1e3, 1e4, 1e5, 1e6])
    spike = 2 * stats.norm.pdf(1) * (stats.norm.pdf(2) + 2 * stats.norm.cdf(2)) / gain
    assert_trees_close(bj.lift(bj.Normal([1.0, 2.0], 1.0)).sf(gain), spike, 1e-5)


@pytest.mark.slow
def test_identical_arms_at_a_boundary_have_a_symmetric_difference():
    a = np.array([[1e-10], [4e-4], [0.01], [3.0]]) * np.ones(2)
    lower, upper = bj.lift(bj.Beta(a, 1e9), relative=False).interval()
    assert (lower <= 0).all()
    assert_trees_close(lower, -upper, 1e-5, 1e-300)


def test_a_distant_first_arm_does_not_blur_the_others():
    assert bj.thompson_sample(KEY, bj.Normal([-1e17, 0, 1, -1], 0.01)) == 2


@pytest.mark.slow
def test_gradients_of_the_decisions():
    def both(loc):
        arms = bj.Normal(loc, np.array([3.0, 4.0]))
        return bj.probability_best(arms)[1], bj.expected_loss(arms)[0]

    density, chance = stats.norm(0, 5).pdf(1), stats.norm(0, 5).cdf(1)
    expected = np.array([-density, density]), np.array([-chance, chance])
    assert_trees_close(jax.jacrev(both)(np.array([0.0, 1.0])), expected, 1e-7)
