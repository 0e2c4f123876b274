"""Wrappers for long elementwise formulas: cheap derivatives, and work in blocks."""

import functools
import math
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from bayesjax._core.arrays import Shape
from bayesjax._core.devices import mesh_of, on_each_device, splitting_mesh
from bayesjax._core.precision import full_products
from bayesjax._core.pytree import Batched

_CPU_BLOCK = 2**17
_ACCELERATOR_FACTOR = 2**6
_LANES = 64


def map_blocks(function: Callable[..., Any], *trees: Any, cost: int = 1) -> Any:
    """`function` of a few rows at a time. Every array's first axis is rows, or it is shared.

    Temporaries then stay small, and a row that needs many iterations delays only its own
    block. `cost` is how many values a row works on at once.
    """
    leaves, structure = jax.tree.flatten(trees)
    rows = max((len(leaf) for leaf in leaves if jnp.ndim(leaf)), default=0)
    if mesh := splitting_mesh(rows, trees):
        own = functools.partial(map_blocks, function, cost=cost)
        return on_each_device(
            own, mesh, trees, lambda x: 0 if jnp.shape(x)[:1] == (rows,) else None, 0
        )
    blocks = math.ceil(rows / _block_rows(cost))
    if blocks < 2:
        return function(*trees)

    def run(parts: list[Array | None]) -> Any:
        merged = [leaf if part is None else part for leaf, part in zip(leaves, parts, strict=True)]
        return function(*jax.tree.unflatten(structure, merged))

    size = math.ceil(rows / blocks)
    size += -size % _LANES if size >= _LANES * blocks else 0
    results = lax.map(
        run, [_folded(x, blocks, size) if jnp.shape(x)[:1] == (rows,) else None for x in leaves]
    )
    return jax.tree.map(lambda x: x.reshape(blocks * size, *x.shape[2:])[:rows], results)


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


def map_batch(function: Callable[..., Any], ndim: int, *trees: Any, cost: int = 1) -> Any:
    """`map_blocks` over the first `ndim` axes of every array, which broadcast, joined into one."""
    shape = np.broadcast_shapes(*(leaf.shape[:ndim] for leaf in jax.tree.leaves(trees)))

    def joined(x: Array) -> Array:
        batch, event = x.shape[:ndim] if math.prod(x.shape[:ndim]) == 1 else shape, x.shape[ndim:]
        return jnp.broadcast_to(x, batch + event).reshape(math.prod(batch), *event)

    def parted(x: Array) -> Array:
        return jnp.broadcast_to(x, (math.prod(shape), *x.shape[1:])).reshape(shape + x.shape[1:])

    return jax.tree.map(parted, map_blocks(function, *jax.tree.map(joined, trees), cost=cost))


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


def never_differentiated(values: Any, reason: str) -> Any:
    """`values`, with an error in place of a derivative that would be wrong."""
    same = jax.custom_jvp(lambda values: values)

    @same.defjvp
    def _(*_: Any) -> NoReturn:
        raise NotImplementedError(f"{reason} Use jax.lax.stop_gradient if none is needed.")

    return same(values)


def forward_differentiated(function: Callable[..., Any]) -> Callable[..., Any]:
    """An elementwise `function` whose partial derivatives, of any order, use forward mode.

    `grad` then passes through a `while_loop`, stores no intermediate values, and ignores a NaN in
    the branch that a `where` leaves out.
    """

    @jax.custom_jvp
    def wrapped(*trees: Any) -> Any:
        return function(*trees)

    @functools.partial(wrapped.defjvp, symbolic_zeros=True)
    @full_products()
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
