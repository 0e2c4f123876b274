"""Priors that are functions of covariates, against statsmodels and SciPy."""

import jax.numpy as jnp
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special

import bayesjax as bj
from tests.catalogue import assert_trees_close
from tests.fitting.groups import (
    BINOMIAL,
    COVARIATES,
    LINEAR,
    POISSON,
    STATS,
    evidence,
    linear,
    minimum,
)


@pytest.mark.slow
def test_gamma_poisson_regression_agrees_with_statsmodels():
    rng = np.random.default_rng(1)
    exposure = rng.uniform(0.5, 3, 200)
    x = rng.poisson(exposure * rng.gamma(3, np.exp(0.5 + COVARIATES @ [0.4, -3e-7]) / 3))
    statistics = POISSON.statistics(x, exposure=exposure, axis=())
    result = bj.fit(POISSON, statistics, covariates=COVARIATES)
    peer = sm.NegativeBinomial(x, sm.add_constant(COVARIATES * [1, 1e-6]), exposure=exposure)
    peer = peer.fit(peer.fit(disp=0).params, method="newton", disp=0)

    def as_theirs(params):
        return jnp.array(
            [params.intercept, *params.coefficients * np.array([1, 1e6]), 1 / params.strength]
        )

    assert_trees_close(
        (as_theirs(result.params), result.log_evidence), (peer.params, peer.llf), 1e-7
    )
    assert_trees_close(result.standard_error(as_theirs), peer.bse, 1e-4)
    assert_trees_close(result.model.belief, result.params.gamma(COVARIATES))
    for bad in (COVARIATES[:, [0, 0]], np.column_stack([np.ones(200), COVARIATES[:, 0]])):
        with pytest.raises(ValueError, match="cannot identify"):
            bj.fit(POISSON, statistics, covariates=bad)


@pytest.mark.slow
def test_a_function_and_the_ready_made_regression_agree_with_scipy():
    def loss(p):
        mean = special.expit(p[0] + COVARIATES @ (p[1:3] * [1, 1e-6]))
        return -evidence(np.exp(p[3]) * mean, np.exp(p[3]) * (1 - mean)).sum()

    best = -loss(minimum(loss, [-1, 0.1, 0.1, 2]))
    ready = bj.fit(BINOMIAL, STATS, covariates=COVARIATES)
    for own in (
        bj.fit(linear, STATS, params=LINEAR, covariates=COVARIATES),
        bj.fit(lambda params: linear(params, COVARIATES), STATS, params=LINEAR),
    ):
        assert_trees_close((own.log_evidence, ready.log_evidence), (best, best), 1e-11)
        assert_trees_close(own.model, ready.model, 1e-7)
        assert_trees_close(own.standard_errors["slopes"], ready.standard_errors.coefficients, 1e-3)


@pytest.mark.slow
def test_a_network_of_many_weights_learns_a_curve():
    rng = np.random.default_rng(1)
    inputs = rng.uniform(-2, 2, (2000, 1))
    truth = np.exp(1 + np.sin(2 * inputs[:, 0]))

    def network(params, inputs):
        hidden = jnp.tanh(inputs @ params[0] + params[1][None])
        return bj.PoissonModel(bj.Gamma.from_mean(jnp.exp(hidden @ params[2]), jnp.exp(params[3])))

    def shrinkage(params):
        return -sum((part**2).sum() for part in params) / 2

    start = [rng.normal(size=(1, 40)), rng.normal(size=40), np.zeros(40), 0.0]
    statistics = POISSON.statistics(rng.poisson(truth * rng.gamma(5, 0.2, 2000)), axis=())
    result = bj.fit(network, statistics, params=start, covariates=inputs, hyperprior=shrinkage)
    assert np.median(abs(result.model.belief.mean / truth - 1)) < 0.06
    assert repr(result).endswith("and 109 more")


@pytest.mark.slow
def test_a_function_sees_the_values_that_its_closure_has_now():
    def build(log_beta):
        return bj.BinomialModel(bj.Beta(alpha, jnp.exp(log_beta)))

    betas = []
    for alpha in (1.0, 4.0):  # noqa: B007 (`build` reads it)
        betas.append(bj.fit(build, STATS, params=0.0).params)
    assert betas[1] > betas[0] + 1
