"""Batches of small matrices. A *root* of A is the upper-triangular R with RᵀR = A.

The eliminations that updates and evidences need have no LAPACK routine. They run with the batch
on the last axis, so that each step is one vectorised loop.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from bayesjax.special.arithmetic import reciprocal, share
from bayesjax.special.logarithm import log_growth, log_ratio

_MAX_UNROLLED = 9
_WORTH_UNROLLING = 2**9


def outer(left: Array, right: Array) -> Array:
    """left · rightᵀ for each pair of vectors."""
    return left[..., :, None] * right[..., None, :]


def applied(matrix: Array, vector: Array) -> Array:
    """matrix · vector for each pair. Their batch shapes broadcast."""
    return jnp.einsum("...ij,...j->...i", matrix, vector)


def diagonal(matrix: Array) -> Array:
    return matrix.diagonal(0, -2, -1)


def gram(rows: Array) -> Array:
    """rowsᵀ · rows, exactly symmetric."""
    product = rows.mT @ rows
    return (product + product.mT) / 2


def root_of(matrix: Array) -> Array:
    """NaN unless the matrix is positive definite."""
    return jnp.linalg.cholesky(matrix, upper=True)


def inverse_of_root(root: Array) -> Array:
    return solve_triangular(root, jnp.broadcast_to(jnp.eye(root.shape[-1]), root.shape))


def inverse(matrix: Array) -> Array:
    """The inverse of a positive-definite matrix."""
    return gram(inverse_of_root(root_of(matrix)).mT)


def root_of_inverse(matrix: Array) -> Array:
    """`root_of(inverse(matrix))`, without forming the inverse."""
    return inverse_of_root(root_of(matrix[..., ::-1, ::-1]).mT[..., ::-1, ::-1])


def log_determinant_of_root(root: Array) -> Array:
    """Half the log determinant of the matrix."""
    return jnp.log(diagonal(root)).sum(-1)


class Growth(NamedTuple):
    """How a determinant grows.

    Attributes:
        log_pivots: the log determinant before.
        log_growth: the log of the ratio of the determinants, accurate however near to 1 it is.
    """

    log_pivots: Array
    log_growth: Array


def determinant_growth(matrix: Array, addition: Array, vector: Array, weight: Array) -> Growth:
    """From `matrix` to matrix + addition + weight · vector · vectorᵀ.

    The sum is never formed: a large matrix would swallow the addition, and a long vector both.
    """

    def step(base: Array, extra: Array, vector: Array) -> Any:
        pivot, gain = base[0, 0], extra[0, 0]
        slope, inverse = base[0, 1:] * reciprocal(pivot)[None], reciprocal(pivot + gain)
        surplus = extra[0, 1:] - gain[None] * slope
        bend = surplus * inverse[None]
        rest = (
            base[1:, 1:] - slope[:, None] * base[None, 0, 1:],
            extra[1:, 1:]
            - slope[:, None] * extra[None, 0, 1:]
            - surplus[:, None] * (slope + bend)[None],
            vector[1:] - vector[:1] * (slope + bend),
        )
        growth = jnp.where(pivot + gain > 0, log_growth(pivot, gain), jnp.nan)
        log_pivot = jnp.where(pivot > 0, log_ratio(pivot, 1.0), jnp.nan)
        return rest, (log_pivot, growth, vector[0] ** 2 * inverse)

    state = _batch_last(matrix, 2), _batch_last(addition, 2), _batch_last(vector, 1)
    _, terms = _eliminate(step, state, len(state[0]))
    log_pivots, growth, distance = map(_summed, terms)
    return Growth(log_pivots, growth + log_growth(1.0, weight * distance))


def weighted_rows(matrix: Array) -> tuple[Array, Array]:
    """Triangular rows U and weights w with Uᵀ·diag(w)·U = matrix, which may be singular.

    A direction that only rounding error supports gets weight 0.
    """

    def step(rest: Array, floor: Array) -> Any:
        empty = rest[0, 0] <= floor[0]
        pivot = jnp.where(empty, 0.0, rest[0, 0])
        row = rest[0] * jnp.where(empty, 0.0, share(1.0, pivot))[None]
        return (rest[1:, 1:] - row[1:, None] * rest[None, 0, 1:], floor[1:]), (pivot, row)

    floor = 8 * jnp.finfo(matrix.dtype).eps * diagonal(matrix)
    state = _batch_last(matrix, 2), _batch_last(floor, 1)
    _, (weights, rows) = _eliminate(step, state, len(state[0]))
    return _batch_first(_triangle(rows), 2), _batch_first(weights, 1)


class Solution(NamedTuple):
    """The x that minimises ‖root · x‖² + Σ weight · (response − row · x)².

    Attributes:
        root: the root of the whole quadratic term.
        log_growth: the log of the ratio of that term's determinant to its first part's.
        residual: the minimum.
    """

    x: Array
    root: Array
    log_growth: Array
    residual: Array


def least_squares(root: Array, rows: Array, response: Array, weight: Array) -> Solution:
    """By Householder reflections, which lose half as many digits as the normal equations."""
    size, weight = root.shape[-1], _batch_last(weight, 1)

    def reflect(top: Array, rows: Array) -> Any:
        pivot, column = top[0, 0], rows[:, 0]
        products = _summed((weight * column)[:, None] * rows)
        square = pivot * pivot + products[0]
        unmoved = products[0] == 0
        length = jnp.where(unmoved, pivot, jnp.sqrt(jnp.where(unmoved, 1.0, square)))
        row = top[0] * share(pivot, length)[None] + products * share(1.0, length)[None]
        row = jnp.where(unmoved[None], top[0], row)
        mirror = (top[0, 1:] + row[1:]) * share(1.0, pivot + length)[None]
        rest = top[1:, 1:], rows[:, 1:] - column[:, None] * mirror[None]
        return rest, (log_growth(pivot * pivot, products[0]), row)

    top = jnp.pad(root, [(0, 0)] * (root.ndim - 1) + [(0, 1)])
    both = jnp.concatenate([rows, response[..., None]], -1)
    state = _batch_last(top, 2), _batch_last(both, 2)
    (_, left), (growth, new_rows) = _eliminate(reflect, state, size)
    triangle = _triangle(new_rows)

    def back(matrix: Array, target: Array) -> Any:
        unknown = target[0] / matrix[0, 0]
        return (matrix[1:, 1:], target[1:] - matrix[1:, 0] * unknown[None]), (unknown,)

    reversed_system = triangle[::-1, -2::-1], triangle[::-1, -1]
    _, (x,) = _eliminate(back, reversed_system, size)
    return Solution(
        _batch_first(x[::-1], 1),
        _batch_first(triangle[:, :-1], 2),
        _summed(growth),
        _summed(weight * left[:, 0] ** 2),
    )


def _eliminate(step: Callable[..., Any], state: tuple[Array, ...], count: int) -> tuple[Any, Any]:
    """Repeats a step that drops a row or a column of each array, and stacks what it emits.

    Few steps on a large batch are written out. Otherwise the arrays are padded back to their
    shapes, so that one step is compiled.
    """

    def padded(array: Array, shape: tuple[int, ...]) -> Array:
        return jnp.pad(array, [(0, a - b) for a, b in zip(shape, array.shape, strict=True)])

    if count <= _MAX_UNROLLED and state[-1].shape[-1] >= _WORTH_UNROLLING:
        emitted = []
        for _ in range(count):
            state, values = step(*state)
            emitted.append(values)
        parts = zip(*emitted, strict=True)
        return state, [jnp.stack([padded(x, part[0].shape) for x in part]) for part in parts]

    def advance(state: tuple[Array, ...], _: None) -> Any:
        rest, values = step(*state)
        return tuple(map(padded, rest, map(jnp.shape, state))), values

    return lax.scan(advance, state, length=count)


def _triangle(rows: Array) -> Array:
    """Moves row j, which starts on its diagonal, j places to the right."""
    count, width, *batch = rows.shape
    skewed = jnp.pad(rows, [(0, 0), (0, 1)] + [(0, 0)] * len(batch)).reshape(
        count * (width + 1), *batch
    )
    inside = np.triu(np.ones((count, width), bool)).reshape(count, width, *[1] * len(batch))
    return jnp.where(inside, skewed[: count * width].reshape(rows.shape), 0.0)


def _summed(terms: Array) -> Array:
    """Over the first axis. A few additions fuse with their neighbours, and a reduction does not."""
    return functools.reduce(jnp.add, terms) if len(terms) <= _MAX_UNROLLED + 1 else terms.sum(0)


def _batch_last(array: Array, event_ndim: int) -> Array:
    return jnp.moveaxis(array, range(-event_ndim, 0), range(event_ndim))


def _batch_first(array: Array, event_ndim: int) -> Array:
    return jnp.moveaxis(array, range(event_ndim), range(-event_ndim, 0))
