"""The Normal family, over a mean."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import REAL, SCALE, spoil
from bayesjax._core.pytree import field, jit
from bayesjax.families.base import Family
from bayesjax.laws import Located
from bayesjax.special import LOG_TWO_PI, Gaussian, log_growth, log_ratio
from bayesjax.statistics import Moments


class Normal(Family, Located):
    """p(θ) ∝ exp(−(θ − loc)² / (2·scale²)).

    The increment is `Moments` whose count is a precision, for the likelihood
    exp(−count · (θ − mean)² / 2). Centring it moves count · mean² / 2 out of log ν and into the
    change of Ω, where it cancels in the algebra instead of in floating point.

    Example:
        >>> belief = Normal(1.0, 2.0)
        >>> print(belief.mean, belief.variance)
        1.0 4.0
    """

    loc: Array = field(REAL)
    scale: Array = field(SCALE)

    def __init__(self, loc: Data, scale: Data) -> None:
        self._assign(loc=loc, scale=scale)

    @property
    def mean(self) -> Array:
        return self.loc

    @property
    def variance(self) -> Array:
        return jnp.square(self.scale)

    @property
    def mode(self) -> Array:
        return self.loc

    @jit
    def entropy(self) -> Array:
        return jnp.log(self.scale) + (LOG_TWO_PI + 1) / 2

    @jit
    def log_normalizer(self) -> Array:
        return -self._log_prob(jnp.zeros_like(self.loc))

    @property
    def _standard(self) -> Gaussian:
        return Gaussian()

    def _log_prob(self, value: Array) -> Array:
        return -(jnp.square((value - self.loc) / self.scale) + LOG_TWO_PI) / 2 - jnp.log(self.scale)

    def _kl_divergence(self, other: Self) -> Array:
        shift = (self.loc - other.loc) / other.scale
        stretch = (self.scale - other.scale) / other.scale
        return (shift**2 + stretch**2) / 2 + (stretch - log_ratio(self.scale, other.scale))

    def absorb(self, increment: Moments) -> Self:
        relative = increment._replace(count=increment.count * self.scale * self.scale)
        loc, _ = relative.pooled_with(jnp.ones_like(self.loc), self.loc)
        scale = self.scale / jnp.sqrt(1 + relative.count)
        return self.unchecked(loc=loc, scale=spoil(scale, relative.count == jnp.inf))

    def log_normalizer_change(self, increment: Moments) -> Array:
        relative = increment.count * self.scale * self.scale
        gap = increment.distance_from(self.loc)
        return -(log_growth(1.0, relative) + increment.count * gap * gap / (1 + relative)) / 2

    @staticmethod
    def peak(increment: Moments) -> Array:
        return increment.mean

    @classmethod
    def starting_points(cls, increment: Moments) -> Self:
        loc, between = spread_of_groups(increment)
        noise = cls.data_size(increment).sum() / increment.count.sum()
        variance = jnp.array([between + noise, noise / 4, 0.01 / increment.count.max()])
        return cls.unchecked(loc=jnp.full(3, loc), scale=jnp.sqrt(variance))

    @staticmethod
    def data_size(increment: Moments) -> Array:
        return jnp.sign(increment.count)


def spread_of_groups(moments: Moments) -> tuple[Array, Array]:
    """The pooled mean, and the mean squared distance of the non-empty groups' means from it."""
    loc = (moments.count @ moments.centre) / moments.count.sum()
    return loc, jnp.mean(moments.distance_from(loc) ** 2, where=moments.count > 0)
