"""Evidence at the extremes, where subtracting two log normalisers gives noise."""

import math

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import bayesjax as bj
from tests import oracles
from tests.oracles import evidence_tolerance, exact

SIZE = 1500


def log_uniform(rng, low, high, shape=SIZE):
    return 10 ** rng.uniform(low, high, shape)


def assert_within_bound(actual, expected, totals):
    for value, truth, total in zip(np.asarray(actual), expected, totals, strict=True):
        assert abs(value - truth) <= evidence_tolerance(truth, total)


def binomial_evidence(alpha, beta, x, trials):
    model = bj.BinomialModel(bj.Beta(alpha, beta))
    return model.log_evidence(model.statistics(x, trials=trials, axis=()))


@pytest.mark.parametrize(
    ("prior", "x", "trials", "expected", "tolerance"),
    [
        ((3e14, 7e14), 3, 10, -1.321151277767, 1e-12),
        ((2, 5), 3 * 10**9, 10**10, -22.2553261287, 1e-5),
        ((3e9, 7e9), 3 * 10**8, 10**9, -10.54790266776, 1e-6),
        ((2, 5), 0, 0, 0.0, 0),
        ((1, 1), 2, 3, math.log(1 / 4), 1e-14),
    ],
)
def test_known_binomial_values(prior, x, trials, expected, tolerance):
    assert abs(binomial_evidence(*prior, x, trials) - expected) <= tolerance


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "x", "expected"),
    [
        (bj.BernoulliModel(bj.Beta(1, 1)), [1, 1, 0], math.log(1 / 12)),
        (bj.PoissonModel(bj.Gamma(1e13, 2e12)), [5], -1.740302180612),
        (bj.MultinomialModel(bj.Dirichlet([1, 1, 1])), [[1, 1, 0]], math.log(1 / 6)),
    ],
)
def test_other_known_values(model, x, expected):
    assert model.log_evidence(model.statistics(x, axis=0)) == pytest.approx(expected, abs=1e-12)


def test_slope_under_a_huge_prior_is_signal_not_noise():
    slope = jax.grad(lambda t: binomial_evidence(3e11 * jnp.exp(t), 7e11, 3, 10))(0.0)
    assert slope == pytest.approx(3.5e-12, abs=1e-14)


@pytest.mark.slow
def test_binomial_sweep():
    rng = np.random.default_rng(0)
    alpha, beta = log_uniform(rng, -3, 15, (2, SIZE))
    trials = log_uniform(rng, -0.2, 10).astype(int)
    rate = np.where(rng.random(SIZE) < 0.6, alpha / (alpha + beta), rng.beta(0.2, 0.2, SIZE))
    x = rng.binomial(trials, rate)
    expected = [
        oracles.dirichlet_multinomial(exact(a, b), exact(k, n - k))
        for a, b, k, n in zip(alpha, beta, x, trials, strict=True)
    ]
    assert_within_bound(binomial_evidence(alpha, beta, x, trials), expected, trials)


@pytest.mark.slow
def test_multinomial_sweep():
    rng = np.random.default_rng(1)
    prior = log_uniform(rng, -3, 12, (SIZE, 1)) * log_uniform(rng, 0, 3, (SIZE, 4))
    totals = log_uniform(rng, -0.2, 10).astype(int)
    x = rng.multinomial(totals, prior / prior.sum(-1, keepdims=True))
    model = bj.MultinomialModel(bj.Dirichlet(prior))
    expected = [
        oracles.dirichlet_multinomial(exact(*a), exact(*k)) for a, k in zip(prior, x, strict=True)
    ]
    assert_within_bound(model.log_evidence(model.statistics(x, axis=())), expected, totals)


def test_poisson_sweep():
    rng = np.random.default_rng(2)
    a, mean, exposure = (log_uniform(rng, *span) for span in [(-3, 15), (-3, 10), (-4, 6)])
    b = a * exposure / mean * np.where(rng.random(SIZE) < 0.7, 1, log_uniform(rng, -3, 3))
    x = rng.poisson(mean)
    model = bj.PoissonModel(bj.Gamma(a, b))
    expected = [oracles.gamma_poisson(*exact(*row)) for row in zip(a, b, x, exposure, strict=True)]
    actual = model.log_evidence(model.statistics(x, exposure=exposure, axis=()))
    assert_within_bound(actual, expected, x)


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0.0, 1e9, 1e12])
def test_continuous_sweeps(shift):
    rng, size, n = np.random.default_rng(3), 200, 6
    a, kappa = log_uniform(rng, -3, 15, (2, size))
    b, scale = a * log_uniform(rng, -1, 1, size), log_uniform(rng, -8, 8, size)
    x, waits = shift + rng.normal(size=(size, n)), rng.exponential(size=(size, n))
    loc, half_log_two_pi = shift + 0.25, mp.log(2 * mp.pi) / 2

    def check(model, data, oracle):
        expected = [oracle(i, exact(*data[i])) for i in range(size)]
        actual = model.log_evidence(model.statistics(data, axis=1))
        assert_within_bound(actual, expected, [n] * size)

    check(
        bj.NormalModel(bj.NormalInverseGamma(loc, kappa, a, b)),
        x,
        lambda i, v: oracles.normal_inverse_gamma(*exact(loc, kappa[i], a[i], b[i]), v),
    )
    check(
        bj.NormalMeanModel(bj.Normal(loc, scale), scale=0.8),
        x,
        lambda i, v: oracles.normal_mean(*exact(loc, scale[i], 0.8), v),
    )
    check(
        bj.NormalPrecisionModel(bj.Gamma(a, b), loc=loc),
        x,
        lambda i, v: (
            oracles.gamma_change(*exact(a[i], b[i], n / 2), sum((u - loc) ** 2 for u in v) / 2)
            - n * half_log_two_pi
        ),
    )
    check(
        bj.ExponentialModel(bj.Gamma(a, b)),
        waits,
        lambda i, v: oracles.gamma_change(*exact(a[i], b[i], n), mp.fsum(v)),
    )


@pytest.mark.slow
@pytest.mark.parametrize("strength", [1e-3, 1.0, 20.0, 1e6, 1e13])
def test_gradient_and_hessian_in_the_logs(strength):
    logs = np.log([0.3 * strength, 0.7 * strength])
    poisson = bj.PoissonModel(bj.Gamma(1, 1)).statistics(5, exposure=9.0)
    for ours, oracle in [
        (
            lambda t: binomial_evidence(*jnp.exp(t), 4, 10),
            lambda s, t: oracles.dirichlet_multinomial([mp.exp(s), mp.exp(t)], [4, 6]),
        ),
        (
            lambda t: bj.PoissonModel(bj.Gamma(*jnp.exp(t))).log_evidence(poisson),
            lambda s, t: oracles.gamma_poisson(mp.exp(s), mp.exp(t), 5, 9),
        ),
    ]:
        orders = [(1, 0), (0, 1), (2, 0), (1, 1), (1, 1), (0, 2)]
        expected = [float(mp.diff(oracle, exact(*logs), order)) for order in orders]
        actual = np.append(jax.grad(ours)(logs), jax.hessian(ours)(logs))
        np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-12)


def test_gradient_in_the_weights():
    model = bj.BinomialModel(bj.Beta(2.0, 3.0))

    def ours(weight):
        return model.log_evidence(model.statistics(2, trials=5, weights=weight))

    def oracle(w):
        return oracles.log_beta([2 + 2 * w, 3 + 3 * w]) + w * mp.log(10)

    for weight in (0.0, 0.7):
        assert jax.grad(ours)(weight) == pytest.approx(float(mp.diff(oracle, weight)), rel=1e-12)


def test_a_large_batch_of_uneven_length_keeps_every_group():
    x = np.arange(70_001) % 11
    model = bj.BinomialModel(bj.Beta(2.0, 3.0))
    found = model.log_evidence(model.statistics(x, trials=10, axis=()))
    np.testing.assert_allclose(found, stats.betabinom.logpmf(x, 10, 2, 3), rtol=1e-12)


@pytest.mark.slow
def test_second_derivatives_survive_a_scan():
    """There JAX differentiates the formulas themselves, in place of their custom rules."""
    statistics = bj.PoissonModel(bj.Gamma(1, 1)).statistics([3, 0, 7], axis=())

    def chained(logs):
        def step(model, period):
            return model.update(period), model.log_evidence(period) ** 2

        return jax.lax.scan(step, bj.PoissonModel(bj.Gamma(*jnp.exp(logs))), statistics)[1].sum()

    point, steps = np.array([0.3, -0.2]), 1e-5 * np.eye(2)
    gradient = jax.jit(jax.grad(chained))
    differences = [(gradient(point + step) - gradient(point - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(jax.jit(jax.hessian(chained))(point), differences, rtol=1e-7)


def test_the_remainder_of_an_odd_batch_is_right_and_checked():
    rng, size = np.random.default_rng(0), 70_001
    (a, b), trials = rng.uniform(1, 9, (2, size)), rng.integers(1, 50, size)
    x, model = rng.binomial(trials, 0.3), bj.BinomialModel(bj.Beta(a, b))
    expected = stats.betabinom.logpmf(x, trials, a, b)
    found = model.log_evidence(model.statistics(x, trials=trials, axis=()))
    np.testing.assert_allclose(found, expected, 1e-11)
    np.testing.assert_allclose(model.predictive(trials=trials).log_prob(x), expected, 1e-11)
    np.testing.assert_allclose(model.belief.log_prob(0.3), stats.beta.logpdf(0.3, a, b), 0, 1e-12)
    divergence = model.belief.kl_divergence(bj.Beta(1.0, 1.0))
    np.testing.assert_allclose(divergence, -stats.beta.entropy(a, b), 0, 1e-12)
    x[-1] = 99
    with pytest.raises(ValueError, match=r"x\[70000\] = 99"):
        model.statistics(x, trials=trials, axis=())


def test_components_as_many_as_the_values_are_not_taken_for_the_batch(monkeypatch):
    monkeypatch.setattr("bayesjax.special.blocks._CPU_BLOCK", 512)
    means, values = np.arange(301.0), np.linspace(-3, 3, 301)
    found = bj.Mixture(np.ones(301), bj.Normal(means, 1.0)).log_prob(values)
    np.testing.assert_allclose(np.exp(found), stats.norm.pdf(values[:, None], means).mean(1), 1e-12)
