"""The von Mises family, over a direction."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import NON_NEGATIVE, REAL, spoil
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.base import Family
from bayesjax.laws import Circular, keeping_rank
from bayesjax.special import LOG_TWO_PI, circular_variance, log_scaled_i0, share
from bayesjax.special.random import von_mises

type Increment = tuple[Array, Array, Array]
"""(size, cosine, sine), for the likelihood exp(cosine · cos θ + sine · sin θ)."""


class VonMises(Family, Circular):
    """p(θ) ∝ exp(concentration · cos(θ − loc)), for an angle θ in radians.

    A concentration of 0 is uniform, and has no mode. The density is periodic. Tails, quantiles
    and draws run from loc − π to loc + π. The variance is the circular one, 1 − E[cos(θ − loc)].

    An update moves `loc` by at most π, so it stays on the prior's turn of the circle.

    Examples:
        >>> print(VonMises(1.0, 0.0).quantile(0.75).round(4))
        2.5708
    """

    loc: Array = field(REAL)
    concentration: Array = field(NON_NEGATIVE)

    def __init__(self, loc: Data, concentration: Data) -> None:
        self._assign(loc=loc, concentration=concentration)

    @property
    def strength(self) -> Array:
        return self.concentration

    @property
    def mean(self) -> Array:
        return self.loc

    @property
    @jit
    def variance(self) -> Array:
        return circular_variance(self.concentration)

    @property
    @jit
    def mode(self) -> Array:
        return spoil(self.loc, self.concentration == 0)

    @jit
    def entropy(self) -> Array:
        return self.concentration * self.variance - self._log_density_at(jnp.zeros(()))

    @jit
    def log_normalizer(self) -> Array:
        return self.concentration - self._log_density_at(jnp.zeros(()))

    @property
    def _sharpness(self) -> Array:
        return self.concentration

    def _log_density_at(self, haversine: Array) -> Array:
        return -2 * self.concentration * haversine - log_scaled_i0(self.concentration) - LOG_TWO_PI

    def _log_prob(self, value: Array) -> Array:
        return self._log_density_at(jnp.sin((value - self.loc) / 2) ** 2)

    def _sample(self, key: Array) -> Array:
        about_zero = self._replace(loc=jnp.zeros(self.batch_shape))
        return self.loc + keeping_rank(about_zero, von_mises(key, self.concentration))

    def _kl_divergence(self, other: Self) -> Array:
        apart = jnp.sin((self.loc - other.loc) / 2) ** 2
        return -self.entropy() - other._log_density_at(
            self.variance / 2 + (1 - self.variance) * apart
        )

    def _resolved(self, increment: Increment) -> tuple[Array, Array, Array]:
        """The increment along and across `loc`, and how much it lengthens the resultant."""
        (_, cosine, sine), before = increment, self.concentration
        along = cosine * jnp.cos(self.loc) + sine * jnp.sin(self.loc)
        across = sine * jnp.cos(self.loc) - cosine * jnp.sin(self.loc)
        vanishes = (before + along == 0) & (across == 0)
        after = jnp.where(
            vanishes, 0.0, jnp.hypot(jnp.where(vanishes, 1.0, before + along), across)
        )
        return (
            jnp.arctan2(across, jnp.where(vanishes, 1.0, before + along)),
            after,
            share(along * (2 * before + along) + across**2, before + after),
        )

    def absorb(self, increment: Increment) -> Self:
        turn, concentration, _ = self._resolved(increment)
        return self.unchecked(loc=self.loc + turn, concentration=concentration)

    def log_normalizer_change(self, increment: Increment) -> Array:
        _, after, growth = self._resolved(increment)
        change = growth + (log_scaled_i0(after) - log_scaled_i0(self.concentration))
        return jnp.where(increment[0] == 0, 0.0, change)

    def peak(self, increment: Increment) -> Array:
        _, cosine, sine = increment
        return spoil(jnp.arctan2(sine, cosine), (cosine == 0) & (sine == 0))

    def starting_points(self, increment: Increment) -> Self:
        size, cosine, sine = increment
        typical = size.sum() / (size > 0).sum()
        concentration = jnp.array([0.5, 2 * typical, 100 * typical])
        loc = jnp.full(3, jnp.arctan2(sine.sum(), cosine.sum()))
        return self.unchecked(loc=loc, concentration=concentration)

    def data_size(self, increment: Increment) -> Array:
        return increment[0]
