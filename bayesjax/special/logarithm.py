"""Logarithms of ratios, and their inverses: accurate near 1 and cheap on a CPU."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bayesjax._core.kernels import jit
from bayesjax.special.arithmetic import as_floats, polynomial


@jit
def _log_quotient(top: Array, bottom: Array, difference: Array) -> Array:
    """log(top / bottom) for positive, finite numbers, given top − bottom.

    A power of two brings the ratio within 2^±0.6, where log = 2·atanh(z) converges in a few
    terms. That takes one division, and keeps the digits of a ratio near 1.
    """
    info = jnp.finfo(top.dtype)
    top_bits, bottom_bits = (lax.bitcast_convert_type(x, f"int{info.bits}") for x in (top, bottom))
    exponent = (top_bits - bottom_bits + (1 << (info.nmant - 1))) >> info.nmant
    # Products, not more bit arithmetic: inside a scan, JAX takes second derivatives of this
    # formula itself and not of the rules below.
    halves = exponent >> 1, exponent - (exponent >> 1)
    first, second = (
        lax.bitcast_convert_type((half + info.maxexp - 1) << info.nmant, top.dtype)
        for half in halves
    )
    nearby = bottom * first * second
    z = jnp.where(exponent == 0, difference, top - nearby) * (1 / (top + nearby))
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


def log_shortfall(change: Array, log: Array) -> Array:
    """(change − log) / change², where log = log(1 + change). It is ½ at 0."""
    inverse = 1 / change
    series = polynomial(tuple((-1) ** j / (j + 2) for j in range(12)), change)
    return jnp.where(abs(change) < 1 / 16, series, (1 - log * inverse) * inverse)


def exp_minus_one(x: Array) -> Array:
    """`jnp.expm1`, a fifth quicker on a CPU."""
    series = polynomial(tuple(1 / math.factorial(j + 1) for j in range(12)), x)
    return jnp.where(abs(x) < 0.25, x * series, jnp.exp(x) - 1)


def times_exp(factor: Array, x: Array) -> Array:
    """factor · eˣ, also where eˣ alone would underflow or overflow."""
    root = jnp.exp(x / 2)
    return factor * root * root


def within_exp_range(x: Array) -> Array:
    """`x`, clipped so that eˣ and e⁻ˣ can still be multiplied by something large."""
    limit = 0.4 * math.log(jnp.finfo(x.dtype).max)
    return jnp.where(abs(x) > limit, jnp.sign(x) * limit, x)


def log_factor(change: Array | float, coefficient: Array, exponent: Array) -> Array:
    """log(1 + change + coefficient · e^exponent) at any size; −∞ where that is not positive."""
    base, absent = 1 + change, coefficient == 0
    log_term = log_ratio(jnp.where(absent, 1.0, abs(coefficient)), 1.0) + exponent
    dominant = ~absent & ((base == 0) | (log_term > 40 + log_ratio(jnp.abs(base), 1.0)))
    term = times_exp(coefficient, jnp.where(absent, within_exp_range(exponent), exponent))
    near_one = abs(change + term) < 0.5
    log = jnp.where(near_one, log_growth(1.0, change + term), log_ratio(base + term, 1.0))
    positive = jnp.where(dominant, coefficient, base + term) > 0
    return jnp.where(positive, jnp.where(dominant, log_term, log), -jnp.inf)


def log_cross_ratio(a: Array, x: Array, b: Array, y: Array | float) -> Array:
    """log(a·x / (b·y)), with the rounding of both products undone. Any positive x is in range.

    A belief worth 1e10 observations turns that rounding into the tenth digit of its tail.
    """
    info = jnp.finfo(x.dtype)
    big = 2.0 ** (info.maxexp // 2 - 12)
    unit = jnp.where(x < 1 / big, big, jnp.where(x > big, 1 / big, 1.0))
    top, top_error = _exact_product(a, x * unit)
    bottom, bottom_error = _exact_product(b, y * unit)
    return log_ratio(top, bottom) + lax.stop_gradient(top_error - bottom_error)


def _exact_product(a: Array, b: Array) -> tuple[Array, Array]:
    """a·b, held within range, and its relative rounding error (Dekker, 1971)."""
    info = jnp.finfo(a.dtype)

    def halves(x: Array) -> tuple[Array, Array]:
        # Masking bits, unlike Dekker's arithmetic, survives a compiler's fused multiply-adds.
        bits = lax.bitcast_convert_type(x, f"int{info.bits}") & -(1 << (info.nmant // 2 + 1))
        high = lax.bitcast_convert_type(bits, x.dtype)
        return high, x - high

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    product = jnp.clip(a * b, info.tiny, info.max / 4)
    error = (a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low) / product
    return product, jnp.where(abs(error) <= info.eps, error, 0.0)
