"""Waiting times."""

import jax
from jax import Array

from bayesjax._core.checks import NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
from bayesjax.laws import Lomax
from bayesjax.models.base import Model
from bayesjax.statistics import Schema, Statistics


class ExponentialStatistics(Statistics):
    """The number of waits, and their total length."""

    count: Array = field(NON_NEGATIVE)
    total: Array = field(NON_NEGATIVE)


class ExponentialModel(Model[Gamma, ExponentialStatistics]):
    """x ~ Exponential(rate θ), with a Gamma belief about θ.

    Example:
        >>> ExponentialModel(Gamma(1.0, 1.0)).condition([0.5, 2.0], axis=0).belief
        Gamma(concentration=3, rate=3.5)
    """

    family = Gamma
    schema = Schema(
        ExponentialStatistics,
        {"x": NON_NEGATIVE},
        lambda x: {"count": 1, "total": x},
        mean_support=NON_NEGATIVE,
    )

    def increment(self, stats: ExponentialStatistics) -> tuple[Array, Array]:
        return stats.count, stats.total

    def draw(self, key: Array, parameter: Array) -> Array:
        return jax.random.exponential(key, parameter.shape) / parameter

    def forecast(self) -> Lomax:
        return Lomax.unchecked(concentration=self.belief.concentration, scale=self.belief.rate)
