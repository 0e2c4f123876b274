"""Weighted points that stand for a distribution, and the faults that can spoil them."""

import functools
import math
import operator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Shape, element, is_traced
from bayesjax._core.checks import pad_axes
from bayesjax._core.devices import any_set

MAX_VALUES = 2**27
"""The most points, times the size of the batch, that one expectation may hold."""

OUTSIDE = "has mass outside the likelihood's support"
INFINITE = (
    "lacks a finite moment that the likelihood needs: one is infinite or NaN. To leave it out, "
    "give it count=0"
)
USE_MONTE_CARLO = "Raise points=, or ask for Monte Carlo."


class Rule(NamedTuple):
    """E[f] = Σ weights · f(points), over the first axis.

    Attributes:
        faults: completions of "The observed distribution …", each with where it is true.
    """

    points: Any
    weights: Array
    faults: dict[str, Any]


def require_room(points: int, shape: Shape) -> None:
    """Refuses a rule that would not fit in memory."""
    if points * math.prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{points:,} points for each of {math.prod(shape):,} values are past the limit of "
            f"{MAX_VALUES:,}. Split the batch, or choose another method=."
        )


def without_weightless(points: Array, weights: Array, harmless: Any = False) -> Array:
    """`points`, with the heaviest standing in for those of weight 0, where f may be infinite.

    Those that are `harmless` stay, since a weight of 0 can still have a derivative.
    """
    heaviest = pad_axes(weights.argmax(0)[None], points.ndim)
    stand_in = jnp.take_along_axis(points, heaviest, 0)
    return jnp.where(pad_axes((weights > 0) | harmless, points.ndim), points, stand_in)


def right_aligned(array: Any, ndim: int) -> Any:
    """`array` with new axes after its first, so that its batch lines up with a longer one."""
    return array.reshape(len(array), *(1,) * (ndim - array.ndim), *array.shape[1:])


def report(faults: dict[str, Any], active: Any) -> Any:
    """Raises for the first fault of an `active` element. Traced faults are returned instead."""
    traced: list[Any] = [False]
    for description, where in faults.items():
        if not is_traced(where) and not any_set(where):
            continue
        where = jnp.logical_and(*jnp.broadcast_arrays(where, active))
        if is_traced(where):
            traced.append(where)
        elif where.any():
            index = tuple(map(int, np.argwhere(np.atleast_1d(where))[0]))[: where.ndim]
            subject = element("observed", index) if index else "The observed distribution"
            raise ValueError(f"{subject} {description.rstrip('.')}.")
    return functools.reduce(operator.or_, jnp.broadcast_arrays(*traced)) if traced[1:] else False
