"""Binomial groups to fit, with an independent evidence and optimiser."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy import optimize, stats

import bayesjax as bj
from tests.catalogue import CASES

BINOMIAL, POISSON = CASES["binomial"].model, CASES["poisson"].model
RNG = np.random.default_rng(0)
TRIALS = RNG.integers(1, 60, 200)
X = RNG.binomial(TRIALS, RNG.beta(2, 7, 200))
STATS = BINOMIAL.statistics(X, trials=TRIALS, axis=())
LBFGS = optax.lbfgs()
COVARIATES = RNG.normal([0, 2e6], [1, 1e6], (200, 2))


def minimum(loss, start):
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxiter": 5000, "maxfev": 5000}
    return optimize.minimize(loss, start, method="Nelder-Mead", options=options).x


def evidence(a, b):
    return stats.betabinom.logpmf(X, TRIALS, a, b)


def linear(params, covariates):
    mean = jax.nn.sigmoid(params["offset"] + covariates @ params["slopes"])
    return bj.BinomialModel(bj.Beta.from_mean(mean, jnp.exp(params["log_strength"])))


LINEAR = {"offset": 0.0, "slopes": np.zeros(2), "log_strength": 0.0}
