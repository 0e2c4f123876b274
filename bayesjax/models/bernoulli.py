"""Yes-or-no outcomes."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import BINARY, NON_NEGATIVE, PROBABILITY
from bayesjax._core.pytree import field
from bayesjax.families import Beta
from bayesjax.models.base import Model
from bayesjax.outcomes import Bernoulli
from bayesjax.special.random import uniform
from bayesjax.statistics import OneHot, Schema, Statistics


class BernoulliStatistics(Statistics):
    """`counts` holds the zeros and the ones, on its last axis."""

    counts: Array = field(NON_NEGATIVE, event_ndim=1)

    @property
    def successes(self) -> Array:
        return self.counts[..., 1]

    @property
    def failures(self) -> Array:
        return self.counts[..., 0]


class BernoulliModel(Model[Beta, BernoulliStatistics]):
    """x ~ Bernoulli(θ), with a Beta belief about θ. Each x is 0 or 1.

    Examples:
        >>> BernoulliModel(Beta(1.0, 1.0)).condition([1, 1, 0], axis=0)
        BernoulliModel(belief=Beta(alpha=3, beta=2))
    """

    family = Beta
    schema = Schema(
        BernoulliStatistics,
        {"x": BINARY},
        lambda x: {"counts": OneHot(x, 2)},
        mean_support=PROBABILITY,
    )

    def increment(self, stats: BernoulliStatistics) -> tuple[Array, Array]:
        return stats.successes, stats.failures

    def draw(self, key: Array, parameter: Array) -> Array:
        success = uniform(key, parameter.shape) <= parameter
        return jnp.where(jnp.isnan(parameter), jnp.nan, success)

    def forecast(self) -> Bernoulli:
        return Bernoulli.unchecked(belief=self.belief)
