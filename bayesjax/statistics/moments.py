"""Centred moments, which keep their digits however far the data lie from zero."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.checks import NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.statistics.base import Statistics, Sweep


def _share(part: Array, whole: Array) -> Array:
    """part / whole, or 0 with a finite gradient for an empty group."""
    return part / jnp.where(whole == 0, 1.0, whole)


def _raw_summands(terms: dict[str, Any], _: None) -> dict[str, Any]:
    return terms | {"value": terms["count"] * terms["value"]}


def _find_centre(cls: type["Moments"], sums: dict[str, Array], _: None) -> "Moments":
    return cls.unchecked(**sums, centre=lax.stop_gradient(_share(sums["value"], sums["count"])))


def _centred_summands(terms: dict[str, Any], centre: Array) -> dict[str, Any]:
    deviation = terms["value"] - centre
    weighted = terms["count"] * deviation
    return {"deviation": weighted, "square": weighted * deviation}


def _correct(_: type["Moments"], sums: dict[str, Array], rough: "Moments") -> "Moments":
    offset = _share(sums["deviation"], rough.count)
    m2 = sums["square"] - offset * sums["deviation"]
    return rough._replace(offset=offset, m2=jnp.where(m2 < 0, 0.0, m2))


class Moments(Statistics):
    """The count, mean and squared deviations of real values.

    A schema supplies each row's `count` (its weight) and `value`. The first sweep finds a
    centre, and the second measures deviations from it, which also corrects the mean.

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

    sweeps = (Sweep(_raw_summands, _find_centre), Sweep(_centred_summands, _correct))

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
        pooled = _pool(point, self)
        return pooled["centre"] + pooled["offset"], pooled["m2"]

    def _merged(self, other: Self) -> Self:
        pooled = _pool(self, other)
        centre = lax.stop_gradient(pooled["centre"] + pooled["offset"])
        offset = (pooled["centre"] - centre) + pooled["offset"]
        return super()._merged(other)._replace(centre=centre, offset=offset, m2=pooled["m2"])

    def _scaled(self, factor: Array) -> Self:
        return super()._scaled(factor)._replace(centre=self.centre, offset=self.offset)


def _pool(left: Moments, right: Moments) -> dict[str, Array]:
    """Chan's merge, stepping from the heavier side so that the lighter cannot swamp it."""
    total = left.count + right.count
    gap = right.distance_from(left.centre) - left.offset
    to_right, to_left = gap * _share(right.count, total), -gap * _share(left.count, total)
    from_left = left.count >= right.count
    return {
        "centre": jnp.where(from_left, left.centre, right.centre),
        "offset": jnp.where(from_left, left.offset + to_right, right.offset + to_left),
        "m2": left.m2 + right.m2 + left.count * to_right * gap,
    }
