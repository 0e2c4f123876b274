"""Normal data whose mean and variance are both unknown."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import REAL
from bayesjax.families import NormalInverseGamma, NormalParameters
from bayesjax.laws import StudentT
from bayesjax.models.base import Model
from bayesjax.special import LOG_TWO_PI
from bayesjax.special.random import normal
from bayesjax.statistics import Moments, Schema


class NormalStatistics(Moments):
    """The count, mean and M2 of the data."""


class NormalModel(Model[NormalInverseGamma, NormalStatistics]):
    """x ~ Normal(μ, variance σ²), with a normal-inverse-gamma belief about (μ, σ²).

    Examples:
        >>> NormalModel(NormalInverseGamma(0.0, 1.0, 1.0, 1.0)).condition([2.0, 4.0], axis=0).belief
        NormalInverseGamma(loc=2, kappa=3, concentration=2, scale=5)
    """

    family = NormalInverseGamma
    schema = Schema(
        NormalStatistics, {"x": REAL}, lambda x: {"count": 1, "value": x}, mean_support=REAL
    )

    def increment(self, stats: NormalStatistics) -> Moments:
        return stats

    def log_base(self, stats: NormalStatistics) -> Array:
        return -stats.count * LOG_TWO_PI / 2

    def draw(self, key: Array, parameter: NormalParameters) -> Array:
        loc, variance = parameter
        noise = jnp.sqrt(variance) * normal(key, loc.shape)
        # A vague belief can overflow both terms, and ∞ − ∞ would be NaN.
        return jnp.where(jnp.isinf(loc), loc, loc + noise)

    def forecast(self) -> StudentT:
        mean = self.belief._marginals().loc
        return mean._replace(scale=mean.scale * jnp.sqrt(1 + self.belief.kappa))
