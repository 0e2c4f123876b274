"""Normal data whose standard deviation is known."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import NON_NEGATIVE, REAL, SCALE
from bayesjax._core.pytree import field
from bayesjax.families import Normal
from bayesjax.models.base import Model
from bayesjax.special import LOG_TWO_PI, log_ratio
from bayesjax.special.random import normal
from bayesjax.statistics import Moments, Schema


class NormalMeanStatistics(Moments):
    """Moments in which each row weighs 1 / scale², by its own scale and not the model's.

    Attributes:
        rows: the total weight of the rows, or None if they had no scales: then it is `count`.
        log_scale: the sum of the rows' log scales, or None likewise.
    """

    rows: Array | None = field(NON_NEGATIVE)
    log_scale: Array | None = field()


def _terms(x: Array, scale: Array | float = 1.0) -> dict[str, Array]:
    return {"count": 1 / jnp.square(scale * 1.0), "value": x}


def _base_terms(x: Array, scale: Array | None = None) -> dict[str, Any]:
    return {} if scale is None else {"rows": 1, "log_scale": log_ratio(scale, 1.0)}


_ROW_SCALES = Schema(
    NormalMeanStatistics, {"x": REAL, "scale": SCALE}, _terms, _base_terms, mean_support=REAL
)
_SHARED_SCALE = dataclasses.replace(_ROW_SCALES, optional=("scale",))


class NormalMeanModel(Model[Normal, NormalMeanStatistics]):
    """x ~ Normal(θ, scale), with a Normal belief about θ.

    The standard deviation is the model's `scale` times the column `scale=`. At least one of the
    two is required.

    Example:
        >>> NormalMeanModel(Normal(0.0, 3.0)).condition(10.0, scale=4.0).belief
        Normal(loc=3.6, scale=2.4)
    """

    scale: Array | None = field(SCALE)

    family = Normal

    def __init__(self, belief: Normal, scale: Data = None) -> None:
        self._assign_with(belief, scale=scale)

    @property
    def schema(self) -> Schema:
        return _ROW_SCALES if self.scale is None else _SHARED_SCALE

    def increment(self, stats: NormalMeanStatistics) -> Moments:
        return stats if self.scale is None else stats._scaled(1 / self.scale**2)

    def log_base(self, stats: NormalMeanStatistics) -> Array:
        rows = stats.count if stats.rows is None else stats.rows
        log_scales = 0.0 if stats.log_scale is None else stats.log_scale
        shared = 0.0 if self.scale is None else jnp.log(self.scale)
        return -self.increment(stats).m2 / 2 - rows * (LOG_TWO_PI / 2 + shared) - log_scales

    def check_statistics(self, stats: NormalMeanStatistics) -> None:
        super().check_statistics(stats)
        if self.scale is None and stats.log_scale is None:
            raise ValueError(
                "The noise is unknown: these statistics have no scale= for each row, and this "
                "model has no scale of its own."
            )

    def draw(self, key: Array, parameter: Array, scale: Array | float = 1.0) -> Array:
        return parameter + self._noise(scale) * normal(key, parameter.shape)

    def forecast(self, scale: Array | float = 1.0) -> Normal:
        spread = jnp.hypot(self.belief.scale, self._noise(scale))
        return Normal.unchecked(loc=self.belief.loc, scale=spread)

    def _noise(self, scale: Array | float) -> Array | float:
        return scale if self.scale is None else scale * self.scale
