"""The eliminations that multivariate updates and evidences need, which LAPACK lacks.

Each is a step that drops a row and a column, on arrays with one axis of problems. XLA is quick
with a small matrix only if each entry is an array of its own. So for a large batch of those, the
steps run on NumPy arrays of such entries, and otherwise in a loop, with the batch on a last axis.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax.special.arithmetic import share
from bayesjax.special.logarithm import log_growth, log_ratio

_MAX_UNROLLED = 8
_WORTH_UNROLLING, _WORTH_STAGING = 2**11, 2**5


class Growth(NamedTuple):
    """The log determinant before, and the log of its growth, accurate however slight that is."""

    log_determinant: Array
    log_growth: Array


def determinant_growth(matrix: Array, addition: Array, vector: Array, weight: Array) -> Growth:
    """From `matrix` to matrix + addition + weight · vector · vectorᵀ.

    The sum is never formed: a large matrix would swallow the addition, and a long vector both.
    """

    def step(base: Any, extra: Any, vector: Any) -> Any:
        pivot, gain = base[0, 0], extra[0, 0]
        slope, inverse = _scaled(base[0, 1:], 1 / pivot), 1 / (pivot + gain)
        surplus = extra[0, 1:] - _scaled(slope, gain)
        new_slope = slope + _scaled(surplus, inverse)
        rest = (
            base[1:, 1:] - _outer(slope, base[0, 1:]),
            extra[1:, 1:] - _outer(slope, extra[0, 1:]) - _outer(surplus, new_slope),
            vector[1:] - _scaled(new_slope, vector[0]),
        )
        growth = jnp.where((pivot > 0) & (inverse > 0), log_growth(pivot, gain), jnp.nan)
        return rest, (log_ratio(pivot, 1.0), growth, vector[0] ** 2 * inverse)

    state = _loaded((matrix + matrix.mT) / 2, addition, vector)
    log_determinant, growth, distance = map(_summed, _eliminate(step, state, vector.shape[1])[1])
    return Growth(log_determinant, growth + log_growth(1.0, weight * distance))


def weighted_rows(matrix: Array) -> tuple[Array, Array]:
    """Triangular rows U and weights w with Uᵀ·diag(w)·U = matrix, which may be singular."""
    rows, weights = _weighted_rows(*_loaded(matrix))
    return _stored(rows), _stored(weights)


def _weighted_rows(matrix: Any) -> tuple[Any, Any]:
    def step(rest: Any, whole: Any) -> Any:
        # A direction that only rounding error supports gets weight 0.
        empty = rest[0, 0] <= 8 * jnp.finfo(rest[0, 0].dtype).eps * whole[0]
        row = _scaled(rest[0], jnp.where(empty, 0.0, 1.0) / jnp.where(empty, 1.0, rest[0, 0]))
        remainder = rest[1:, 1:] - _outer(row[1:], rest[0, 1:])
        return (remainder, whole[1:]), (row, jnp.where(empty, 0.0, rest[0, 0]))

    diagonal = matrix[np.diag_indices(len(matrix))]
    _, (rows, weights) = _eliminate(step, (matrix, diagonal), len(matrix))
    return _triangle(rows), weights


class Solution(NamedTuple):
    """The minimum of a sum of squares.

    Attributes:
        root: the root of its quadratic term.
        log_growth: the log of the ratio of that term's determinant to the prior's.
    """

    x: Array
    root: Array
    log_growth: Array
    residual: Array


def least_squares(
    root: Array, products: Array, row: Array, weight: Array, shift: Array
) -> Solution:
    """Minimises ‖root · x‖² + z · products · z + weight · (row · z)², where z = (shift + x, −1).

    The three terms meet only through Householder reflections, which lose half as many digits as
    adding their matrices would.
    """
    size = shift.shape[1]
    top = jnp.pad(root, [(0, 0), (0, 0), (0, 1)])
    top, products, row, last_weight, shift = _loaded(top, products, row, weight[:, None], shift)
    rows, weights = _weighted_rows(products)
    rows, weights = _joined(rows, row[None], 0), _joined(weights, last_weight, 0)
    response = rows[:, -1] - _summed(_product(rows[:, :-1], shift[None]).swapaxes(0, 1))

    def reflect(top: Any, rows: Any) -> Any:
        pivot, column = top[0, 0], rows[:, 0]
        sums = _summed(_product(_product(weights, column)[:, None], rows))
        unmoved = sums[0] == 0
        length = jnp.where(unmoved, pivot, jnp.sqrt(jnp.where(unmoved, 1.0, pivot**2 + sums[0])))
        new = _scaled(top[0], jnp.where(unmoved, 1.0, share(pivot, length))) + _scaled(
            sums, share(1.0, length)
        )
        mirror = _scaled(top[0, 1:] + new[1:], share(1.0, pivot + length))
        return (top[1:, 1:], rows[:, 1:] - _outer(column, mirror)), (
            log_growth(pivot**2, sums[0]),
            new,
        )

    def substitute(matrix: Any, target: Any) -> Any:
        unknown = target[0] / matrix[0, 0]
        return (matrix[1:, 1:], target[1:] - _scaled(matrix[1:, 0], unknown)), (unknown,)

    (_, left), (growth, new_rows) = _eliminate(
        reflect, (top, _joined(rows[:, :-1], response[:, None], 1)), size
    )
    triangle = _triangle(new_rows)
    _, (x,) = _eliminate(substitute, (triangle[::-1, -2::-1], triangle[::-1, -1]), size)
    residual = _summed(_product(weights, _product(left[:, 0], left[:, 0])))
    return Solution(_stored(x[::-1]), _stored(triangle[:, :-1]), _summed(growth), residual)


def _eliminate(step: Callable[..., Any], state: Any, count: int) -> tuple[Any, Any]:
    """Repeats a step, and stacks what it emits. Rows that shrink are padded with zeros."""
    if _by_entry(state[0]):
        emitted = []
        for _ in range(count):
            state, values = step(*state)
            emitted.append(values)
        return state, [_stacked_entries(part) for part in zip(*emitted, strict=True)]

    def advance(state: Any, _: None) -> Any:
        rest, values = step(*state)
        return tuple(_resized(new, old.shape) for new, old in zip(rest, state, strict=True)), values

    if count <= 2 * _MAX_UNROLLED or max(array.shape[-1] for array in state) < _WORTH_STAGING:
        return lax.scan(advance, tuple(state), length=count)
    # Most of each array is soon padding, so the later steps run on smaller ones.
    first, shrunk = count // 3, jax.eval_shape(step, *state)[0]
    state, early = lax.scan(advance, tuple(state), length=first)
    state = [
        _resized(old, old.shape - first * np.subtract(old.shape, new.shape))
        for old, new in zip(state, shrunk, strict=True)
    ]
    state, late = _eliminate(step, state, count - first)
    pairs = zip(early, late, strict=True)
    return state, [jnp.concatenate([x, _resized(y, (len(y), *x.shape[1:]))]) for x, y in pairs]


def _resized(array: Array, shape: Any) -> Array:
    """Cut, or padded with zeros, at the end of each axis."""
    gaps = [(0, int(gap), 0) for gap in np.subtract(shape, array.shape)]
    return lax.pad(array, jnp.zeros((), array.dtype), gaps)


def _by_entry(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def _loaded(*arrays: Array) -> list[Any]:
    if max(map(len, arrays)) < _WORTH_UNROLLING or max(a.shape[-1] for a in arrays) > _MAX_UNROLLED:
        return [jnp.moveaxis(array, 0, -1) for array in arrays]
    tables = [np.empty(array.shape[1:], object) for array in arrays]
    for table, array in zip(tables, arrays, strict=True):
        for index in np.ndindex(table.shape):
            table[index] = array[:, *index]
    return tables


def _stored(array: Any) -> Array:
    if not _by_entry(array):
        return jnp.moveaxis(array, -1, 0)
    return jnp.stack(jnp.broadcast_arrays(*array.flat), -1).reshape(-1, *array.shape)


def _stacked_entries(parts: tuple[Any, ...]) -> np.ndarray:
    table = np.full((len(parts), *(parts[0].shape if _by_entry(parts[0]) else ())), 0.0, object)
    for number, part in enumerate(parts):
        table[(number, slice(len(part))) if _by_entry(part) else number] = part
    return table


def _times(left: Any, right: Any) -> Any:
    """The zeros of a triangular matrix stay plain numbers, and cost nothing."""
    return 0.0 if any(isinstance(x, float) and x == 0 for x in (left, right)) else left * right


def _product(left: Any, right: Any) -> Any:
    return np.frompyfunc(_times, 2, 1)(left, right) if _by_entry(left) else left * right


def _scaled(row: Any, factor: Array) -> Any:
    return _product(row, _stacked_entries((factor,)) if _by_entry(row) else factor[None])


def _outer(left: Any, right: Any) -> Any:
    return _product(left[:, None], right[None])


def _joined(left: Any, right: Any, axis: int) -> Any:
    return (np if _by_entry(left) else jnp).concatenate([left, right], axis)


def _summed(terms: Any) -> Any:
    return functools.reduce(operator.add, terms) if _by_entry(terms) else terms.sum(0)


def _triangle(rows: Any) -> Any:
    """Moves row j, which starts on its diagonal and ends in zeros, j places to the right."""
    count, width, *batch = rows.shape
    skewed = _joined(
        rows,
        np.full((count, 1), 0.0, object) if _by_entry(rows) else jnp.zeros_like(rows[:, :1]),
        1,
    )
    return skewed.reshape(count * (width + 1), *batch)[: count * width].reshape(rows.shape)
