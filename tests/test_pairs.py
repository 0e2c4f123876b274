"""What is particular to single models and families."""

import itertools

import jax
import mpmath as mp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.distributions.transforms import biject_to
from scipy import integrate, optimize, stats

import bayesjax as bj
from tests.catalogue import CASES, MATRIX, assert_trees_close, cases, outcome

KEY = jax.random.key(0)


@pytest.mark.slow
def test_the_hypergeometric_model_equals_a_sum_over_every_count():
    counts = np.arange(31)
    prior, model = (
        stats.betabinom.pmf(counts, 30, 1.5, 4),
        bj.HypergeometricModel(bj.FinitePopulation(30, 1.5, 4)),
    )
    joint = (
        prior
        * stats.hypergeom.pmf(2, 30, counts, 5)
        * stats.hypergeom.pmf(4, 25, (counts - 2).clip(0, 25), 7)
    )
    statistics, exact = model.statistics([2, 4], trials=[5, 7], axis=0), joint / joint.sum()
    posterior, evidence = outcome(model, statistics)
    belief, mean = posterior.belief, counts @ exact
    assert_trees_close(
        (evidence, belief.mean, belief.variance),
        (np.log(joint.sum()), mean, counts**2 @ exact - mean**2),
        1e-10,
    )
    assert_trees_close(
        (np.exp(belief.log_prob(counts)), belief.cdf(counts)), (exact, exact.cumsum()), 1e-10
    )
    assert (belief.mode, belief.quantile(0.9)) == (exact.argmax(), (exact.cumsum() >= 0.9).argmax())
    assert model.maximum_likelihood(statistics) == (joint / prior).argmax()
    assert np.mean(np.asarray(belief.sample(KEY, 10_000))) == pytest.approx(mean, abs=0.15)
    uniform = bj.HypergeometricModel(bj.FinitePopulation(100)).condition(2, trials=5)
    assert uniform.belief.mean == pytest.approx(42.714286, abs=1e-6)


def test_no_more_is_drawn_than_the_population_holds():
    model = bj.HypergeometricModel(bj.FinitePopulation(10)).condition(2, trials=6)
    for call in (
        lambda: model.condition([1, 1], trials=[2, 3], axis=0),
        lambda: model.predictive(trials=5),
        lambda: model.sample_data(KEY, 3, trials=2),
    ):
        with pytest.raises(ValueError, match="at most the items not yet drawn"):
            call()
    assert np.isnan(jax.jit(lambda trials: model.condition(1, trials=trials).belief.mean)(5))


def test_what_is_no_exponential_family_refuses_by_name():
    uniform, urn = CASES["uniform"].model, CASES["hypergeometric"].model
    for feature, call in [
        ("scale", lambda: uniform.statistics(1.0).scale(0.9)),
        ("expected_statistics", lambda: uniform.expected_statistics(dist.Uniform(), count=2)),
        ("weights", lambda: urn.statistics(1, trials=2, weights=0.5)),
        ("scale", lambda: urn.statistics(1, trials=2).scale(0.9)),
        (
            "expected_statistics",
            lambda: urn.expected_statistics(dist.Bernoulli(0.5), count=2, trials=1),
        ),
    ]:
        with pytest.raises(TypeError, match=f"does not support {feature}"):
            call()


def test_a_maximum_survives_every_route_and_ignores_weightless_rows():
    rng, model = np.random.default_rng(0), CASES["uniform"].model
    x, ids, weights = (
        rng.random(2_200_000),
        rng.integers(0, 5, 2_200_000),
        rng.integers(0, 2, 2_200_000),
    )
    expected = np.array([x[(ids == group) & (weights > 0)].max() for group in range(5)])
    for reduce in (model.statistics, jax.jit(model.statistics, static_argnames="num_groups")):
        assert_trees_close(
            reduce(x, groups=ids, num_groups=5, weights=weights).maximum, expected, 0
        )


def test_the_pareto_prior_is_fitted_at_the_best_corner():
    rng, model = np.random.default_rng(0), CASES["uniform"].model
    x = rng.random((4, 40)) * (1 + rng.pareto(2.5, 40))
    ends = x.max(0)

    def loss(a, scale):
        return -(
            np.log(a / (a + 4)) + a * np.log(scale) - (a + 4) * np.log(np.maximum(ends, scale))
        ).sum()

    best = min(optimize.minimize_scalar(loss, bounds=(0.1, 50), args=(end,)).fun for end in ends)
    result = bj.fit(model, model.statistics(x, axis=0))
    assert result.log_evidence == pytest.approx(-best, abs=1e-8)
    assert np.isnan(result.standard_errors.belief.scale)


def test_the_pareto_family_and_its_predictive():
    belief, peer, x = (
        bj.Pareto(5.0, 1.2),
        stats.pareto(5, scale=1.2),
        np.array([-1, 0.5, 1.2, 3, 1e9]),
    )
    assert_trees_close(
        [belief.log_prob(x), belief.cdf(x), belief.sf(x), belief.entropy()],
        [peer.logpdf(x), peer.cdf(x), peer.sf(x), peer.entropy()],
    )
    assert_trees_close(belief.hdi(0.9), (1.2, peer.ppf(0.9)))
    divergence = peer.expect(lambda t: peer.logpdf(t) - stats.pareto.logpdf(t, 2))
    assert belief.kl_divergence(bj.Pareto(2.0, 1.0)) == pytest.approx(divergence, rel=1e-9)


@pytest.mark.slow(but=["gamma shape", "hurdle", "uniform", "von mises"])
@cases("uniform", "pareto", "log-normal", "von mises", "hurdle", "regression", "gamma shape")
def test_the_predictive_cdf_integrates_its_density(case):
    predictive = case.model.predictive(**case.future)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    edges = np.array([0.2, 1.2, 1.8, 5.0])
    points = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
    masses = np.exp(predictive.log_prob(points)) @ weights * np.diff(edges) / 2
    assert_trees_close(np.diff(predictive.cdf(edges)), masses, 1e-9, 1e-15)


@pytest.mark.slow
def test_failures_before_a_fractional_number_of_successes():
    predictive, counts = (
        CASES["negative binomial"].model.predictive(successes=2.5),
        np.arange(20_000),
    )
    masses = np.exp(predictive.log_prob(counts))
    mean = counts @ masses
    assert_trees_close(predictive.cdf(counts[:30]), masses.cumsum()[:30], 1e-9)
    assert_trees_close(
        (predictive.mean, predictive.variance), (mean, counts**2 @ masses - mean**2), 1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize("concentration", [0.0, 0.005, 3.0, 150.0, 1e9])
def test_von_mises_against_mpmath(concentration):
    belief, spread = bj.VonMises(3.0, concentration), (1 + concentration) ** -0.5
    with mp.workdps(30):
        scale = mp.besseli(0, concentration)
        variance = 1 - mp.besseli(1, concentration) / scale
        edges = [min(mp.pi, k * spread) for k in (3, 5, 8, 14, 30)]
        tail = mp.quad(lambda t: mp.exp(concentration * mp.cos(t)) / (2 * mp.pi * scale), edges)
    assert_trees_close(belief.variance, float(variance), 1e-13)
    assert_trees_close(
        (belief.sf(3 + 3 * spread), belief.cdf(3 - 3 * spread)), [float(tail)] * 2, 1e-9
    )
    assert belief.quantile(float(tail)) == pytest.approx(3 - 3 * spread, abs=1e-8 * spread)
    assert stats.kstest(np.asarray(belief.cdf(belief.sample(KEY, 5000))), "uniform").pvalue > 1e-4


def test_von_mises_updates_and_divergences():
    belief = bj.VonMisesModel(bj.VonMises(0.0, 1.0), 2.0).condition([0.1, 0.2, 0.3], axis=0).belief
    assert_trees_close(belief, (0.171464, 6.962918), 0, 1e-6)
    own, other = (
        stats.vonmises(float(belief.concentration), float(belief.loc)),
        stats.vonmises(2, 1),
    )
    divergence = integrate.quad(
        lambda t: own.pdf(t) * (own.logpdf(t) - other.logpdf(t)), -np.pi, np.pi
    )[0]
    assert_trees_close(
        (belief.entropy(), belief.kl_divergence(bj.VonMises(1, 2))),
        (own.entropy(), divergence),
        1e-9,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["weibull", "pareto", "uniform", "gamma rate"])
def test_a_hurdle_is_its_two_models_side_by_side(name):
    case, coin = CASES[name], CASES["bernoulli"].model
    rows = {k: column for k, column in case.rows(9).items() if k != "censored"}
    positive, ids = np.arange(9) % 3 > 0, np.arange(9) % 2
    model = bj.HurdleModel(coin.belief, case.model)
    found = outcome(model, model.statistics(**rows | {"x": rows["x"] * positive}, groups=ids))
    first = outcome(coin, coin.statistics(positive, groups=ids))
    second = outcome(case.model, case.model.statistics(**rows, groups=ids, mask=positive))
    assert_trees_close(found, (first[0], second[0], first[1] + second[1]))
    means = np.asarray(found[0].sample_mean(KEY, 20_000, **case.future))
    if name != "pareto":
        assert_trees_close(means.mean(0), found[0].predictive(**case.future).mean, 0.02)


def test_a_hurdle_needs_positive_amounts():
    for name in ("poisson", "normal", "hurdle"):
        with pytest.raises(TypeError, match="positive, continuous data"):
            bj.HurdleModel(bj.Beta(1, 1), CASES[name].model)
    with pytest.raises(TypeError, match="censored= describes observed rows"):
        CASES["exponential"].model.predictive(censored=True)


@pytest.mark.slow(but=["categorical"])
@cases("normal", "categorical", "vectors")
def test_a_mixture_updates_each_component_and_weighs_it_by_its_evidence(case):
    models = [case.model, case.model.condition(**case.rows(3, seed=1), axis=0)]
    mixed = case.model._replace(belief=bj.Mixture([3, 1], [model.belief for model in models]))
    statistics = mixed.statistics(**case.rows(8), groups=np.arange(8) % 2)
    posterior, evidence = outcome(mixed, statistics)
    parts, evidences = zip(*(outcome(model, statistics) for model in models), strict=True)
    joint = np.exp(evidences).T * [0.75, 0.25]
    weights = joint / joint.sum(1, keepdims=True)
    assert_trees_close((evidence, posterior.belief.weights), (np.log(joint.sum(1)), weights))

    def mixed_answers(ask):
        return jax.tree.map(
            lambda *x: np.einsum("gk,kg...->g...", weights, np.array(x)), *map(ask, parts)
        )

    for ask in (lambda m: m.belief.mean, lambda m: m.predictive().cdf(0.5)):
        assert_trees_close(ask(posterior), mixed_answers(ask), 1e-11)


def test_a_mixture_has_quantiles_though_those_of_its_vague_component_overflow():
    weights, shape, p = [0.6, 0.4], [0.001, 5.0], np.array([1e-6, 0.2, 0.5])
    belief = bj.Mixture(weights, bj.InverseGamma(shape, shape))
    found = np.asarray(belief.quantile(np.append(p, 0.95)))
    assert_trees_close(stats.invgamma.cdf(found[:3, None], shape, scale=shape) @ weights, p, 1e-7)
    assert found[3] == np.inf


def gamma_beside_a_vague_one(concentration):
    return bj.Mixture([0.9, 0.1], [bj.Gamma(concentration, 10.0), bj.Gamma(0.001, 0.001)])


@pytest.mark.slow
def test_a_vague_component_spoils_no_quantile_or_gradient():
    assert gamma_beside_a_vague_one(20.0).quantile(0.025) == 0

    def upper_end(a):
        def miss(x):
            return stats.gamma.cdf(x, [a, 0.001], scale=[0.1, 1000]) @ [0.9, 0.1] - 0.975

        return optimize.brentq(miss, 1, 10, xtol=1e-14)

    found = jax.grad(lambda a: gamma_beside_a_vague_one(a).interval()[1])(20.0)
    assert found == pytest.approx((upper_end(20.0001) - upper_end(19.9999)) / 0.0002)
    draws = jax.jvp(lambda a: gamma_beside_a_vague_one(a).sample(KEY, 20_000), (20.0,), (1.0,))
    assert draws[1].mean() == pytest.approx(0.09, abs=0.002)


def test_one_end_of_an_interval_has_a_gradient_though_the_other_overflows():
    found = jax.grad(lambda scale: bj.InverseGamma(0.001, scale).interval()[0])(1.0)
    assert found == pytest.approx(stats.invgamma.ppf(0.025, 0.001))


@pytest.mark.slow
def test_a_vague_hurdle_without_amounts_draws_its_mean():
    # The logs of the probability and of the rate are nearly exponential, with these means.
    model = bj.HurdleModel(bj.Beta(0.001, 1.0), bj.ExponentialModel(bj.Gamma(0.003, 1.0)))
    draws = np.asarray(model.sample_mean(KEY, 40_000))
    assert not np.isnan(draws).any()
    assert (draws > 1).mean() == pytest.approx(0.25, abs=0.01)

    amounts = bj.LogNormalModel(bj.NormalInverseGamma(0, 0.001, 0.001, 0.001))
    draws = np.asarray(bj.HurdleModel(bj.Beta(0.001, 1.0), amounts).sample_mean(KEY, 40_000))
    assert not np.isnan(draws).any()
    assert np.isinf(draws).mean() > stats.invgamma.sf(1e8, 0.001, scale=0.001) - 0.01


def test_the_summaries_of_a_mixture_with_two_peaks():
    belief = bj.Mixture([0.9, 0.1], bj.Gamma([3.0, 9e4], [1.0, 1e4]))
    parts = stats.gamma([3, 9e4], scale=[1, 1e-4])
    p = np.array([1e-12, 0.2, 0.93, 0.999999])
    assert_trees_close(parts.cdf(np.asarray(belief.quantile(p))[:, None]) @ [0.9, 0.1], p, 1e-7)
    peak = optimize.brentq(
        lambda x: parts.pdf(x) * (np.array([2, 89_999]) / x - [1, 1e4]) @ [0.9, 0.1], 8.99, 9.01
    )
    assert belief.mode == pytest.approx(peak, abs=1e-10)

    def average(weight):
        return (
            bj.Mixture([weight, 1 - weight], bj.Normal([0.0, 2.0], 1.0)).sample(KEY, 20_000).mean()
        )

    assert_trees_close(jax.jit(jax.value_and_grad(average))(0.7), (0.6, -2.0), 0.05)


@pytest.mark.slow(
    but=["InverseGamma-<lambda>-ends2", "Normal-peer4-ends4", "Pareto-<lambda>-ends3"]
)
@pytest.mark.parametrize(
    ("family", "peer", "ends"),
    [
        (bj.Beta, stats.beta, [1e-12, 1e-7, 0.01, 0.0100001, 0.6, 0.999]),
        (bj.Gamma, lambda a, b: stats.gamma(a, scale=1 / b), [1e-20, 1e-3, 5, 5.0001, 1e9]),
        (bj.InverseGamma, lambda a, b: stats.invgamma(a, scale=b), [1e-20, 1e-3, 5, 5.0001, 1e9]),
        (bj.Pareto, lambda a, b: stats.pareto(a, scale=b), [1e-3, 5, 5.0001]),
        (bj.Normal, stats.norm, [-3, 0, 1e9]),
    ],
)
def test_a_belief_from_its_central_interval(family, peer, ends):
    lower, upper = np.array(list(itertools.combinations(ends, 2))).T
    exact = peer(*jax.device_get(jax.tree.leaves(family.from_interval(lower, upper, 0.9))))
    assert_trees_close((exact.cdf(lower), exact.sf(upper)), (0.05, 0.05), 1e-6)
    with pytest.raises(ValueError, match="upper must be above lower"):
        family.from_interval(0.5, 0.5)


def test_beliefs_from_a_mean_and_from_other_parameterisations():
    for found, expected in [
        (bj.Beta.from_mean(0.2, 10), (2, 8)),
        (bj.Gamma.from_mean(4.0, 2), (2, 0.5)),
        (bj.Dirichlet.from_mean([0.2, 0.8], [10, 5]), np.array([[2, 8], [1, 4]])),
        (bj.Normal.from_mean(1.0, 4, scale=3.0), (1, 1.5)),
        (bj.NormalInverseGamma.from_mean(1.0, 3.0, 4), (1, 4, 2, 6)),
        (bj.NormalInverseGamma.from_normal_gamma(1, 2, 3, rate=4), (1, 2, 3, 4)),
        (bj.InverseGamma.from_scaled_inverse_chi_squared(6, 2.0).cdf(3.0), stats.chi2.sf(4, 6)),
        (bj.NormalInverseWishart.from_mean([1, 2], MATRIX, 3).mean, (np.array([1, 2]), MATRIX)),
        (
            bj.NormalInverseWishart.from_normal_wishart([1, 2], 1, 4, MATRIX).scale,
            np.linalg.inv(MATRIX),
        ),
    ]:
        assert_trees_close(found, expected)


@pytest.mark.slow(but=["mixture", "regression"])
@pytest.mark.usefixtures("numpyro_broadcasting")
@cases("uniform", "hurdle", "mixture", "vectors", "vector mean", "vector precision", "regression")
def test_any_belief_is_a_numpyro_site(case):
    belief = case.model.belief
    site = jax.jit(lambda d: d)(belief.to_numpyro())
    draws, transform = site.sample(KEY, (3,)), biject_to(site.support)
    assert draws.shape == (3, *site.event_shape)
    assert site.support(draws).all()
    assert_trees_close(
        site.log_prob(draws),
        belief.log_prob(belief.sample(KEY, 3))
        if site.__class__.__name__ == "Belief"
        else belief.log_prob(draws),
        1e-10,
    )
    free = transform.inv(draws)
    assert_trees_close(transform(free), draws, 1e-9)
    assert transform.log_abs_det_jacobian(free, draws).shape == (3,)


def test_angles_keep_to_one_turn():
    assert bj.VonMisesModel(bj.VonMises(4.0, 1.0), 20.0).condition(
        [4.0, 4.1], axis=0
    ).belief.loc == pytest.approx(4.05, abs=0.01)
    site = bj.Mixture([1, 1], bj.VonMises([0.0, 3.0], 1.0)).to_numpyro()
    assert site.support.upper_bound - site.support.lower_bound == pytest.approx(2 * np.pi)
    assert site.support(site.sample(KEY, (1000,))).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "b", "successes"), [(6.0, 4.5, 2.5), (3e9, 1e9, 40.0), (0.3, 50.0, 1.0)]
)
def test_summed_and_integrated_tails_of_failures_agree_with_mpmath(a, b, successes):
    """Each batch holds counts that are summed, and more than one turn of those that are not."""

    def law(a):
        return bj.NegativeBinomialModel(bj.Beta(a, b)).predictive(successes=successes)

    def exact(a):
        term, tails = mp.beta(a + successes, b) / mp.beta(a, b), [mp.mpf(1)]
        for k in map(mp.mpf, range(2200)):
            tails.append(tails[-1] - term)
            term *= (successes + k) / (k + 1) * (b + k) / (a + b + successes + k)
        return np.array(tails[1:])

    with mp.workdps(60):
        tails, step = exact(mp.mpf(a)), mp.mpf(a) * 1e-20
        slopes = (exact(a + step) - tails) / step
    counts = np.flatnonzero(tails > 1e-12)[:: 1 + int(a < 10) * 6]
    assert_trees_close(law(a).sf(counts), tails[counts].astype(float), 1e-10)
    assert_trees_close(law(a).cdf(counts), (1 - tails[counts]).astype(float), 1e-10)
    level = 1 - float(tails[counts[-1]] + tails[counts[-1] - 1]) / 2
    assert law(a).icdf(level) == counts[-1]
    found = jax.jacfwd(lambda a: law(a).cdf(counts))(a)
    assert_trees_close(found, -slopes[counts].astype(float), 1e-7)
