"""Normal vectors and regressions."""

import jax
import mpmath as mp
import numpy as np
import pytest
from scipy import stats
from statsmodels.datasets import longley

import bayesjax as bj
from tests.catalogue import CASES, MATRIX, assert_trees_close, outcome

KEY = jax.random.key(0)
WIDE = np.array([[4.0, 1.0, -0.5], [1.0, 2.0, 0.3], [-0.5, 0.3, 1.0]])
OTHER = np.diag([1.0, 3.0, 0.5]) + 0.2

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


def vague_regression(size):
    return bj.RegressionModel(bj.MultivariateNormalInverseGamma(np.zeros(size), 1e-30, 1.0, 1e-30))


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0.0, 1e9])
def test_one_dimension_equals_the_scalar_model(shift):
    x, ids = shift + np.random.default_rng(0).normal(size=30), np.arange(30) % 3
    scalar = bj.NormalModel(bj.NormalInverseGamma(shift + 0.5, 0.8, 3.0, 2.0))
    vector = bj.MultivariateNormalModel(bj.NormalInverseWishart([shift + 0.5], 0.8, 6.0, 4.0))
    (expected, evidence), (found, same) = (
        outcome(scalar, scalar.statistics(x, groups=ids)),
        outcome(vector, vector.statistics(x[:, None], groups=ids)),
    )
    loc, kappa, df, scale = vars(found.belief).values()
    assert_trees_close((loc[:, 0], kappa, df / 2, scale[:, 0, 0] / 2, same), (expected, evidence))
    assert_trees_close(found.belief.entropy(), expected.belief.entropy())


@pytest.mark.parametrize(
    ("rows", "groups", "size"), [(90, 3, 3), (60_000, 2500, 3), (40_000, 40, 20)]
)
def test_every_route_keeps_its_digits_far_from_zero(rows, groups, size):
    """Few rows, then entries as separate arrays, then sorted rows and a shrinking loop."""
    rng = np.random.default_rng(0)
    near, ids = (
        np.round(rng.normal(size=(rows, size)) * 2**20) / 2**20,
        rng.integers(0, groups, rows),
    )
    near += (ids % 2 * 1e4)[:, None]
    weights, mask = rng.integers(1, 3, rows), rng.random(rows) < 0.9
    model = bj.MultivariateNormalModel(
        bj.NormalInverseWishart(np.full(size, 1e9), 1e-6, size + 2.0, 1.0)
    )
    posterior, evidence = outcome(
        model, model.statistics(near + 1e9, groups=ids, weights=weights, mask=mask)
    )
    for group in (0, 1):
        own = np.repeat(near, weights * (mask & (ids == group)), 0)
        count, mean = len(own), own.mean(0)
        kappa, df = 1e-6 + count, size + 2 + count
        scale = (
            np.eye(size)
            + (own - mean).T @ (own - mean)
            + 1e-6 * count / kappa * np.outer(mean, mean)
        )
        assert_trees_close(posterior.belief.scale[group], scale, 1e-10, 1e-9)
        point = np.zeros(size), np.eye(size)
        joint = [
            stats.invwishart.logpdf(point[1], *pair) for pair in [(size + 2, point[1]), (df, scale)]
        ]
        centred = stats.norm.logpdf(own - mean).sum() - 1e-6 * count / kappa * mean @ mean / 2
        assert evidence[group] == pytest.approx(
            centred + joint[0] - joint[1] + size / 2 * np.log(1e-6 / kappa), rel=1e-10
        )


def test_small_shards_far_from_zero_merge_with_every_digit():
    near = np.round(np.random.default_rng(0).normal(size=(63, 2)) * 2**10) / 2**10
    shards = CASES["vectors"].model.statistics(near + 1e12, groups=np.arange(63) // 3)
    assert_trees_close(sum(shards).m2, 62 * np.cov(near.T), 4e-12)


def test_a_strong_prior_gives_the_likelihood_at_its_mean():
    x = CASES["vectors"].rows(5)["x"]
    model = bj.MultivariateNormalModel(
        bj.NormalInverseWishart([1.0, 0.0], 1e15, 1e15, 1e15 * MATRIX)
    )
    expected = stats.multivariate_normal([1, 0], MATRIX).logpdf(x).sum()
    assert model.log_evidence(model.statistics(x, axis=0)) == pytest.approx(expected, abs=1e-11)


PEERS = {
    "wishart": (bj.Wishart(7.5, WIDE), bj.Wishart(5.0, OTHER), stats.wishart(7.5, WIDE)),
    "inverse wishart": (
        bj.InverseWishart(12.0, WIDE),
        bj.InverseWishart(5.0, OTHER),
        stats.invwishart(12, WIDE),
    ),
    "normal": (
        bj.MultivariateNormal([1, 2, 3], WIDE),
        bj.MultivariateNormal([0, 2, 1], precision=OTHER),
        stats.multivariate_normal([1, 2, 3], WIDE),
    ),
    "both": (
        bj.NormalInverseWishart([1, 2, 3], 2.0, 12.0, WIDE),
        bj.NormalInverseWishart([0, 2, 1], 0.5, 5.0, OTHER),
        None,
    ),
    "regression": (
        bj.MultivariateNormalInverseGamma([1, 2, 3], WIDE, 6.0, 2.0),
        bj.MultivariateNormalInverseGamma([0, 2, 1], OTHER, 2.0, 3.0),
        None,
    ),
}


@pytest.mark.slow(but=["both", "wishart"])
@pytest.mark.parametrize(("belief", "other", "peer"), PEERS.values(), ids=PEERS)
def test_densities_and_what_their_draws_average_to(belief, other, peer):
    draws = belief.sample(KEY, 20_000)
    own, others = np.asarray(belief.log_prob(draws)), np.asarray(other.log_prob(draws))
    pairs = [(-own, belief.entropy()), (own - others, belief.kl_divergence(other))]
    for values, mean in [*pairs, *zip(*map(jax.tree.leaves, (draws, belief.mean)), strict=True)]:
        values = np.asarray(values)
        assert (
            abs(values.mean(0) - np.asarray(mean)) < 4.5 * values.std(0) / len(values) ** 0.5
        ).all()
    assert belief.log_prob(belief.mode) > own.max()
    if peer is not None:
        assert_trees_close(own[:5], np.array([peer.logpdf(draw) for draw in draws[:5]]), 1e-11)


def test_a_matrix_that_is_not_definite_has_no_density():
    matrices = np.array([[[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[1, 1], [1, 1.0]]])
    assert (bj.InverseWishart(4.0, MATRIX).log_prob(matrices) == -np.inf).all()


def test_the_predictive_is_a_multivariate_t():
    predictive, x = CASES["vectors"].model.predictive(), CASES["vectors"].rows(4)["x"]
    peer = stats.multivariate_t([0.5, 0], 6 * MATRIX * 1.5 / 8, df=8)
    assert_trees_close(
        (predictive.log_prob(x), predictive.covariance_matrix), (peer.logpdf(x), peer.shape * 8 / 6)
    )


def test_the_information_form_adds():
    x, precision = CASES["vectors"].rows(5)["x"], np.linalg.inv(MATRIX)
    prior = bj.MultivariateNormal.from_information([1.0, -2.0], MATRIX)
    belief = bj.MultivariateNormalMeanModel(prior, precision=precision).condition(x, axis=0).belief
    assert_trees_close(
        (belief.potential, belief.precision),
        ([1, -2] + precision @ x.sum(0), MATRIX + 5 * precision),
    )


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


def test_traced_rows_take_no_memory_for_their_products():
    model = bj.MultivariateNormalModel(bj.NormalInverseWishart(np.zeros(32), 1.0, 40.0, 1.0))
    x, ids = jax.ShapeDtypeStruct((500_000, 32), float), jax.ShapeDtypeStruct((500_000,), int)
    kernel = jax.jit(lambda x, ids: model.statistics(x, groups=ids, num_groups=10)).lower(x, ids)
    assert kernel.compile().memory_analysis().temp_size_in_bytes < 5 * 8 * x.size


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: bj.NormalInverseWishart([0, 0], 1, 4, [[1, 2], [2, 1]]),
            "scale must be positive definite",
        ),
        (lambda: bj.InverseWishart(4, [MATRIX, [[1, 1], [1, 1]]]), r"definite, but scale\[1\] ="),
        (lambda: bj.Wishart(4, [[1, 0.5], [0, 1]]), "scale must be symmetric"),
        (lambda: bj.NormalInverseWishart([0, 0, 0], 1, 2, 1), "df must be above 2 in 3 dimensions"),
        (lambda: bj.MultivariateNormal([0, 0], [1.0, 2.0]), "a scalar or a 2 by 2 matrix"),
        (lambda: bj.MultivariateNormal([0, 0], -1.0), "covariance must be positive definite"),
        (
            lambda: CASES["vectors"].model.statistics([[1, 2], [np.nan, 2]], axis=0),
            r"x\[1, 0\] = nan. A row with only some",
        ),
        (
            lambda: vague_regression(2).statistics([1.0], features=[[1, None]], axis=0),
            r"features\[0, 1\] = nan. A row with",
        ),
        (
            lambda: vague_regression(2).statistics([1, 2], features=[1, 2], axis=0),
            r"features must have shape \(2, 2\)",
        ),
        (
            lambda: vague_regression(2).update(vague_regression(1).statistics(1, features=[1])),
            "other categories or dimensions",
        ),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_traced_matrix_that_is_not_definite_gives_nan():
    belief = jax.jit(bj.InverseWishart)(4.0, np.array([MATRIX, [[1, 2], [2, 1]]]))
    np.testing.assert_array_equal(belief.is_valid(), [True, False])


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


@pytest.mark.parametrize("size", [1, 4])
def test_many_small_matrices_are_factorised_as_one_is(size):
    rows = np.random.default_rng(0).normal(size=(5000, size + 2, size))
    precision, loc = rows.mT @ rows, np.zeros(size)
    belief = bj.MultivariateNormal(loc, precision=precision)
    assert_trees_close(belief.root, np.linalg.cholesky(precision).mT, 1e-10, 1e-13)
    assert_trees_close(belief.covariance, np.linalg.inv(precision), 1e-9, 1e-12)
    covariance, other = np.linalg.inv(precision), rows[:, 0]
    assert_trees_close(belief.variance, covariance.diagonal(0, 1, 2), 1e-9)
    informed = bj.MultivariateNormal.from_information(other, precision)
    assert_trees_close(informed.mean, np.einsum("nij,nj->ni", covariance, other), 1e-8, 1e-12)
    forecast = bj.KnownNoiseRegressionModel(belief, scale=1.0).predictive(features=rows[:2, :1])
    leverage = np.einsum("mi,nij,mj->mn", rows[:2, 0], covariance, rows[:2, 0])
    assert_trees_close(forecast.variance, 1 + leverage, 1e-9)
    scores = np.einsum("nij,mnj->mni", belief.root, belief.sample(jax.random.key(0), 4))
    assert_trees_close(np.atleast_2d(np.cov(scores.reshape(-1, size).T)), np.eye(size), 0, 0.04)
    precision[7, 0, 0] *= -1
    with pytest.raises(ValueError, match=r"positive definite, but precision\[7\]"):
        bj.MultivariateNormal(loc, precision=precision)
