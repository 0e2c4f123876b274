"""Waiting times."""

from jax import Array

from bayesjax._core.checks import NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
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
    schema = Schema(ExponentialStatistics, {"x": NON_NEGATIVE}, lambda x: {"count": 1, "total": x})

    def increment(self, stats: ExponentialStatistics) -> tuple[Array, Array]:
        return stats.count, stats.total
