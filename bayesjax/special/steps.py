"""Steps that drop a row and a column of a batch of matrices, written once for two layouts.

XLA is quick with a small matrix only if each entry is an array of its own. So for a large batch of
those, the steps run on NumPy arrays of such entries, and otherwise in a loop, with the batch on a
last axis.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_MAX_UNROLLED = 8
_WORTH_UNROLLING, _WORTH_STAGING = 2**11, 2**5


def eliminate(step: Callable[..., Any], state: Any, count: int) -> tuple[Any, Any]:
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
    state, late = eliminate(step, state, count - first)
    pairs = zip(early, late, strict=True)
    return state, [jnp.concatenate([x, _resized(y, (len(y), *x.shape[1:]))]) for x, y in pairs]


def _resized(array: Array, shape: Any) -> Array:
    """Cut, or padded with zeros, at the end of each axis."""
    gaps = [(0, int(gap), 0) for gap in np.subtract(shape, array.shape)]
    return lax.pad(array, jnp.zeros((), array.dtype), gaps)


def _by_entry(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def loaded(*arrays: Array) -> list[Any]:
    if max(map(len, arrays)) < _WORTH_UNROLLING or max(a.shape[-1] for a in arrays) > _MAX_UNROLLED:
        return [jnp.moveaxis(array, 0, -1) for array in arrays]
    tables = [np.empty(array.shape[1:], object) for array in arrays]
    for table, array in zip(tables, arrays, strict=True):
        for index in np.ndindex(table.shape):
            table[index] = array[:, *index]
    return tables


def stored(array: Any) -> Array:
    if not _by_entry(array):
        return jnp.moveaxis(array, -1, 0)
    return jnp.stack(jnp.broadcast_arrays(*array.flat), -1).reshape(-1, *array.shape)


def unpacked(factors: Any) -> tuple[Any, Any]:
    """A unit triangular matrix with the entries above the diagonal, and the diagonal."""
    above, unit = np.tri(len(factors), k=-1, dtype=bool).T, np.eye(len(factors))
    if _by_entry(factors):
        return np.where(above, factors, unit.astype(object)), diagonal(factors)
    return jnp.where(above[..., None], factors, unit[..., None]), diagonal(factors)


def diagonal(matrix: Any) -> Any:
    return matrix[np.diag_indices(len(matrix))]


def _stacked_entries(parts: tuple[Any, ...]) -> np.ndarray:
    table = np.full((len(parts), *(parts[0].shape if _by_entry(parts[0]) else ())), 0.0, object)
    for number, part in enumerate(parts):
        table[(number, slice(len(part))) if _by_entry(part) else number] = part
    return table


def _times(left: Any, right: Any) -> Any:
    """The zeros of a triangular matrix stay plain numbers, and cost nothing."""
    return 0.0 if any(isinstance(x, float) and x == 0 for x in (left, right)) else left * right


def product(left: Any, right: Any) -> Any:
    return np.frompyfunc(_times, 2, 1)(left, right) if _by_entry(left) else left * right


def scaled(row: Any, factor: Array) -> Any:
    return product(row, _stacked_entries((factor,)) if _by_entry(row) else factor[None])


def outer(left: Any, right: Any) -> Any:
    return product(left[:, None], right[None])


def joined(left: Any, right: Any, axis: int) -> Any:
    return (np if _by_entry(left) else jnp).concatenate([left, right], axis)


def summed(terms: Any) -> Any:
    return functools.reduce(operator.add, terms) if _by_entry(terms) else terms.sum(0)


def triangle(rows: Any) -> Any:
    """Moves row j, which starts on its diagonal and ends in zeros, j places to the right."""
    count, width, *batch = rows.shape
    skewed = joined(
        rows,
        np.full((count, 1), 0.0, object) if _by_entry(rows) else jnp.zeros_like(rows[:, :1]),
        1,
    )
    return skewed.reshape(count * (width + 1), *batch)[: count * width].reshape(rows.shape)
