"""Tails and quantiles on the whole numbers from 0."""

import abc
from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax.laws import Law
from bayesjax.special import first_true, map_elements


class Discrete(Law):
    """A distribution of a count. Its quantiles are floats, which can be ∞ or NaN."""

    @property
    @abc.abstractmethod
    def mean(self) -> Array: ...

    @property
    @abc.abstractmethod
    def variance(self) -> Array: ...

    @abc.abstractmethod
    def _count_tail(self, count: Array, upper: Array) -> Array:
        """`_tail` at a whole number below the greatest value."""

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
    """Bisects between the limits that Cantelli's inequality sets on a quantile."""
    info, greatest = jnp.finfo(p.dtype), law.bounds[1]
    below, above = jnp.where(upper, 1 - p, p), jnp.where(upper, p, 1 - p)
    inside, odds, sd = (p > 0) & (p < 1), jnp.sqrt(below / above), jnp.sqrt(law.variance)
    high = jnp.minimum(jnp.ceil(law.mean + sd * odds), jnp.minimum(greatest, info.max / 4))
    low = jnp.clip(jnp.floor(law.mean - sd / odds), 0, high)
    # An exact tie, such as the median of ten equal outcomes, must not turn on rounding.
    slack = info.eps**0.68 * jnp.minimum(below, above)

    def reaches(count: Array) -> Array:
        tail = law._count_tail(jnp.where(count < greatest, count, 0), upper)
        excess = jnp.where(upper, p - tail, tail - p)
        return jnp.where(jnp.isnan(tail), jnp.nan, excess >= -slack)

    count = first_true(reaches, jnp.where(inside, low, 0), jnp.where(inside, high, 0))
    return jnp.where((above == 0) & (law.mean > 0), greatest, count)
