"""A tail of the beta distribution divided by its density, in a fixed number of steps.

Everything is in terms of δ = logit(x) − logit(a / (a + b)), and stays finite as a or b grows
without limit, so the gamma distribution is the case b = ∞.

Near the centre of a narrow distribution, Temme's uniform expansion is used (SIAM J. Math. Anal.
18, 1987). Elsewhere it is the continued fraction of DiDonato and Morris (ACM TOMS 18, 1992).
With no data-dependent loop, both vectorise, and no element is harder than another.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import Chebyshev, Polynomial

from bayesjax.special.arithmetic import inverse_sqrt, polynomial

# Together these hold the truncation error below 5e-12.
_FRACTION_DEPTH = 20
_EXPANSION_ORDER = 14
_EXPANSION_MIN_SIZE = 18
_EXPANSION_MAX_SCORE = 3.5
_SWITCH_COUNT = 3


class Point(NamedTuple):
    """A value x of Beta(a, b), by default its mean p = 1 − q.

    Attributes:
        size: ab / (a + b), the precision of δ.
        rise: x / p.
        fall: (1 − x) / q.
        gap: fall − rise, to full relative accuracy. The log density has slope size · gap.
        bend: the factor, 1 at the centre, in log density = constant − size · gap² · bend / 2.
    """

    p: Any
    q: Any
    size: Array
    rise: Any = 1.0
    fall: Any = 1.0
    gap: Any = 0.0
    bend: Any = 1.0

    @property
    def slope(self) -> Array:
        return self.size * self.gap

    @property
    def deviance(self) -> Array:
        """How far the log density lies below its peak."""
        return self.slope * (self.gap * self.bend) / 2


def tail_ratio(point: Point) -> Array:
    """cdf / density of δ, or where the upper tail converges faster, −sf / density."""
    p, q, size, rise, fall, gap, bend = point
    lower = point.slope + _SWITCH_COUNT * (q * fall - p * rise) > 0
    sign = jnp.where(lower, 1.0, -1.0)
    # Swapping a and b turns an upper tail into a lower one.
    p, q, rise = jnp.where(lower, p, q), jnp.where(lower, q, p), jnp.where(lower, rise, fall)
    score = sign * gap * jnp.sqrt(size * bend)
    central = (size > _EXPANSION_MIN_SIZE) & (score < _EXPANSION_MAX_SCORE)
    fraction = _continued_fraction(size, q, p * rise, size * rise, sign * point.slope)
    # Ending in a division stops XLA from repeating all of this for each reader.
    top = jnp.where(central, _expansion(size, p, q, score), 1.0)
    return top / jnp.where(central, sign, sign * fraction)


def _unrolled(function: Callable[..., Array]) -> Callable[..., Array]:
    """Unrolls the loop of `function`, except in derivatives, which would take long to compile."""
    rolled = functools.partial(function, unroll=False)
    wrapped = jax.custom_jvp(lambda *arrays: function(*arrays, unroll=True))
    wrapped.defjvp(lambda primals, tangents: jax.jvp(rolled, primals, tangents))
    return wrapped


@_unrolled
def _continued_fraction(
    size: Array, q: Array, x: Array, bx: Array, slope: Array, *, unroll: bool
) -> Array:
    """Density over lower tail. Each level is multiplied through by its denominators."""
    inverse = 1 / (size + q)
    first, step = size * inverse, q * inverse

    def shifted(j: Array) -> Array:
        """(a + j) / (a + 1)."""
        return first + j * step

    def level(m: Array) -> tuple[Array, Array]:
        rest, before, after = m * (bx - m * x), shifted(2 * m - 1), shifted(2 * m + 1)
        numerator = (shifted(m - 1) * x + bx * step) * rest * (after * shifted(m - 1))
        denominator = after * (m * before + rest * step)
        denominator += before * shifted(m) * (slope + 1 + m * (2 - x))
        return numerator * shifted(abs(2 * m - 3)), denominator

    def two_levels(below: Array, m: Array) -> tuple[Array, None]:
        (inner_top, inner_bottom), (top, bottom) = level(m), level(m - 1)
        inner_bottom += below
        return top * inner_bottom * (1 / (bottom * inner_bottom + inner_top)), None

    levels: Any = np.arange(_FRACTION_DEPTH, 0, -2, dtype=slope.dtype)
    below, _ = lax.scan(two_levels, jnp.zeros_like(slope), levels, unroll=unroll)
    return first * (slope + 1) + below


def _expansion(size: Array, p: Array, q: Array, score: Array) -> Array:
    """The lower tail's ratio, as a normal tail at the signed root of the deviance, corrected."""
    width = inverse_sqrt(size)
    skew, curve = (p - q) * width, p * q * width * width
    square = skew * skew
    # Integrating each power of the score by parts gives a downward recurrence.
    terms: list[Any] = [0.0, 0.0]
    for order, coefficients in reversed(list(enumerate(_expansion_coefficients(), 1))):
        value: Any = 0.0
        for power, coefficient in enumerate(coefficients):
            value = value * square + coefficient * curve**power
        terms.insert(0, value * skew ** (order % 2) + (order + 1) * terms[1])
    return width * (mills_ratio(score) * (1 + terms[1]) + polynomial(tuple(terms[:-2]), score))


def mills_ratio(z: Array) -> Array:
    """sf / density of the standard normal distribution, for z ≥ −1."""
    inverse = 1 / (z + 5)
    return inverse * polynomial(_mills_coefficients(), 1 - 8 * inverse)


@functools.cache
def _mills_coefficients() -> tuple[float, ...]:
    from scipy.special import erfcx  # slow to import

    def scaled(t: Any) -> Any:
        shifted = 8 / (1 - t)
        return shifted * math.sqrt(math.pi / 2) * erfcx((shifted - 5) * math.sqrt(0.5))

    return tuple(map(float, Chebyshev.interpolate(scaled, 23).convert(kind=Polynomial).coef))


@functools.cache
def _expansion_coefficients() -> list[list[float]]:
    """The series of z / u in the score z, where u·du/dz = z·(1 + skew·u − curve·u²).

    Entry [k − 1][j] multiplies zᵏ · skewᵏ⁻²ʲ · curveʲ, so it is enough to solve with skew = 1.
    """
    zero, one, curve = Polynomial([0.0]), Polynomial([1.0]), Polynomial([0.0, 1.0])
    u, square, series = [zero, one], [zero, zero, one], [one]
    for n in range(2, _EXPANSION_ORDER + 2):
        square.append((u[n - 1] - curve * square[n - 1]) * 2 / (n + 1))
        u.append((square[n + 1] - sum((u[i] * u[n + 1 - i] for i in range(2, n)), zero)) / 2)
        series.append(-sum((u[i + 1] * series[n - 1 - i] for i in range(1, n)), zero))
    return [list(map(float, term.coef)) for term in series[1:]]
