"""Differences and remainders of log Γ and ψ that do not cancel.

One identity serves every z > 0, with no branch for small arguments. With Z = z + 8,

    log Γ(z) = (z − ½)·log Z − Z + ½·log 2π + δ(Z) − log Q(z),

where δ is the tail of Stirling's series and Q(z) = z(z + 1)…(z + 7) / Z⁸ lies in (0, 1).
"""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bayesjax._core.kernels import jit
from bayesjax.special.arithmetic import as_floats, fenced, polynomial
from bayesjax.special.logarithm import log_growth, log_ratio

LOG_TWO_PI = math.log(2 * math.pi)

_BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_LOG_GAMMA_SERIES = tuple(b / (2 * j * (2 * j - 1)) for j, b in enumerate(_BERNOULLI_NUMBERS, 1))
_DIGAMMA_SERIES = tuple(b / (2 * j) for j, b in enumerate(_BERNOULLI_NUMBERS, 1))


def _stirling_tail(inverse: Array) -> Array:
    """δ(Z) from 1 / Z, for Z ≥ 8."""
    return inverse * polynomial(_LOG_GAMMA_SERIES[:7], inverse * inverse)


@jit
def tail_and_product(z: Array) -> tuple[Array, Array]:
    """δ(z + 8) and Q(z), whose factors pair up as (z + i)(z + 7 − i) = z(z + 7) + i(7 − i)."""
    inverse = 1 / (z + 8)
    pair, step = (z * inverse) * ((z + 7) * inverse), inverse * inverse
    product = (pair * (pair + 12 * step)) * ((pair + 6 * step) * (pair + 10 * step))
    return _stirling_tail(inverse), product


@jax.custom_jvp
@jit
def _digamma_remainder(z: Array) -> Array:
    """ψ(z) − log(z + 6).

    The shift differs from that of log Γ on purpose: XLA would write whatever a value and its
    gradient have in common out to memory, which costs more than computing it twice.
    """
    inverse = 1 / (z + 6)
    step = inverse * inverse
    a = (z * inverse) * ((z + 5) * inverse)
    b, c = a + 4 * step, a + 6 * step
    harmonic = ((2 * z + 5) * inverse) * (a * (b + c) + b * c) / (a * b * c)
    return -inverse * (harmonic + 0.5 + inverse * polynomial(_DIGAMMA_SERIES, step))


@jit
def _trigamma_remainder(z: Array) -> Array:
    """The derivative of `_digamma_remainder`, in a form with two divisions."""
    inverse = 1 / (z + 6)
    step, span = inverse * inverse, (2 * z + 5) * inverse
    a = (z * inverse) * ((z + 5) * inverse)
    b, c = a + 4 * step, a + 6 * step
    whole = 1 / (a * b * c)
    pairs = [pair * whole for pair in (b * c, a * c, a * b)]
    squares = sum(pair * (span * span * pair - 2) for pair in pairs)
    return step * (squares + 0.5 + inverse * polynomial(_BERNOULLI_NUMBERS, step))


_digamma_remainder.defjvps(lambda tangent, _, z: tangent * _trigamma_remainder(z))


@jax.custom_jvp
def _log_rising(x: Array, k: Array, unit: Array) -> Array:
    tail_before, product_before = tail_and_product(x)
    tail_after, product_after = tail_and_product(x + k)
    value = (
        k * log_ratio(x + k + 8, unit)
        + ((x - 0.5) * log_growth(x + 8, k) - k)
        + (tail_after - tail_before + log_ratio(product_before, product_after))
    )
    return jnp.where(k == 0, 0.0, value)


def _log_rising_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    (x, k, unit), (dx, dk, dunit) = primals, tangents
    value = _log_rising(x, k, unit)
    slope = jnp.zeros_like(value)
    if not isinstance(dx, jax.custom_derivatives.SymbolicZero):
        difference = log_growth(x + 6, k) + (_digamma_remainder(x + k) - _digamma_remainder(x))
        slope += dx * fenced(difference)
    if not isinstance(dk, jax.custom_derivatives.SymbolicZero):
        slope += dk * (log_ratio(x + k + 6, unit) + _digamma_remainder(x + k))
    if not isinstance(dunit, jax.custom_derivatives.SymbolicZero):
        slope -= dunit * (k / unit)
    return value, slope


_log_rising.defjvp(_log_rising_jvp, symbolic_zeros=True)


def log_rising(x: ArrayLike, k: ArrayLike, unit: ArrayLike = 1.0) -> Array:
    """log Γ(x + k) − log Γ(x) − k·log(unit), for real x > 0 and k ≥ 0.

    Where several of these are added and their k·log(unit) terms cancel, a `unit` near x + k
    keeps each of order k instead of k·log(x + k).

    Examples:
        >>> print(f"{log_rising(1e15, 3.0, unit=1e15):.2f}")
        0.00
    """
    return _log_rising(*as_floats(x, k, unit))


def log_factorial(k: ArrayLike, unit: ArrayLike = 1.0) -> Array:
    """log(k! / unitᵏ) for whole numbers k. Three times cheaper than `log_rising(1, k)`."""
    k, unit = as_floats(k, unit)
    large = jnp.maximum(k, 8)
    value = (large + 0.5) * log_ratio(large, unit) - large
    value += _stirling_tail(1 / large) + LOG_TWO_PI / 2
    for small in range(8):
        value = jnp.where(k == small, math.lgamma(small + 1), value)
    return value + jnp.where(k < 8, -k, 0.5) * log_ratio(unit, 1.0)


def log_binomial(n: Array, k: Array) -> Array:
    """The log of n choose k, for whole numbers."""
    unit = jnp.maximum(n, 8)
    return log_factorial(n, unit) - log_factorial(k, unit) - log_factorial(n - k, unit)


@jax.custom_jvp
def log_gamma_remainder(z: Array) -> Array:
    """log Γ(z) − (z·log z − z), which grows only as log z."""
    tail, product = tail_and_product(z)
    # ½·log Z + log Q, in one logarithm.
    return (
        z * log_growth(z, 8.0)
        - 8
        + LOG_TWO_PI / 2
        + tail
        - log_ratio(product * jnp.sqrt(z + 8), 1.0)
    )


def digamma_minus_log(z: Array) -> Array:
    """ψ(z) − log z, to full relative accuracy as it tends to −1 / 2z."""
    return _digamma_remainder(z) + log_growth(z, 6.0)


log_gamma_remainder.defjvps(lambda tangent, _, z: tangent * digamma_minus_log(z))


def gamma_log_density(concentration: Array, mean: Array, x: Array) -> Array:
    """The log density at a finite x ≥ 0 of the gamma distribution with this mean."""
    power = concentration - 1
    at_zero = jnp.where(power == 0, 0.0, jnp.where(power > 0, -jnp.inf, jnp.inf))
    log_power = jnp.where(x == 0, at_zero, power * log_ratio(jnp.where(x == 0, 1.0, x), mean))
    log_scale = log_gamma_remainder(concentration) + log_ratio(mean, 1.0)
    return log_power + concentration * ((mean - x) / mean) - log_scale
