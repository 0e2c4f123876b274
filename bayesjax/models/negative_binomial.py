"""Failures before a known number of successes."""

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import COUNT, NON_NEGATIVE, POSITIVE
from bayesjax._core.pytree import field
from bayesjax.families import Beta, Gamma
from bayesjax.models.base import Model
from bayesjax.outcomes import BetaNegativeBinomial
from bayesjax.special import log_factorial, log_rising
from bayesjax.special.random import poisson
from bayesjax.statistics import Schema, Statistics


class NegativeBinomialStatistics(Statistics):
    """Successes, failures, and the sum of the log coefficients."""

    successes: Array = field(NON_NEGATIVE)
    failures: Array = field(NON_NEGATIVE)
    log_base: Array | None = field()


def _log_coefficient(x: Array, successes: Array) -> dict[str, Array]:
    unit = jax.lax.stop_gradient(x + successes + 8.0)
    return {"log_base": log_rising(successes, x, unit) - log_factorial(x, unit)}


class NegativeBinomialModel(Model[Beta, NegativeBinomialStatistics]):
    """x counts the failures before `successes=` successes of chance θ. The belief is a Beta.

    The column is required, and need not be a whole number.

    Examples:
        >>> NegativeBinomialModel(Beta(1.0, 1.0)).condition([4, 1], successes=3, axis=0).belief
        Beta(alpha=7, beta=6)
    """

    family = Beta
    schema = Schema(
        NegativeBinomialStatistics,
        {"x": COUNT, "successes": POSITIVE},
        lambda x, successes: {"successes": successes, "failures": x},
        _log_coefficient,
        mean_support=NON_NEGATIVE,
        affine_base=False,
    )

    def increment(self, stats: NegativeBinomialStatistics) -> tuple[Array, Array]:
        return stats.successes, stats.failures

    def log_base(self, stats: NegativeBinomialStatistics) -> Array | None:
        return stats.log_base

    def draw(self, key: Array, parameter: Array, successes: Array) -> Array:
        first, second = jax.random.split(key)
        mean = (
            Gamma.unchecked(concentration=successes, rate=1.0)._sample(first)
            * (1 - parameter)
            / parameter
        )
        # A tiny chance gives a count that no integer holds, where the Poisson noise is nothing.
        return jnp.where(mean > 2.0**52, mean, poisson(second, jnp.minimum(mean, 2.0**52)))

    def forecast(self, successes: Array) -> BetaNegativeBinomial:
        return BetaNegativeBinomial.unchecked(belief=self.belief, successes=successes)
