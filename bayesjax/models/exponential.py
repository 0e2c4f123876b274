"""Waiting times."""

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import BINARY, NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
from bayesjax.laws import BetaPrime
from bayesjax.models.base import Model
from bayesjax.statistics import Schema, Statistics


class ExponentialStatistics(Statistics):
    """The number of waits that ended, and the total length of all."""

    count: Array = field(NON_NEGATIVE)
    total: Array = field(NON_NEGATIVE)


class ExponentialModel(Model[Gamma, ExponentialStatistics]):
    """x ~ Exponential(rate θ), with a Gamma belief about θ.

    The column `censored=` is True for a wait known only to exceed x.

    Examples:
        >>> ExponentialModel(Gamma(1.0, 1.0)).condition([0.5, 2.0], axis=0).belief
        Gamma(concentration=3, rate=3.5)
    """

    family = Gamma
    schema = Schema(
        ExponentialStatistics,
        {"x": NON_NEGATIVE, "censored": BINARY},
        lambda x, censored=0: {"count": 1 - censored, "total": x},
        optional=("censored",),
        past_only=("censored",),
        mean_support=NON_NEGATIVE,
    )

    def increment(self, stats: ExponentialStatistics) -> tuple[Array, Array]:
        return stats.count, stats.total

    def draw(self, key: Array, parameter: Array) -> Array:
        return jax.random.exponential(key, parameter.shape) / parameter

    def likelihood_mean(self, parameter: Array) -> Array:
        return 1 / parameter

    def forecast(self) -> BetaPrime:
        return waiting_time(self.belief)


def waiting_time(rate: Gamma) -> BetaPrime:
    """An exponential wait at an uncertain rate, which is a Lomax distribution."""
    return BetaPrime.unchecked(
        shape=jnp.ones(()), concentration=rate.concentration, scale=rate.rate
    )
