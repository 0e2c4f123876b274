"""One row for each model joins it to every shared test."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest
from scipy import stats

import bayesjax as bj


class Case(NamedTuple):
    """`draw(rng, n)` gives columns; `likelihood(θ, **columns)` is SciPy's, for each row."""

    model: Any
    draw: Callable
    likelihood: Callable
    bad_value: float

    def rows(self, n, seed=0):
        return self.draw(np.random.default_rng(seed), n)


def _binomial_rows(rng, n):
    trials = rng.integers(0, 12, n)
    return {"x": rng.binomial(trials, 0.3), "trials": trials}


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
    ),
    "categorical": Case(
        bj.CategoricalModel(bj.Dirichlet([1.0, 2.5, 2.0])),
        lambda rng, n: {"x": rng.integers(0, 3, n)},
        lambda p, x: np.log(p)[x],
        3,
    ),
    "multinomial": Case(
        bj.MultinomialModel(bj.Dirichlet([1.0, 2.5, 2.0])),
        lambda rng, n: {"x": rng.poisson([1.0, 3.0, 0.5], (n, 3))},
        lambda p, x: stats.multinomial.logpmf(x, x.sum(-1), p),
        -1,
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
    ),
    "normal mean, both scales": Case(
        bj.NormalMeanModel(bj.Normal(0.5, 2.0), scale=0.7),
        lambda rng, n: {"x": rng.normal(1.0, 1.5, n), "scale": rng.uniform(0.5, 3.0, n)},
        lambda loc, x, scale: stats.norm.logpdf(x, loc, 0.7 * scale),
        np.nan,
    ),
    "normal precision": Case(
        bj.NormalPrecisionModel(bj.Gamma(2.0, 3.0), loc=0.4),
        lambda rng, n: {"x": rng.normal(0.4, 1.2, n)},
        lambda precision, x: stats.norm.logpdf(x, 0.4, precision**-0.5),
        np.inf,
    ),
    "normal": Case(
        bj.NormalModel(bj.NormalInverseGamma(0.5, 0.8, 3.0, 2.0)),
        lambda rng, n: {"x": rng.normal(1.0, 1.2, n)},
        lambda theta, x: stats.norm.logpdf(x, theta[0], theta[1] ** 0.5),
        np.nan,
    ),
}

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES.keys())


def assert_trees_close(actual, expected, rtol=1e-12, atol=0.0):
    for left, right in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(left, right, rtol=rtol, atol=atol, equal_nan=False)


def outcome(model, statistics):
    return model.update(statistics), model.log_evidence(statistics)
