"""The probability that one independent variable exceeds another."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from bayesjax.laws.continuous import Continuous
from bayesjax.special import integrate


def probability_beyond(
    first: Continuous,
    second: Continuous,
    upper: Array,
    floor: float,
    move: Callable[[Array], Array] = lambda offset: offset,
) -> Array:
    """P(second > first) if `upper`, else P(second ≤ first), for one pair with no batch shape.

    Args:
        first: the variable to integrate over. It is quicker if this is the narrower.
        second: a variable of the same type.
        upper: which tail to return. The smaller is integrated, to keep its digits.
        floor: the probability below which accuracy is absolute instead of relative.
        move: a change to `first`, from offset to offset.
    """

    def threshold(offset: Array) -> Array:
        return second._rebased(move(offset), first)

    smaller = threshold(jnp.zeros(())) > 0

    def integrand(offset: Array) -> tuple[Array, Array, Array]:
        own, other = first._standard.tails(offset), second._standard.tails(threshold(offset))
        values = jnp.exp(own.log_density) * other.probability(smaller)
        return values, own.probability(False), own.probability(True)

    tail = jnp.minimum(integrate(integrand, first._standard.width, floor), 1)
    return jnp.where(smaller == upper, tail, 1 - tail)
