"""The probability that one independent variable exceeds another."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from bayesjax.laws.continuous import Continuous
from bayesjax.special import integrate


def probability_beyond(
    first: Continuous,
    second: Continuous,
    upper: Array,
    threshold: Callable[[Array], Array] | None = None,
    corner: Array | None = None,
) -> Array:
    """P(second > first) if `upper`, else P(second ≤ first), for one pair with no batch shape.

    Args:
        first: the variable to integrate over. It is quicker if this is the narrower.
        second: a variable of the same type.
        upper: which tail to return. The smaller is integrated, to keep its digits.
        threshold: from an offset of `first`, the one that `second` must exceed. By default it is
            that of the same value.
        corner: an offset at which `threshold` has a corner.
    """
    threshold = threshold or functools.partial(second._rebased, source=first)
    width = first._standard.width
    smaller = jnp.sign(threshold(width * jnp.array([-0.7, 0, 0.7]))).sum() > 0

    def integrand(offset: Array) -> tuple[Array, Array, Array]:
        own, other = first._standard.tails(offset), second._standard.tails(threshold(offset))
        values = jnp.exp(own.log_density) * other.probability(smaller)
        return values, own.probability(False), own.probability(True)

    tail = jnp.minimum(integrate(integrand, width, floor=0.0, corner=corner), 1)
    return jnp.where(smaller == upper, tail, 1 - tail)
