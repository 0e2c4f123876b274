"""Counts of events over an exposure."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import COUNT, NON_NEGATIVE, POSITIVE
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
from bayesjax.models.base import Model
from bayesjax.outcomes import NegativeBinomial
from bayesjax.special import log_factorial
from bayesjax.special.random import poisson
from bayesjax.statistics import Relation, Schema, Statistics


class PoissonStatistics(Statistics):
    """Events, exposure, and the sum of log(exposureˣ / x!)."""

    events: Array = field(NON_NEGATIVE)
    exposure: Array = field(NON_NEGATIVE)
    log_base: Array | None = field()


def _is_possible(x: Array, exposure: Array) -> Array:
    return (x == 0) | POSITIVE.contains(exposure)


def _log_base(x: Array, exposure: Array | float = 1.0) -> dict[str, Array]:
    return {"log_base": -log_factorial(x, unit=jnp.where(exposure == 0, 1.0, exposure))}


class PoissonModel(Model[Gamma, PoissonStatistics]):
    """x ~ Poisson(exposure · θ), with a Gamma belief about θ. The column `exposure=` defaults to 1.

    Examples:
        >>> PoissonModel(Gamma(1.0, 1.0)).condition([3, 5], exposure=[0.5, 2.0], axis=0).belief
        Gamma(concentration=9, rate=3.5)
    """

    family = Gamma
    schema = Schema(
        PoissonStatistics,
        {"x": COUNT, "exposure": NON_NEGATIVE},
        lambda x, exposure=1.0: {"events": x, "exposure": exposure},
        _log_base,
        optional=("exposure",),
        relations=(Relation("exposure", "0 where exposure is 0", _is_possible),),
        mean_support=NON_NEGATIVE,
        affine_base=False,
    )

    def increment(self, stats: PoissonStatistics) -> tuple[Array, Array]:
        return stats.events, stats.exposure

    def log_base(self, stats: PoissonStatistics) -> Array | None:
        return stats.log_base

    def draw(self, key: Array, parameter: Array, exposure: Array | float = 1.0) -> Array:
        return poisson(key, exposure * parameter)

    def forecast(self, exposure: Array | float = 1.0) -> NegativeBinomial:
        return NegativeBinomial.unchecked(belief=self.belief, exposure=jnp.asarray(exposure, float))
