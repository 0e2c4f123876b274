"""The logarithm of a ratio, accurate near 1 and cheap on a CPU."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bayesjax.special.arithmetic import as_floats, polynomial, reciprocal


@jax.jit
def _log_quotient(top: Array, bottom: Array, difference: Array) -> Array:
    """log(top / bottom) for positive, finite numbers, given top − bottom.

    A power of two brings the ratio within 2^±0.6, where log = 2·atanh(z) converges in a few
    terms. That takes one division and, unlike `jnp.log` on JAX 0.10, vectorises.
    """
    info = jnp.finfo(top.dtype)
    top_bits, bottom_bits = (lax.bitcast_convert_type(x, f"int{info.bits}") for x in (top, bottom))
    exponent = (top_bits - bottom_bits + (1 << (info.nmant - 1))) >> info.nmant
    nearby = lax.bitcast_convert_type(bottom_bits + (exponent << info.nmant), top.dtype)
    z = jnp.where(exponent == 0, difference, top - nearby) * reciprocal(top + nearby)
    series = tuple(2 / (2 * j + 3) for j in range(info.nmant // 5))
    reduced = 2 * z + z * (z * z) * polynomial(series, z * z)
    return exponent.astype(jnp.int32).astype(top.dtype) * math.log(2) + reduced


@jax.custom_jvp
def _log_ratio(top: Array, bottom: Array) -> Array:
    return _log_quotient(top, bottom, top - bottom)


@jax.custom_jvp
def _log_growth(base: Array, increase: Array) -> Array:
    return _log_quotient(base + increase, base, increase)


_log_ratio.defjvps(
    lambda t, value, top, bottom: jnp.broadcast_to(t / top, value.shape),
    lambda t, value, top, bottom: jnp.broadcast_to(-t / bottom, value.shape),
)
_log_growth.defjvps(
    lambda t, _, base, increase: -t / base * (increase / (base + increase)),
    lambda t, _, base, increase: t / (base + increase),
)


def log_ratio(top: ArrayLike, bottom: ArrayLike) -> Array:
    """log(top / bottom) to a few units in the last place. Both must be positive and finite."""
    return _log_ratio(*as_floats(top, bottom))


def log_growth(base: ArrayLike, increase: ArrayLike) -> Array:
    """log(1 + increase / base), accurate however small the increase is."""
    return _log_growth(*as_floats(base, increase))


def deviance(x: Array, mean: Array) -> Array:
    """x·log(x / mean) + mean − x, which is small where its terms are huge."""
    return x * log_ratio(x, mean) + (mean - x)
