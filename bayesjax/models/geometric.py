"""Failures before the first success."""

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import COUNT, NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.families import Beta
from bayesjax.models.base import Model
from bayesjax.outcomes import BetaGeometric
from bayesjax.statistics import Schema, Statistics


class GeometricStatistics(Statistics):
    """One success for each row, and the failures."""

    successes: Array = field(NON_NEGATIVE)
    failures: Array = field(NON_NEGATIVE)


class GeometricModel(Model[Beta, GeometricStatistics]):
    """x counts the failures before a success of chance θ, from 0. The belief is a Beta.

    Examples:
        >>> GeometricModel(Beta(2.0, 3.0)).condition([0, 4], axis=0).belief
        Beta(alpha=4, beta=7)
    """

    family = Beta
    schema = Schema(
        GeometricStatistics,
        {"x": COUNT},
        lambda x: {"successes": 1, "failures": x},
        mean_support=NON_NEGATIVE,
    )

    def increment(self, stats: GeometricStatistics) -> tuple[Array, Array]:
        return stats.successes, stats.failures

    def draw(self, key: Array, parameter: Array) -> Array:
        return jnp.floor(jax.random.exponential(key, parameter.shape) / abs(jnp.log1p(-parameter)))

    def forecast(self) -> BetaGeometric:
        return BetaGeometric.unchecked(belief=self.belief, successes=jnp.ones(()))
