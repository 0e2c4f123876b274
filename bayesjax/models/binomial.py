"""Successes out of a known number of trials."""

import operator

from jax import Array

from bayesjax._core.checks import COUNT, NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.families import Beta
from bayesjax.models.base import Model
from bayesjax.outcomes import BetaBinomial
from bayesjax.special import log_binomial
from bayesjax.special.random import binomial
from bayesjax.statistics import Relation, Schema, Statistics


class BinomialStatistics(Statistics):
    """Successes, failures, and the sum of the log binomial coefficients."""

    successes: Array = field(NON_NEGATIVE)
    failures: Array = field(NON_NEGATIVE)
    log_base: Array | None = field()


class BinomialModel(Model[Beta, BinomialStatistics]):
    """x ~ Binomial(trials, θ), with a Beta belief about θ. The column `trials=` is required.

    Examples:
        >>> BinomialModel(Beta(1.0, 1.0)).condition([3, 0], trials=[10, 4], axis=()).belief
        Beta(alpha=[4, 1], beta=[8, 5], batch_shape=(2,))
    """

    family = Beta
    schema = Schema(
        BinomialStatistics,
        {"x": COUNT, "trials": COUNT},
        lambda x, trials: {"successes": x, "failures": trials - x},
        lambda x, trials: {"log_base": log_binomial(trials, x)},
        relations=(Relation("trials", "at most trials", operator.le),),
        mean_support=NON_NEGATIVE,
        affine_base=False,
    )

    def increment(self, stats: BinomialStatistics) -> tuple[Array, Array]:
        return stats.successes, stats.failures

    def log_base(self, stats: BinomialStatistics) -> Array | None:
        return stats.log_base

    def draw(self, key: Array, parameter: Array, trials: Array) -> Array:
        return binomial(key, trials, parameter, 1 - parameter)

    def forecast(self, trials: Array) -> BetaBinomial:
        return BetaBinomial.unchecked(belief=self.belief, trials=trials)
