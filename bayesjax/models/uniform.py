"""Data spread evenly from 0 to an unknown end."""

from typing import ClassVar

from jax import Array

from bayesjax._core.checks import NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.families import Pareto
from bayesjax.models.base import Model
from bayesjax.outcomes import ParetoUniform
from bayesjax.special.random import uniform
from bayesjax.statistics import Schema, Statistics


class UniformStatistics(Statistics):
    """The number of values, and the largest."""

    count: Array = field(NON_NEGATIVE)
    maximum: Array = field(NON_NEGATIVE)

    maxima = ("maximum",)
    unsupported: ClassVar = {
        "scale()": "the largest value would never fade. Add up recent periods instead",
        "expected_statistics()": "uniform data enter through their maximum, which is no average",
    }


class UniformModel(Model[Pareto, UniformStatistics]):
    """x ~ Uniform(0, θ), with a Pareto belief about θ.

    Examples:
        >>> UniformModel(Pareto(1.0, 2.0)).condition([0.5, 7.0], axis=0).belief
        Pareto(concentration=3, scale=7)
    """

    family = Pareto
    schema = Schema(UniformStatistics, {"x": NON_NEGATIVE}, lambda x: {"count": 1, "maximum": x})

    def increment(self, stats: UniformStatistics) -> tuple[Array, Array]:
        return stats.count, stats.maximum

    def draw(self, key: Array, parameter: Array) -> Array:
        return parameter * uniform(key, parameter.shape)

    def likelihood_mean(self, parameter: Array) -> Array:
        return parameter / 2

    def forecast(self) -> ParetoUniform:
        return ParetoUniform.unchecked(belief=self.belief)
