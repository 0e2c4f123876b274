"""Runs kernels on a table in pieces of a few fixed lengths, so that growth compiles nothing."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from bayesjax._core.devices import fetched
from bayesjax.statistics.pieces import pieces

_LENGTHS = 2**5, 2**10, 2**15
_PIECES_BEFORE_LONGER = 8
_MAX_VALUES = 2**20


def in_pieces(function: Callable[[Any], Any], tree: Any, cost: int = 1) -> Any:
    """`function(tree)` in NumPy arrays, for a function of each row alone. There must be a row.

    `cost` is how many values the function makes of each one that it is given.
    """
    leaves = jax.tree.leaves(tree)
    rows, width = len(leaves[0]), max(leaf[0].size for leaf in leaves)
    length = next((n for n in _LENGTHS if rows <= n * _PIECES_BEFORE_LONGER), _LENGTHS[-1])
    length = min(length, 1 << (_MAX_VALUES // (width * cost)).bit_length())
    results = map(function, pieces(tree, rows, length, "edge"))
    whole, ahead = None, next(results)
    for start in range(0, rows, length):
        # XLA works on the next piece while this one is copied out.
        part, ahead = ahead, next(results, None)
        if whole is None:
            whole = jax.tree.map(lambda x: np.empty((rows, *x.shape[1:]), x.dtype), part)
        for target, values in zip(
            jax.tree.leaves(whole), fetched(jax.tree.leaves(part)), strict=True
        ):
            target[start : start + length] = values[: rows - start]
    return whole


def rows_of(tree: Any, rows: Any) -> Any:
    """Indexes every NumPy array."""
    return jax.tree.map(lambda array: array[rows], tree)
