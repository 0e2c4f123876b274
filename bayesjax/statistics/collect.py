"""From rows to statistics, by the route that suits where the rows are and how many."""

import contextlib
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from bayesjax._core.arrays import is_known, is_traced
from bayesjax._core.checks import pad_axes
from bayesjax._core.devices import is_set, mesh_of, on_each_device, splitting_mesh
from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import float_type
from bayesjax._core.selection import replaced_where
from bayesjax.special import map_evenly
from bayesjax.statistics.block import Block
from bayesjax.statistics.chunks import cpu_block_rows, row_width
from bayesjax.statistics.factored import MAX_RESIDUAL_SWEEPS, FactoredComoments
from bayesjax.statistics.moments import Moments
from bayesjax.statistics.pieces import padded
from bayesjax.statistics.rows import Plan, Rows, counts_rows, stacked
from bayesjax.statistics.running import Kernel, sums_at_once, sums_by_blocks, sums_of_some
from bayesjax.statistics.stream import BadRowError, stream
from bayesjax.statistics.window import Window

_SMALL = 2**13
"""Up to this many values are padded to one size and reduced by a single kernel."""

_POLL_SECONDS = 1e-4

_WORTH_LENDING = 2**16
"""From this many values on, copying an array costs more than opening a window on it."""

_FEW_ROWS, _WORTH_BLOCKS = 16, 8


def collect(rows: Rows, then: Callable[[Any, Any], Any] | None = None, model: Any = None) -> Any:
    """The statistics of `rows`, or `then(model, statistics)`, in the same kernel if possible.

    Raises:
        ValueError: if a row that is not traced breaks a rule.
    """
    plan, columns = rows.plan, rows.columns
    if not rows.on_host:
        return _in_one_kernel(rows, rows.axes, then, model, columns)
    if not plan.pooled:
        return _in_one_kernel(rows, (), then, model, _lent(columns))
    if max(column.size for column in columns.values()) <= _SMALL or not columns["x"].size:
        host = _on_host(rows)
        return _in_one_kernel(rows, (0,), then, model, _padded(host), np.int32(len(host["x"])))
    # Many known rows are reduced now, even if a caller's jit is tracing.
    if then is not None and not is_known(model):
        return then(model, collect(rows))
    with jax.core.eval_context(), contextlib.suppress(BadRowError):
        if _is_wide(rows):
            return _in_one_kernel(rows, rows.axes, then, model, _lent(columns))
        return stream(plan, _on_host(rows), then, model)
    rows.check()
    raise ValueError("The data changed while they were being read.")


def _on_host(rows: Rows) -> dict[str, np.ndarray]:
    return stacked({name: np.asarray(column) for name, column in rows.columns.items()}, rows.axes)


def _in_one_kernel(
    rows: Rows, axes: tuple[int, ...], then: Any, model: Any, columns: Any, count: Any = None
) -> Any:
    result, clean = _reduce(rows.plan, axes, then, model, columns, count)
    if rows.plan.traced or is_traced(clean) or not _await(clean):
        rows.check()
    return result


def _is_wide(rows: Rows) -> bool:
    """Whether the data are a large batch of short series, which chunks of rows would not suit."""
    x = rows.columns["x"]
    if rows.plan.num_groups is not None or x.size < _WORTH_LENDING:
        return False
    length = math.prod(x.shape[axis] for axis in rows.axes)
    leading = rows.axes == tuple(range(len(rows.axes)))
    return length <= _FEW_ROWS or (not leading and length**2 <= x.size)


def _await(flag: Any) -> bool:
    """Polls briefly before it waits: a small kernel ends sooner than a sleeping thread wakes."""
    deadline = time.perf_counter() + _POLL_SECONDS
    while not flag.is_ready() and time.perf_counter() < deadline:
        pass
    return is_set(flag)


def _lent(columns: dict[str, Any]) -> dict[str, Any]:
    def lent(column: Any) -> Any:
        lendable = isinstance(column, np.ndarray) and column.ndim
        return Window.over(column, len(column)) if lendable else column

    small = columns["x"].size < _WORTH_LENDING
    return columns if small else {name: lent(column) for name, column in columns.items()}


def _padded(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    rows = max(1, len(columns["x"]), _SMALL // row_width(columns))
    return {
        name: padded(column, rows) if column.ndim else column for name, column in columns.items()
    }


@jit_with(static=(0, 1, 2))
def _reduce(
    plan: Plan,
    axes: tuple[int, ...],
    then: Callable[[Any, Any], Any] | None,
    model: Any,
    columns: dict[str, Any],
    count: Array | None,
) -> tuple[Any, Array]:
    arrays = {k: c.read(0, c.shape[0]) if isinstance(c, Window) else c for k, c in columns.items()}
    if not plan.pooled:
        return _one_row_each(plan, then, model, arrays)
    arrays, mesh = stacked(arrays, axes), None
    if arrays["x"].ndim == 1 + len(plan.schema.event_shape) and count is None:
        mesh = splitting_mesh(len(arrays["x"]), arrays)
    if mesh:
        own = functools.partial(_swept, plan, None, mesh.axis_names)
        statistics, bad = on_each_device(
            own, mesh, (arrays,), lambda x: 0 if x.ndim else None, None
        )
    else:
        statistics, bad = _swept(plan, count, (), arrays)
    return statistics if then is None else then(model, statistics), ~bad.any()


def _one_row_each(plan: Plan, then: Any, model: Any, arrays: dict[str, Any]) -> tuple[Any, Array]:
    def marked(arrays: dict[str, Any]) -> Any:
        statistics, bad = _swept(plan, None, (), arrays)
        (*others, last), structure = jax.tree.flatten(
            statistics if then is None else then(model, statistics)
        )
        # Marking bad rows in one output and summing that saves a further pass over every column.
        last = last if plan.traced else jnp.where(pad_axes(bad, last.ndim), jnp.nan, last)
        return jax.tree.unflatten(structure, [*others, last])

    # Only the logarithms in log ν cost enough to earn a second part.
    affine = plan.schema.affine_base and plan.schema.mean_support is not None
    costly = plan.with_base and then is None and not (plan.schema.event_shape or affine)
    result = map_evenly(marked, arrays["x"].shape if costly else (), arrays)
    if plan.traced:  # bad rows are NaN by now, and no flag is read
        return result, jnp.array(True)
    return result, ~jnp.isnan(jax.tree.leaves(result)[-1].sum())


def _swept(
    plan: Plan, count: Array | None, axes: tuple[str, ...], arrays: dict[str, Any]
) -> tuple[Any, Array]:
    """The statistics, and where rows were bad. Each sweep is merged over the mesh's `axes`."""
    block, kind = Block(plan, arrays, None if count is None else (0, count)), plan.schema.statistics
    statistics: Any = None
    sweeps, size = kind.sweeps, _block_rows(plan, arrays)
    if not plan.pooled and issubclass(kind, Moments):
        # A row on its own is its own mean, so one sweep about it is exact.
        sweeps, statistics = (kind.single_sweep,), kind.unchecked(centre=block.values)
    elif _may_need_a_trifle(plan, arrays):
        weights = _off_zero(arrays["weights"].astype(float), block.in_weightless_groups(axes))
        block = Block(plan, arrays := arrays | {"weights": weights})
    for sweep in sweeps:
        if size:
            sums, clean = sums_by_blocks(Kernel(plan, sweep, size), arrays, sweep.about(statistics))
        else:
            sums, clean = sums_at_once(block, sweep, sweep.about(statistics)), block.is_clean
        if sweep is sweeps[0]:
            bad = _faults(plan, block, arrays, clean)
        if axes:
            sums, bad = _merged(sums, bad, kind.maxima, axes)
        statistics = sweep.finish(kind, sums, statistics)
    if issubclass(kind, FactoredComoments):
        factors = _factors(plan, count, axes, *lax.stop_gradient((arrays, statistics)))
        statistics = statistics._replace(factors=factors)
    return statistics.spoiled(bad) if plan.traced else statistics, bad


def _block_rows(plan: Plan, arrays: dict[str, Any]) -> int | None:
    """How many rows to take at a time, or None for all at once."""
    size = cpu_block_rows(arrays) if plan.num_groups and not mesh_of(arrays) else None
    return size if size and _WORTH_BLOCKS * size <= len(arrays["x"]) < 2**31 else None


def _factors(
    plan: Plan, count: Array | None, axes: tuple[str, ...], arrays: dict[str, Any], moments: Any
) -> Array:
    """The rows are swept again only while some group's are nearly collinear."""
    if not plan.pooled:
        return moments.m2  # a single row's is diagonal
    sweep = moments.residual_sweep

    def by_group(moments: Any, weak: Array) -> tuple[Array, Array]:
        return moments.factors, weak.any(tuple(range(1, weak.ndim)))

    def finish(sums: dict[str, Array], rough: Any) -> tuple[Array, Array]:
        return by_group(*sweep.finish(type(rough), sums, rough))

    def sharpened(state: tuple[Any, ...]) -> tuple[Any, ...]:
        turn, factors, weak = state
        rough = moments._replace(factors=factors)
        if _block_rows(plan, arrays) and arrays["groups"].ndim:
            wanted = weak.at[arrays["groups"].astype(jnp.int32)].get(mode="clip")
            sums = sums_of_some(plan, sweep, arrays, sweep.about(rough), wanted)
        else:
            block = Block(plan, arrays, None if count is None else (0, count))
            sums = sums_at_once(block, sweep, sweep.about(rough))
        sums = _merged(sums, weak, (), axes)[0] if axes else sums
        return turn + 1, *replaced_where(weak, (factors, weak), finish, sums, rough)

    first = 0, *by_group(*moments.factorised(counts_rows(arrays)))
    return lax.while_loop(lambda s: s[2].any() & (s[0] < MAX_RESIDUAL_SWEEPS), sharpened, first)[1]


def _may_need_a_trifle(plan: Plan, arrays: dict[str, Any]) -> bool:
    """Float32 has no number small enough for `_off_zero` to leave every value as it is."""
    has_means = issubclass(plan.schema.statistics, Moments)
    return has_means and plan.traced and "weights" in arrays and float_type() == np.float64


@jax.custom_jvp
def _off_zero(weights: Array, weightless: Array) -> Array:
    """Each row's weight. A group of weight 0 has no mean, so its derivative is taken just above."""
    return jnp.broadcast_to(weights, weightless.shape)


@_off_zero.defjvp
def _(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    weights, weightless = primals
    moved = weights + jnp.where(weightless, 1e-90, 0.0)  # a Hessian takes its inverse cube
    return moved, jnp.broadcast_to(tangents[0], moved.shape)


def _faults(plan: Plan, block: Block, arrays: dict[str, Any], clean: Array) -> Array:
    """Which groups to spoil; or for known rows, which the host can check again, if any is bad."""
    if plan.pooled and not plan.traced:
        return ~clean
    if plan.num_groups is None:
        return block.spoiled_groups()
    return lax.cond(
        clean,
        lambda: jnp.zeros(block.batch_shape, bool),
        lambda: Block(plan, arrays).spoiled_groups(),
    )


def _merged(
    sums: dict[str, Array], bad: Array, maxima: tuple[str, ...], axes: tuple[str, ...]
) -> tuple[dict[str, Array], Array]:
    """All the sums and flags go in one array, so that the devices meet once."""
    flat, parts = ravel_pytree(
        ({k: v for k, v in sums.items() if k not in maxima}, bad.astype(float))
    )
    totals, faults = parts(lax.psum(flat, axes))
    for name in maxima:
        # `pmax` has no derivative, so the devices that hold the largest value share theirs.
        own = lax.stop_gradient(sums[name])
        holds = own == (largest := lax.pmax(own, axes))
        slope, holders = lax.psum(jnp.stack([jnp.where(holds, sums[name] - own, 0), holds]), axes)
        totals[name] = largest + slope / jnp.maximum(holders, 1)
    return totals, faults > 0
