"""`fit` finds the optimum, and says when that is a boundary or when there is none."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import optimize, stats

import bayesjax as bj
from tests.catalogue import CASES, assert_trees_close, cases

BINOMIAL, POISSON, NORMAL = (CASES[name].model for name in ("binomial", "poisson", "normal"))
MULTINOMIAL, NORMAL_MEAN = CASES["multinomial"].model, CASES["normal mean, row scales"].model


def assert_is_peak(result, statistics, precision=1e-7):
    """By `log_evidence`, which does not go through the compression that `fit` uses."""
    assert result.converged
    assert not result.at_boundary
    fields, rebuild = ravel_pytree(result.model.belief)

    def evidence(change):
        model = result.model._replace(belief=rebuild(fields * (1 + change)))
        return model.log_evidence(statistics).sum()

    derivatives = jax.jit(
        lambda at: (evidence(at), jax.grad(evidence)(at), jax.hessian(evidence)(at))
    )
    value, gradient, hessian = derivatives(0 * fields)
    assert result.log_evidence == pytest.approx(float(value), rel=1e-11)
    assert (np.linalg.eigvalsh(hessian) < 0).all()
    assert abs(np.linalg.solve(hessian, gradient)).max() < precision


def fit_to_boundary(*arguments, **options):
    with pytest.warns(bj.BoundaryWarning, match='hyperprior="weak"'):
        return bj.fit(*arguments, **options)


@pytest.mark.slow(
    but=["hypergeometric", "normal variance", "regression, known noise", "vectors", "von mises"]
)
@cases(but=["mixture", "gamma", "beta", "gamma shape", "von mises concentration"])
def test_every_model_reaches_the_peak_of_data_from_its_prior(case):
    model, groups, rows = case.model, 32, 12
    x = model.expand(groups).sample_data(jax.random.key(0), rows, **design(case, rows, groups))
    known = {k: c for k, c in design(case, rows, groups).items() if k in model.schema.columns}
    statistics = model.statistics(x, axis=0, **known)
    result = bj.fit(model, statistics)
    best = float(result.model.log_evidence(statistics).sum())
    assert result.log_evidence == pytest.approx(best, abs=1e-8)
    assert best > model.log_evidence(statistics).sum()
    assert_trees_close(result.model._replace(belief=None), model._replace(belief=None))

    # A step of one standard error along any axis of the covariance costs about half a nat.
    point, rebuild = ravel_pytree(result.params)
    covariance = jax.device_get(result.covariance)
    matrix = (
        np.diag(covariance.independent)
        + covariance.directions.T * covariance.signs @ covariance.directions
    )
    for axis in np.flatnonzero(matrix.diagonal() > 0):
        step = 0.01 * matrix[axis] / matrix[axis, axis] ** 0.5
        losses = [
            best - rebuild(point + sign * step).log_evidence(statistics).sum() for sign in (1, -1)
        ]
        assert losses == pytest.approx([0.5e-4] * 2, rel=0.1)


def design(case, rows, groups):
    columns = dict(case.future)
    if "features" in columns:
        columns["features"] = case.rows(rows * groups)["features"].reshape(rows, groups, 2)
    return columns


def test_agrees_with_scipy_from_any_prior():
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 60, 200)
    x = rng.binomial(trials, rng.beta(2, 7, 200))
    best = optimize.minimize(
        lambda logs: -stats.betabinom.logpmf(x, trials, *np.exp(logs)).sum(),
        [0, 0],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-12},
    )
    result = bj.fit(
        bj.BinomialModel(bj.Beta(1e-3, 1e6)), BINOMIAL.statistics(x, trials=trials, axis=())
    )
    assert_trees_close(result.model, tuple(np.exp(best.x)), rtol=1e-5)
    assert result.log_evidence == pytest.approx(-best.fun, abs=1e-9)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (2.0**30, 1), (0, 1e-9), (-3e6, 1e6)])
def test_a_small_variance_is_found_in_any_unit(shift, unit):
    wide, close = (shift + unit * np.array([-size, size]) for size in (1.02, 0.9))
    result = bj.fit(NORMAL_MEAN, NORMAL_MEAN.statistics(wide, scale=unit, axis=()))
    half_gap = (wide[1] - wide[0]) / 2
    assert_trees_close(result.model.belief.variance, half_gap**2 - unit**2, rtol=1e-7)
    assert result.converged
    assert not result.at_boundary
    assert fit_to_boundary(
        NORMAL_MEAN, NORMAL_MEAN.statistics(close, scale=unit, axis=())
    ).at_boundary


BOUNDARIES = {
    "under-dispersed": (BINOMIAL, [5, 5, 5], {"trials": 10}, 3 * stats.binom.logpmf(5, 10, 0.5)),
    "all zero": (BINOMIAL, [0, 0, 0], {"trials": 10}, 0),
    "all or none": (BINOMIAL, [0, 10, 10], {"trials": 10}, np.log(4 / 27)),
    "one group": (BINOMIAL, [3], {"trials": 10}, stats.binom.logpmf(3, 10, 0.3)),
    "equal counts": (POISSON, [4, 4, 4], {}, 3 * stats.poisson.logpmf(4, 4)),
    "no events": (POISSON, [0, 0, 0], {}, 0),
    "equal rows": (
        MULTINOMIAL,
        [[2, 3, 5]] * 2,
        {},
        2 * stats.multinomial.logpmf([2, 3, 5], 10, [0.2, 0.3, 0.5]),
    ),
    "close estimates": (NORMAL_MEAN, [-0.9, 0.9], {"scale": 1}, 2 * stats.norm.logpdf(0.9)),
}


@pytest.mark.slow
@pytest.mark.parametrize(("model", "x", "columns", "supremum"), BOUNDARIES.values(), ids=BOUNDARIES)
def test_boundaries_give_the_supremum_and_a_usable_model(model, x, columns, supremum):
    statistics = model.statistics(x, axis=(), **columns)
    result = fit_to_boundary(model, statistics)
    assert result.converged
    assert result.at_boundary
    assert np.isnan(ravel_pytree(result.standard_errors)[0]).all()
    assert result.log_evidence == pytest.approx(supremum, abs=1e-8)
    assert result.model.update(statistics).is_valid().all()

    inside = bj.fit(model, statistics, hyperprior="weak")
    assert supremum - len(x) < inside.log_evidence < supremum
    assert np.all(ravel_pytree(inside.standard_errors)[0] > 0)


@pytest.mark.parametrize(
    ("model", "x", "options"),
    [
        (CASES["bernoulli"].model, [0, 1, 1, 0, 1], {}),
        (CASES["categorical"].model, [0, 1, 2, 0, 1], {}),
        (NORMAL, np.random.default_rng(0).standard_t(4, 200), {}),
        (CASES["normal mean, shared scale"].model, [0.3, -2.0, 4.1, 1.0, -3.5], {"free": "scale"}),
    ],
)
def test_one_row_for_each_group_is_reported_and_not_estimated(model, x, options):
    statistics = model.statistics(x, axis=())
    with pytest.raises(ValueError, match="cannot identify"):
        bj.fit(model, statistics, **options)
    result = bj.fit(model, statistics, allow_failure=True, **options)
    assert not (result.identified)
    assert not (result.converged)
    assert not (result.at_boundary)
    assert not result.model.is_valid()


def test_one_tight_group_beats_complete_pooling():
    x = np.array([[-0.539, 3.534], [-0.671, -0.598], [-1.093, 0.926]])
    pooled = stats.norm.logpdf(x, x.mean(), x.std()).sum()
    assert fit_to_boundary(NORMAL, NORMAL.statistics(x, axis=1)).log_evidence > pooled + 1


def test_a_category_never_seen_leaves_the_others_estimated():
    x = np.array([[9, 1, 0], [2, 8, 0], [5, 5, 0], [0, 10, 0]])
    result = fit_to_boundary(MULTINOMIAL, MULTINOMIAL.statistics(x, axis=()))
    two = bj.fit(BINOMIAL, BINOMIAL.statistics(x[:, 0], trials=10, axis=())).model.belief
    assert result.at_boundary
    assert_trees_close(result.model, np.array([two.alpha, two.beta, 0]), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(("noisy", "copies"), [(2, 1), (6, 1), (6, 5000)])
def test_the_higher_of_two_peaks_wins(noisy, copies):
    # Precise estimates that agree favour complete pooling, and noisy ones that differ do not.
    x, scale = np.array([0, 0, 0] + [3, -3] * (noisy // 2)), np.array([0.01] * 3 + [1] * noisy)
    profile = [stats.norm.logpdf(x, 0, np.hypot(scale, t)).sum() for t in np.linspace(0, 4, 2001)]
    statistics = NORMAL_MEAN.statistics(np.tile(x, copies), scale=np.tile(scale, copies), axis=())
    result = (fit_to_boundary if noisy == 2 else bj.fit)(NORMAL_MEAN, statistics)
    assert result.log_evidence / copies == pytest.approx(max(profile), abs=1e-5)
    assert result.at_boundary == (np.argmax(profile) == 0) == (noisy == 2)


@pytest.mark.slow(but=["1.0-some zero"])
@pytest.mark.parametrize("exposures", ["whole", "all different", "some zero"])
@pytest.mark.parametrize("factor", [1.0, 0.9])
def test_compression_of_many_groups_changes_nothing(exposures, factor):
    rng, size = np.random.default_rng(0), 100_000
    exposure = rng.lognormal(3, 1.5, size) * (rng.random(size) > 0.1 * (exposures == "some zero"))
    exposure = np.ceil(exposure) if exposures == "whole" else exposure
    x = rng.poisson(exposure * rng.gamma(4.0, 2.0, size))
    statistics = POISSON.statistics(x, exposure=exposure, axis=()).scale(factor)
    assert_is_peak(bj.fit(POISSON, statistics), statistics, precision=1e-10)


def test_many_discounted_groups_reach_the_boundary():
    statistics = POISSON.statistics(np.arange(200_000) % 2 + 7, exposure=0.3, axis=()).scale(0.9)
    result = fit_to_boundary(POISSON, statistics)
    assert result.at_boundary
    assert result.model.belief.mean == pytest.approx(25, rel=1e-9)


@pytest.mark.slow
def test_thousands_of_categories():
    rng = np.random.default_rng(0)
    x = rng.multinomial(5000, rng.dirichlet(rng.uniform(0.2, 2, 3000), 60))
    model = bj.MultinomialModel(bj.Dirichlet(np.ones(3000)))
    statistics = model.statistics(x, axis=())
    result = bj.fit(model, statistics)
    slope = jax.grad(lambda m: m.log_evidence(statistics).sum())(result.model)
    assert result.converged
    assert abs(slope.belief.concentration * result.model.belief.concentration).max() < 1e-7


@pytest.mark.slow
@pytest.mark.parametrize("model", [BINOMIAL, POISSON], ids=["binomial", "poisson"])
def test_under_jit_and_with_two_batch_axes(model):
    columns = {"trials": 20} if model is BINOMIAL else {}
    statistics = model.statistics([[1, 9, 3], [15, 0, 6]], axis=(), **columns)
    expected = bj.fit(model, statistics)
    for result in jax.jit(bj.fit)(model, statistics), jax.jit(lambda: bj.fit(model, statistics))():
        assert_trees_close(result[:7], expected[:7], rtol=1e-4)
        assert_trees_close(result[:2], expected[:2], rtol=1e-8)


def test_a_known_scale_for_each_group():
    x, scale = [3.0, -4.0, 0.5, 6.0], [1.0, 2.0, 0.5, 1.5]
    model = bj.NormalMeanModel(bj.Normal(0, 1), scale)
    expected = bj.fit(NORMAL_MEAN, NORMAL_MEAN.statistics(x, scale=scale, axis=())).model.belief
    assert_trees_close(bj.fit(model, model.statistics(x, axis=())).model.belief, expected, 1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("normal", [[1, 1, 1], [2, 2, 2]]),
        ("normal", [[3.7] * 5] * 2),
        ("normal", [[1.0] * 5] * 3),
        ("exponential", [[0, 0]] * 2),
        ("normal precision", [[0.4]]),
    ],
)
def test_unbounded_evidence_is_not_called_converged(name, x):
    model = CASES[name].model
    with pytest.raises(RuntimeError, match=r"did not converge.*allow_failure"):
        bj.fit(model, model.statistics(x, axis=1))
    result = bj.fit(model, model.statistics(x, axis=1), allow_failure=True)
    assert not result.converged
    assert not result.at_boundary


def test_nan_statistics_raise_and_under_jit_do_not_converge():
    statistics = jax.jit(lambda x: POISSON.statistics(x, axis=()))(np.array([1, -1, 5]))
    with pytest.raises(ValueError, match=r"not finite in group \[1\]"):
        bj.fit(POISSON, statistics)
    result = jax.jit(bj.fit)(POISSON, statistics)
    assert not result.converged
    assert np.isnan(result.log_evidence)


@pytest.mark.parametrize(
    ("model", "statistics", "error", "message"),
    [
        (
            POISSON,
            POISSON.statistics([1, 2], axis=(), mask=False),
            ValueError,
            "Every group is empty",
        ),
        (POISSON, POISSON.statistics([], axis=()), ValueError, "no groups"),
        (POISSON.expand(2), POISSON.statistics([1, 2], axis=()), ValueError, "not a posterior"),
        (POISSON.belief, POISSON.statistics(1), TypeError, "takes a model"),
        (BINOMIAL, POISSON.statistics(1), TypeError, "not PoissonStatistics"),
    ],
)
def test_bad_arguments(model, statistics, error, message):
    with pytest.raises(error, match=message):
        bj.fit(model, statistics)


@pytest.mark.slow
@pytest.mark.parametrize("strength", [1e-3, 70.0, 1e12])
def test_large_distinct_counts_compress_to_fewer_nodes(strength):
    rng = np.random.default_rng(0)
    trials = np.ceil(rng.lognormal(7, 2, 50_000))
    x = rng.binomial(trials.astype(int), rng.beta(16, 57, trials.size)) * 1.0
    belief, increment = bj.Beta(0.2 * strength, 0.8 * strength), (x, trials - x)
    compressed = belief.compress(increment, None)
    assert np.count_nonzero(compressed.weight) < len(np.unique(trials)) / 3
    found = jax.value_and_grad(lambda belief: belief.total_change(compressed))(belief)
    exact = jax.value_and_grad(lambda belief: belief.log_normalizer_change(increment).sum())(belief)
    rounding = 1e-14 * trials.sum()
    assert_trees_close(found[0], exact[0], 0, rounding)
    in_logs = [jax.tree.map(np.multiply, slopes, belief) for _, slopes in (found, exact)]
    assert_trees_close(*in_logs, 0, rounding)
