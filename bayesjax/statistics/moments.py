"""Centred moments, which keep their digits however far the data lie from zero."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.checks import NON_NEGATIVE
from bayesjax._core.precision import float_type
from bayesjax._core.pytree import field
from bayesjax.statistics.base import Statistics, Sweep


def _share(part: Array, whole: Array) -> Array:
    """part / whole, or 0 with a finite gradient for an empty group."""
    return part / jnp.where(whole == 0, 1.0, whole)


def _deviations(terms: dict[str, Any], centre: Array) -> dict[str, Any]:
    deviation = terms["value"] - centre
    weighted = terms["count"] * deviation
    square = weighted * deviation
    return {"deviation": weighted, "square": square + terms["m2"] if "m2" in terms else square}


def _first_summands(terms: dict[str, Any], centre: Array | None) -> dict[str, Any]:
    others = {name: term for name, term in terms.items() if name not in ("value", "m2")}
    return others | _deviations(terms, jnp.zeros(()) if centre is None else centre)


def _first_estimate(cls: type["Moments"], sums: dict[str, Array], guess: Any) -> "Moments":
    return _refine(cls, sums, cls.unchecked(**sums, centre=0.0 if guess is None else guess.centre))


def _refine(_: type["Moments"], sums: dict[str, Array], rough: "Moments") -> "Moments":
    offset = _share(sums["deviation"], rough.count)
    m2 = sums["square"] - offset * sums["deviation"]
    return rough._recentred(rough.centre, offset, jnp.where(m2 < 0, 0.0, m2))


class Moments(Statistics):
    """The count, mean and squared deviations of real values.

    A schema supplies each row's `count` (its weight) and `value`, and its own `m2` if it stands
    for several values. Each sweep measures deviations from the mean that the last one found, which
    corrects that mean too.

    Attributes:
        count: the total weight.
        centre: the mean, rounded.
        offset: what that rounding left over. Without it, merging small shards of values near
            1e12 would lose M2's fifth digit.
        m2: the weighted sum of squared deviations from the mean.
    """

    count: Array = field(NON_NEGATIVE)
    centre: Array = field()
    offset: Array = field()
    m2: Array = field(NON_NEGATIVE)

    sweeps = (Sweep(_first_summands, _first_estimate), Sweep(_deviations, _refine))

    @classmethod
    def centred_near(cls, values: np.ndarray) -> Self:
        """A centre for the first sweep, from a glance at the data. A poor one only costs time."""
        glance = values.flat[:: max(1, values.size // 63)].astype(float_type())
        usable = np.sort(glance[abs(glance) < np.finfo(float_type()).max ** 0.25])
        return cls.unchecked(
            centre=usable[len(usable) // 2] if usable.size else float_type().type()
        )

    def lost_digits(self, centre: Array, rows: Array | int) -> Array:
        """Where summing about `centre` may have cost M2 more than 4e-12 of its value.

        The sum of squares has a relative error near √rows · ε, and M2 is what a subtraction
        leaves of it.
        """
        squares = self.m2 + self.count * self.distance_from(centre) ** 2
        error = jnp.sqrt(rows) * jnp.finfo(self.m2.dtype).eps
        return ~(squares <= self.m2 * jnp.clip(4e-12 / error, 4, 1024))

    @property
    def mean(self) -> Array:
        """The weighted mean; NaN for an empty group."""
        return jnp.where(self.count == 0, jnp.nan, self.centre + self.offset)

    def distance_from(self, loc: Array) -> Array:
        """mean − loc, without rounding the mean first; finite for an empty group."""
        return (self.centre - loc) + self.offset

    def pooled_with(self, count: Array, loc: Array) -> tuple[Array, Array]:
        """The mean and M2 after adding `count` values that all equal `loc`."""
        zero = jnp.zeros_like(loc)
        point = Moments.unchecked(count=count, centre=loc, offset=zero, m2=zero)
        centre, offset, m2 = _pool(point, self)
        return centre + offset, m2

    def _merged(self, other: Self) -> Self:
        return super()._merged(other)._recentred(*_pool(self, other))

    def _recentred(self, centre: Array, offset: Array, m2: Array) -> Self:
        rounded = lax.stop_gradient(centre + offset)
        return self._replace(centre=rounded, offset=(centre - rounded) + offset, m2=m2)

    def _scaled(self, factor: Array) -> Self:
        return super()._scaled(factor)._replace(centre=self.centre, offset=self.offset)


def _pool(left: Moments, right: Moments) -> tuple[Array, Array, Array]:
    """The joint centre, offset and M2. The heavier side leads, or the lighter could swamp it."""
    total = left.count + right.count
    gap = right.distance_from(left.centre) - left.offset
    to_right, to_left = gap * _share(right.count, total), -gap * _share(left.count, total)
    from_left = left.count >= right.count
    return (
        jnp.where(from_left, left.centre, right.centre),
        jnp.where(from_left, left.offset + to_right, right.offset + to_left),
        left.m2 + right.m2 + left.count * to_right * gap,
    )
