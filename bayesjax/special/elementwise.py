"""Wrappers for long elementwise formulas: cheap derivatives, and work in blocks."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

_CPU_BLOCK = 2**17
_ACCELERATOR_FACTOR = 2**6


def broadcast(*trees: Any) -> Any:
    """Gives every array that is not a scalar the one common shape."""
    shape = np.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(trees)))
    return jax.tree.map(lambda x: jnp.broadcast_to(x, shape) if jnp.ndim(x) else x, trees)


def map_blocks(function: Callable[..., Any], *trees: Any, cost: int = 1) -> Any:
    """`function` of a few rows at a time. Every array's first axis is rows; scalars are shared.

    Temporaries then stay small, and a row that needs many iterations delays only its own
    block. `cost` is how many values a row works on at once.
    """
    leaves, structure = jax.tree.flatten(trees)
    rows = max((len(leaf) for leaf in leaves if jnp.ndim(leaf)), default=0)
    values = _CPU_BLOCK * (1 if jax.default_backend() == "cpu" else _ACCELERATOR_FACTOR)
    blocks = math.ceil(rows / max(1, values // cost))
    if blocks < 2:
        return function(*trees)
    size = math.ceil(rows / blocks)

    def split(leaf: Array) -> Array:
        # Repeated rows are as easy as the real ones, which zeros may not be.
        padded = jnp.concatenate([leaf, leaf[: blocks * size - rows]])
        return padded.reshape(blocks, size, *leaf.shape[1:])

    def run(parts: list[Array | None]) -> Any:
        merged = [leaf if part is None else part for leaf, part in zip(leaves, parts, strict=True)]
        return function(*jax.tree.unflatten(structure, merged))

    results = lax.map(run, [split(leaf) if jnp.ndim(leaf) else None for leaf in leaves])
    return jax.tree.map(lambda x: x.reshape(blocks * size, *x.shape[2:])[:rows], results)


def map_elements(function: Callable[..., Any], *trees: Any, cost: int = 1) -> Any:
    """`map_blocks` for an elementwise `function` of arrays that broadcast to any shape."""
    shape = np.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(trees)))
    flat = jax.tree.map(lambda x: jnp.ravel(x) if jnp.ndim(x) else x, broadcast(*trees))
    return jax.tree.map(lambda x: x.reshape(shape), map_blocks(function, *flat, cost=cost))


def forward_differentiated(function: Callable[..., Any]) -> Callable[..., Any]:
    """An elementwise `function` whose partial derivatives, of any order, use forward mode.

    `grad` then passes through a `while_loop`, stores no intermediate values, and ignores a NaN in
    the branch that a `where` leaves out.
    """

    @jax.custom_jvp
    def wrapped(*trees: Any) -> Any:
        return function(*trees)

    @functools.partial(wrapped.defjvp, symbolic_zeros=True)
    def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        leaves, structure = jax.tree.flatten(primals)
        moving = {
            position: tangent
            for position, tangent in enumerate(jax.tree.leaves(tangents))
            if not isinstance(tangent, SymbolicZero) and tangent.dtype != jax.dtypes.float0
        }

        def directional(leaves: list[Array], direction: list[Array]) -> Any:
            def moved(*values: Array) -> Any:
                changed = dict(enumerate(leaves)) | dict(zip(moving, values, strict=True))
                return function(*jax.tree.unflatten(structure, changed.values()))

            points = [leaves[position] for position in moving]
            steps = map(jnp.full_like, points, direction)
            return jax.jvp(moved, points, list(steps))[1]

        partials = jax.vmap(forward_differentiated(directional), (None, 0))(
            leaves, list(jnp.eye(len(moving)))
        )
        slopes = jax.tree.map(lambda rows: sum(map(jnp.multiply, rows, moving.values())), partials)
        return wrapped(*primals), slopes

    return wrapped
