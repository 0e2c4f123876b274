"""The raw samplers. Most tests draw `SIZE` values, so that each sampler compiles few times."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from bayesjax.special.random import binomial, counts, log_gamma_ratio, multinomial, poisson
from bayesjax.special.random.bits import normal_and_exponential, philox
from bayesjax.special.random.rejection import rejection_sample
from bayesjax.special.random.series import log_series_tail

SIZE = 200_001  # odd, so that the last row is padded
LEVEL = 1e-4
TAILS = np.array([1e-4, 1e-3, 1e-2])
EDGES = np.concatenate([TAILS, np.linspace(0.05, 0.95, 19), 1 - TAILS[::-1]])


def draw(sampler, *parameters, seed=0):
    """Draws with each list of parameters repeated to fill `SIZE` elements."""
    filled = (np.resize(np.asarray(values, float), SIZE) for values in parameters)
    return np.asarray(sampler(jax.random.key(seed), *filled), float)


def assert_frequencies(values, edges, cdf):
    """A chi-square test on the bins that end at `edges`, pooling those that are nearly empty."""
    assert np.isfinite(values).all()
    kept = np.minimum(cdf, 1 - cdf) * values.size > 5
    observed = np.bincount(np.searchsorted(edges[kept], values), minlength=kept.sum() + 1)
    expected = np.diff(cdf[kept], prepend=0, append=1) * values.size
    assert stats.chisquare(observed, expected).pvalue > LEVEL


def assert_uniform(values):
    assert stats.kstest(values, "uniform").pvalue > LEVEL
    assert_frequencies(values, EDGES, EDGES)


def assert_gamma(log_ratios, a):
    if a > 1e5:  # Wilson and Hilferty's cube root, whose error is about 0.005 / a
        return assert_uniform(special.ndtr((np.expm1(log_ratios / 3) + 1 / (9 * a)) * 3 * a**0.5))
    log_draws = log_ratios + np.log(a)
    near_zero = np.exp(
        a * log_draws - special.gammaln(a + 1), where=log_draws < -50, out=log_draws * 0
    )
    assert_uniform(np.where(log_draws < -50, near_zero, special.gammainc(a, np.exp(log_draws))))


def assert_counts(values, law):
    assert (values == np.floor(values)).all()
    mean, sd = law.mean(), law.std()
    if sd < 1e3:
        edges = np.unique(np.floor(mean + (sd + 1) * np.linspace(-6, 6, 100)))
        return assert_frequencies(values, edges, law.cdf(edges))
    # SciPy's distribution functions fail here, and the skewness is too small to be seen.
    edges = np.floor(mean + sd * special.ndtri(EDGES))
    assert_frequencies(values, edges, special.ndtr((edges - mean + 0.5) / sd))


def assert_uncorrelated(x, y):
    assert stats.spearmanr(x, y).pvalue > LEVEL


@pytest.mark.parametrize("x64", [True, False])
@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [
        ("0 0", "0 0 0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 2, "ffffffff " * 4, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "a4093822 299f31d0",
            "243f6a88 85a308d3 13198a2e 03707344",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_known_answers(key, counter, expected, x64):
    def words(text):
        return [np.uint32(int(word, 16)) for word in text.split()]

    with jax.enable_x64(x64):
        assert list(philox(words(key), words(counter))) == words(expected)


def test_extreme_words_reach_far_tails():
    words = np.array([[0, 0], [0, 0], [2**31 - 1, 2**31], [0, 0]], np.uint32)
    normal, exponential = jax.jit(normal_and_exponential)(tuple(words))
    radius = np.sqrt(2 * 49 * np.log(2))
    np.testing.assert_allclose(normal, [radius, -radius], rtol=1e-6)
    np.testing.assert_allclose(exponential, 49 * np.log(2), rtol=1e-6)


@pytest.mark.parametrize("terms", [1, 3])
def test_log_series_tail(terms):
    x = np.array([-0.9, -0.0101, -0.0099, 1e-12, 1e-5, 0.0099, 0.0101, 3.0])
    with mp.workdps(100):
        expected = [
            float(mp.log1p(value) + sum(mp.mpf(-value) ** j / j for j in range(1, terms + 1)))
            for value in x
        ]
    np.testing.assert_allclose(log_series_tail(x, np.log1p(x), terms, 1.0), expected, rtol=1e-8)


@pytest.mark.parametrize("size", [3, 130])
def test_endless_rejection_stops_with_nan(size):
    def propose(words, x):
        return jnp.where(x < 0, jnp.nan, x)

    x = np.append(np.arange(size - 1.0), -1.0)
    draws = jax.jit(lambda x: rejection_sample(jax.random.key(0), propose, x))(x)
    np.testing.assert_array_equal(draws, propose(None, x))


@pytest.mark.parametrize("a", [1e-300, 1e-6, 1e-2, 0.3, 0.999, 1, 1.001, 2.5, 40, 1e4, 1e10, 1e20])
def test_gamma(a):
    assert_gamma(draw(log_gamma_ratio, a), a)


def test_gamma_keeps_its_digits_at_a_huge_concentration():
    assert np.unique(draw(log_gamma_ratio, 1e40)).size == SIZE


def test_redraws_use_their_own_parameters():
    concentrations = [0.01, 1e4, 0.5, 1.0, 7.0]
    draws = draw(log_gamma_ratio, concentrations)
    for i, a in enumerate(concentrations):
        assert_gamma(draws[i::5], a)
    means = [0.5, 10.0, 500.0]
    draws = draw(poisson, means)
    for i, mean in enumerate(means):
        assert_counts(draws[i::3], stats.poisson(mean))


def test_gamma_edges():
    draws = draw(log_gamma_ratio, [0, -1, np.nan, np.inf, -np.inf, 3e-308, 1.7e308])[:7000]
    assert np.isnan(draws.reshape(-1, 7)[:, :5]).all()
    assert np.isfinite(draws.reshape(-1, 7)[:, 5:]).all()


@pytest.mark.parametrize(("sampler", "parameter"), [(log_gamma_ratio, 0.5), (poisson, 12.0)])
def test_neighbours_and_keys_are_independent(sampler, parameter):
    draws, others = (draw(sampler, parameter, seed=seed) for seed in (0, 1))
    assert_uncorrelated(draws, others)
    for lag in (1, 2, 64):
        assert_uncorrelated(draws[lag:], draws[:-lag])


@pytest.mark.slow
def test_one_draw_for_each_of_many_keys():
    keys = jax.vmap(jax.random.key)(jnp.arange(SIZE))
    draws = np.asarray(jax.vmap(log_gamma_ratio, (0, None))(keys, 0.2))
    assert_gamma(draws, 0.2)
    assert_uncorrelated(draws[1:], draws[:-1])
    assert np.unique(draws).size == SIZE


@pytest.mark.parametrize("mean", [1e-3, 0.7, 9.999, 10, 10.5, 33.3, 1e4, 1e8, 1e15, 2.0**53, 1e20])
def test_poisson(mean):
    assert_counts(draw(poisson, mean), stats.poisson(mean))


def test_poisson_edges():
    np.testing.assert_array_equal(
        draw(poisson, [0, 1e-300, -1, np.nan, -np.inf, np.inf, 1e206, 1.7e308])[:8],
        [0, 0, np.nan, np.nan, np.nan, np.inf, 1e206, 1.7e308],
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trials", "p"),
    [
        (1, 0.3),
        (19, 0.5),
        (20, 0.5),
        (25, 0.58),
        (100, 0.099),
        (1000, 0.3),
        (1e10, 0.3),
        (1e15, 0.5),
        (2.0**53, 0.75),
    ],
)
def test_binomial(trials, p):
    assert_counts(draw(binomial, trials, p, 1 - p), stats.binom(trials, p))


@pytest.mark.parametrize("mean", [0.01, 3, 20])
def test_rare_successes_and_failures_are_poisson(mean):
    rare = mean / 2**53
    assert_counts(draw(binomial, 2**53, rare, 1 - rare), stats.poisson(mean))
    assert_counts(2**53 - draw(binomial, 2**53, 1 - rare, rare), stats.poisson(mean))


def test_huge_counts_are_odd_half_the_time():
    for draws in (draw(poisson, 2**52), draw(binomial, 2**53, 0.5, 0.5)):
        assert stats.binomtest(int((draws % 2).sum()), SIZE).pvalue > LEVEL


def test_binomial_edges():
    nan = np.nan
    trials = np.array([0, 7, 7, 2**53, 2**53, nan, -1, 2.5, np.inf, 7, 7, 7])
    p = np.array([0.3, 0, 1, 0, 1, 0.5, 0.5, 0.5, 0.5, nan, -0.1, 1.1])
    expected = np.resize([0, 0, 7, 0, 2**53] + [nan] * 7, SIZE)
    np.testing.assert_array_equal(draw(binomial, trials, p, 1 - p), expected)


def test_the_hat_lies_above_the_mass():
    """A proposal at the very top of the hat is never accepted."""
    mean, p = (x.reshape(-1, 1) for x in np.meshgrid(np.geomspace(10, 1e9, 60), [1e-6, 0.2, 0.5]))
    u = np.linspace(0, 2**32 - 1, 2000).astype(np.uint32)[None]
    top = np.full_like(u, 2**32 - 1)
    assert np.isnan(jax.jit(counts._propose)((u, u, top, top), p, np.ceil(mean / p))).all()


@pytest.mark.slow
def test_multinomial():
    rows = [
        (50, [0.2, 0, 0.5, 0.3, 0]),
        (2**53, [1, 0, 0, 1e-16, 2e-16]),
        (0, [0.2] * 5),
        (5, [0] * 5),
        (5, [0.5, 0.6, 0, 0, -0.1]),
        (5, [0.5, 0.5, np.nan, 0, 0]),
        (-1, [0.2] * 5),
    ]
    trials, p = (np.array(column, float) for column in zip(*rows, strict=True))
    draws = np.asarray(multinomial(jax.random.key(0), np.tile(trials, (20_000, 1)), p))
    assert (draws[:, :3].sum(-1) == trials[:3]).all()
    assert (draws[:, :3][:, p[:3] == 0] == 0).all()
    assert np.isnan(draws[:, 3:]).all()
    for category in (0, 2, 3):
        assert_counts(draws[:, 0, category], stats.binom(50, p[0, category]))
    assert_counts(draws[:, 0, 0] + draws[:, 0, 3], stats.binom(50, 0.5))
    assert_counts(draws[:, 1, 4], stats.poisson(2**53 * 2e-16))


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (3, 50)])
def test_shapes(shape):
    key, x = jax.random.key(0), jnp.ones(shape)
    assert jax.eval_shape(log_gamma_ratio, key, x).shape == shape
    assert jax.eval_shape(poisson, key, x).shape == shape
    assert jax.eval_shape(binomial, key, x, 0.5, 0.5).shape == shape
    assert jax.eval_shape(multinomial, key, x, jnp.ones(1)).shape == (*shape, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "size"), [(log_gamma_ratio, 300), (poisson, 5)])
def test_vmap_and_scan_agree_with_legacy_keys(sampler, size):
    parameters = np.geomspace(0.1, 50, 3 * size).reshape(3, size)
    typed, legacy = (jax.random.split(make(1), 3) for make in (jax.random.key, jax.random.PRNGKey))
    scanned = jax.lax.map(lambda row: sampler(*row), (legacy, parameters))
    np.testing.assert_allclose(jax.vmap(sampler)(typed, parameters), scanned, rtol=1e-9)


def test_gradients_are_stopped():
    def total(x):
        key = jax.random.key(0)
        return log_gamma_ratio(key, x) + poisson(key, x) + binomial(key, 5.0, x, 1 - x)

    assert jax.jit(jax.grad(total))(0.5) == 0


@pytest.mark.slow
def test_float32():
    with jax.enable_x64(False):
        for a in (1e-6, 0.3, 1.0, 50.0, 1e10, 1e20):
            assert_gamma(draw(log_gamma_ratio, a), a)
        for trials, p in ((19, 0.5), (1000, 0.25), (2**24, 0.5)):
            assert_counts(draw(binomial, trials, p, 1 - p), stats.binom(trials, p))
        assert_counts(draw(binomial, 2**50, 2.0**-45, 1.0), stats.poisson(32))
