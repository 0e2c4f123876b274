"""A scalar distribution, as an increasing map of a standard one."""

import abc
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax.laws.density import Density
from bayesjax.special import Standard, find_root, map_elements

_INSIDE = 0.5
"""A value within every support, which stands in for those outside so that gradients are finite."""


class Continuous(Density):
    """The distribution of `_value(offset)`, where the offset follows `_standard`.

    A subclass describes that map. Tails, quantiles, draws and decisions all follow from it.
    """

    @property
    @abc.abstractmethod
    def _standard(self) -> Standard: ...

    @abc.abstractmethod
    def _value(self, offset: Array) -> Array: ...

    @abc.abstractmethod
    def _offset(self, value: Array) -> Array:
        """The inverse of `_value`, inside the support."""

    @abc.abstractmethod
    def _log_slope(self, offset: Array) -> Array:
        """The log of the derivative of `_value`."""

    @abc.abstractmethod
    def _rebased(self, offset: Array, source: Self) -> Array:
        """`self._offset(source._value(offset))`, without rounding the value between them."""

    @abc.abstractmethod
    def _lifted(self, offset: Array, source: Self, gain: Any, shift: Any) -> Array:
        """Likewise the offset of x + gain·|x| + shift, where x is that value of `source`."""

    @property
    def _hdi_rule(self) -> tuple[Any, Any]:
        """Where the density peaks inside the support; elsewhere −1 or 1 for the end to touch."""
        return True, 0.0

    def _inside(self, value: Array) -> tuple[Array, Array]:
        """Whether `value` lies strictly inside the support, and its offset or a harmless one."""
        low, high = self.bounds
        inside = (value > low) & (value < high)
        return inside, self._offset(jnp.where(inside, value, _INSIDE))

    def _log_prob(self, value: Array) -> Array:
        inside, offset = self._inside(value)
        outside = jnp.where(jnp.isnan(value), jnp.nan, -jnp.inf)
        return jnp.where(inside, self._log_density(offset), outside)

    def _log_density(self, offset: Array) -> Array:
        return self._standard.tails(offset).log_density - self._log_slope(offset)

    def _sample(self, key: Array) -> Array:
        return self._value(self._standard.draw(key, self.batch_shape))

    def _tail(self, value: Array, upper: Array) -> Array:
        def tail(law: Self, value: Array, upper: Array) -> Array:
            inside, offset = law._inside(value)
            probability = law._standard.tails(offset).probability(upper)
            return jnp.where(inside, probability, (value < _INSIDE) == upper)

        return map_elements(tail, self, value, upper)

    def _quantile(self, p: Array, upper: Array) -> Array:
        return map_elements(lambda law, p: law._value_beyond(p, upper), self, p)

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        def rough(law: Self, p: Array) -> Array:
            offset = law._standard.rough_inverse(jnp.minimum(p, 1 - p), upper != (p > 0.5))
            return law._value(offset)

        return map_elements(rough, self, p)

    def _value_beyond(self, p: Array, upper: Array) -> Array:
        inside = (p > 0) & (p < 1)
        value = self._value(self._standard.inverse(jnp.where(inside, p, 0.5), upper))
        low, high = self.bounds
        return jnp.where(inside, value, jnp.where((p == 0) == upper, high, low))

    def _hdi(self, mass: Array) -> tuple[Array, Array]:
        return map_elements(shortest_interval, self, mass, cost=4)

    def _log_density_beyond(self, p: Array, upper: Array) -> Array:
        return self._log_density(self._standard.inverse(p, upper))


def shortest_interval(law: Any, mass: Array, depth: float = 0.6) -> tuple[Array, Array]:
    """Shares the excluded probability between the tails so that both ends are equally dense.

    `depth` limits the log ratio of the tails, as a share of the largest binary exponent.
    """
    info = jnp.finfo(mass.dtype)
    peaked, side = law._hdi_rule
    peaked &= mass < 1
    # With no mass at all, every share would give two equal ends.
    excluded = jnp.where(peaked, 1 - jnp.maximum(mass, info.eps ** (1 / 3)), 0.5)

    def both_tails(logit: Array, total: Array) -> tuple[Array, Array]:
        tails = jnp.stack([total * jax.nn.sigmoid(logit), total * jax.nn.sigmoid(-logit)])
        return tails, jnp.array([False, True])

    def imbalance(logit: Array) -> Array:
        ends = both_tails(logit, excluded)
        left, right = lax.map(lambda end: law._log_density_beyond(*end), ends)
        return jnp.where(peaked, left - right, logit)

    shape, limit = jnp.broadcast_shapes(law.batch_shape, mass.shape), depth * info.maxexp
    logit = find_root(imbalance, jnp.zeros(shape), (-limit, limit), info.eps**0.55)
    # An end whose tail is too small to search for lies at the edge of the support.
    logit = jnp.where(abs(logit) > 0.99 * limit, jnp.sign(logit) * info.max, logit)
    logit = jnp.where(peaked, logit, side * info.max)
    lower, higher = lax.map(lambda end: law._value_beyond(*end), both_tails(logit, 1 - mass))
    return jnp.minimum(lower, higher), higher
