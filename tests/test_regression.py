"""Regressions, and their accuracy where features are collinear or nearly so."""

import jax
import mpmath as mp
import numpy as np
import pytest
from statsmodels.datasets import longley

import bayesjax as bj
from tests.catalogue import CASES, assert_trees_close, outcome, vague_regression

LONGLEY = [
    -3482258.63459582,
    15.0618722713733,
    -0.358191792925910e-1,
    -2.02022980381683,
    -1.03322686717359,
    -0.511041056535807e-1,
    1829.15146461355,
]
"""NIST's certified coefficients. The residual sum of squares is 836424.055505915."""


@pytest.mark.slow
@pytest.mark.parametrize("route", ["at once", "row by row", "many groups"])
def test_longley(route):
    data = longley.load_pandas()
    x, features = data.endog.to_numpy(), np.column_stack([np.ones(16), data.exog])
    model = vague_regression(7)
    if route == "at once":
        model = model.condition(x, features=features, axis=0)
    elif route == "row by row":
        for response, row in zip(x, features, strict=True):
            model = model.condition(response, features=row)
    else:
        ids = np.repeat(np.arange(2100), 16)
        model = model.condition(
            np.tile(x, 2100), features=np.tile(features, (2100, 1)), groups=ids
        )[7]
    assert_trees_close(model.belief.loc, np.array(LONGLEY), 1e-9)
    assert 2 * model.belief.scale == pytest.approx(836424.055505915, rel=1e-9)


@pytest.mark.slow
def test_exactly_collinear_features_leave_the_prior_in_charge():
    rng = np.random.default_rng(0)
    label = rng.integers(0, 2, 12)
    features, x = np.column_stack([np.ones(12), label, 1 - label]), rng.normal(3 * label)
    model = bj.KnownNoiseRegressionModel(bj.MultivariateNormal(np.zeros(3), 1e12), scale=1.0)
    statistics = model.statistics(x, features=features, axis=0)
    with mp.workdps(60):
        covariance, column = mp.eye(12) + 1e12 * mp.matrix(features @ features.T), mp.matrix(x)
        exact = (
            -(
                mp.log(mp.det(2 * mp.pi * covariance))
                + (column.T * mp.lu_solve(covariance, column))[0]
            )
            / 2
        )
    assert model.log_evidence(statistics) == pytest.approx(float(exact), abs=1e-9)
    predicted = model.update(statistics).predictive(features=[1, 1, 0]).mean
    assert predicted == pytest.approx(x[label == 1].mean(), rel=1e-9)
    assert np.isnan(model.maximum_likelihood(statistics)).all()


@pytest.mark.slow
def test_a_redundant_dummy_is_not_observed_through_rounding():
    model = bj.RegressionModel(bj.MultivariateNormalInverseGamma(np.zeros(4), 1e-12, 1.0, 1.0))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        label = rng.integers(0, 3, 1000)
        features, x = np.c_[np.ones(1000), np.eye(3)[label]], rng.normal(label)
        statistics = model.statistics(x, features=features, groups=0 * label)
        assert np.isnan(model.maximum_likelihood(statistics).coefficients).all()
        assert_trees_close(
            model.update(statistics).belief.loc[0], np.linalg.pinv(features, 1e-10) @ x, 0, 0.05
        )


def ridge(features, x, penalty):
    """The coefficients, the penalised sum of squares and the log determinant of the precision."""
    with mp.workdps(150):
        design, column = mp.matrix(features.tolist()), mp.matrix(x.tolist())
        precision = design.T * design + penalty * mp.eye(design.cols)
        loc = mp.lu_solve(precision, design.T * column)
        squares = (column.T * (column - design * loc))[0]
        return np.array(list(loc), float), float(squares), float(mp.log(mp.det(precision)))


def test_noise_far_below_the_spread_of_x_is_measured():
    rng = np.random.default_rng(0)
    time = rng.uniform(0, 1e9, 1000)
    features, x = np.c_[time * 0 + 1, time], rng.normal(time)
    posterior = vague_regression(2).condition(x, features=features, axis=0)
    assert 2 * posterior.belief.scale == pytest.approx(ridge(features, x, 1e-30)[1], rel=1e-7)


def test_noise_lost_to_rounding_is_never_taken_for_none():
    time = np.arange(1000.0)
    features = np.c_[time * 0 + 1, time]
    posterior = vague_regression(2).condition(2 * time, features=features, axis=0)
    assert 1e-30 * time.var() < posterior.belief.mean.variance < 1e-24 * time.var()


def powers(low, high, degree):
    rng = np.random.default_rng(0)
    share = rng.random(64)
    features = np.vander(low + (high - low) * share, degree + 1, increasing=True)
    return rng.normal(np.sin(6 * share), 0.1), features


def in_many_groups(statistics, x, features, others):
    """The rows are group 0, and also every group from 1 unless those are well conditioned."""
    rest = np.tile(features, (2**14, 1))
    rest = np.random.default_rng(0).normal(size=rest.shape) if others == "sound" else rest
    ids, count = np.arange(2**20 + 64) // 64, 2**14 + 1
    found = statistics(
        np.tile(x, count), features=np.r_[features, rest], groups=ids, num_groups=count
    )
    return found[0 if others == "sound" else -1]


def traced(model):
    return jax.jit(model.statistics, static_argnames="num_groups")


COLLINEAR = {"years": (2000, 2020, 4), "an hour": (1.7e9, 1.7e9 + 3600, 2), "tenth": (-9, -3, 10)}
ROUTES = {
    "at once": lambda model, x, f: model.statistics(x, features=f, axis=0),
    "traced": lambda model, x, f: jax.jit(
        lambda x, f: model.statistics(x, features=f, groups=np.zeros(64, int), num_groups=2)[0]
    )(x, f),
    "single rows": lambda model, x, f: sum(model.statistics(x, features=f, axis=())),
    "threes": lambda model, x, f: sum(model.statistics(x, features=f, groups=np.arange(64) // 3)),
    "weighted": lambda model, x, f: model.statistics(x, features=f, weights=3, axis=0).scale(1 / 3),
    "all groups": lambda model, x, f: in_many_groups(model.statistics, x, f, "alike"),
    "one group": lambda model, x, f: in_many_groups(model.statistics, x, f, "sound"),
    "all, traced": lambda model, x, f: in_many_groups(traced(model), x, f, "alike"),
    "one, traced": lambda model, x, f: in_many_groups(traced(model), x, f, "sound"),
}


@pytest.mark.slow(but=["years-at once", "an hour-threes"])
@pytest.mark.parametrize(
    ("design", "route"),
    [(design, route) for design in COLLINEAR for route in list(ROUTES)[:5]]
    + [("an hour", route) for route in list(ROUTES)[5:]],
)
def test_nearly_collinear_features_are_all_observed(design, route):
    """The condition numbers of the centred, scaled designs are 1e7 to 3e9."""
    x, features = powers(*COLLINEAR[design])
    model = vague_regression(features.shape[1])
    belief = model.update(ROUTES[route](model, x, features)).belief
    found = belief.loc, 2 * belief.scale, 2 * np.log(np.diag(belief.root)).sum()
    assert_trees_close(found, ridge(features, x, 1e-30), 2e-5)


@pytest.mark.slow(but=["20000"])
@pytest.mark.parametrize("rows", [500, 20_000])
def test_noise_and_a_feature_behind_a_faint_direction_are_measured(rows):
    first, second, third, noise = np.random.default_rng(0).normal(size=(4, rows))
    near = first + 1e-7 * second
    features = np.c_[np.ones(rows), first, near, near + 1e-11 * third]
    x = second + third + 1e-2 * noise
    # These differences are exact, and span the same space.
    plain = np.c_[features[:, :2], np.diff(features[:, 1:]) * [1e7, 1e11]]
    loc, (squares,), *_ = np.linalg.lstsq(plain, x)
    model = bj.RegressionModel(bj.MultivariateNormalInverseGamma(np.zeros(4), 1e-50, 1.0, 1e-30))
    belief = model.condition(x, features=features, axis=0).belief
    # Rounding a feature moves a residual by 1e-16 · 1e11, a thousandth of the noise.
    assert_trees_close((belief.loc[3], 2 * belief.scale), (1e11 * loc[3], squares), 1e-3)
    x = second + 1e-7 * noise
    belief = model.condition(x, features=features * [1, 1, 1, 0], axis=0).belief
    assert 2 * belief.scale == pytest.approx(np.linalg.lstsq(plain[:, :3], x)[1][0], rel=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize("weights", [[1, 2, 0, 0], [1, 0, 0, 0], [1, 2, 3, 1]], ids=str)
def test_the_hessian_in_weights_that_leave_directions_unobserved(weights):
    x, features = CASES["regression"].rows(4).values()
    model = bj.KnownNoiseRegressionModel(bj.MultivariateNormal(np.zeros(2), 1.0), scale=1.0)

    def found(weights):
        return model.log_evidence(model.statistics(x, features=features, weights=weights, axis=0))

    def dense(weights):
        precision = np.eye(2) + features.T @ (weights[:, None] * features)
        pull = (weights * x) @ features
        squares = weights @ x**2 - pull @ jax.numpy.linalg.solve(precision, pull)
        return -(squares + jax.numpy.linalg.slogdet(precision)[1]) / 2

    at = np.array(weights, float)
    assert_trees_close(jax.jit(jax.hessian(found))(at), jax.hessian(dense)(at), 1e-9, 1e-12)


@pytest.mark.slow
def test_the_gradient_in_the_noise_of_nearly_collinear_features():
    x, features = powers(*COLLINEAR["years"])
    prior = bj.MultivariateNormal(np.zeros(5), precision=1e-40)
    statistics = bj.KnownNoiseRegressionModel(prior, 1.0).statistics(x, features=features, axis=0)
    slope = jax.grad(lambda s: bj.KnownNoiseRegressionModel(prior, s).log_evidence(statistics))(0.5)
    assert slope == pytest.approx(ridge(features, x, 0)[1] / 0.5**3 - (64 - 5) / 0.5, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [3, 2100])
def test_a_redundant_dummy_stays_unobserved_through_merges(groups):
    rng, model = np.random.default_rng(0), vague_regression(4)

    def some_rows():
        label = rng.integers(0, 3, (6, groups))
        features = np.dstack([np.ones_like(label), np.eye(3)[label]])
        return model.statistics(rng.normal(label), features=features, axis=0)

    statistics = sum(some_rows() for _ in range(300))
    weights = np.asarray(statistics.factors).diagonal(0, 1, 2)
    assert ((weights > 0) == [False, True, True, False, True]).all()


@pytest.mark.slow
def test_the_gradient_in_a_feature_that_is_constant():
    time, x = np.array([0, 1, 2, 3, 5.0]), np.array([1, 2.2, 2.9, 4.1, 6.3])
    model = bj.RegressionModel(bj.MultivariateNormalInverseGamma([0.0], 1.0, 2.0, 1.0))

    def found(rate):
        return outcome(
            model, model.statistics(x, features=jax.numpy.exp(rate * time)[:, None], axis=0)
        )

    slopes, above, below = jax.jit(jax.jacfwd(found))(0.0), found(1e-5), found(-1e-5)
    assert_trees_close(slopes, jax.tree.map(lambda a, b: (a - b) / 2e-5, above, below), 1e-6, 1e-9)
