"""Families that a user defines, against the built-in ones that they must reproduce."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy.special import gammaln
from scipy import integrate, special, stats

import bayesjax as bj
from tests.catalogue import CASES, Rayleigh, assert_trees_close
from tests.integrals import prior_rule

KEY = jax.random.key(0)
REAL = (-np.inf, np.inf)


class Bernoulli(bj.ConjugatePrior):
    support, discrete = (0, 1), True
    features = staticmethod(lambda x: x)
    log_partition = staticmethod(jax.nn.softplus)


class Poisson(bj.ConjugatePrior):
    support, discrete = (0, np.inf), True
    features = staticmethod(lambda x: x)
    log_base = staticmethod(lambda x: -gammaln(x + 1))
    log_partition = staticmethod(jnp.exp)
    omega = staticmethod(lambda n, mean: gammaln(n * mean) - n * mean * jnp.log(n))
    distribution = staticmethod(lambda theta: dist.Poisson(jnp.exp(theta)))


class KnownVariance(bj.ConjugatePrior):
    features = staticmethod(lambda x: x)
    log_base = staticmethod(lambda x: jax.scipy.stats.norm.logpdf(x, 0, 1.5))
    log_partition = staticmethod(lambda theta: (1.5 * theta) ** 2 / 2)


class ThreeLabels(bj.ConjugatePrior):
    domain, support, discrete = (REAL, REAL), (0, 2), True
    features = staticmethod(lambda x: jnp.array([x == 0, x == 1]))
    log_partition = staticmethod(lambda theta: jax.nn.logsumexp(jnp.append(theta, 0)))


class FourLabels(ThreeLabels):
    domain, support = (REAL,) * 3, (0, 3)
    features = staticmethod(lambda x: x == jnp.arange(3))

    @staticmethod
    def omega(n, shares):
        return gammaln(n * jnp.append(shares, 1 - shares.sum())).sum() - gammaln(n)


class Gaussian(bj.ConjugatePrior):
    domain = (REAL, (-np.inf, 0))
    features = staticmethod(lambda x: jnp.array([x, x**2]))
    log_base = staticmethod(lambda x: -np.log(2 * np.pi) / 2)
    log_partition = staticmethod(lambda t: -(t[0] ** 2) / (4 * t[1]) - jnp.log(-2 * t[1]) / 2)


STRENGTHS = np.array([0.02, 0.7, 5.0, 1e3, 1e6])
TWINS = {
    "bernoulli": (Bernoulli, bj.BernoulliModel, bj.Beta, 0.3, {}, [1, 0, 0, 1, 1]),
    "poisson": (Poisson, bj.PoissonModel, bj.Gamma, 2.5, {}, [3, 0, 7, 2, 2]),
    "gaussian": (KnownVariance, bj.NormalMeanModel, bj.Normal, -0.4, {"scale": 1.5}, [0.3, 2, -1]),
    "three labels": (ThreeLabels, bj.CategoricalModel, bj.Dirichlet, [0.2, 0.5], {}, [2, 0, 2, 1]),
    "four labels": (FourLabels, bj.CategoricalModel, bj.Dirichlet, [0.2, 0.1, 0.4], {}, [3, 0, 3]),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "model", "family", "moments", "known", "x"), TWINS.values(), ids=TWINS
)
def test_the_general_route_reproduces_the_built_in_models(kind, model, family, moments, known, x):
    strengths = STRENGTHS[kind is ThreeLabels :]
    general = bj.ExponentialFamilyModel(kind(strengths, moments))
    built_in = model(family.from_canonical(strengths, moments, **known), **known)
    found, expected = (
        (m.condition(x, axis=0).belief, m.log_evidence(m.statistics(x, axis=0)))
        for m in (general, built_in)
    )
    assert_trees_close(found[0], expected[0].to_canonical(**known))
    assert_trees_close(found[1], expected[1], 0, 1e-8)


def test_a_strong_belief_keeps_the_digits_of_a_small_evidence():
    model = bj.ExponentialFamilyModel(Bernoulli(10.0 ** np.arange(8, 13), 0.3))
    exact = bj.BernoulliModel(bj.Beta.from_canonical(model.belief.strength, 0.3))
    found, expected = (
        m.log_evidence(m.statistics([1, 0, 0, 1, 1], axis=0)) for m in (model, exact)
    )
    assert_trees_close(found, expected, 0, 1e-8)


@pytest.mark.parametrize("mean", [0.0, 30.0])
def test_two_dimensions_follow_a_curved_ridge(mean):
    """With the mean far from 0, the canonical parameters lie on a thin exponential curve."""
    x = mean + np.array([0.3, -1.2, 2.0])
    general = bj.ExponentialFamilyModel(Gaussian(2.0, [mean, mean**2 + 1.5]))
    exact = bj.NormalModel(bj.NormalInverseGamma(mean, 2.0, 2.5, 1.5))
    assert_trees_close(
        *(m.log_evidence(m.statistics(x, axis=0)) for m in (general, exact)), 0, 1e-8
    )


def test_moments_come_from_the_derivatives_of_omega():
    belief, a, b = Poisson([2.0, 7.0], [1.5, 0.2]), np.array([3.0, 1.4]), np.array([2.0, 7.0])
    expected = special.digamma(a) - np.log(b), special.polygamma(1, a), np.log(a / b)
    assert_trees_close((belief.mean, belief.variance, belief.mode), expected, 1e-10)
    assert_trees_close(belief.entropy(), stats.loggamma(a).entropy(), 1e-10)
    divergence = bj.Gamma(a, b).kl_divergence(bj.Gamma(2.0, 4.0))
    assert_trees_close(belief.kl_divergence(Poisson(4.0, 0.5)), divergence, 1e-10)


@pytest.mark.slow
def test_the_moment_map_its_derivative_and_its_inverse():
    theta = np.array([[0.5, -0.25], [-3.0, -2.0]])
    variance = -0.5 / theta[:, 1]
    mean = theta[:, 0] * variance
    moments, cross = np.stack([mean, mean**2 + variance], -1), 2 * mean * variance
    fisher = np.array([[variance, cross], [cross, 2 * variance**2 + 2 * mean * cross]])
    assert_trees_close(Gaussian.moment_map(theta), moments)
    assert_trees_close(Gaussian.fisher_information(theta), fisher.transpose(2, 0, 1))
    assert_trees_close(Gaussian.matching_parameter(moments), theta, 1e-10)
    found = Poisson.matching_parameter([1e-12, 1e9, 0.0])
    np.testing.assert_allclose(found, [np.log(1e-12), np.log(1e9), np.nan], rtol=1e-12)
    assert np.isnan(
        bj.GammaConjugate.matching_parameter([[np.log(3), -3], [np.log(0.7), -0.7]])
    ).all()
    assert jax.grad(Poisson.matching_parameter)(4.0) == pytest.approx(0.25)


@pytest.mark.slow
def test_tails_quantiles_and_draws_by_quadrature():
    belief, exact = (
        Rayleigh([0.1, 4.0, 1e4], -1.5),
        stats.gamma([1.1, 5, 10001], scale=1 / np.array([0.15, 6, 15000])),
    )
    p = np.array([[1e-9, 0.3, 0.99]]).T
    assert_trees_close(belief.cdf(exact.ppf(p)), np.tile(p, 3), 1e-8)
    assert_trees_close(belief.sf(exact.isf(p)), np.tile(p, 3), 1e-8)
    assert_trees_close(belief.quantile(p), exact.ppf(p), 1e-7)
    assert (stats.kstest(exact.cdf(belief.sample(KEY, 5000)), "uniform").pvalue > 1e-4).all()


@pytest.mark.slow
def test_draws_and_tails_of_two_parameters():
    belief = CASES["gamma"].model.belief
    draws, (nodes, masses) = np.asarray(belief.sample(KEY, 4000)), prior_rule(belief)
    logs = np.log(draws)
    assert (abs(logs.mean(0) - masses @ np.log(nodes)) < 4 * logs.std(0) / len(logs) ** 0.5).all()

    def shape_density(a):
        """The rate integrates out in closed form."""
        return np.exp(
            0.3 * a
            - 3 * special.gammaln(a)
            + special.gammaln(3 * a + 1)
            - (3 * a + 1) * np.log(4.2)
        )

    below, above = (
        integrate.quad(shape_density, *ends, epsrel=1e-12)[0] for ends in [(0, 2), (2, 200)]
    )
    tails = np.asarray(belief.cdf([2.0, 1.5]))
    assert tails[0] == pytest.approx(below / (below + above), rel=1e-9)
    assert tails[1] == pytest.approx((draws[:, 1] <= 1.5).mean(), abs=0.03)


def test_a_predictive_of_counts():
    predictive, exact = (
        bj.ExponentialFamilyModel(Poisson(2.0, 1.5)).predictive(),
        stats.nbinom(3, 2 / 3),
    )
    k = np.array([-1, 0, 2, 2.5, 9])
    assert_trees_close(predictive.log_prob(k), exact.logpmf(k), 1e-10)
    assert_trees_close(predictive.cdf(k), exact.cdf(k), 1e-9)
    assert_trees_close(predictive.variance, exact.var(), 1e-9)


def test_a_fit_equals_that_of_the_built_in_model():
    x = np.random.default_rng(0).negative_binomial(2, 0.3, 30)
    models = bj.ExponentialFamilyModel(Poisson(1e3, 1e-3)), CASES["poisson"].model
    general, built_in = (bj.fit(model, model.statistics(x, axis=())) for model in models)
    assert_trees_close(general.model, built_in.model.belief.to_canonical(), 1e-7)
    assert_trees_close(general.log_evidence, built_in.log_evidence)


@pytest.mark.parametrize(
    ("kind", "moments"),
    [
        (Bernoulli, 1.0),
        (Bernoulli, 0.0),
        (Bernoulli, -0.2),
        (Poisson, -1.5),
        (Poisson, 0.0),
        (Gaussian, [2.0, 3.9]),
    ],
)
def test_an_improper_belief_is_refused(kind, moments):
    with pytest.raises(ValueError, match=r"moments must be .* improper"):
        kind(2.0, moments)


def test_bad_definitions_and_rows_name_their_cause():
    class Unnormalised(ThreeLabels):
        domain = (REAL,) * 3

    class TooFewFeatures(ThreeLabels):
        features = staticmethod(lambda x: x)

    with pytest.raises(TypeError, match="must define omega"):
        Unnormalised(1.0, [0.2] * 3)
    with pytest.raises(TypeError, match="defines features"):
        bj.ConjugatePrior(1.0, 0.5)
    with pytest.raises(ValueError, match="one value for each entry of the domain"):
        bj.ExponentialFamilyModel(
            TooFewFeatures.unchecked(strength=1.0, moments=np.ones(2))
        ).statistics(1)
    with pytest.raises(ValueError, match="strength must be positive"):
        Poisson(0.0, 1.0)
    model = bj.ExponentialFamilyModel(Poisson(2.0, 1.5))
    with pytest.raises(ValueError, match=r"x must be a whole number from 0 to inf .*x\[1\] = 0.5"):
        model.statistics([1, 0.5], axis=0)
    with pytest.raises(TypeError, match="not RayleighExponentialFamilyStatistics"):
        model.update(CASES["a user's family"].model.statistics(1.0))
    assert type(pickle.loads(pickle.dumps(model.statistics(2)))) is model.schema.statistics
