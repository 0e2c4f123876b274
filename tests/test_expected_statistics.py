"""Closed-form conditioning on a distribution, for every model."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats

import bayesjax as bj
from tests.catalogue import CASES, MATRIX, assert_trees_close, cases, outcome

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("numpyro_broadcasting")

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
ROWS = np.array([(i, j, 4 - i - j) for i in range(5) for j in range(5 - i)])
SHARES = np.array([0.2, 0.5, 0.3])
REAL = dist.Normal(1.0, 0.5), 1 + 0.5 * NODES, WEIGHTS / WEIGHTS.sum()
COUNTS = dist.Binomial(6, 0.4), np.arange(7), stats.binom.pmf(np.arange(7), 6, 0.4)
LAGUERRE = special.roots_genlaguerre(150, 19)
POSITIVE = dist.Gamma(20.0, 10.0), LAGUERRE[0] / 10, LAGUERRE[1] / LAGUERRE[1].sum()
PLANE = np.stack(np.meshgrid(NODES, NODES), -1).reshape(-1, 2) @ np.linalg.cholesky(MATRIX).T
VECTORS = dist.MultivariateNormal(np.ones(2), MATRIX), 1 + PLANE, np.outer(*[REAL[2]] * 2).ravel()
SOME = np.array([0.0, 1.9, 2.5, 7.0])
OBSERVED = {
    "bernoulli": (dist.Bernoulli(0.3), np.arange(2), np.array([0.7, 0.3])),
    "categorical": (dist.Categorical(SHARES), np.arange(3), SHARES),
    "multinomial": (dist.Multinomial(4, SHARES), ROWS, stats.multinomial.pmf(ROWS, 4, SHARES)),
    "exponential": (dist.Gamma(1.0, 1.0), *np.polynomial.laguerre.laggauss(10)),
    "hurdle": (bj.Empirical(SOME), SOME, np.full(4, 0.25)),
    "pareto": (bj.Empirical(SOME[1:]), SOME[1:], np.full(3, 1 / 3)),
    **dict.fromkeys(
        ["binomial", "poisson with exposure", "negative binomial", "geometric"], COUNTS
    ),
    **dict.fromkeys(["normal", "normal precision", "normal mean, both scales", "von mises"], REAL),
    **dict.fromkeys(["regression", "regression, known noise"], REAL),
    **dict.fromkeys(["gamma rate", "weibull", "log-normal", "a user's family"], POSITIVE),
    **dict.fromkeys(["vectors", "vector mean"], VECTORS),
}
"""For each case: a distribution, and points and weights that integrate it exactly."""


@pytest.mark.slow(but=["hurdle", "normal mean, both scales", "poisson with exposure", "vectors"])
@pytest.mark.parametrize("name", OBSERVED)
def test_the_posterior_is_the_prior_times_the_factor_over_the_evidence(name):
    case, (observed, points, weights) = CASES[name], OBSERVED[name]
    model, columns = case.model, case.observed_columns
    posterior, evidence = outcome(model, model.expected_statistics(observed, count=7.5, **columns))
    for theta in (model.belief.mean, posterior.belief.mean, posterior.belief.mode):
        factor = 7.5 * weights @ case.likelihood(jax.tree.map(np.asarray, theta), points, **columns)
        expected = model.belief.log_prob(theta) + factor - evidence
        assert_trees_close(posterior.belief.log_prob(theta), expected, 0, 1e-10)


@pytest.mark.slow(but=["categorical"])
@cases(
    "bernoulli",
    "binomial",
    "categorical",
    "multinomial",
    "poisson with exposure",
    "normal",
    "normal mean, both scales",
    "weibull",
    "vectors",
    "regression",
)
def test_point_masses_equal_ordinary_conditioning(case):
    model, rows, ids = case.model, case.rows(6), np.array([0, 2, 0, 0, 2, 2])
    x, count, mask = rows.pop("x"), np.arange(6.0), np.arange(6) != 4
    points = dist.Delta(x, event_dim=x.ndim - 1)
    for layout in ({"axis": ()}, {"axis": 0}, {"groups": ids}):
        found = model.expected_statistics(points, count=count, mask=mask, **rows, **layout)
        expected = model.statistics(x, weights=count, mask=mask, **rows, **layout)
        assert_trees_close(outcome(model, found), outcome(model, expected), 1e-11, 1e-12)


def test_a_soft_label_counted_n_times_is_k_successes_in_n():
    model = bj.BernoulliModel(bj.Beta(2.0, 5.0))
    soft = model.expected_statistics(dist.Bernoulli(0.3), count=20)
    hard = model.statistics(np.arange(20) < 6, axis=0)
    assert_trees_close(outcome(model, soft), outcome(model, hard))
    belief = model.update(model.expected_statistics(dist.Bernoulli(0.8), count=1)).belief
    assert [belief.mean, belief.variance**0.5] == pytest.approx([0.350, 0.159], abs=5e-4)


@pytest.mark.parametrize("ddof", [0, 1])
def test_summaries_equal_their_rows_and_pool_like_them(ddof):
    rng, model = np.random.default_rng(0), CASES["normal"].model
    ids = np.repeat([0, 1, 2, 4], [5, 1, 30, 2])
    x = 1e6 + rng.normal(size=ids.size)
    by_group = pd.Series(x).groupby(ids)
    table = pd.DataFrame({"mean": by_group.mean(), "var": by_group.var(ddof=ddof)}).reindex(
        range(5)
    )
    summary, count = bj.Summary(table["mean"], table["var"], ddof=ddof), np.bincount(ids)
    for groups in (np.arange(5), np.array([0, 0, 1, 1, 1])):
        found = model.expected_statistics(summary, count=count, groups=groups)
        expected = model.statistics(x, groups=groups[ids])
        assert_trees_close((found.count, found.m2), (expected.count, expected.m2), 1e-9)
        assert_trees_close(outcome(model, found), outcome(model, expected), 1e-9)
    with pytest.raises(TypeError, match="comes with ddof"):
        bj.Summary(1.0, 2.0)
    with pytest.raises(ValueError, match="With its variance it serves"):
        model.expected_statistics(bj.Summary(1.0), count=3)


@pytest.mark.slow
def test_a_mean_count_updates_and_fits_but_has_no_evidence():
    rng, model = np.random.default_rng(0), bj.PoissonModel(bj.Gamma(1.0, 1.0))
    x = rng.poisson(rng.gamma(3.0, 2.0, 40), (8, 40))
    full = model.statistics(x, axis=0)
    means = model.expected_statistics(bj.Summary(x.mean(0)), count=8)
    assert_trees_close(model.update(means), model.update(full))
    fitted = bj.fit(model, means)
    assert_trees_close(fitted.model, bj.fit(model, full).model, 1e-6)
    assert np.isnan(fitted.log_evidence)
    with pytest.raises(ValueError, match="come from a mean alone"):
        model.log_evidence(means)


@pytest.mark.slow
def test_methods_are_named_and_agree():
    normal, poisson = CASES["normal"].model, CASES["poisson"].model
    towns = bj.Quantiles([0, 0.3, 1], [[1, 2, 7], [0, 0, 1]])
    assert bj.expectation_method(normal, towns) == "closed_form"
    assert bj.expectation_method(poisson, poisson.predictive()) == "sum"
    exact = outcome(normal, normal.expected_statistics(towns, count=[3, 4]))
    for options, tolerance in [({"method": "quadrature"}, 1e-9), ({"key": KEY}, 0.1)]:
        found = normal.expected_statistics(towns, count=[3, 4], **options)
        assert_trees_close(outcome(normal, found), exact, tolerance)
    sampled = normal.expected_statistics(towns.sample, count=[3, 4], key=KEY, points=40_000)
    assert_trees_close(outcome(normal, sampled), exact, 0.02)


@pytest.mark.slow(but=["multinomial"])
@pytest.mark.parametrize("name", ["poisson", "multinomial", "normal"])
def test_another_models_predictive_can_be_observed(name):
    model = CASES[name].model
    predictive = model.predictive(**({"trials": 4} if name == "multinomial" else {}))
    exact = outcome(model, model.expected_statistics(predictive, count=2))
    draws = predictive.sample(KEY, (200_000,))
    assert_trees_close(outcome(model, model.statistics(draws, axis=0).scale(1e-5)), exact, 0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "build"), [("normal", lambda m: dist.Normal(m, m)), ("poisson", dist.Poisson)]
)
def test_gradients_reach_the_distributions_parameters(name, build):
    model = CASES[name].model

    @jax.jit
    def evidence(parameter):
        return model.log_evidence(model.expected_statistics(build(parameter), count=4))

    difference = (evidence(2 + 1e-5) - evidence(2 - 1e-5)) / 2e-5
    assert_trees_close(jax.grad(evidence)(2.0), difference, 1e-7)


@pytest.mark.parametrize(
    ("name", "observed", "count", "message"),
    [
        ("normal", dist.Cauchy(), 1, "lacks a finite moment"),
        ("normal", dist.StudentT(np.array([3, 1.5])), 1, r"observed\[1\] lacks a finite moment"),
        ("normal", bj.Summary([1, np.nan], 1, ddof=0), 2, r"observed\[1\] lacks"),
        ("normal", dist.Normal(), -1, "count must be finite and not negative"),
        ("poisson", dist.Poisson(1.0), -1, "count must be finite and not negative"),
        ("normal", dist.Normal(np.zeros(3)), np.ones((3, 1)), "Batch shapes must be equal"),
        ("normal", jax.random.normal, 1, "pass key="),
        ("exponential", dist.Normal(50.0), 1, "outside the likelihood's support"),
        ("bernoulli", dist.Beta(1.0, 1.0), 1, "outside the likelihood's support"),
        ("bernoulli", bj.Summary(1.2), 1, "outside the likelihood's support"),
        ("poisson", dist.Gamma(2.0), 1, "outside the likelihood's support"),
        ("categorical", dist.Categorical(np.full(4, 0.25)), 1, "outside the likelihood's support"),
        ("multinomial", dist.Poisson(np.ones(3)), 1, "event shape"),
    ],
)
def test_bad_observations_are_named(name, observed, count, message):
    with pytest.raises(ValueError, match=message):
        CASES[name].model.expected_statistics(observed, count=count)


def test_count_is_required_and_traced_faults_give_nan():
    model = CASES["exponential"].model
    with pytest.raises(TypeError, match="count"):
        model.expected_statistics(dist.Exponential())

    @jax.jit
    def rates(low, count):
        return model.update(
            model.expected_statistics(dist.Uniform(low, 5.0), count=count)
        ).belief.rate

    found = rates(jnp.array([1.0, -1, 1]), jnp.array([2.0, 2, -2]))
    np.testing.assert_array_equal(found, [8, np.nan, np.nan])


@pytest.mark.slow
def test_an_element_of_count_zero_may_hold_anything():
    normal, poisson = CASES["normal"].model, CASES["poisson"].model
    found = normal.expected_statistics(dist.StudentT(np.array([5.0, 1.0])), count=[3, 0])
    assert found.m2.tolist() == pytest.approx([5, 0])
    found = poisson.expected_statistics(dist.Poisson(2.0), count=[3, 0], exposure=[1, np.nan])
    assert found.events.tolist() == [6, 0]


@pytest.mark.slow
def test_a_probability_of_zero_still_has_a_gradient():
    def second_count(w):
        observed = dist.Categorical(jnp.array([1 - w, w, 0]))
        return CASES["categorical"].model.expected_statistics(observed, count=2).counts[1]

    assert jax.grad(second_count)(0.0) == 2


@pytest.mark.parametrize("highest", [3, 400])
def test_the_log_base_of_many_counts_is_summed_a_few_terms_at_a_time(highest):
    rate, x = np.linspace(0.01, highest, 20_000), np.arange(700)[:, None]
    model, some = CASES["poisson"].model, slice(None, None, 997)

    def log_base(exposure):
        return model.expected_statistics(dist.Poisson(rate), count=1, exposure=exposure).log_base

    expected = (stats.poisson.pmf(x, rate[some]) * (x * np.log(3) - special.gammaln(x + 1))).sum(0)
    assert_trees_close(log_base(3.0)[some], expected, 1e-10)
    assert_trees_close(jax.jit(log_base)(3.0)[some], expected, 1e-10)


@pytest.mark.parametrize("highest", [5, pytest.param(100, marks=pytest.mark.slow)])
def test_many_poissons_have_the_sums_and_slopes_of_their_series(highest):
    rate, k = np.linspace(0, highest, 20_001), np.arange(300)
    model, masses = CASES["poisson"].model, stats.poisson.pmf(k, rate[:, None])

    def log_base(rate):
        return model.expected_statistics(dist.Poisson(rate), count=1).log_base

    assert_trees_close(log_base(rate), -masses @ special.gammaln(k + 1), 1e-12)
    slopes = jax.jvp(log_base, (rate,), (np.ones(20_001),))[1]
    assert_trees_close(slopes, -masses @ np.log(k + 1), 1e-9)


@pytest.mark.parametrize("held", [int, lambda x: np.array([x]), lambda x: jnp.array([x])])
def test_a_whole_number_scale_does_not_overflow_when_squared(held):
    observed = dist.Normal(held(0), held(5_000_000_000))
    assert CASES["normal"].model.expected_statistics(observed, count=2).m2.sum() == 5e19
