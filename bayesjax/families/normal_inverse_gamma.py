"""The normal-inverse-gamma family, over a mean and a variance together."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import POSITIVE, REAL
from bayesjax._core.pytree import field
from bayesjax.families.base import typical_size
from bayesjax.families.elicitation import known
from bayesjax.families.inverse_gamma import InverseGamma
from bayesjax.families.normal import Normal, spread_of_groups
from bayesjax.families.unknown_variance import UnknownVariance
from bayesjax.special import inverse_sqrt, log_growth
from bayesjax.statistics import Moments


class NormalParameters(NamedTuple):
    """One value for the mean μ of normal data, and one for their variance σ²."""

    loc: Any
    variance: Any


class NormalInverseGamma(UnknownVariance):
    """σ² ~ InverseGamma(concentration, scale), and μ | σ² ~ Normal(loc, variance σ² / kappa).

    The increment is the data's `Moments`, for the likelihood σ^−count · exp(−Σ(x − μ)² / 2σ²).

    Summaries and draws are `NormalParameters`, and `log_prob`, `cdf` and `sf` take such a pair.
    The mode, the density and the draws are joint. The rest describe each `marginal`: moments are
    ∞ where they diverge, and NaN for μ where the concentration is at most ½.

    Examples:
        >>> belief = NormalInverseGamma(loc=0.0, kappa=2.0, concentration=3.0, scale=8.0)
        >>> print(belief.mean.variance, belief.variance.loc)
        4.0 2.0
    """

    loc: Array = field(REAL)
    kappa: Array = field(POSITIVE)
    concentration: Array = field(POSITIVE)
    scale: Array = field(POSITIVE)

    parameters = NormalParameters

    def __init__(self, loc: Data, kappa: Data, concentration: Data, scale: Data) -> None:
        self._assign(loc=loc, kappa=kappa, concentration=concentration, scale=scale)

    @classmethod
    def from_mean(cls, loc: Data, variance: Data, strength: Data) -> Self:
        """The belief worth `strength` rows of this mean and variance. E[1 / σ²] is 1 / variance."""
        (strength,) = known(strength=(strength, POSITIVE))
        return cls.from_scaled_inverse_chi_squared(loc, strength, strength, variance)

    @classmethod
    def from_normal_gamma(cls, loc: Data, kappa: Data, concentration: Data, rate: Data) -> Self:
        """From a Gamma(concentration, rate) belief about the precision 1 / σ²."""
        return cls(loc, kappa, concentration, *known(rate=(rate, POSITIVE)))

    @classmethod
    def from_scaled_inverse_chi_squared(
        cls, loc: Data, kappa: Data, df: Data, variance: Data
    ) -> Self:
        """From σ² = df · variance / χ²(df)."""
        noise = InverseGamma.from_scaled_inverse_chi_squared(df, variance)
        return cls(loc, kappa, noise.concentration, noise.scale)

    def _given(self, variance: Array) -> Normal:
        return Normal.unchecked(loc=self.loc, scale=jnp.sqrt(variance) * inverse_sqrt(self.kappa))

    def _unit_variance(self) -> Array:
        return 1 / self.kappa

    def absorb(self, increment: Moments) -> Self:
        loc, m2 = increment.pooled_with(self.kappa, self.loc)
        return self.unchecked(
            loc=loc,
            kappa=self.kappa + increment.count,
            concentration=self.concentration + increment.count / 2,
            scale=self.scale + m2 / 2,
        )

    def log_normalizer_change(self, increment: Moments) -> Array:
        _, m2 = increment.pooled_with(self.kappa, self.loc)
        change = self._precision().log_normalizer_change((increment.count / 2, m2 / 2))
        return change - log_growth(self.kappa, increment.count) / 2

    def peak(self, increment: Moments) -> NormalParameters:
        return NormalParameters(increment.mean, increment.m2 / increment.count)

    def starting_points(self, increment: Moments) -> Self:
        loc, between = spread_of_groups(increment)
        typical = typical_size(increment.count)
        within = increment.m2.sum() / increment.count.sum()
        within = jnp.where(within > 0, within, jnp.where(between > 0, between, 1.0))
        kappa = within / (between + within / typical)
        strong = 100 * typical
        # One group far tighter than the rest makes a peak of its own, with a heavy tail for them.
        variances = jnp.where(increment.m2 > 0, increment.m2 / increment.count, jnp.inf)
        tightest = variances.argmin()
        loc, kappa, concentration, variance = jnp.array(
            [
                [loc, kappa, 1, within],
                [loc, kappa, strong, within],
                [loc, strong, 1, within + between],
                [loc, strong, strong, within + between],
                [increment.centre[tightest], 1, 0.5, jnp.minimum(variances[tightest], within)],
            ]
        ).T
        scale = concentration * variance
        return self.unchecked(loc=loc, kappa=kappa, concentration=concentration, scale=scale)

    @property
    def uninformative_size(self) -> float:
        return 0.5

    def data_size(self, increment: Moments) -> Array:
        return increment.count / 2
