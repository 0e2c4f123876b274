"""A few rows of a batch, read out and written back at a cost that follows their number."""

from typing import Any

import jax

from bayesjax._core.kernels import jit, jit_with


@jit
def gathered(tree: Any, places: Any) -> Any:
    """These rows of every array. A place past the end reads the last row."""
    return jax.tree.map(lambda array: array.at[places].get(mode="clip"), tree)


@jit_with(donated=(0,))
def scattered(tree: Any, places: Any, part: Any) -> Any:
    """`tree`, which is consumed, with these rows replaced. A place past the end is skipped."""
    return jax.tree.map(lambda array, rows: array.at[places].set(rows, mode="drop"), tree, part)
