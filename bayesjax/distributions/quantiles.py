"""A distribution known only by some of its quantiles."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from bayesjax._core.arrays import Data, Shape, is_traced
from bayesjax._core.checks import (
    NUMBER,
    PROBABILITY,
    REAL,
    broadcast_shape,
    checked,
    checked_argument,
    checked_key,
    require,
    spoil,
)
from bayesjax._core.pytree import Batched, field

_WITHOUT_ENDS = (
    "Without them, observe a distribution that has your quantiles, such as "
    "Normal.from_interval(first_quartile, third_quartile, mass=0.5)."
)


class _Knots(Batched):
    levels: Array = field(event_ndim=1)
    values: Array = field(event_ndim=1)


class Quantiles(dist.Distribution):
    """Uniform between neighbouring quantiles. Equal values hold their probability as a point.

    Args:
        levels: probabilities that rise from 0 to 1, on the last axis.
        values: the quantile at each level, so the minimum first and the maximum last. Other axes
            are the batch, which indexes like an array.

    Examples:
        >>> print(Quantiles([0.0, 0.5, 1.0], [0.0, 1.0, 5.0]).mean)
        1.75
    """

    pytree_data_fields = ("levels", "values")

    def __init__(self, levels: Data, values: Data) -> None:
        levels = checked_argument("levels", levels, PROBABILITY)
        values = checked_argument("values", values, REAL)
        if levels.shape[-1:] != values.shape[-1:] or not levels.ndim or levels.shape[-1] < 2:
            raise ValueError(
                "levels and values need last axes of one length, at least 2, but have shapes "
                f"{levels.shape} and {values.shape}."
            )
        shape = broadcast_shape(levels=levels.shape, values=values.shape)
        valid = jnp.ones(shape[:-1], bool)
        ends = np.zeros(levels.shape, bool)
        ends[..., [0, -1]] = True
        spans = ~ends | (levels == np.broadcast_to(np.arange(shape[-1]) > 0, levels.shape))
        for name, array, holds, requirement in [
            ("levels", levels, _rises(levels), "in order"),
            ("levels", levels, spans, "0 first and 1 last, for the minimum and the maximum"),
            ("values", values, _rises(values), "in order"),
        ]:
            if not is_traced(holds):
                require(holds, name, array, requirement, _WITHOUT_ENDS if holds is spans else "")
            valid &= jnp.broadcast_to(holds, shape).all(-1)
        self.levels = jnp.broadcast_to(levels, shape)
        self.values = spoil(jnp.broadcast_to(values, shape), ~valid)
        super().__init__(shape[:-1])

    def __getitem__(self, index: Any) -> Self:
        return type(self)(**vars(_Knots.unchecked(levels=self.levels, values=self.values)[index]))

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.values[..., 0], self.values[..., -1])

    @property
    def mean(self) -> Array:
        return self._average((self.values[..., 1:] + self.values[..., :-1]) / 2)

    @property
    def variance(self) -> Array:
        gaps = self.values - self.mean[..., None]
        low, high = gaps[..., :-1], gaps[..., 1:]
        return self._average((low * low + low * high + high * high) / 3)

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        return self.icdf(jax.random.uniform(checked_key(key), self.shape(sample_shape)))

    def icdf(self, q: Data) -> Array:
        return _interpolate(checked("q", q, PROBABILITY), self.levels, self.values, "left")[0]

    def cdf(self, value: Data) -> Array:
        return _interpolate(checked("value", value, NUMBER), self.values, self.levels, "right")[0]

    def log_prob(self, value: Data) -> Array:
        """The log density, which is ∞ at a tie."""
        value = checked("value", value, NUMBER)
        (below, left), (up_to, right) = (
            _interpolate(value, self.values, self.levels, side) for side in ("left", "right")
        )
        return jnp.where(up_to > below + 1e-12, jnp.inf, jnp.log(jnp.where(right > 0, right, left)))

    def _average(self, by_segment: Array) -> Array:
        return (jnp.diff(self.levels) * by_segment).sum(-1)


def _rises(array: Any) -> Any:
    return array >= array[..., np.maximum(np.arange(array.shape[-1]) - 1, 0)]


def _interpolate(x: Array, knots: Array, heights: Array, side: str) -> tuple[Array, Array]:
    """The piecewise linear function and its slope, continuous from `side` where it jumps."""
    shape = broadcast_shape(distribution=knots.shape[:-1], argument=x.shape)
    x, count = jnp.broadcast_to(x, shape)[..., None], knots.shape[-1]
    knots, heights = (jnp.broadcast_to(array, (*shape, count)) for array in (knots, heights))
    passed = (knots < x if side == "left" else knots <= x).sum(-1, keepdims=True)
    (x0, x1), (y0, y1) = (
        [jnp.take_along_axis(array, jnp.clip(passed + i, 0, count - 1), -1) for i in (-1, 0)]
        for array in (knots, heights)
    )
    slope = (y1 - y0) / jnp.where(x1 == x0, 1, x1 - x0)
    return jnp.minimum(y0 + slope * (jnp.clip(x, x0, x1) - x0), y1)[..., 0], slope[..., 0]
