"""`predictive` and `sample_data`."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import numpyro
import pytest
from scipy import integrate, stats

import bayesjax as bj
from tests import oracles
from tests.catalogue import BY_QUADRATURE, CASES, assert_trees_close, case_name, cases, every_case

KEY, DRAWS = jax.random.key(0), 20_000


def one_in_a_million(share, expected):
    return 5 * np.sqrt(expected * (1 - expected) / DRAWS) >= abs(share - expected)


@pytest.mark.slow(
    but=["hurdle", "normal mean, both scales", "poisson", "uniform", "vector covariance"]
)
@every_case
def test_the_predictive_agrees_with_the_evidence_and_with_itself(case):
    model, columns = case.model, case.future
    predictive = jax.jit(lambda d: d)(model.predictive(**columns))
    with numpyro.handlers.seed(rng_seed=0):
        x = np.asarray(numpyro.sample("x", predictive, sample_shape=(DRAWS,)))
    assert np.all(predictive.support(x))
    assert (x.dtype.kind == "i") == predictive.is_discrete != predictive.has_rsample

    observed = model.schema.broadcast(case.observed_columns, (200,))
    evidence = model.log_evidence(model.statistics(x[:200], axis=(), **observed))
    assert_trees_close(predictive.log_prob(x[:200]), evidence, 1e-11)
    mean, variance = np.asarray(predictive.mean), np.asarray(predictive.variance)
    if "von mises" in case_name(case):
        assert np.cos(x - mean).mean() == pytest.approx(1 - variance, abs=5 / DRAWS**0.5)
    else:
        assert np.all(np.isinf(mean) | (abs(x.mean(0) - mean) < 5 * x.std(0) / DRAWS**0.5))
        assert np.all(
            np.isinf(variance)
            | (abs(x.var(0) / variance - 1) < 0.25)
            | (case is CASES["exponential"])
        )

    lower, upper = map(np.asarray, predictive.interval(0.95))
    covered = ((x >= lower) & (x <= upper)).mean(0)
    assert np.all(
        one_in_a_million(covered, 0.95)
        | ((predictive.is_discrete | (lower == 0)) & (covered > 0.95))
    )


PEERS = {
    "bernoulli": stats.bernoulli(2 / 5.5),
    "binomial": stats.betabinom(9, 1.5, 4),
    "categorical": stats.rv_discrete(values=([0, 1, 2], np.array([1, 2.5, 2]) / 5.5)),
    "multinomial": stats.betabinom(9, [1, 2.5, 2], [4.5, 3, 3.5]),
    "poisson with exposure": stats.nbinom(2, 0.5 / 3),
    "exponential": stats.lomax(3, scale=2),
    "normal mean, both scales": stats.norm(0.5, np.hypot(2, 0.7 * 1.7)),
    "normal precision": stats.t(4, 0.4, 1.5**0.5),
    "geometric": stats.betanbinom(1, 6, 7.5),
    "weibull": stats.burr12(1.5, 5, scale=4 ** (1 / 1.5)),
    "gamma rate": stats.betaprime(2.5, 6, scale=2),
    "inverse gamma": stats.betaprime(3, 5.5, scale=0.5),
    "normal variance": stats.t(6, 0.4, (2 / 3) ** 0.5),
    "vectors": stats.t(8, [0.5, 0], (np.array([9, 4.8]) * 1.5 / 8) ** 0.5),
    "normal": stats.t(6, 0.5, (2 * 1.8 / (3 * 0.8)) ** 0.5),
}


@pytest.mark.slow(but=["bernoulli", "categorical", "geometric", "weibull"])
@pytest.mark.parametrize("name", PEERS)
def test_moments_tails_and_quantiles_match_scipy(name):
    predictive, peer = CASES[name].model.predictive(**CASES[name].future), PEERS[name]
    assert_trees_close((predictive.mean, predictive.variance), (peer.mean(), peer.var()))
    x = np.array([[-1, 0, 0.5, 1, 4, 8, 9, 60]]).T
    assert_trees_close((predictive.cdf(x), predictive.sf(x)), (peer.cdf(x), peer.sf(x)), 1e-10)
    p = np.array([[1e-6, 0.1, 0.47, 0.8, 0.999, 1]]).T
    assert_trees_close(predictive.icdf(p), peer.ppf(p), 1e-10)
    if predictive.is_discrete:
        assert not predictive.icdf(0 * p).any()


@pytest.mark.slow(but=["a user's family"])
@cases(but=["hypergeometric", *BY_QUADRATURE])
def test_credible_intervals_cover_the_parameter(case):
    """Parameters from the prior, data from the likelihood, then one posterior for each."""
    (first, second), count = jax.random.split(KEY), 4000
    model = case.model.expand((6, count))
    truth = case.model.belief.sample(first, count)
    repeated = jax.tree.map(lambda part: jnp.broadcast_to(part, (6, *part.shape)), truth)
    columns = model.schema.broadcast(jax.tree.map(lambda x: x * 1.0, case.future), (6, count))
    x = jax.jit(type(model).draw)(model, second, repeated, **columns)
    posterior = case.model.condition(
        x, axis=0, **{k: columns[k] for k in case.observed_columns}
    ).belief
    # Every interval is right if the cdf of the truth is uniform.
    truth = jax.tree.map(lambda part: part.diagonal(0, 1, 2) if part.ndim == 3 else part, truth)
    if isinstance(posterior, bj.VonMises):
        truth = posterior.loc + (truth - posterior.loc + np.pi) % (2 * np.pi) - np.pi
    for ranks in jax.tree.leaves(posterior.cdf(truth)):
        assert np.all(stats.kstest(np.asarray(ranks), "uniform").pvalue > 1e-5)


@pytest.mark.slow
def test_values_that_other_libraries_get_wrong():
    tail = bj.BinomialModel(bj.Beta(2, 98)).predictive(trials=100).sf(80)
    assert tail == pytest.approx(6.284899502809e-36, rel=1e-12, abs=0)
    assert bj.PoissonModel(bj.Gamma(10, 2)).predictive(exposure=30).variance == pytest.approx(2400)
    assert bj.ExponentialModel(bj.Gamma(3, 20)).predictive().mean == pytest.approx(10)
    draws = bj.PoissonModel(bj.Gamma(1e14, 1e6)).predictive().sample(KEY, (DRAWS,))
    assert np.std(np.asarray(draws)) == pytest.approx(1e4, rel=0.02)


def summed_tails(a, b, trials, count):
    """(cdf, sf), by adding the shorter side in 60 digits."""
    (a, b), flip = oracles.exact(a, b), count > trials / 2
    a, b, last = (b, a, trials - count - 1) if flip else (a, b, count)
    with mp.workdps(150):
        term = total = mp.beta(a, b + trials) / mp.beta(a, b)
        for k in range(last):
            term *= (trials - k) * (k + a) / ((k + 1) * (trials - k - 1 + b))
            total += term
        return [float(tail) for tail in (total, 1 - total)[:: -1 if flip else 1]]


@pytest.mark.slow
def test_beta_binomial_tails_by_both_methods():
    cases = [
        (0.01, 0.01, 1, 0),
        (0.3, 5.0, 2000, 1990),
        (0.3, 5.0, 2001, 1990),
        (1e10, 1e10, 1500, 500),
        (1e10, 1e10, 5000, 2000),
        (40.0, 60.0, 10_000, 4000),
        (2.0, 98.0, 10_000, 8000),
        (0.01, 0.02, 10**10, 3),
        (0.01, 1e10, 10**10, 50),
        (30.0, 1e7, 10**9, 200),
        (1e6, 2.0, 10**9, 10**9 - 9000),
        (5.0, 5.0, 10**10, 0),
    ]
    a, b, trials, count = np.array(cases).T
    predictive = bj.BinomialModel(bj.Beta(a, b)).predictive(trials=trials)
    cdf, sf = np.array([summed_tails(*case) for case in cases]).T
    assert_trees_close((predictive.cdf(count), predictive.sf(count)), (cdf, sf), 1e-10)
    clear = sf > 1e-4
    np.testing.assert_array_equal(predictive.icdf(cdf)[clear], count[clear])


@pytest.mark.slow
def test_negative_binomial_quantiles_at_every_scale():
    rng = np.random.default_rng(0)
    (a, mean), p = 10 ** rng.uniform(-2, [[6], [9]], (2, 2000)), rng.random(2000)
    predictive = bj.PoissonModel(bj.Gamma(a, a / mean)).predictive()
    count = predictive.icdf(p)
    assert np.all((predictive.cdf(count - 1) < p) & (p <= predictive.cdf(count) + 1e-10))


@pytest.mark.slow
def test_ties_empty_trials_and_no_exposure():
    flat = bj.BinomialModel(bj.Beta(1, 1)).predictive(trials=[9, 0])
    p = np.arange(1, 11)[:, None] / 10
    assert flat.icdf(p).T.tolist() == [list(range(10)), [0] * 10]
    idle = bj.PoissonModel(bj.Gamma(2, 1)).predictive(exposure=0.0)
    assert idle.log_prob(np.array([0, 1])).tolist() == [0, -np.inf]
    assert [idle.sample(KEY), idle.sf(0), idle.icdf(1.0), idle.variance] == [0, 0, 0, 0]


def test_quantiles_of_nearly_certain_counts():
    belief = bj.Beta([1e15, 1e-14], [1.0, 20.0])
    p = np.arange(1, 11)[:, None] / 11
    assert (bj.BinomialModel(belief).predictive(trials=10).icdf(p) == np.array([[10, 0]])).all()


def test_a_predictive_maps_over_its_batch():
    predictive = bj.BinomialModel(bj.Beta([1.0, 2.0], 1.0)).predictive(trials=10)
    assert_trees_close(jax.vmap(lambda d: d.log_prob(3))(predictive), predictive.log_prob(3))


@pytest.mark.slow
def test_impossible_values_have_no_probability_and_finite_gradients():
    def log_prob(alpha, x):
        return bj.BinomialModel(bj.Beta(alpha, 2.0)).predictive(trials=4).log_prob(x)

    x = np.array([-1, 0.5, 5, np.inf])
    assert (log_prob(1.0, x) == -np.inf).all()
    assert np.isnan(log_prob(1.0, np.nan))
    assert jax.grad(lambda alpha: jnp.exp(log_prob(alpha, x)).sum())(1.0) == 0
    rows = bj.MultinomialModel(bj.Dirichlet([1.0, 1.0])).predictive(trials=3)
    assert rows.log_prob([[1, 2], [1, 1]]).tolist() == pytest.approx([np.log(0.25), -np.inf])


@pytest.mark.slow
def test_a_count_tail_is_differentiable():
    def tail(a):
        return (
            bj.BinomialModel(bj.Beta(a, np.array([3, 3, 950])))
            .predictive(trials=[20, 3000, 1000])
            .sf([5, 900, 600])
            .sum()
        )

    def exact(a):
        return summed_tails(a, 3.0, 20, 5)[1] + summed_tails(a, 3.0, 3000, 900)[1]

    assert jax.grad(tail)(2.0) == pytest.approx((exact(2 + 1e-5) - exact(2 - 1e-5)) / 2e-5, 1e-8)


def test_the_density_integrates_to_the_cdf():
    predictive = CASES["normal"].model.predictive()
    area, _ = integrate.fixed_quad(lambda x: np.exp(predictive.log_prob(x)), -1, 2, n=40)
    assert area == pytest.approx(np.diff(PEERS["normal"].cdf([-1, 2]))[0], rel=1e-12)


@pytest.mark.slow
def test_sample_data_shares_one_parameter():
    model = bj.NormalMeanModel(bj.Normal(0.0, 10.0).expand(4000), scale=1.0)
    x = np.asarray(model.sample_data(KEY, 50))
    assert x.shape == (50, 4000)
    assert [x.mean(0).std(), x.std(0, ddof=1).mean()] == pytest.approx([10, 1], rel=0.04)
    trials = np.array([3, 0, 1000])
    rows = bj.MultinomialModel(bj.Dirichlet([1.0, 2.0])).sample_data(KEY, 3, trials=trials)
    np.testing.assert_array_equal(rows.sum(-1), trials)


@pytest.mark.slow
def test_vague_and_broken_beliefs():
    vague = bj.NormalModel(bj.NormalInverseGamma(0.0, 1e-3, 1e-3, 1e-3))
    assert not np.isnan(vague.predictive().sample(KEY, (1000,))).any()
    draw = jax.jit(lambda a: bj.BernoulliModel(bj.Beta(a, 1.0)).predictive().sample(KEY))
    assert draw(-1.0) == -1


def test_labels_enumerate():
    predictive = bj.CategoricalModel(bj.Dirichlet([[1.0, 2.0, 5.0]] * 2)).predictive()
    probabilities = np.exp(predictive.log_prob(predictive.enumerate_support()))
    assert_trees_close(probabilities.T, predictive.model.belief.mean)


def test_bad_columns_are_named():
    binomial = bj.BinomialModel(bj.Beta([1.0, 2.0], 1.0))
    for model in (binomial, bj.MultinomialModel(bj.Dirichlet([1.0, 1.0]))):
        with pytest.raises(TypeError, match="needs trials="):
            model.predictive()
    with pytest.raises(TypeError, match="needs scale="):
        bj.NormalMeanModel(bj.Normal(0.0, 1.0)).sample_data(KEY, 3)
    with pytest.raises(TypeError, match="no column exposure="):
        binomial.predictive(trials=1, exposure=1)
    with pytest.raises(ValueError, match="trials must be a whole number"):
        binomial.predictive(trials=2.5)
    with pytest.raises(ValueError, match="do not broadcast"):
        binomial.predictive(trials=[1, 2, 3])
    with pytest.raises(ValueError, match=r"trials has shape \(5, 1, 1\)"):
        binomial.sample_data(KEY, 5, trials=np.ones((5, 1, 1)))
    with pytest.raises(TypeError, match="key must be"):
        binomial.predictive(trials=1).sample(None)


@pytest.mark.parametrize("mixed", [False, True])
def test_all_labels_take_memory_in_proportion_to_their_number(mixed):
    size, weights = 2000, np.array([0.3, 0.7])
    a = np.random.default_rng(0).gamma(1.0, size=(2, 2, size))
    a[..., -1] = 1e-30
    means = a / a.sum(-1, keepdims=True)
    belief = bj.Mixture([weights] * 2, bj.Dirichlet(a)) if mixed else bj.Dirichlet(a[:, 0])
    p = (weights @ means if mixed else means[:, 0]).T
    labels, below = np.arange(size)[:, None], p.cumsum(0)
    above = np.append(p[:0:-1].cumsum(0)[::-1], [[0, 0]], 0)

    def answers(model, labels, levels):
        law = model.predictive()
        return law.log_prob(labels), law.cdf(labels), law.sf(labels), law.icdf(levels)

    arguments = bj.CategoricalModel(belief), labels, (below - p / 2)[:-1]
    compiled = jax.jit(answers).lower(*arguments).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 50 * p.nbytes
    exact = np.log(p), below, above, labels[:-1] * np.ones(2)
    for found, wanted in zip(compiled(*arguments), exact, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-12)


def test_a_nearly_certain_label_keeps_its_digits_and_its_gradient():
    def log_prob(a):
        return bj.CategoricalModel(bj.Dirichlet(a)).predictive().log_prob(1)

    value, slope = jax.value_and_grad(log_prob)(np.array([1.0, 1e20, 2.0]))
    np.testing.assert_allclose([value, *slope], [-3e-20, -1e-20, 3e-40, -1e-20], rtol=1e-12)


@pytest.mark.slow
def test_tails_of_few_trials_are_the_same_alone_and_beside_many():
    model = bj.BinomialModel(bj.Beta(0.3, 5.0))
    for trials in ([30, 2000], [30, 2001]):
        expected = stats.betabinom.cdf(3, trials, 0.3, 5.0)
        assert_trees_close(model.predictive(trials=trials).cdf(3), expected, 1e-9)
