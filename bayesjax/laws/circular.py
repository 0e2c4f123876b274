"""Distributions of an angle that fall away symmetrically from one direction."""

import abc
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax.laws.inverted import Inverted
from bayesjax.special import inverse_sqrt, map_elements

_NODES = 48
_DEPTH = 45.0
"""A tail is integrated until the density has fallen by this many nats."""


class Circular(Inverted):
    """Tails and quantiles cut the circle opposite `loc`, so they run from loc − π to loc + π.

    The mean is the direction `loc`. The variance is the circular one, 1 − E[cos(x − loc)].
    """

    loc: Array

    @abc.abstractmethod
    def _log_density_at(self, haversine: Array) -> Array:
        """The log density where sin²((x − loc) / 2) has this value."""

    @property
    @abc.abstractmethod
    def _sharpness(self) -> Array:
        """The concentration of a von Mises distribution that falls no faster."""

    @property
    def bounds(self) -> tuple[Array, Array]:
        return self.loc - math.pi, self.loc + math.pi

    @property
    def mean(self) -> Array:
        return self.loc

    def _centre_and_spread(self) -> tuple[Array, Array]:
        return self.loc, inverse_sqrt(self._sharpness + 0.3)

    def _tail(self, value: Array, upper: Array) -> Array:
        return map_elements(jax.checkpoint(_tail), self, value, upper, cost=_NODES)

    def _hdi(self, mass: Array) -> tuple[Array, Array]:
        lower = self._quantile((1 - mass) / 2, jnp.asarray(False))
        return lower, 2 * jnp.broadcast_to(self.loc, lower.shape) - lower

    def _mixed_moments(self: Any, weights: Array) -> tuple[Array, Array]:
        resultant = (weights * (1 - self.variance) * jnp.exp(1j * self.loc)).sum(-1)
        return jnp.angle(resultant), 1 - abs(resultant)

    def _mixed_bounds(self, weights: Array) -> tuple[Array, Array]:
        direction = self._mixed_moments(weights)[0]
        return direction - math.pi, direction + math.pi

    def _mixed_marginals(self) -> Self:
        raise NotImplementedError(
            "A mixture of angles has no one place to cut the circle, so it has no tails or "
            "quantiles. Use its density or its draws."
        )


def on_turn_of(centre: Array, angle: Array) -> Array:
    """The same direction as `angle`, within π of `centre`."""
    return angle - math.tau * jnp.round((angle - jnp.broadcast_to(centre, angle.shape)) / math.tau)


def _tail(law: Circular, value: Array, upper: Array) -> Array:
    angle = jnp.clip(value - law.loc, -math.pi, math.pi)
    start = jnp.where(angle < 0, -angle, angle)
    # Where the integral stops has no bearing on its value, unless that is at π.
    far = jnp.sin(start / 2) ** 2 + _DEPTH / (2 * law._sharpness + 1)
    end = lax.stop_gradient(2 * jnp.arcsin(jnp.sqrt(jnp.minimum(far, 1))))
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)

    def density(node: Any) -> Array:
        return jnp.exp(law._log_density_at(jnp.sin((start + (end - start) * node) / 2) ** 2))

    beyond = jnp.tensordot(weights / 2, jax.vmap(density)((nodes + 1) / 2), 1) * (end - start)
    return jnp.where((angle >= 0) == upper, beyond, 1 - beyond)
