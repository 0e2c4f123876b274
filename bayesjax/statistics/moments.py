"""Centred moments, which keep their digits however far the data lie from zero."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.checks import NON_NEGATIVE, pad_axes, spoil
from bayesjax._core.precision import float_type
from bayesjax._core.pytree import field
from bayesjax.special import fenced, share
from bayesjax.statistics.base import Statistics, Sweep


def _deviations(terms: dict[str, Any], centre: Array) -> dict[str, Any]:
    deviation = terms["value"] - centre
    weighted = terms["count"] * deviation
    square = weighted * deviation
    return {"deviation": weighted, "square": square + terms["m2"] if "m2" in terms else square}


def _plain(terms: dict[str, Any]) -> dict[str, Any]:
    return {name: term for name, term in terms.items() if name not in ("value", "m2")}


def _first_summands(terms: dict[str, Any], centre: Array) -> dict[str, Any]:
    return _plain(terms) | _deviations(terms, centre)


def _locating_summands(terms: dict[str, Any], _: None) -> dict[str, Any]:
    count, value = jnp.asarray(terms["count"]), terms["value"]
    return _plain(terms) | {"centre": pad_axes(count, value.ndim) * value}


def _located(cls: type[Moments], sums: dict[str, Array], _: None) -> Moments:
    total = sums["centre"]
    # Unfenced, XLA may fuse the quotient into a later difference, and so skip its rounding.
    centre = fenced(lax.stop_gradient(share(total, pad_axes(sums["count"], total.ndim))))
    return cls.unchecked(**sums | {"centre": centre})


LOCATING = Sweep(_locating_summands, _located)
"""Finds the mean, roughly, and every plain sum, for a second sweep to build on."""


def first_estimate(cls: type[Moments], sums: dict[str, Array], guess: Any) -> Moments:
    """Finishes a single sweep, which was centred on a guess."""
    centre = jnp.broadcast_to(guess.centre, sums["deviation"].shape)
    return refine(cls, sums, cls.unchecked(**sums, centre=centre))


def refine(cls: type[Moments], sums: dict[str, Array], rough: Moments) -> Moments:
    """Finishes a sweep that was centred on `rough`."""
    offset = share(sums["deviation"], pad_axes(rough.count, rough.centre.ndim))
    m2 = sums["square"] - cls.product(offset, sums["deviation"])
    return rough._recentred(rough.centre, offset, cls.not_negative(m2))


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

    sweeps = (LOCATING, Sweep(_deviations, refine))
    single_sweep: ClassVar[Sweep] = Sweep(_first_summands, first_estimate)
    """All the statistics at once, about a centre that is given."""

    # Vectors replace these three.
    @staticmethod
    def product(left: Array, right: Array) -> Array:
        return left * right

    @staticmethod
    def squares(m2: Array) -> Array:
        return m2

    @staticmethod
    def not_negative(m2: Array) -> Array:
        return jnp.where(m2 < 0, 0.0, m2)

    @classmethod
    def centred_near(cls, glance: np.ndarray) -> Self:
        """A centre for the first sweep, from a few rows' values. A poor one only costs time."""
        values = glance.astype(float_type()).reshape(
            -1, *glance.shape[glance.ndim - cls.fields["centre"].event_ndim :]
        )
        usable = abs(values) < np.finfo(float_type()).max ** 0.25
        ordered = np.sort(np.where(usable, values, np.inf), axis=0)
        low, median, high = (
            np.take_along_axis(ordered, usable.sum(0, keepdims=True) * eighths // 8, 0)[0]
            for eighths in (1, 4, 7)
        )
        # About 0 no deviation is rounded, which spares a group of one row a third sweep.
        return cls.unchecked(centre=np.where(usable.any(0) & ((low > 0) | (high < 0)), median, 0))

    def lost_digits(self, centre: Array, rows: Array | int) -> Array:
        """Where summing about `centre` may have cost M2 more than 4e-12 of its value.

        The sum of squares has a relative error near √rows · ε, and M2 is what a subtraction
        leaves of it.
        """
        m2 = self.squares(self.m2)
        gap = self.distance_from(jnp.broadcast_to(centre, self.centre.shape))
        error = jnp.sqrt(rows) * jnp.finfo(m2.dtype).eps
        allowed = m2 * pad_axes(jnp.clip(4e-12 / error, 4, 1024), m2.ndim)
        kept = m2 + pad_axes(self.count, m2.ndim) * gap**2 <= allowed
        return ~kept.all(tuple(range(self.count.ndim, m2.ndim)))

    @property
    def mean(self) -> Array:
        """The weighted mean; NaN for an empty group."""
        return spoil(self.centre + self.offset, self.count == 0)

    def overall(self) -> tuple[Array, Array]:
        """The mean and the variance of all the groups of the first axis. The variance is not 0."""
        total = self.count.sum()
        mean = self.count @ self.centre / total
        squares = self.squares(self.m2).sum(0) + self.count @ self.distance_from(mean[None]) ** 2
        return mean, jnp.where(squares > 0, squares / total, 1.0)

    def distance_from(self, loc: Array) -> Array:
        """mean − loc, without rounding the mean first; finite for an empty group."""
        return (self.centre - loc) + self.offset

    def gap_to(self, other: Moments) -> Array:
        """The other's mean less this one."""
        return other.distance_from(self.centre) - self.offset

    def pooled_with(self, count: Array, loc: Array) -> tuple[Array, Array]:
        """The mean and M2 after adding `count` values that all equal `loc`."""
        zero = jnp.zeros_like(loc)
        point = self.unchecked(count=count, centre=loc, offset=zero, m2=0.0)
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
    gap = left.gap_to(right)
    own, other = (pad_axes(side.count, gap.ndim) for side in (left, right))
    to_right, to_left = gap * share(other, own + other), -gap * share(own, own + other)
    return (
        jnp.where(own >= other, left.centre, right.centre),
        jnp.where(own >= other, left.offset + to_right, right.offset + to_left),
        left.m2 + right.m2 + left.product(own * to_right, gap),
    )
