"""Normal vectors, and beliefs about vectors and matrices."""

import jax
import numpy as np
import pytest
from scipy import stats

import bayesjax as bj
from tests.catalogue import CASES, MATRIX, assert_trees_close, outcome, vague_regression

KEY = jax.random.key(0)
WIDE = np.array([[4.0, 1.0, -0.5], [1.0, 2.0, 0.3], [-0.5, 0.3, 1.0]])
OTHER = np.diag([1.0, 3.0, 0.5]) + 0.2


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
