"""Where arrays live, and how work is shared between the devices of a mesh."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

may_split = contextvars.ContextVar("may_split", default=True)
"""False while a kernel is traced for arrays that every device holds whole."""


def is_resident(*trees: Any) -> bool:
    """Whether some known array is on an accelerator or on several devices, and so must stay."""
    return any(map(_is_resident, jax.tree.leaves(trees)))


def _is_resident(array: Any) -> bool:
    if not isinstance(array, jax.Array) or isinstance(array, jax.core.Tracer):
        return False
    devices: Any = array.sharding.device_set
    return [device.platform for device in devices] != ["cpu"]


def fetched(tree: Any) -> Any:
    """Brings arrays to the host, in the explicit way that `jax.transfer_guard` allows."""
    try:
        # On a CPU, reading the result of a kernel that failed would wait for ever.
        return jax.device_get(jax.block_until_ready(tree))
    except jax.errors.JaxRuntimeError as error:
        raise explained(error) from None


def is_set(flag: Any) -> bool:
    """The value of one flag, wherever it is."""
    if not isinstance(flag, jax.Array):
        return bool(flag)
    try:
        # As `fetched`, whose walks over a tree would add a quarter to a small call.
        with jax.transfer_guard_device_to_host("allow"):
            return bool(np.asarray(flag.block_until_ready()))
    except jax.errors.JaxRuntimeError as error:
        raise explained(error) from None


def any_set(flags: Any) -> bool:
    """Whether any of these known flags is set, even under a caller's jit."""
    with jax.core.eval_context():
        return is_set(flags.any()) if hasattr(flags, "any") else bool(flags)


def explained(error: Exception) -> Exception:
    """XLA's error, or if it ran out of memory a `MemoryError` that says what to do."""
    if "RESOURCE_EXHAUSTED" not in str(error) and "Out of memory" not in str(error):
        return error
    return MemoryError(
        f"The device has no room for this call ({str(error).splitlines()[0]}). Its arguments are "
        "unchanged. Pass fewer rows at a time and add their statistics, or split the groups into "
        "batches or across devices."
    )


def broadcaster(tree: Any, shape: tuple[int, ...]) -> Callable[..., Any]:
    """`jnp.broadcast_to`, into the sharding that a known array of `tree` has on these axes."""
    for leaf in jax.tree.leaves(tree):
        known = isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer)
        sharding = leaf.sharding if known and leaf.shape[: len(shape)] == shape else None
        if isinstance(sharding, NamedSharding) and not sharding.is_fully_replicated:
            own = NamedSharding(sharding.mesh, PartitionSpec(*tuple(sharding.spec)[: len(shape)]))
            return jax.jit(jnp.broadcast_to, static_argnums=1, out_shardings=own)
    return jnp.broadcast_to


def mesh_of(*trees: Any) -> Any:
    """The mesh that these arrays are on. It is None if they have none, and under `shard_map`."""
    arrays = (leaf for leaf in jax.tree.leaves(trees) if isinstance(leaf, jax.Array))
    meshes = (getattr(getattr(array.aval, "sharding", None), "mesh", None) for array in arrays)
    mesh = next((mesh for mesh in meshes if mesh is not None and not mesh.empty), None)
    return None if mesh is None or jax.sharding.get_abstract_mesh().manual_axes else mesh


def splitting_mesh(length: int, *trees: Any) -> Any:
    """Inside a kernel: the mesh, if an axis of this length can be shared between its devices."""
    mesh = mesh_of(*trees) if may_split.get() and length else None
    return mesh if mesh and mesh.size > 1 and length % mesh.size == 0 else None


def on_each_device(
    function: Callable[..., Any],
    mesh: Any,
    trees: tuple[Any, ...],
    axis_of: Callable[[Any], int | None],
    result_axis: int | None,
) -> Any:
    """`function` of each device's own part of every array. An axis of None stands for all of it."""

    def spec(axis: int | None) -> PartitionSpec:
        return PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, mesh.axis_names)

    specs = jax.tree.map(lambda leaf: spec(axis_of(leaf)), trees)
    mapped = jax.shard_map(
        function, mesh=mesh, in_specs=specs, out_specs=spec(result_axis), check_vma=False
    )
    return mapped(*trees)


def with_automatic_axes(function: Callable[..., Any], *trees: Any) -> Any:
    """`function`, with XLA placing its arrays even on a mesh whose axes are explicit.

    An axis of a result is sharded like one of the same length in the arguments.
    """
    mesh = mesh_of(trees)
    if mesh is None or AxisType.Explicit not in mesh.axis_types:
        return function(*trees)
    if not all(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees)):
        return jax.jit(functools.partial(with_automatic_axes, function))(*trees)
    types = [jax.typeof(leaf) for leaf in jax.tree.leaves(trees)]
    named = {
        n: axes for t in types for n, axes in zip(t.shape, t.sharding.spec, strict=False) if axes
    }

    def sharding(result: Any) -> NamedSharding:
        at = next((axis for axis, length in enumerate(result.shape) if length in named), None)
        return NamedSharding(
            mesh, PartitionSpec(*([] if at is None else [None] * at + [named[result.shape[at]]]))
        )

    with jax.sharding.use_abstract_mesh(mesh):
        replicated = NamedSharding(mesh, PartitionSpec())
        results = jax.eval_shape(jax.sharding.auto_axes(function, out_sharding=replicated), *trees)
        return jax.sharding.auto_axes(function, out_sharding=jax.tree.map(sharding, results))(
            *trees
        )
