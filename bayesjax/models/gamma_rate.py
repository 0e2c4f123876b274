"""Gamma and inverse gamma data of known shape."""

import dataclasses

from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import NON_NEGATIVE, POSITIVE
from bayesjax._core.pytree import field
from bayesjax.families import Gamma, InverseGamma
from bayesjax.laws import BetaPrime
from bayesjax.models.base import Model
from bayesjax.special import log_ratio, over_positive
from bayesjax.statistics import Schema, Statistics


class GammaRateStatistics(Statistics):
    """The number of values, their sum, and the sum of their logs."""

    count: Array = field(NON_NEGATIVE)
    total: Array = field(NON_NEGATIVE)
    log_base: Array | None = field()


class InverseGammaStatistics(GammaRateStatistics):
    """Likewise, with `total` the sum of the values' reciprocals."""


class GammaRateModel(Model[Gamma, GammaRateStatistics]):
    """x ~ Gamma(shape, rate θ), with a Gamma belief about θ.

    Examples:
        >>> GammaRateModel(Gamma(1.0, 1.0), shape=3.0).condition([0.5, 2.0], axis=0).belief
        Gamma(concentration=7, rate=3.5)
    """

    shape: Array = field(POSITIVE)

    family = Gamma
    schema = Schema(
        GammaRateStatistics,
        {"x": POSITIVE},
        lambda x: {"count": 1, "total": x},
        lambda x: {"log_base": log_ratio(x, 1.0)},
        mean_support=POSITIVE,
        affine_base=False,
    )

    def __init__(self, belief: Gamma, shape: Data) -> None:
        self._assign_with(belief, shape=shape)

    def increment(self, stats: GammaRateStatistics) -> tuple[Array, Array]:
        return stats.count * self.shape, stats.total

    def log_base(self, stats: GammaRateStatistics) -> Array | None:
        if stats.log_base is None:
            return None
        log_gamma = Gamma.unchecked(concentration=self.shape, rate=1.0).log_normalizer()
        return self._power * stats.log_base - stats.count * log_gamma

    @property
    def _power(self) -> Array:
        """The power of x in the density."""
        return self.shape - 1

    def draw(self, key: Array, parameter: Array) -> Array:
        return Gamma.unchecked(concentration=self.shape, rate=1.0)._sample(key) / parameter

    def likelihood_mean(self, parameter: Array) -> Array:
        return self.shape / parameter

    def forecast(self) -> BetaPrime:
        return BetaPrime.unchecked(
            shape=self.shape, concentration=self.belief.concentration, scale=self.belief.rate
        )


class InverseGammaModel(GammaRateModel):
    """x ~ InverseGamma(shape, scale θ), with a Gamma belief about θ.

    Examples:
        >>> InverseGammaModel(Gamma(1.0, 1.0), shape=3.0).condition([0.5, 2.0], axis=0).belief
        Gamma(concentration=7, rate=3.5)
    """

    schema = dataclasses.replace(
        GammaRateModel.schema,
        statistics=InverseGammaStatistics,
        terms=lambda x: {"count": 1, "total": 1.0 / x},
        mean_support=None,
    )

    @property
    def _power(self) -> Array:
        return -self.shape - 1

    def draw(self, key: Array, parameter: Array) -> Array:
        return parameter * InverseGamma.unchecked(concentration=self.shape, scale=1.0)._sample(key)

    def likelihood_mean(self, parameter: Array) -> Array:
        return over_positive(parameter, self.shape - 1)

    def forecast(self) -> BetaPrime:
        return BetaPrime.unchecked(
            shape=self.belief.concentration, concentration=self.shape, scale=1 / self.belief.rate
        )
