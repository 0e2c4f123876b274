"""Arithmetic arranged so that XLA compiles a whole formula into one vectorised loop."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

MAX_SELECTS = 8
"""Up to this length, a last axis is quicker taken entry by entry, which vectorises."""


def as_floats(*values: ArrayLike) -> list[Array]:
    """Float arrays. They are not broadcast, so that work on a scalar is done only once."""
    return [jnp.asarray(value, float) for value in values]


def polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    """c[0] + c[1]·x + …, by Estrin's scheme, whose steps a processor can overlap."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def inverse_sqrt(x: Array) -> Array:
    """1 / √x. XLA turns the plain form into `rsqrt`, whose loop vectorises only with AVX-512."""
    return -(1 / -jnp.sqrt(x))


def hyperbolic(x: Array) -> tuple[Array, Array]:
    """sinh and cosh, to the rounding of the larger. They share one exponential."""
    rising = jnp.exp(x)
    falling = 1 / rising
    return (rising - falling) / 2, (rising + falling) / 2


def fenced(x: Array) -> Array:
    """`x` itself, for a long formula that is about to be summed.

    XLA hands a sum and the arithmetic before it to a library that writes every step out to
    memory. That library does not take a select, so the formula stays in one loop.
    """
    return jnp.where(x == x, x, jnp.nan)


def side_by_side(columns: Sequence[Array], order: Any = None) -> Array:
    """The columns on a last axis, or those that `order` lists.

    For a few it uses selects, which vectorise where a stack and a gather do not.
    """
    order = np.arange(len(columns)) if order is None else order
    if len(columns) > MAX_SELECTS:
        return jnp.stack(columns, -1)[..., order]
    first, *others = lax.optimization_barrier(jnp.broadcast_arrays(*columns))
    place = jnp.expand_dims(order.astype(np.int32), range(first.ndim))
    result = jnp.broadcast_to(first[..., None], (*first.shape, len(order)))
    for number, column in enumerate(others, 1):
        result = jnp.where(place == number, column[..., None], result)
    return result


def softmax(logs: Array) -> Array:
    """Over the last axis. XLA is slow to find the maximum of short rows, so those are unstacked."""
    if logs.shape[-1] > MAX_SELECTS:
        return jax.nn.softmax(logs)
    top = functools.reduce(jnp.maximum, jnp.unstack(lax.stop_gradient(logs), axis=-1))
    sizes = jnp.exp(logs - top[..., None])
    return sizes / sizes.sum(-1, keepdims=True)


def over_positive(top: Array, bottom: Array) -> Array:
    """top / bottom, or ∞ for a moment that diverges because bottom is not positive."""
    return jnp.where(bottom <= 0, jnp.inf, top / jnp.where(bottom <= 0, 1.0, bottom))


def share(part: Array | float, whole: Array) -> Array:
    """part / whole. Where nothing is there to share, it and its gradient stay finite."""
    return part / jnp.where(whole == 0, 1.0, whole)
