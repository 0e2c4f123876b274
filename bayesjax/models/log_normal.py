"""Positive data whose logarithms are normal."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import POSITIVE
from bayesjax.families import NormalInverseGamma, NormalParameters
from bayesjax.models.base import Model
from bayesjax.models.normal import NormalModel
from bayesjax.outcomes import Exponentiated
from bayesjax.special import LOG_TWO_PI, log_ratio
from bayesjax.statistics import Moments, Schema


class LogNormalStatistics(Moments):
    """The count, mean and M2 of the data's logarithms."""


class LogNormalModel(Model[NormalInverseGamma, LogNormalStatistics]):
    """log x ~ Normal(μ, variance σ²), with a normal-inverse-gamma belief about (μ, σ²).

    The predictive's mean is infinite, however much data there are: use its quantiles.

    Examples:
        >>> LogNormalModel(NormalInverseGamma(0.0, 1.0, 1.0, 1.0)).condition(1.0).belief
        NormalInverseGamma(loc=0, kappa=2, concentration=1.5, scale=1)
    """

    family = NormalInverseGamma
    schema = Schema(
        LogNormalStatistics,
        {"x": POSITIVE},
        lambda x: {"count": 1, "value": log_ratio(x, 1.0)},
        long_terms=True,
    )

    def increment(self, stats: LogNormalStatistics) -> Moments:
        return stats

    def log_base(self, stats: LogNormalStatistics) -> Array:
        return -stats.count * (LOG_TWO_PI / 2 + stats.centre + stats.offset)

    def draw(self, key: Array, parameter: NormalParameters) -> Array:
        return jnp.exp(self._of_logs.draw(key, parameter))

    def likelihood_mean(self, parameter: NormalParameters) -> Array:
        # A vague belief's loc may overflow too, but it grows only as the root of the variance.
        loc = jnp.where(parameter.variance == jnp.inf, 0.0, parameter.loc)
        return jnp.exp(loc + parameter.variance / 2)

    def forecast(self) -> Exponentiated:
        return Exponentiated.unchecked(exponent=self._of_logs.forecast(), unit=jnp.ones(()))

    @property
    def _of_logs(self) -> NormalModel:
        return NormalModel.unchecked(belief=self.belief)
