"""The normal-inverse-gamma family, over a mean and a variance together."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import NUMBER, POSITIVE, REAL, checked
from bayesjax._core.pytree import field, jit
from bayesjax.families.base import Family
from bayesjax.families.gamma import Gamma
from bayesjax.families.normal import Normal, spread_of_groups
from bayesjax.laws import InverseGamma, StudentT
from bayesjax.special import LOG_TWO_PI, digamma_minus_log, log_growth, log_ratio, times_exp
from bayesjax.special.random import normal
from bayesjax.statistics import Moments


class NormalParameters(NamedTuple):
    """One value for the mean μ of normal data, and one for their variance σ²."""

    loc: Any
    variance: Any


class NormalInverseGamma(Family):
    """σ² ~ InverseGamma(concentration, scale), and μ | σ² ~ Normal(loc, variance σ² / kappa).

    The increment is the data's `Moments`, for the likelihood σ^−count · exp(−Σ(x − μ)² / 2σ²).

    Summaries and draws are `NormalParameters`, and `log_prob`, `cdf` and `sf` take such a pair.
    The mode, the density and the draws are joint. The rest describe each `marginal`: moments are
    ∞ where they diverge, and NaN for μ where the concentration is at most ½.

    Example:
        >>> belief = NormalInverseGamma(loc=0.0, kappa=2.0, concentration=3.0, scale=8.0)
        >>> print(belief.mean.variance, belief.variance.loc)
        4.0 2.0
    """

    loc: Array = field(REAL)
    kappa: Array = field(POSITIVE)
    concentration: Array = field(POSITIVE)
    scale: Array = field(POSITIVE)

    def __init__(self, loc: Data, kappa: Data, concentration: Data, scale: Data) -> None:
        self._assign(loc=loc, kappa=kappa, concentration=concentration, scale=scale)

    @property
    def strength(self) -> Array:
        return self.concentration

    @property
    @jit
    def mean(self) -> NormalParameters:
        return NormalParameters(*(marginal.mean for marginal in self._marginals()))

    @property
    @jit
    def variance(self) -> NormalParameters:
        noise = self._marginals().variance
        loc = jnp.where(self.concentration > 0.5, noise.mean / self.kappa, jnp.nan)
        return NormalParameters(loc, noise.variance)

    @property
    @jit
    def mode(self) -> NormalParameters:
        return NormalParameters(self.loc, self.scale / (self.concentration + 1.5))

    @jit
    def entropy(self) -> Array:
        a = self.concentration
        mean_log_variance = log_ratio(self.scale, a) - digamma_minus_log(a)
        conditional = (LOG_TWO_PI + 1 + mean_log_variance - jnp.log(self.kappa)) / 2
        return self._precision().entropy() + 2 * mean_log_variance + conditional

    @jit
    def log_normalizer(self) -> Array:
        return self._precision().log_normalizer() + (LOG_TWO_PI - jnp.log(self.kappa)) / 2

    def marginal(self, name: str) -> StudentT | InverseGamma:
        """The belief about "loc" alone, a Student t, or "variance" alone, an inverse gamma."""
        if name not in NormalParameters._fields:
            raise ValueError(f'name must be "loc" or "variance", not {name!r}.')
        return getattr(self._marginals(), name)

    def _marginals(self) -> NormalParameters:
        a = self.concentration
        scale = jnp.sqrt(self.scale / a) / jnp.sqrt(self.kappa)
        return NormalParameters(
            StudentT.unchecked(df=2 * a, loc=self.loc, scale=scale),
            InverseGamma.unchecked(concentration=a, scale=self.scale),
        )

    def _sample(self, key: Array) -> NormalParameters:
        (first, second), (loc, variance) = jax.random.split(key), self._marginals()
        offset = variance._standard.draw(first, self.batch_shape)
        noise = times_exp(loc.scale * normal(second, self.batch_shape), offset / 2)
        return NormalParameters(self.loc + noise, variance._value(offset))

    def _checked_value(self, value: Any) -> NormalParameters:
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise TypeError(f"value must be a pair (loc, variance), not {value!r}.")
        return NormalParameters(
            checked("loc", value[0], NUMBER), checked("variance", value[1], NUMBER)
        )

    def _log_prob(self, value: NormalParameters) -> Array:
        outside = (value.variance <= 0) | (value.variance == jnp.inf)
        variance = jnp.where(outside, 1.0, value.variance)
        density = self._marginals().variance._log_prob(variance)
        return jnp.where(outside, -jnp.inf, density + self._given(variance)._log_prob(value.loc))

    def _kl_divergence(self, other: Self) -> Array:
        # The conditional divergence is linear in the precision, so its mean stands in for it.
        variance = self.scale / self.concentration
        conditional = self._given(variance)._kl_divergence(other._given(variance))
        return self._precision()._kl_divergence(other._precision()) + conditional

    def _precision(self) -> Gamma:
        return Gamma.unchecked(concentration=self.concentration, rate=self.scale)

    def _given(self, variance: Array) -> Normal:
        return Normal.unchecked(loc=self.loc, scale=jnp.sqrt(variance) / jnp.sqrt(self.kappa))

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

    @staticmethod
    def peak(increment: Moments) -> NormalParameters:
        return NormalParameters(increment.mean, increment.m2 / increment.count)

    @classmethod
    def starting_points(cls, increment: Moments) -> Self:
        loc, between = spread_of_groups(increment)
        typical = jnp.maximum(increment.count.mean(), 1)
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
        return cls.unchecked(loc=loc, kappa=kappa, concentration=concentration, scale=scale)

    @staticmethod
    def data_size(increment: Moments) -> Array:
        return increment.count / 2
