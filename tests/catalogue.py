"""One row for each model joins it to every shared test."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayesjax as bj


class Case(NamedTuple):
    """`draw(rng, n)` gives columns; `likelihood(θ, **columns)` is SciPy's, for each row."""

    model: Any
    draw: Callable
    likelihood: Callable
    bad_value: float
    future: dict = {}  # noqa: RUF012 (the columns of a new row, which no test changes)

    def rows(self, n, seed=0):
        return self.draw(np.random.default_rng(seed), n)

    @property
    def observed_columns(self):
        return {k: v for k, v in self.future.items() if k in self.model.schema.columns}


def _binomial_rows(rng, n):
    trials = rng.integers(0, 12, n)
    return {"x": rng.binomial(trials, 0.3), "trials": trials}


def _regression_rows(rng, n):
    features = rng.normal([1.0, 0.0], [0.3, 1.0], (n, 2))
    return {"x": rng.normal(features @ [0.5, -1.0], 1.2), "features": features}


def _lifetimes(rng, n):
    return {"x": rng.weibull(1.5, n), "censored": np.arange(n) % 3 == 1}


def _censored(distribution, x, censored=False):
    return np.where(censored, distribution.logsf(x), distribution.logpdf(x))


def _vectors(rng, n):
    return {"x": rng.multivariate_normal([1.0, -0.5], MATRIX, n)}


def normal_vector(x, loc, covariance):
    """SciPy's density, for a batch of covariances too."""
    root = np.linalg.cholesky(covariance)
    scores = np.linalg.solve(root, (x - loc)[..., None])[..., 0]
    return (stats.norm.logpdf(scores) - np.log(root.diagonal(0, -2, -1))).sum(-1)


def _log_normal(theta, x):
    return stats.norm.logpdf(np.log(x), theta[0], theta[1] ** 0.5) - np.log(x)


def _hurdle(theta, x):
    amount = _log_normal(theta[1], x + (x == 0))
    return np.where(x == 0, np.log1p(-theta[0]), np.log(theta[0]) + amount)


class Rayleigh(bj.ConjugatePrior):
    """A user's family, with no Ω: p(x) = 2θx·exp(−θx²)."""

    domain = support = (0, np.inf)
    features = staticmethod(lambda x: -(x**2))
    log_base = staticmethod(lambda x: jnp.log(2 * x))
    log_partition = staticmethod(lambda theta: -jnp.log(theta))
    distribution = staticmethod(lambda theta: dist.Weibull(theta**-0.5, 2.0))


MATRIX = np.array([[1.5, 0.6], [0.6, 0.8]])
NIG = bj.NormalInverseGamma(0.5, 0.8, 3.0, 2.0)

CASES = {
    "bernoulli": Case(
        bj.BernoulliModel(bj.Beta(2.0, 3.5)),
        lambda rng, n: {"x": rng.integers(0, 2, n)},
        lambda p, x: stats.bernoulli.logpmf(x, p),
        2,
    ),
    "binomial": Case(
        bj.BinomialModel(bj.Beta(1.5, 4.0)),
        _binomial_rows,
        lambda p, x, trials: stats.binom.logpmf(x, trials, p),
        13,
        {"trials": 9},
    ),
    "categorical": Case(
        bj.CategoricalModel(bj.Dirichlet([1.0, 2.5, 2.0])),
        lambda rng, n: {"x": rng.integers(0, 3, n)},
        lambda p, x: np.log(p)[..., x],
        3,
    ),
    "multinomial": Case(
        bj.MultinomialModel(bj.Dirichlet([1.0, 2.5, 2.0])),
        lambda rng, n: {"x": rng.poisson([1.0, 3.0, 0.5], (n, 3))},
        lambda p, x: stats.multinomial.logpmf(x, x.sum(-1), p),
        -1,
        {"trials": 9},
    ),
    "poisson": Case(
        bj.PoissonModel(bj.Gamma(2.0, 0.5)),
        lambda rng, n: {"x": rng.poisson(3.0, n)},
        lambda rate, x: stats.poisson.logpmf(x, rate),
        0.5,
    ),
    "poisson with exposure": Case(
        bj.PoissonModel(bj.Gamma(2.0, 0.5)),
        lambda rng, n: {"x": rng.poisson(6.0, n), "exposure": rng.uniform(0.5, 3.0, n)},
        lambda rate, x, exposure: stats.poisson.logpmf(x, rate * exposure),
        -1,
        {"exposure": 2.5},
    ),
    "exponential": Case(
        bj.ExponentialModel(bj.Gamma(3.0, 2.0)),
        lambda rng, n: {"x": rng.exponential(0.7, n)},
        lambda rate, x: stats.expon.logpdf(x, scale=1 / rate),
        -0.1,
    ),
    "normal mean, shared scale": Case(
        bj.NormalMeanModel(bj.Normal(0.5, 2.0), scale=1.5),
        lambda rng, n: {"x": rng.normal(1.0, 1.5, n)},
        lambda loc, x: stats.norm.logpdf(x, loc, 1.5),
        np.inf,
    ),
    "normal mean, row scales": Case(
        bj.NormalMeanModel(bj.Normal(0.5, 2.0)),
        lambda rng, n: {"x": rng.normal(1.0, 1.5, n), "scale": rng.uniform(0.5, 3.0, n)},
        lambda loc, x, scale: stats.norm.logpdf(x, loc, scale),
        -np.inf,
        {"scale": 1.7},
    ),
    "normal mean, both scales": Case(
        bj.NormalMeanModel(bj.Normal(0.5, 2.0), scale=0.7),
        lambda rng, n: {"x": rng.normal(1.0, 1.5, n), "scale": rng.uniform(0.5, 3.0, n)},
        lambda loc, x, scale: stats.norm.logpdf(x, loc, 0.7 * scale),
        np.nan,
        {"scale": 1.7},
    ),
    "normal precision": Case(
        bj.NormalPrecisionModel(bj.Gamma(2.0, 3.0), loc=0.4),
        lambda rng, n: {"x": rng.normal(0.4, 1.2, n)},
        lambda precision, x: stats.norm.logpdf(x, 0.4, precision**-0.5),
        np.inf,
    ),
    "normal": Case(
        bj.NormalModel(NIG),
        lambda rng, n: {"x": rng.normal(1.0, 1.2, n)},
        lambda theta, x: stats.norm.logpdf(x, theta[0], theta[1] ** 0.5),
        np.nan,
    ),
    "geometric": Case(
        bj.GeometricModel(bj.Beta(6.0, 7.5)),
        lambda rng, n: {"x": rng.geometric(0.4, n) - 1},
        lambda p, x: stats.geom.logpmf(x + 1, p),
        -1,
    ),
    "negative binomial": Case(
        bj.NegativeBinomialModel(bj.Beta(6.0, 4.5)),
        lambda rng, n: {"x": rng.negative_binomial(3, 0.5, n), "successes": rng.uniform(2, 4, n)},
        lambda p, x, successes: stats.nbinom.logpmf(x, successes, p),
        0.5,
        {"successes": 2.5},
    ),
    "hypergeometric": Case(
        bj.HypergeometricModel(bj.FinitePopulation(10**6, 1.5, 4.0)),
        _binomial_rows,
        None,
        13,
        {"trials": 9},
    ),
    "exponential, censored": Case(
        bj.ExponentialModel(bj.Gamma(5.0, 2.0)),
        _lifetimes,
        lambda rate, **row: _censored(stats.expon(scale=1 / rate), **row),
        -0.1,
    ),
    "weibull": Case(
        bj.WeibullModel(bj.Gamma(5.0, 4.0)),
        lambda rng, n: _lifetimes(rng, n) | {"shape": rng.uniform(1.2, 1.8, n)},
        lambda rate, x, shape, **row: _censored(
            stats.weibull_min(shape, scale=rate ** (-1 / shape)), x, **row
        ),
        -0.1,
        {"shape": 1.5},
    ),
    "gamma rate": Case(
        bj.GammaRateModel(bj.Gamma(6.0, 2.0), shape=2.5),
        lambda rng, n: {"x": rng.gamma(2.5, 0.4, n)},
        lambda rate, x: stats.gamma.logpdf(x, 2.5, scale=1 / rate),
        0,
    ),
    "inverse gamma": Case(
        bj.InverseGammaModel(bj.Gamma(3.0, 2.0), shape=5.5),
        lambda rng, n: {"x": 2 / rng.gamma(5.5, 1, n)},
        lambda scale, x: stats.invgamma.logpdf(x, 5.5, scale=scale),
        0,
    ),
    "pareto": Case(
        bj.ParetoModel(bj.Gamma(6.0, 2.0)),
        lambda rng, n: {"x": 2 + 2 * rng.pareto(3, n), "minimum": rng.uniform(1.5, 2, n)},
        lambda power, x, minimum: stats.pareto.logpdf(x, power, scale=minimum),
        1.4,
        {"minimum": 1.8},
    ),
    "uniform": Case(
        bj.UniformModel(bj.Pareto(5.0, 1.2)),
        lambda rng, n: {"x": rng.uniform(0, 3, n)},
        lambda end, x: stats.uniform.logpdf(x, 0, end),
        -0.1,
    ),
    "log-normal": Case(
        bj.LogNormalModel(NIG),
        lambda rng, n: {"x": rng.lognormal(1.0, 1.2, n)},
        _log_normal,
        0,
    ),
    "von mises": Case(
        bj.VonMisesModel(bj.VonMises(2.5, 1.5), concentration=3.0),
        lambda rng, n: {"x": rng.vonmises(1.0, 3.0, n)},
        lambda loc, x: stats.vonmises.logpdf(x, 3.0, loc),
        np.inf,
    ),
    "normal variance": Case(
        bj.NormalVarianceModel(bj.InverseGamma(3.0, 2.0), loc=0.4),
        lambda rng, n: {"x": rng.normal(0.4, 1.2, n)},
        lambda variance, x: stats.norm.logpdf(x, 0.4, variance**0.5),
        np.inf,
    ),
    "hurdle": Case(
        bj.HurdleModel(bj.Beta(2.0, 3.0), bj.LogNormalModel(NIG)),
        lambda rng, n: {"x": rng.lognormal(1.0, 1.2, n) * (rng.random(n) < 0.7)},
        _hurdle,
        -1,
    ),
    "mixture": Case(
        bj.BinomialModel(bj.Mixture([0.7, 0.3], bj.Beta([1.5, 9.0], [4.0, 3.0]))),
        _binomial_rows,
        lambda p, x, trials: stats.binom.logpmf(x, trials, p),
        13,
        {"trials": 9},
    ),
    "vectors": Case(
        bj.MultivariateNormalModel(bj.NormalInverseWishart([0.5, 0.0], 2.0, 9.0, 6 * MATRIX)),
        _vectors,
        lambda theta, x: normal_vector(x, *theta),
        np.nan,
    ),
    "vector mean": Case(
        bj.MultivariateNormalMeanModel(
            bj.MultivariateNormal([0.5, 0.0], MATRIX[::-1, ::-1]), MATRIX
        ),
        _vectors,
        lambda loc, x: normal_vector(x, loc, MATRIX),
        np.inf,
    ),
    "vector covariance": Case(
        bj.MultivariateNormalCovarianceModel(bj.InverseWishart(9.0, 6 * MATRIX), [0.5, 0.0]),
        _vectors,
        lambda covariance, x: normal_vector(x, [0.5, 0.0], covariance),
        np.nan,
    ),
    "vector precision": Case(
        bj.MultivariateNormalPrecisionModel(bj.Wishart(9.0, MATRIX / 6), [0.5, 0.0]),
        _vectors,
        lambda precision, x: normal_vector(x, [0.5, 0.0], np.linalg.inv(precision)),
        np.nan,
    ),
    "regression": Case(
        bj.RegressionModel(bj.MultivariateNormalInverseGamma([0.3, -0.5], 2 * MATRIX, 4.0, 3.0)),
        _regression_rows,
        lambda theta, x, features: stats.norm.logpdf(
            x, (features * theta[0]).sum(-1), theta[1] ** 0.5
        ),
        np.nan,
        {"features": np.array([1.0, 0.7])},
    ),
    "regression, known noise": Case(
        bj.KnownNoiseRegressionModel(bj.MultivariateNormal([0.3, -0.5], MATRIX), scale=0.8),
        lambda rng, n: _regression_rows(rng, n) | {"scale": rng.uniform(1, 2, n)},
        lambda beta, x, features, scale: stats.norm.logpdf(
            x, (features * beta).sum(-1), 0.8 * scale
        ),
        np.inf,
        {"features": np.array([1.0, 0.7]), "scale": 1.7},
    ),
    "a user's family": Case(
        bj.ExponentialFamilyModel(Rayleigh(4.0, -1.5)),
        lambda rng, n: {"x": rng.rayleigh(1.0, n)},
        lambda theta, x: stats.rayleigh.logpdf(x, scale=(2 * theta) ** -0.5),
        0,
    ),
    "gamma shape": Case(
        bj.GammaShapeModel(bj.GammaShapeConjugate(1.5, 0.6)),
        lambda rng, n: {"x": rng.gamma(2.5, 0.5, n), "rate": rng.uniform(1.5, 2.5, n)},
        lambda shape, x, rate: stats.gamma.logpdf(x, shape, scale=1 / rate),
        0,
        {"rate": 2.0},
    ),
    "gamma": Case(
        bj.GammaModel(bj.GammaConjugate(3.0, [0.1, -1.4])),
        lambda rng, n: {"x": rng.gamma(2.5, 0.5, n)},
        lambda theta, x: stats.gamma.logpdf(x, theta[..., 0], scale=1 / theta[..., 1]),
        0,
    ),
    "beta": Case(
        bj.BetaModel(bj.BetaConjugate(2.0, [-1.1, -0.6])),
        lambda rng, n: {"x": rng.beta(2.0, 3.0, n)},
        lambda theta, x: stats.beta.logpdf(x, theta[..., 0], theta[..., 1]),
        1,
    ),
    "von mises concentration": Case(
        bj.VonMisesConcentrationModel(bj.VonMisesConjugate(2.0, 0.6)),
        lambda rng, n: {"x": rng.vonmises(1.0, 3.0, n), "loc": rng.uniform(0.9, 1.1, n)},
        lambda kappa, x, loc: stats.vonmises.logpdf(x, kappa, loc),
        np.inf,
        {"loc": 1.0},
    ),
}


def case_name(case):
    return next(name for name, other in CASES.items() if other is case)


def cases(*names, but=()):
    """Runs a test on the named cases, or on all `but` some."""
    assert {*names, *but} <= CASES.keys()
    chosen = [name for name in names or CASES if name not in but]
    return pytest.mark.parametrize("case", [CASES[name] for name in chosen], ids=chosen)


BY_QUADRATURE = ["gamma shape", "gamma", "beta", "von mises concentration"]
"""These take many seconds to compile anything, and share their code with "a user's family"."""

every_case = cases(but=BY_QUADRATURE)
every_layout = cases(
    *["bernoulli", "binomial", "categorical", "multinomial", "poisson with exposure", "normal"],
    *["normal mean, both scales", "weibull", "uniform", "hurdle", "mixture", "vectors"],
    "regression, known noise",
)
"""One case for each way in which columns, statistics and beliefs are arranged."""


def assert_trees_close(actual, expected, rtol=1e-12, atol=0.0):
    for left, right in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(left, right, rtol=rtol, atol=atol, equal_nan=False)


def outcome(model, statistics):
    return model.update(statistics), model.log_evidence(statistics)


def vague_regression(size):
    return bj.RegressionModel(bj.MultivariateNormalInverseGamma(np.zeros(size), 1e-30, 1.0, 1e-30))
