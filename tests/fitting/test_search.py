"""Each way of searching finds the highest peak, or says that it did not."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats

import bayesjax as bj
from tests import fit_sweep
from tests.catalogue import assert_trees_close
from tests.fitting.groups import (
    BINOMIAL,
    COVARIATES,
    LBFGS,
    LINEAR,
    STATS,
    linear,
    minimum,
)


@pytest.mark.parametrize("optimizer", [optax.adam(0.05), LBFGS], ids=["adam", "lbfgs"])
def test_any_optax_optimiser_reaches_the_peak_or_says_that_it_did_not(optimizer):
    expected, result = bj.fit(BINOMIAL, STATS), bj.fit(BINOMIAL, STATS, optimizer=optimizer)
    assert result.log_evidence == pytest.approx(float(expected.log_evidence), abs=1e-5)
    assert_trees_close(result.standard_errors, expected.standard_errors, 1e-2)
    with pytest.raises(RuntimeError, match="did not converge"):
        bj.fit(BINOMIAL, STATS, optimizer=optimizer, max_steps=1)


@pytest.mark.slow
def test_minibatches_reach_the_fit_of_the_whole(capsys):
    parts = np.split(np.arange(200), [0, 50, 90, 150])
    result = bj.fit_minibatches(
        BINOMIAL, lambda: (STATS[part] for part in parts), epochs=2, progress=True
    )
    assert "Epoch 2 of 2" in capsys.readouterr().err
    assert_trees_close(result[:2], bj.fit(BINOMIAL, STATS)[:2], 1e-7)
    batches = [(STATS[part], COVARIATES[part]) for part in parts]
    result, expected = (
        bj.fit_minibatches(BINOMIAL, batches, progress=False),
        bj.fit(BINOMIAL, STATS, covariates=COVARIATES),
    )
    assert_trees_close(result.params, expected.params, 1e-6)
    assert_trees_close(result.standard_errors, expected.standard_errors, 1e-3)
    with pytest.raises(TypeError, match="returns a new iterator"):
        bj.fit_minibatches(BINOMIAL, iter(batches))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(32))
def test_a_part_of_the_sweep(seed):
    outcome = fit_sweep.run(seed, most_groups=3000)
    assert outcome.shortfall < 1e-6
    assert outcome.claimed or outcome.excused


def test_a_start_on_a_saddle_leaves_it():
    x = np.random.default_rng(0).normal(0, 3, (20, 10))

    def build(params):
        belief = bj.Normal(params[0], jnp.sqrt(0.01 + params[1] ** 2))
        return bj.NormalMeanModel(belief, scale=1.0).expand(x.shape)

    result = bj.fit(build, build([0, 0]).statistics(x, axis=()), params=[0.0, 0.0])
    assert result.log_evidence == pytest.approx(stats.norm.logpdf(x, x.mean(), x.std()).sum())
    assert result.model.batch_shape == x.shape


def test_every_way_of_searching_finds_the_higher_of_two_optima():
    x, trials = (
        [0, 4, 0, 7, 1, 5, 5, 5, 6, 2, 4, 6, 984, 990, 980],
        [4, 4, 5, 7, 3, 6, 7, 5, 7, 7, 6, 6, 2000, 2000, 2000],
    )
    statistics = BINOMIAL.statistics(x, trials=trials, axis=())
    best = minimum(lambda logs: -stats.betabinom.logpmf(x, trials, *np.exp(logs)).sum(), [0, 0])
    for result in (
        bj.fit_minibatches(BINOMIAL, [statistics], progress=False),
        bj.fit(BINOMIAL, statistics, optimizer=LBFGS),
    ):
        assert_trees_close(result.model, tuple(np.exp(best)), 1e-3)


@pytest.mark.slow
def test_a_ridge_is_reported_however_far_the_other_parameters_travel():
    rng, twice = np.random.default_rng(1), COVARIATES[:, [0, 0]] * [1, 2]
    tight = BINOMIAL.statistics(rng.binomial(2000, rng.beta(300, 700, 200)), trials=2000, axis=())
    single = BINOMIAL.statistics(rng.random(200) < 0.3, trials=1, axis=())
    with pytest.raises(ValueError, match="cannot identify"):
        bj.fit(BINOMIAL, tight, covariates=twice)
    with pytest.raises(ValueError, match="cannot identify"):
        bj.fit(linear, single, params=LINEAR, covariates=COVARIATES)
