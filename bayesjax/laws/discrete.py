"""Tails and quantiles on the whole numbers from 0."""

import abc
from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax.laws.base import Law
from bayesjax.special import first_true, map_elements


class Discrete(Law):
    """A distribution of a count. Its quantiles are floats, which can be ∞ or NaN."""

    @property
    def is_discrete(self) -> bool:
        return True

    @property
    @abc.abstractmethod
    def mean(self) -> Array: ...

    @property
    @abc.abstractmethod
    def variance(self) -> Array: ...

    @abc.abstractmethod
    def _count_tail(self, count: Array, upper: Array) -> Array:
        """`_tail` at a whole number below the greatest value."""

    def _searched_tail(self, count: Array, upper: Array) -> Array:
        """`_count_tail` for the search of a quantile, which must tell tails near 1 apart."""
        return self._count_tail(count, upper)

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        return self.mean

    def _each(self, function: Callable[[Self, Array], Array], argument: Array) -> Array:
        """`function(self, argument)`, broadcast, and perhaps in blocks."""
        return map_elements(function, self, argument)

    def _tail(self, value: Array, upper: Array) -> Array:
        def tail(law: Self, value: Array) -> Array:
            inside = (value >= 0) & (value < law.bounds[1])
            probability = law._count_tail(jnp.where(inside, jnp.floor(value), 0), upper)
            return jnp.where(inside, probability, (value < 0) == upper)

        return self._each(tail, value)

    def _quantile(self, p: Array, upper: Array) -> Array:
        return self._each(lambda law, p: _search(*lax.stop_gradient((law, p)), upper), p)


def _search(law: Discrete, p: Array, upper: Any) -> Array:
    info, greatest = jnp.finfo(p.dtype), law.bounds[1]
    inside = (p > 0) & (p < 1)
    last = jnp.where(inside, 1.0, 0.0) * jnp.minimum(greatest, info.max / 4)
    guess = jnp.ceil(law._rough_quantile(jnp.where(inside, p, 0.5), upper) - 0.5)
    guess = jnp.broadcast_to(jnp.nan_to_num(guess), jnp.broadcast_shapes(law.batch_shape, p.shape))
    # An exact tie, such as the median of ten equal outcomes, must not turn on rounding.
    slack = info.eps**0.68 * jnp.minimum(p, 1 - p)

    def reaches(count: Array) -> Array:
        tail = law._searched_tail(jnp.where(count < greatest, count, 0), upper)
        excess = jnp.where(upper, p - tail, tail - p)
        return jnp.where(jnp.isnan(tail), jnp.nan, excess >= -slack)

    count = first_true(reaches, jnp.clip(guess, 0, jnp.maximum(last - 1, 0)), last)
    at_top = jnp.where(inside, count == last, (p == 0) == upper)
    return jnp.where(at_top & (law.mean > 0), greatest, count)
