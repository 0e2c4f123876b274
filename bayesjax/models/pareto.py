"""Power-law data above a known minimum."""

import operator

import jax
from jax import Array

from bayesjax._core.checks import NON_NEGATIVE, POSITIVE
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
from bayesjax.models.base import Model
from bayesjax.models.exponential import waiting_time
from bayesjax.outcomes import Exponentiated
from bayesjax.special import log_ratio, over_positive, times_exp
from bayesjax.statistics import Relation, Schema, Statistics


class ParetoStatistics(Statistics):
    """The number of values, the sum of log(x / minimum), and −Σ log x."""

    count: Array = field(NON_NEGATIVE)
    total: Array = field(NON_NEGATIVE)
    log_base: Array | None = field()


class ParetoModel(Model[Gamma, ParetoStatistics]):
    """P(X > x) = (minimum / x)^θ, with a Gamma belief about θ. The column `minimum=` is required.

    Examples:
        >>> ParetoModel(Gamma(1.0, 1.0)).condition([2.0, 4.0], minimum=2.0, axis=0).belief
        Gamma(concentration=3, rate=1.693147)
    """

    family = Gamma
    schema = Schema(
        ParetoStatistics,
        {"x": POSITIVE, "minimum": POSITIVE},
        lambda x, minimum: {"count": 1, "total": log_ratio(x, minimum)},
        lambda x, minimum: {"log_base": -log_ratio(x, 1.0)},
        relations=(Relation("minimum", "at least minimum", operator.ge),),
    )

    def increment(self, stats: ParetoStatistics) -> tuple[Array, Array]:
        return stats.count, stats.total

    def log_base(self, stats: ParetoStatistics) -> Array | None:
        return stats.log_base

    def draw(self, key: Array, parameter: Array, minimum: Array) -> Array:
        return times_exp(minimum, jax.random.exponential(key, parameter.shape) / parameter)

    def likelihood_mean(self, parameter: Array, minimum: Array) -> Array:
        return over_positive(minimum * parameter, parameter - 1)

    def forecast(self, minimum: Array) -> Exponentiated:
        return Exponentiated.unchecked(exponent=waiting_time(self.belief), unit=minimum)
