"""Long formulas, applied to a block of a batch at a time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.arrays import Shape
from bayesjax._core.devices import mesh_of, on_each_device, splitting_mesh
from bayesjax._core.precision import full_products
from bayesjax._core.pytree import Batched
from bayesjax.special.elementwise import moving_leaves

_CPU_BLOCK = 2**17
_ACCELERATOR_FACTOR = 2**6
_LANES = 64


def map_blocks(
    function: Callable[..., Any], *trees: Any, cost: int = 1, closed: bool = False
) -> Any:
    """`function` of a few rows at a time. Every array's first axis is rows, or it is shared.

    Temporaries then stay small, and a row that needs many iterations delays only its own
    block. `cost` is how many values a row works on at once. A `closed` function uses no traced
    value but its arguments, which spares a copy of each argument and result.
    """
    rows = _rows_of(trees)
    if mesh := splitting_mesh(rows, trees):
        own = functools.partial(map_blocks, function, cost=cost, closed=closed)
        return on_each_device(
            own, mesh, trees, lambda x: 0 if jnp.shape(x)[:1] == (rows,) else None, 0
        )
    blocks = math.ceil(rows / _block_rows(cost))
    if blocks < 2:
        return function(*trees)
    size = math.ceil(rows / blocks)
    size += -size % _LANES if size >= _LANES * blocks else 0
    in_place = closed and blocks * size > rows
    return (_map_in_place if in_place else _map_padded)(function, blocks, size, trees)


def _rows_of(trees: Any) -> int:
    return max((len(leaf) for leaf in jax.tree.leaves(trees) if jnp.ndim(leaf)), default=0)


def _apart(block: Any) -> Any:
    """XLA would fuse a block's formula into the write of its result, which takes one thread."""
    return lax.optimization_barrier(block)


def _map_padded(function: Callable[..., Any], blocks: int, size: int, trees: Any) -> Any:
    (leaves, structure), rows = jax.tree.flatten(trees), _rows_of(trees)

    def run(parts: list[Array | None]) -> Any:
        merged = [leaf if part is None else part for leaf, part in zip(leaves, parts, strict=True)]
        return _apart(function(*jax.tree.unflatten(structure, merged)))

    results = lax.map(
        run, [_folded(x, blocks, size) if jnp.shape(x)[:1] == (rows,) else None for x in leaves]
    )
    return jax.tree.map(lambda x: x.reshape(blocks * size, *x.shape[2:])[:rows], results)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _map_in_place(function: Callable[..., Any], blocks: int, size: int, trees: Any) -> Any:
    """The last block moves back to lie within the rows."""
    rows = _rows_of(trees)

    @jax.jit  # so that it is traced once, for its shapes and for the loop
    def run(start: Array) -> Any:
        def cut(x: Array) -> Array:
            return lax.dynamic_slice_in_dim(x, start, size) if jnp.shape(x)[:1] == (rows,) else x

        return _apart(function(*jax.tree.map(cut, trees)))

    def fill(results: Any, start: Array) -> tuple[Any, None]:
        write = functools.partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(write, results, run(start)), None

    starts = np.minimum(size * np.arange(blocks), rows - size)
    shapes = jax.eval_shape(run, starts[0])
    empty = jax.tree.map(lambda x: lax.empty((rows, *x.shape[1:]), x.dtype), shapes)
    return lax.scan(fill, empty, jnp.asarray(starts))[0]


@functools.partial(_map_in_place.defjvp, symbolic_zeros=True)
@full_products()
def _(function: Callable[..., Any], blocks: int, size: int, primals: Any, tangents: Any) -> Any:
    """Reversing the loop in place would fill a gradient as long as the rows for each block."""
    (leaves, structure), moving = jax.tree.flatten(primals[0]), moving_leaves(tangents[0])

    def moved(values: dict[int, Array]) -> Any:
        trees = jax.tree.unflatten(structure, (dict(enumerate(leaves)) | values).values())
        return _map_padded(function, blocks, size, trees)

    return jax.jvp(moved, ({place: leaves[place] for place in moving},), (moving,))


def map_elements(function: Callable[..., Any], *trees: Any, cost: int = 1) -> Any:
    """`map_blocks` for an elementwise `function` of arrays that broadcast to any shape."""
    shape = np.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(trees)))
    # Groups are sharded on the first long axis of the first argument, which holds the beliefs.
    own_shape = np.broadcast_shapes((1,) * len(shape), *map(jnp.shape, jax.tree.leaves(trees[0])))
    first = next((axis for axis, n in [*enumerate(own_shape), *enumerate(shape)] if n > 1), None)
    if first is not None and (mesh := splitting_mesh(shape[first], trees)):

        def axis_of(x: Array) -> int | None:
            axis = first - len(shape) + jnp.ndim(x)
            return axis if axis >= 0 and x.shape[axis] > 1 else None

        own = functools.partial(map_elements, function, cost=cost)
        return on_each_device(own, mesh, trees, axis_of, first)
    size = math.prod(shape)
    # XLA does not vectorise a flat loop that its threads cannot share out evenly.
    lanes = _LANES if size >= _LANES**2 else 1
    blocks = max(1, math.ceil(size / lanes / _block_rows(cost * lanes)))
    rows = blocks * math.ceil(size / lanes / blocks)

    def arranged(x: Array) -> Array:
        flat = jnp.broadcast_to(x, shape).ravel()
        return _folded(flat, rows, lanes) if lanes > 1 else flat

    trees = jax.tree.map(lambda x: arranged(x) if jnp.ndim(x) else x, trees)
    results = map_blocks(function, *trees, cost=cost * lanes)
    return jax.tree.map(lambda x: x.ravel()[:size].reshape(shape), results)


def map_batch(function: Callable[..., Any], ndim: int, *trees: Any, **options: Any) -> Any:
    """`map_blocks` over the first `ndim` axes of every array, which broadcast, joined into one."""
    shape = np.broadcast_shapes(*(leaf.shape[:ndim] for leaf in jax.tree.leaves(trees)))

    def joined(x: Array) -> Array:
        batch, event = x.shape[:ndim] if math.prod(x.shape[:ndim]) == 1 else shape, x.shape[ndim:]
        return jnp.broadcast_to(x, batch + event).reshape(math.prod(batch), *event)

    def parted(x: Array) -> Array:
        return jnp.broadcast_to(x, (math.prod(shape), *x.shape[1:])).reshape(shape + x.shape[1:])

    return jax.tree.map(parted, map_blocks(function, *jax.tree.map(joined, trees), **options))


def map_each(function: Callable[..., Any], *scalars: Any, cost: int = 1) -> Any:
    """`map_blocks` for a `function` of scalars, which may return arrays. The scalars broadcast."""
    shape = np.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(scalars)))
    arrays = jax.tree.map(lambda x: jnp.broadcast_to(x, shape), scalars)
    return map_batch(jax.vmap(function), len(shape), *arrays, cost=cost)


def map_evenly(function: Callable[..., Any], shape: Shape, *trees: Any) -> Any:
    """A `function` of each element of a batch, in a bulk and a remainder.

    On a CPU, XLA does not vectorise a flat loop that its threads cannot share evenly.
    """
    rows = shape[0] if len(shape) == 1 else 0
    bulk = rows - rows % _LANES
    if bulk == rows or rows < _CPU_BLOCK // 2 or jax.default_backend() != "cpu" or mesh_of(trees):
        return function(*trees)

    def of_part(part: slice) -> Any:
        def cut(x: Any, event: Shape = ()) -> Any:
            if isinstance(x, Batched):
                return x._map(cut)
            return x[part] if x.ndim > len(event) and len(x) == rows else x

        return function(*jax.tree.map(cut, trees, is_leaf=lambda x: isinstance(x, Batched)))

    return jax.tree.map(lambda *x: jnp.concatenate(x), *map(of_part, np.s_[:bulk, bulk:]))


def _block_rows(cost: int) -> int:
    values = _CPU_BLOCK * (1 if jax.default_backend() == "cpu" else _ACCELERATOR_FACTOR)
    return max(1, values // cost)


def _folded(x: Array, count: int, size: int) -> Array:
    """`x` in `count` parts of `size` rows. It is padded with real rows, as zeros may be hard."""
    return jnp.concatenate([x, x[: count * size - len(x)]]).reshape(count, size, *x.shape[1:])
