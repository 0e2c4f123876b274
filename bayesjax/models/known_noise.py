"""Noise of a known standard deviation: the model's `scale` times each row's `scale=`."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import SCALE
from bayesjax._core.pytree import field
from bayesjax.families import Family
from bayesjax.models.base import Model
from bayesjax.special import LOG_TWO_PI, log_ratio
from bayesjax.statistics import Schema, Statistics


def with_row_scales(schema: Schema) -> tuple[Schema, Schema]:
    """The schema with a column `scale=` that is required, and with one that is optional."""

    def terms(scale: Any = None, **columns: Array) -> dict[str, Any]:
        if scale is None:
            return schema.terms(**columns) | {"count": 1}
        return schema.terms(**columns) | {"count": 1 / (scale * 1.0) ** 2, "rows": 1}

    def base_terms(scale: Array | None = None, **_: Array) -> dict[str, Any]:
        return {} if scale is None else {"log_scale": log_ratio(scale, 1.0)}

    required = dataclasses.replace(
        schema, columns=schema.columns | {"scale": SCALE}, terms=terms, base_terms=base_terms
    )
    return required, dataclasses.replace(required, optional=("scale",))


class KnownNoiseModel[Belief: Family, Stats: Statistics](Model[Belief, Stats]):
    """Its statistics are moments in which each row weighs 1 / scale², by its own scale alone.

    They also hold `rows`, the total weight of the rows, and `log_scale`, the sum of their log
    scales. Both are None if the rows had no scales.
    """

    scale: Array | None = field(SCALE)

    def __init__(self, belief: Belief, scale: Data = None) -> None:
        self._assign_with(belief, **({} if scale is None else {"scale": scale}))

    def check_statistics(self, stats: Any) -> None:
        super().check_statistics(stats)
        if self.scale is None and stats.log_scale is None:
            raise ValueError(
                "The noise is unknown: these statistics have no scale= for each row, and this "
                "model has no scale of its own."
            )

    def rough_constants(self, stats: Any) -> dict[str, Array]:
        precision = stats.count.sum() / self._rows(stats).sum()
        return {"scale": jnp.sqrt(stats.overall()[1].ravel()[-1] * precision / 2)}

    def _rows(self, stats: Any) -> Array:
        return stats.count if stats.rows is None else stats.rows

    def _log_noise_constant(self, stats: Any) -> Array:
        log_scales = 0.0 if stats.log_scale is None else stats.log_scale
        shared = 0.0 if self.scale is None else jnp.log(self.scale)
        return -self._rows(stats) * (LOG_TWO_PI / 2 + shared) - log_scales

    def _noise(self, scale: Array | float) -> Array | float:
        return scale if self.scale is None else scale * self.scale
