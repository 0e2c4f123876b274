"""What can be observed, and the expectation mechanism."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import integrate, special, stats

import bayesjax as bj
from examples import new_york
from tests.catalogue import assert_trees_close

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("numpyro_broadcasting")


@pytest.mark.slow
def test_new_york_log_moments():
    towns = bj.Quantiles(new_york.LEVELS, [s.quantiles for s in new_york.SAMPLES.values()])
    moments = bj.expectation(lambda z: jnp.log(z) ** np.array([[1], [2]]), towns)
    expected = np.array([[8.0076083549, 8.0189145244], [67.1359401823, 67.7648764645]])
    assert_trees_close(moments, expected, 0, 1e-9)


@pytest.mark.slow
def test_quantiles_with_ties_and_gaps():
    tied = bj.Quantiles([0, 0.2, 0.5, 0.5, 1], [1, 1, 3, 5, 9])
    assert tied.cdf([0, 1, 2, 4, 7, 10]).tolist() == pytest.approx([0, 0.2, 0.35, 0.5, 0.75, 1])
    assert tied.icdf([0, 0.1, 0.35, 0.5, 1]).tolist() == pytest.approx([1, 1, 2, 3, 9])
    density = np.exp(tied.log_prob([0, 1, 2, 4, 9]))
    assert density.tolist() == pytest.approx([0, np.inf, 0.15, 0, 0.125])
    mean, square = 0.2 + 0.3 * 2 + 0.5 * 7, 0.2 + 0.3 * 13 / 3 + 0.5 * 151 / 3
    assert_trees_close((tied.mean, tied.variance), (mean, square - mean**2))
    assert bj.expectation(jnp.square, tied) == pytest.approx(square, rel=1e-10)
    assert np.mean(tied.sample(KEY, (100_000,)) == 1) == pytest.approx(0.2, abs=0.005)
    batch = bj.Quantiles([0, 1], [[0, 2], [4, 6], [8, 10]])
    assert batch[np.array([2, 0])].mean.tolist() == [9, 1]


def test_empirical_and_marginals():
    samples, weights = np.array([[1.0, 10], [2, 20], [4, 40]]), np.array([[1, 0], [1, 1], [2, 3]])
    observed = bj.Empirical(samples, weights)
    mean = np.average(samples, 0, weights)
    variance = np.average((samples - mean) ** 2, 0, weights)
    assert_trees_close((observed.mean, observed.variance), (mean, variance))
    assert_trees_close(observed[1].mean, mean[1])
    assert_trees_close(observed.sample(KEY, (100_000,)).mean(0), mean, 0.01)
    assert np.exp(observed.log_prob(np.array([4, 10]))).tolist() == pytest.approx([0.5, 0])
    # A sample of no weight may lie where the function is not defined.
    assert np.isfinite(bj.expectation(lambda y: jnp.log(y - np.array([0, 15])), observed)).all()

    joint = bj.Marginals(observed, dist.Poisson(3.0), dist.Bernoulli(0.25))
    assert_trees_close(bj.expectation(lambda y: y.prod(-1), joint), mean * 3 * 0.25, 1e-11)
    assert joint.sample(KEY, (5,)).shape == (5, 2, 3)
    coins = dist.Bernoulli(np.array([[0.1, 0.5, 0.9]] * 2)).to_event(1)
    assert_trees_close(bj.expectation(lambda y: y.prod(-1), coins), 0.045)


HARD = {
    "a spike and a wide tail": (
        dist.Gamma(np.array([0.1, 3, 1e6]), 2.0),
        jnp.log,
        special.digamma([0.1, 3, 1e6]) - np.log(2),
    ),
    "a kink far from the centre": (
        dist.Normal(1e3, 1e-3),
        lambda y: abs(y - 1e3 - 1.7e-3),
        stats.foldnorm(1.7, scale=1e-3).mean(),
    ),
    "a step": (dist.Exponential(2.0), lambda y: 1.0 * (y > 0.7), np.exp(-1.4)),
    "a heavy tail": (dist.Pareto(1.0, 2.5), jnp.square, 5.0),
    "a belief": (bj.InverseGamma(3.0, 2.0), jnp.reciprocal, 1.5),
    "a long window": (dist.Poisson(np.array([0.1, 1e4])), jnp.square, [0.11, 1e8 + 1e4]),
    "a predictive": (bj.PoissonModel(bj.Gamma(2.0, 0.1)).predictive(), jnp.square, 620.0),
    "a second peak far away": (
        dist.MixtureSameFamily(
            dist.Categorical(np.array([1 - 1e-7, 1e-7])), dist.Poisson(np.array([2.0, 1000]))
        ),
        jnp.square,
        6 * (1 - 1e-7) + 0.1001,
    ),
    "a rare label": (dist.Categorical(np.eye(50)[[0, 40]].T @ [1 - 1e-9, 1e-9]), abs, 4e-8),
    "labels as indices": (bj.Empirical([0, 2]), lambda y: jnp.array([1.0, 5, 3])[y], 2),
    "narrow types": (dist.Normal(np.int32(0), np.int32(70_000)), dist.Normal(), -2.45e9 - 0.92),
    "single precision": (dist.Gamma(np.float32(20), np.float32(2)), jnp.square, 105),
    "a wait of zero": (bj.Empirical([0, 1.0]), dist.Exponential(), -0.5),
    "quantiles that reach an edge": (
        bj.Quantiles([0, 1], [0, 1]),
        dist.Beta(2.0, 3.0),
        np.log(12) - 3,
    ),
    "rows of counts": (
        dist.Multinomial(np.array([6, 2]), np.array([0.2, 0.3, 0.5])),
        lambda y: y[..., 0] * y[..., 1],
        [30 * 0.06, 2 * 0.06],
    ),
}


@pytest.mark.slow(but=["a rare label", "a wait of zero", "narrow types", "rows of counts"])
@pytest.mark.parametrize(("observed", "function", "exact"), HARD.values(), ids=HARD.keys())
def test_sums_and_quadratures_match_closed_forms(observed, function, exact):
    np.testing.assert_allclose(bj.expectation(function, observed), exact, rtol=1e-8)


@pytest.mark.slow
def test_a_narrow_likelihood_anywhere_in_a_wide_distribution():
    locs = np.array([-2.3, 0.01, 0.77])
    found = bj.expectation(dist.StudentT(3.0, locs, 1e-3), dist.Normal())
    for loc, value in zip(locs, found, strict=True):
        exact, _ = integrate.quad(
            lambda y, loc=loc: stats.t.logpdf(y, 3, loc, 1e-3) * stats.norm.pdf(y),
            *(-10, 10),
            points=[loc - 0.01, loc, loc + 0.01],
        )
        assert value == pytest.approx(exact, rel=1e-8)


PRECISION = np.array([[2.0, 0.5], [0.5, 1.0]])
CLOSED = [
    (dist.Normal(np.array([0.0, 2.0]), 1.5), dist.Gamma(3.0, 2.0), "quadrature"),
    (dist.Exponential(0.7), dist.DiscreteUniform(1, 4), "sum"),
    (dist.Bernoulli(logits=0.4), dist.Bernoulli(0.3), "sum"),
    (
        dist.MultivariateNormal(np.ones(2), precision_matrix=PRECISION),
        bj.Marginals(dist.Bernoulli(0.3), dist.Binomial(4, 0.6)),
        "sum",
    ),
    (
        dist.Normal(np.ones(2)).to_event(),
        bj.Marginals(dist.Bernoulli(0.3), dist.Poisson(1.0)),
        "sum",
    ),
    (dist.Normal(np.ones(2), 2.0).to_event(), dist.Poisson(np.array([1.0, 2])).to_event(), "sum"),
]


@pytest.mark.slow(but=["likelihood4-observed4-sum"])
@pytest.mark.parametrize(("likelihood", "observed", "other"), CLOSED)
def test_every_method_gives_the_closed_form(likelihood, observed, other):
    assert bj.expectation_method(likelihood, observed) == "closed_form"
    exact = bj.expectation(likelihood, observed)
    assert_trees_close(bj.expectation(likelihood, observed, method=other), exact, 1e-10)
    assert_trees_close(bj.expectation(likelihood, observed, key=KEY, points=50_000), exact, 0.01)


def test_a_correlated_normal_under_a_normal():
    likelihood = dist.MultivariateNormal(np.ones(2), precision_matrix=PRECISION)
    assert bj.expectation(likelihood, likelihood) == pytest.approx(float(-likelihood.entropy()))


@pytest.mark.parametrize(
    ("build", "options", "tolerance"),
    [
        (lambda m: dist.Uniform(0.0, 2 * m), {}, 1e-9),
        (lambda m: bj.Quantiles([0, 1], jnp.array([0, 2 * m])), {}, 1e-9),
        (dist.Poisson, {}, 1e-9),
        (dist.Poisson, {"key": KEY, "points": 400_000}, 0.03),
        (lambda m: dist.Normal(m, 1.0), {"key": KEY, "points": 400_000}, 0.03),
    ],
)
def test_gradients_in_the_observed_distribution(build, options, tolerance):
    slope = jax.jit(
        jax.grad(lambda mean: bj.expectation(lambda y: 1.0 * y, build(mean), **options))
    )
    assert slope(3.0) == pytest.approx(1, rel=tolerance)


def test_a_traced_sum_that_is_too_short_is_nan_until_it_is_lengthened():
    def mean(rate, points=None):
        return bj.expectation(lambda y: y, dist.Poisson(rate), points=points)

    mean = jax.jit(mean, static_argnums=1)
    assert mean(1e5) == pytest.approx(1e5)
    assert np.isnan(mean(1e9))
    assert mean(1e9, 2**20) == pytest.approx(1e9)


def test_monte_carlo_is_never_chosen_silently():
    with pytest.raises(ValueError, match=r"no closed form.* pass key="):
        bj.expectation(jnp.square, jax.random.normal)
    with pytest.raises(ValueError, match="needs a random key"):
        bj.expectation(jnp.square, dist.Normal(), method="monte_carlo")
    with pytest.raises(ValueError, match=r"choices are \['quadrature', 'monte_carlo'\]"):
        bj.expectation(jnp.square, dist.Normal(), method="sum")
    assert bj.expectation(jnp.square, jax.random.normal, key=KEY) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("target", "observed", "message"),
    [
        (dist.Normal(), dist.Cauchy(), "lacks a finite moment"),
        (dist.Normal(), dist.StudentT(np.array([5.0, 2.0])), r"observed\[1\] lacks a finite"),
        (dist.Laplace(), dist.Cauchy(), "lacks a finite moment"),
        (dist.Exponential(), dist.Normal(100.0, 1.0), "outside the likelihood's support"),
        (dist.Uniform(), dist.Normal(0.5, 1e-3), "outside the likelihood's support"),
        (dist.Bernoulli(0.5), dist.Beta(2.0, 2.0), "outside the likelihood's support"),
        (dist.Bernoulli(0.5), dist.Poisson(0.1), "outside the likelihood's support"),
        (dist.Poisson(1.0), dist.Delta(0.5), "outside the likelihood's support"),
        (dist.Binomial(3, 0.5), dist.Binomial(4, 0.5), "outside the likelihood's support"),
        (jnp.log, dist.Poisson(1.0), "function is not finite there"),
        (jnp.sum, dist.Poisson(np.ones(3)), "a value for each of the"),
        (dist.Normal(), dist.Normal(np.zeros(2)).to_event(), "event shape"),
        (dist.Poisson(1.0), bj.Summary(1.0), "Summary says too little"),
        (jnp.square, dist.Normal().expand((10**6,)), "past the limit"),
    ],
)
def test_what_has_no_expectation_is_named(target, observed, message):
    with pytest.raises(ValueError, match=message):
        bj.expectation(target, observed)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bj.Quantiles([0, 0.5, 1], [1, 3, 2]), r"in order, but values\[2\] = 2"),
        (lambda: bj.Quantiles([0, 0.7, 0.3, 1], [1, 2, 3, 4]), "levels must be in order"),
        (lambda: bj.Quantiles([0.05, 1], [1, 2]), r"0 first and 1 last.*levels\[0\] = 0.05"),
        (lambda: bj.Quantiles([0, 0.95], [1, 2]), "0 first and 1 last"),
        (lambda: bj.Quantiles([0, 100], [1, 2]), "probability from 0 to 1"),
        (lambda: bj.Quantiles([0, 1], [1, 2, 3]), "last axes of one length"),
        (lambda: bj.Empirical([1, np.nan]), r"samples\[1\] = nan"),
        (lambda: bj.Empirical([1, 2], [0, 0]), "sum of weights must be positive"),
        (lambda: bj.Empirical([1, 2], [1, -1]), "not negative"),
        (lambda: bj.Empirical([]), "non-empty first axis"),
    ],
)
def test_bad_descriptions_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.slow
def test_a_sum_over_two_peaks_is_no_wider_than_it_must_be():
    pair = dist.ZeroInflatedPoisson(0.5, np.full(2, 1500.0)).to_event(1)
    assert bj.expectation(lambda y: 1.0 * y.prod(-1), pair) == pytest.approx(750**2, 1e-6)


@pytest.mark.parametrize(
    ("build", "limit", "expected"),
    [
        # E y³ is λ + 3λ² + λ³, and for five trials 5p + 60p² + 60p³.
        (dist.Poisson, 0.0, (0, 1, 6)),
        (lambda p: dist.Binomial(5, p), 0.0, (0, 5, 120)),
        (lambda p: dist.Binomial(5, p), 1.0, (125, 305, 480)),
    ],
)
def test_a_certain_count_has_the_derivatives_of_its_moments(build, limit, expected):
    def cube(parameter):
        return bj.expectation(lambda y: y**3.0, build(parameter), points=32)

    found = jax.jit(lambda x: (*jax.value_and_grad(cube)(x), jax.hessian(cube)(x)))(limit)
    assert_trees_close(found, expected, 1e-12)


def slope_of_square(build, at):
    return jax.jit(jax.grad(lambda p: bj.expectation(lambda y: (y + 1.0) ** 2, build(p))))(at)


@pytest.mark.parametrize("p", [1 - 2.0**-53, 1 - 2.0**-52, 0.5])
def test_a_binomial_keeps_its_gradient_where_numpyro_clips_it(p):
    assert slope_of_square(lambda p: dist.Binomial(5, p), p) == pytest.approx(15 + 40 * p)


def weighted(components):
    return lambda p: dist.MixtureSameFamily(dist.Categorical(jnp.array([1 - p, p])), components)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "limit", "slope_at_half"),
    [
        (lambda p: dist.ZeroInflatedDistribution(dist.Binomial(5, p), gate=0.5), 1.0, 17.5),
        (weighted(dist.Poisson(np.array([1.0, 2.0]))), 0.0, 6),
        (weighted(dist.Normal(np.array([1.0, 2.0]))), 0.0, 5),
    ],
)
def test_a_clipped_probability_within_a_distribution_never_has_a_false_gradient(
    build, limit, slope_at_half
):
    assert slope_of_square(build, 0.5) == pytest.approx(slope_at_half)
    assert np.isnan(slope_of_square(build, limit))
