"""Exact Poisson, binomial and multinomial draws, as floats that hold whole numbers.

A Poisson count is a binomial one with p = 0 and endless trials, so both share one sampler.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bayesjax.special.arithmetic import as_floats, reciprocal
from bayesjax.special.gamma import _tail_and_product
from bayesjax.special.logarithm import log_growth
from bayesjax.special.random.bits import Words, uniform
from bayesjax.special.random.rejection import rejection_sample
from bayesjax.special.random.series import log_series_tail

_SMALL_MEAN = 10
# A count with a small mean reaches this with a probability below 1e-17.
_INVERSION_STEPS = 48


def _invert(words: Words, rate: Array, trials: Array | None = None) -> Array:
    """For a small mean, the number of k with P(K > k) ≥ u, for a uniform u. Otherwise NaN."""
    mean = rate if trials is None else rate * trials
    odds = rate * reciprocal(1 - rate)
    u = uniform(*words[:2])
    masses = [jnp.ones_like(u)]
    for k in range(_INVERSION_STEPS):
        growth = rate if trials is None else (trials - k) * odds
        masses.append(masses[-1] * (growth * (1 / (k + 1))))
    level = u * sum(masses)
    # Summed from the far end, the tail keeps its relative precision.
    tail, count = jnp.zeros_like(u), jnp.full_like(u, _INVERSION_STEPS)
    for k in range(_INVERSION_STEPS, 0, -1):
        tail += masses[k]
        count = lax.select(tail < level, jnp.full_like(u, k - 1), count)
    return jnp.where(mean < _SMALL_MEAN, count, jnp.nan)


def _scaled_poisson(count: Array, mean: Array, deviation: Array) -> tuple[Array, Array]:
    """Q and x such that Q·exp(x) = √(2π·mean)·Poisson(count | mean), given count − mean."""
    tail, product = _tail_and_product(count + 1)
    step = deviation + 9
    logarithm = log_growth(mean, step)
    curvature = log_series_tail(step * reciprocal(mean), logarithm, 1, mean)
    return product, -(curvature + (deviation + 0.5) * logarithm + tail)


def _propose(words: Words, rate: Array, trials: Array | None = None) -> Array:
    """Hörmann's transformed rejection, BTRS, for a mean of 10 or more and p ≤ ½."""
    u, v = uniform(*words[:2]), uniform(*words[2:])
    mean, p = (rate, 0.0) if trials is None else (rate * trials, rate)
    variance = mean * (1 - p)
    spread = 2.53 * jnp.sqrt(variance)
    b = 1.15 + spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    inverse = reciprocal(jnp.minimum(u, 1 - u))
    whole = jnp.floor(mean)
    offset = jnp.floor((2 * a * inverse + b) * (u - 0.5) + (mean - whole + 0.5))
    count, deviation = whole + offset, offset - (mean - whole)
    factor, exponent = _scaled_poisson(count, mean, deviation)
    possible = count >= 0
    if trials is not None:
        other_factor, other = _scaled_poisson(trials - count, trials - mean, -deviation)
        factor, exponent = factor * other_factor, exponent + other
        possible &= count <= trials
    height = (2.83 * b + 5.1) * (variance + 0.05) * 2.53
    accepted = v * height <= factor * jnp.exp(exponent) * (a * inverse * inverse + b) * (b * spread)
    return jnp.where(possible & accepted, count, jnp.nan)


def _count(key: Array, *parameters: Array) -> Array:
    """Poisson draws given a mean, or binomial draws given p ≤ ½ and the trials."""
    small = math.prod(parameters) < _SMALL_MEAN
    return rejection_sample(key, _propose, *parameters, direct=(small, _invert))


@jax.jit
def poisson(key: Array, mean: ArrayLike) -> Array:
    """One Poisson draw for each mean. It is NaN for a negative mean, and ∞ for an infinite one."""
    mean = lax.stop_gradient(*as_floats(mean))
    ordinary = (mean >= 0) & (mean < jnp.inf)
    draws = _count(key, jnp.where(ordinary, mean, 0.0))
    return jnp.where(ordinary, draws, jnp.where(mean > 0, jnp.inf, jnp.nan))


@jax.jit
def binomial(key: Array, trials: ArrayLike, p: ArrayLike, q: ArrayLike) -> Array:
    """One binomial draw for each element of the broadcast arguments."""
    trials, p, q = lax.stop_gradient(as_floats(trials, p, q))
    trials, p, q = jnp.broadcast_arrays(trials, p, q)
    smaller = jnp.minimum(jnp.minimum(p, q), 0.5)
    valid = (trials >= 0) & (trials < jnp.inf) & (trials == jnp.floor(trials))
    valid &= (smaller >= 0) & (jnp.maximum(p, q) <= 1)
    rarer = _count(key, jnp.where(valid, smaller, 0.0), jnp.where(valid, trials, 0.0))
    return jnp.where(valid, jnp.where(p <= q, rarer, trials - rarer), jnp.nan)


@jax.jit
def multinomial(key: Array, trials: ArrayLike, probabilities: ArrayLike) -> Array:
    """Counts that sum to `trials` over the last axis of `probabilities`."""
    trials, probabilities = lax.stop_gradient(as_floats(trials, probabilities))
    shape = jnp.broadcast_shapes(trials.shape, probabilities.shape[:-1])
    weights = jnp.moveaxis(probabilities, -1, 0)
    total, later = lax.scan(
        lambda rest, weight: (rest + weight, rest),
        jnp.zeros(weights.shape[1:]),
        weights,
        reverse=True,
    )
    valid = (weights >= 0).all(0) & (total > 0) & (total < jnp.inf)

    def take(left: Array, category: tuple[Array, ...]) -> tuple[Array, Array]:
        key, weight, rest = category
        both = weight + rest
        both = jnp.where(both > 0, both, 1.0)
        count = binomial(key, left, weight / both, rest / both)
        return left - count, count

    keys = jax.random.split(key, len(weights) - 1)
    left = jnp.where(jnp.broadcast_to(valid, shape), jnp.broadcast_to(trials, shape), jnp.nan)
    left, counts = lax.scan(take, left, (keys, weights[:-1], later[:-1]))
    return jnp.moveaxis(jnp.concatenate([counts, left[None]]), 0, -1)
