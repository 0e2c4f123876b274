"""Choosing between models, and between forgetting factors."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import bayesjax as bj
from tests.catalogue import CASES, assert_trees_close
from tests.fitting.groups import (
    BINOMIAL,
    POISSON,
    STATS,
)


def test_held_out_scores_equal_refitting():
    scores = bj.held_out_evidence(BINOMIAL, STATS[:30])
    assert_trees_close(
        scores[4],
        bj.fit(BINOMIAL, STATS[np.delete(np.arange(30), 4)]).model.log_evidence(STATS[4]),
        1e-7,
    )
    assert_trees_close(
        bj.held_out_evidence(BINOMIAL, STATS, folds=2)[::2],
        bj.fit(BINOMIAL, STATS[1::2]).model.log_evidence(STATS[::2]),
        1e-7,
    )
    with pytest.raises(ValueError, match="past the limit"):
        bj.held_out_evidence(BINOMIAL, STATS[0].expand(3000))


def test_bayes_factors_compare_models_of_the_same_rows():
    x, geometric = np.array([0, 3, 1, 9]), CASES["geometric"].model
    found = bj.compare_models(
        {"poisson": POISSON, "geometric": geometric}, x, axis=(), exposure=2.0
    )
    gap = stats.nbinom.logpmf(x, 2, 0.2).sum() - stats.betanbinom.logpmf(x, 1, 6, 7.5).sum()
    assert found.probability["poisson"] == pytest.approx(special.expit(gap))
    assert found.log_bayes_factor["poisson"] == pytest.approx(min(gap, 0))
    with pytest.raises(ValueError, match="cannot be compared with a density"):
        bj.compare_models({"poisson": POISSON, "normal": CASES["normal"].model}, x, axis=())


def test_the_forgetting_factor_predicts_best():
    rng = np.random.default_rng(1)
    x = rng.poisson(8 * np.exp(rng.normal(0, 0.1, (80, 3)).cumsum(0)))

    def ahead(factor):
        events, exposure, scores = np.zeros(3), 0, []
        for row in x:
            scores.append(stats.nbinom.logpmf(row, 2 + events, 1 - 1 / (1.5 + exposure)))
            events, exposure = factor * (events + row), factor * (exposure + 1)
        return np.array(scores), (2 + events, np.full(3, 0.5 + exposure))

    statistics = POISSON.statistics(x, axis=())
    assert_trees_close(bj.one_step_ahead(POISSON, statistics, 0.7), ahead(0.7)[0], 1e-11)
    best = optimize.minimize_scalar(
        lambda f: -ahead(f)[0].sum(), bounds=(0, 1), options={"xatol": 1e-9}
    )
    result = bj.fit_forgetting(POISSON, statistics)
    assert_trees_close(
        (result.params, result.log_evidence, result.model),
        (best.x, -best.fun, ahead(best.x)[1]),
        1e-6,
    )
    with pytest.warns(bj.BoundaryWarning):
        assert bj.fit_forgetting(
            POISSON, POISSON.statistics(np.full((80, 3), 9), axis=())
        ).params == pytest.approx(1)
