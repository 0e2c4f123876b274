"""What `fit` holds, frees, weighs and refuses."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import bayesjax as bj
from tests.catalogue import CASES, assert_trees_close
from tests.fitting.groups import (
    BINOMIAL,
    COVARIATES,
    STATS,
    TRIALS,
    X,
    evidence,
    minimum,
)


def test_a_fixed_field_stays_and_has_no_error():
    result = bj.fit(BINOMIAL, STATS, fixed="beta")
    (best,) = np.exp(minimum(lambda logs: -evidence(np.exp(logs[0]), 4.0).sum(), [0.0]))
    assert_trees_close(result.model, (best, 4.0), 1e-6)
    curvature = (
        np.diff([evidence(best + step, 4.0).sum() for step in (-1e-3, 0, 1e-3)], 2)[0] / 1e-6
    )
    assert_trees_close(result.standard_errors, ((-curvature) ** -0.5, 0), 1e-5)
    assert repr(result).splitlines()[-1].split() == ["belief.beta", "4", "fixed"]


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1.0, 1e-9, 1e6])
def test_a_freed_scale_gives_the_analysis_of_variance(unit):
    rng = np.random.default_rng(1)
    x = unit * rng.normal(rng.normal(5, 2, 30), 0.7, (6, 30))
    model = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
    result, within = (
        bj.fit(model, model.statistics(x, axis=0), free="scale"),
        x.var(0, ddof=1).mean(),
    )
    expected = x.mean(), (x.mean(0).var() - within / 6) ** 0.5, within**0.5
    assert_trees_close(result.model, expected, 1e-8)
    assert result.standard_errors.belief.loc == pytest.approx(
        (x.mean(0).var() / 30) ** 0.5, rel=1e-4
    )


def test_a_hyperprior_is_added_to_the_evidence():
    result = bj.fit(BINOMIAL, STATS, hyperprior=lambda model: -2.5 * jnp.log(model.belief.strength))
    best = np.exp(
        minimum(lambda logs: 2.5 * special.logsumexp(logs) - evidence(*np.exp(logs)).sum(), [0, 0])
    )
    assert_trees_close((result.model, result.log_evidence), (*best, evidence(*best).sum()), 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "groups"),
    [
        ("binomial", 50),
        ("multinomial", 20_000),
        ("poisson with exposure", 40_000),
        ("normal mean, row scales", 40_000),
        ("normal", 50),
    ],
)
def test_weights_repeat_groups(name, groups):
    case, weights = CASES[name], np.arange(groups) % 3
    columns = {
        k: np.linspace(1, 9, 4 * groups).round(0 if k == "trials" else 9).reshape(4, -1)
        for k in case.future
    }
    x = case.model.expand(groups).sample_data(jax.random.key(0), 4, **columns)
    statistics = case.model.statistics(x, axis=0, **{k: columns[k] for k in case.observed_columns})
    expected = bj.fit(case.model, statistics[np.repeat(np.arange(groups), weights)])
    result = bj.fit(case.model, statistics, weights=weights)
    assert_trees_close(result[:2], expected[:2], 1e-7)
    assert_trees_close(result.standard_errors, expected.standard_errors, 1e-3)
    assert_trees_close(result.log_evidence, weights @ result.model.log_evidence(statistics), 1e-11)


def test_segments_equal_separate_fits_under_jit_too():
    rng = np.random.default_rng(1)
    ids = rng.permutation(np.repeat([0, 1, 3], [17, 33, 150]))
    with pytest.raises(ValueError, match="Every group is empty in segment 2"):
        bj.fit(BINOMIAL, STATS, segments=ids)
    traced = jax.jit(lambda ids: bj.fit(BINOMIAL, STATS, segments=ids, num_segments=4))
    for result in bj.fit(BINOMIAL, STATS, segments=ids, allow_failure=True), traced(ids):
        assert repr(result) == "4 fits of BinomialModel: 3 at a peak, 1 not identified"
        assert np.isnan(result.model[2].belief.mean)
        for segment in (0, 1, 3):
            expected = bj.fit(BINOMIAL, STATS[ids == segment])
            assert_trees_close(
                (result.model[segment], result.log_evidence[segment]), expected[:2], 1e-7
            )
            errors = (
                fit.standard_error(lambda model: model.belief.mean) for fit in (result, expected)
            )
            assert next(errors)[segment] == pytest.approx(float(next(errors)), rel=1e-3)
    assert not traced(np.append(ids[1:], 4)).converged.any()


@pytest.mark.slow
def test_vmap_fits_each_row():
    results = jax.vmap(lambda row: bj.fit(BINOMIAL, row))(STATS.reshape((2, 100)))
    assert_trees_close(results.model[1], bj.fit(BINOMIAL, STATS[100:]).model, 1e-7)


def test_a_mixture_finds_its_two_kinds_of_group():
    rng = np.random.default_rng(1)
    rates = np.where(rng.random(600) < 0.7, rng.beta(4, 30, 600), rng.beta(20, 12, 600))
    x = rng.binomial(50, rates)
    model = bj.BinomialModel(bj.Mixture([1, 1], bj.Beta([1.0, 1.0], [1.0, 1.0])))
    result = bj.fit(model, model.statistics(x, trials=50, axis=()))
    values, counts = np.unique(x, return_counts=True)

    def loss(p):
        each = stats.betabinom.pmf(values[:, None], 50, np.exp(p[:2]), np.exp(p[2:4]))
        return -counts @ np.log(each @ special.softmax([0, p[4]]))

    assert result.log_evidence == pytest.approx(
        -loss(minimum(loss, np.log([4, 20, 30, 12, 0.4]))), abs=1e-7
    )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fixed": "rate"}, ValueError, r"belief's fields are \['alpha', 'beta'\]"),
        ({"fixed": ["alpha", "beta"]}, ValueError, "leaves no field"),
        ({"free": "scale"}, ValueError, r"own constants are \[\]"),
        ({"hyperprior": "flat"}, TypeError, 'must be "weak" or a function'),
        ({"weights": -np.ones(200)}, ValueError, "weights must be finite and not negative"),
        ({"weights": np.ones((200, 1))}, ValueError, "one value for each group"),
        ({"weights": np.zeros(200)}, ValueError, "Every group is empty"),
        ({"segments": np.arange(200) - 1}, ValueError, r"segments\[0\] = -1"),
        ({"covariates": np.full((200, 1), np.nan)}, ValueError, "covariates must be finite"),
        ({"covariates": np.ones((200, 2, 2))}, ValueError, "one last axis of columns"),
        ({"params": 1.0}, TypeError, "goes with a function"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        bj.fit(BINOMIAL, STATS, **options)


def test_the_weak_hyperprior_follows_the_unit_of_a_freed_scale():
    x, model = (
        np.array([[1, 2, 4], [0, 1, 3], [3, 4, 5], [1, 2, 2.0]]),
        bj.NormalMeanModel(bj.Normal(0, 1), scale=1),
    )
    small, large = (
        bj.fit(model, model.statistics(x * unit, axis=1), free="scale", hyperprior="weak").model
        for unit in (1, 1e9)
    )
    assert_trees_close(jax.tree.map(lambda value: value / 1e9, large), small, 1e-7)


@pytest.mark.slow
def test_a_group_that_does_not_count_may_be_extreme():
    x, weights = np.r_[1e12, np.random.default_rng(0).normal(0, 3, 199)], np.r_[0, np.ones(199)]
    model = bj.NormalMeanModel(bj.Normal(0, 1), scale=1)
    result = bj.fit(model, model.statistics(x, axis=()), weights=weights)
    assert result.model.belief.variance == pytest.approx(x[1:].var() - 1)
    column = np.r_[-999_999, (X / TRIALS + COVARIATES[:, 0])[1:]]
    result = bj.fit(BINOMIAL, STATS, weights=weights, covariates=column)
    assert_trees_close(
        result.params, bj.fit(BINOMIAL, STATS[1:], covariates=column[1:]).params, 1e-6
    )


def from_logs(logs):
    return bj.BinomialModel(bj.Beta(*jnp.exp(logs)))


NOISY = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
WAITS = {"plain": CASES["exponential"].model, "gamma": CASES["gamma rate"].model}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bj.fit(BINOMIAL, X), "stats must come from"),
        (lambda: bj.fit(BINOMIAL, STATS, covariates=X[:5]), "a row for each group"),
        (lambda: bj.fit(BINOMIAL, STATS, covariates=np.ones((200, 2, 2))), "one last axis"),
        (lambda: bj.fit(BINOMIAL, STATS, covariates=X, fixed="beta"), "ready-made regression"),
        (lambda: bj.fit(NOISY, NOISY.statistics(X, axis=()), covariates=X), "Beta or Gamma"),
        (lambda: bj.fit(from_logs, STATS, params=np.zeros(2), fixed="beta"), "are all fitted"),
        (lambda: bj.fit(from_logs, STATS, params=[]), "nothing to fit"),
        (lambda: bj.fit(jnp.exp, STATS, params=0.0), "must return a model"),
        (lambda: bj.fit(BINOMIAL, STATS, num_segments=2), "without segments="),
        (lambda: bj.fit(BINOMIAL, STATS, segments=[0, 1]), "one id for each group"),
        (lambda: bj.fit(BINOMIAL, STATS, segments=X * 0, num_segments=0), "must be from 1"),
        (lambda: bj.compare_models({"one": BINOMIAL}, X), "two or more"),
        (lambda: bj.compare_models(WAITS, 1.0, trials=3), "None of the models"),
        (lambda: bj.compare_models(WAITS, 1.0, censored=True), "changes what was observed"),
        (lambda: bj.held_out_evidence(BINOMIAL, STATS, weights=X), "does not take"),
        (lambda: bj.held_out_evidence(BINOMIAL, STATS[0]), "one axis of groups"),
        (lambda: bj.held_out_evidence(BINOMIAL.expand(200), STATS), "no batch shape"),
        (lambda: bj.held_out_evidence(BINOMIAL, STATS, folds=1), "folds must be from 2"),
    ],
)
def test_options_that_cannot_work_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
