"""A few rows of a batch, read out and written back at a cost that follows their number."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.checks import pad_axes
from bayesjax._core.kernels import jit, jit_with

_LEAST_AT_ONCE, _MOST_TURNS = 2**10, 2**6


@jit
def gathered(tree: Any, places: Any) -> Any:
    """These rows of every array. A place past the end reads the last row."""
    return jax.tree.map(lambda array: array.at[places].get(mode="clip"), tree)


@jit_with(donated=(0,))
def scattered(tree: Any, places: Any, part: Any) -> Any:
    """`tree`, which is consumed, with these rows replaced. A place past the end is skipped."""
    return jax.tree.map(lambda array, rows: array.at[places].set(rows, mode="drop"), tree, part)


def replaced_where(wanted: Array, old: Any, function: Callable[..., Any], *trees: Any) -> Any:
    """In a kernel: `old`, with each `wanted` row replaced by `function` of that row of `trees`."""
    if wanted.size <= _LEAST_AT_ONCE:
        new = function(*trees)
        return jax.tree.map(lambda a, b: jnp.where(pad_axes(wanted, a.ndim), a, b), new, old)
    size = max(_LEAST_AT_ONCE, len(wanted) // _MOST_TURNS)
    order = jnp.flatnonzero(wanted, size=len(wanted) + size, fill_value=len(wanted))

    def replace(turn: Array, old: Any) -> Any:
        places = lax.dynamic_slice_in_dim(order, turn * size, size)
        return scattered(old, places, function(*gathered(trees, places)))

    return lax.fori_loop(0, -(-wanted.sum() // size), replace, old)
