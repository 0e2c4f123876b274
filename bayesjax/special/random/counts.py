"""Exact Poisson, binomial and multinomial draws, as floats that hold whole numbers.

A Poisson count is a binomial one in the limit of p = 0, so both share one sampler. Its `rate` is
the mean for each trial, which is p ≤ ½, or the whole mean where there are no `trials`.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bayesjax._core.kernels import jit
from bayesjax.special.arithmetic import as_floats
from bayesjax.special.gamma import tail_and_product
from bayesjax.special.logarithm import log_growth
from bayesjax.special.random.bits import Words, uniform
from bayesjax.special.random.rejection import rejection_sample
from bayesjax.special.random.series import log_series_tail

_SMALL_MEAN = 10
# A count with a small mean exceeds this with a probability below 1e-17.
_INVERSION_STEPS = 48


def _invert(words: Words, rate: Array, trials: Array | None = None) -> Array:
    """The number of k with P(K > k) ≥ u, for a uniform u. NaN unless the mean is small."""
    mean = rate if trials is None else rate * trials
    odds = rate * (1 / (1 - rate))
    masses = [jnp.ones_like(mean)]
    for k in range(_INVERSION_STEPS):
        growth = rate if trials is None else (trials - k) * odds
        masses.append(masses[-1] * (growth * (1 / (k + 1))))
    level = uniform(*words[:2]) * sum(masses)
    # Summed from the far end, the tail keeps its relative precision.
    tail, count = jnp.zeros_like(mean), jnp.full_like(mean, _INVERSION_STEPS)
    for k in reversed(range(_INVERSION_STEPS)):
        tail += masses[k + 1]
        count = lax.select(tail < level, jnp.full_like(mean, k), count)
    return jnp.where(mean < _SMALL_MEAN, count, jnp.nan)


def _scaled_poisson(count: Array, mean: Array, deviation: Array) -> tuple[Array, Array]:
    """Q and x such that Q·exp(x) = √(2π·mean)·Poisson(count | mean), given count − mean.

    This is the identity for log Γ(count + 1) in `special.gamma`, with its large terms cancelled.
    """
    tail, product = tail_and_product(count + 1)
    step = deviation + 9
    logarithm = log_growth(mean, step)
    curvature = log_series_tail(step * (1 / mean), logarithm, 1, mean)
    return product, -(curvature + (deviation + 0.5) * logarithm + tail)


def _propose(words: Words, rate: Array, trials: Array | None = None) -> Array:
    """Hörmann's transformed rejection, BTRS, for a mean of 10 or more."""
    u, v = uniform(*words[:2]), uniform(*words[2:])
    mean, p = (rate, 0.0) if trials is None else (rate * trials, rate)
    variance = mean * (1 - p)
    spread = 2.53 * jnp.sqrt(variance)
    b = 1.15 + spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    inverse = 1 / jnp.minimum(u, 1 - u)
    # Apart from the mean's whole part, or a huge mean would round the offset instead of the floor.
    whole = jnp.floor(mean)
    offset = jnp.floor((2 * a * inverse + b) * (u - 0.5) + (mean - whole + 0.5))
    count, deviation = whole + offset, offset - (mean - whole)

    # A binomial mass is proportional to the Poisson masses of its successes and its failures.
    factor, exponent = _scaled_poisson(count, mean, deviation)
    possible = count >= 0
    if trials is not None:
        other_factor, other_exponent = _scaled_poisson(trials - count, trials - mean, -deviation)
        factor, exponent = factor * other_factor, exponent + other_exponent
        possible &= count <= trials
    # BTRS scales its hat by (2.83 + 5.1 / b)·√variance times the mass at the mode. That scaled mass
    # is below 1 + 0.05 / variance, which takes its place. Both sides are multiplied by b·spread.
    hat = (2.83 * b + 5.1) * (variance + 0.05) * 2.53
    mass = factor * jnp.exp(exponent) * (a * inverse * inverse + b) * (b * spread)
    count = jnp.where(possible & (v * hat <= mass), count, jnp.nan)
    # Long before the test overflows, every draw rounds to the mean.
    return jnp.where(mean > float(jnp.finfo(mean.dtype).eps) ** -3, mean, count)


def _count(key: Array, *rate_and_trials: Array) -> Array:
    small = math.prod(rate_and_trials) < _SMALL_MEAN
    return rejection_sample(key, _propose, *rate_and_trials, direct=(jnp.asarray(small), _invert))


def _is_count(x: Array) -> Array:
    return (x >= 0) & (x < jnp.inf) & (x == jnp.floor(x))


@jit
def poisson(key: Array, mean: ArrayLike) -> Array:
    """One Poisson draw for each mean. It is NaN for a negative mean, and ∞ for an infinite one."""
    mean = lax.stop_gradient(*as_floats(mean))
    ordinary = (mean >= 0) & (mean < jnp.inf)
    draws = _count(key, jnp.where(ordinary, mean, 0.0))
    return jnp.where(ordinary, draws, jnp.where(mean > 0, jnp.inf, jnp.nan))


@jit
def binomial(key: Array, trials: ArrayLike, p: ArrayLike, q: ArrayLike) -> Array:
    """One binomial draw for each element of the broadcast arguments.

    Args:
        key: A JAX random key.
        trials: Whole numbers, 0 or more. Anything else gives NaN.
        p: The probability of a success.
        q: 1 − p, given apart so that it keeps its digits where p is near 1.
    """
    trials, p, q = jnp.broadcast_arrays(*lax.stop_gradient(as_floats(trials, p, q)))
    smaller = jnp.minimum(jnp.minimum(p, q), 0.5)
    valid = _is_count(trials) & (smaller >= 0)
    rarer = _count(key, jnp.where(valid, smaller, 0.0), jnp.where(valid, trials, 0.0))
    return jnp.where(valid, jnp.where(p <= q, rarer, trials - rarer), jnp.nan)


@jit
def multinomial(key: Array, trials: ArrayLike, probabilities: ArrayLike) -> Array:
    """Counts that sum to `trials` over the last axis.

    Args:
        key: A JAX random key.
        trials: Whole numbers that broadcast with the other axes of `probabilities`.
        probabilities: Categories on the last axis. Each row is divided by its sum. A row of
            zeros, or one with a negative or non-finite value, gives NaN throughout.
    """
    trials, probabilities = lax.stop_gradient(as_floats(trials, probabilities))
    weights = jnp.moveaxis(probabilities, -1, 0)

    def add(rest: Array, weight: Array) -> tuple[Array, Array]:
        return jnp.where(weight >= 0, rest + weight, jnp.nan), rest

    def take(left: Array, category: tuple[Array, ...]) -> tuple[Array, Array]:
        key, weight, rest = category
        both = jnp.where(weight + rest > 0, weight + rest, 1.0)
        count = binomial(key, left, weight / both, rest / both)
        return left - count, count

    # Summed from the end: subtracting from the total would lose the smallest weights.
    total, later = lax.scan(add, jnp.zeros(weights.shape[1:]), weights, reverse=True)
    trials, total = jnp.broadcast_arrays(trials, total)
    left = jnp.where(_is_count(trials) & (total > 0) & (total < jnp.inf), trials, jnp.nan)
    keys = jax.random.split(key, len(weights) - 1)
    left, counts = lax.scan(take, left, (keys, weights[:-1], later[:-1]))
    return jnp.moveaxis(jnp.concatenate([counts, left[None]]), 0, -1)
