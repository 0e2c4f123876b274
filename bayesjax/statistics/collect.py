"""From rows to statistics, by the route that suits where the rows are and how many."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from bayesjax._core.arrays import is_traced
from bayesjax._core.checks import pad_axes
from bayesjax._core.devices import is_resident, is_set, on_each_device, splitting_mesh
from bayesjax._core.kernels import jit_with
from bayesjax.statistics.base import Statistics
from bayesjax.statistics.block import Block
from bayesjax.statistics.chunks import row_width
from bayesjax.statistics.rows import Plan, Rows
from bayesjax.statistics.stream import BadRowError, stream
from bayesjax.statistics.window import Window

_SMALL = 2**13
"""Up to this many values are padded to one size and reduced by a single kernel."""

_POLL_SECONDS = 1e-4

_WORTH_LENDING = 2**16
"""From this many values on, copying an array costs more than opening a window on it."""


def collect(rows: Rows, then: Callable[[Any, Any], Any] | None = None, model: Any = None) -> Any:
    """The statistics of `rows`, or `then(model, statistics)`, in the same kernel if possible.

    Raises:
        ValueError: if a row that is not traced breaks a rule.
    """
    plan, count = rows.plan, None
    columns: dict[str, Any] = rows.columns
    if not plan.pooled:
        if columns["x"].size >= _WORTH_LENDING and not plan.traced and not is_resident(columns):
            columns = {name: _lend(column) for name, column in columns.items()}
    elif plan.traced or is_resident(columns):
        columns = rows.stacked(columns)
    else:
        columns = rows.stacked({name: np.asarray(column) for name, column in columns.items()})
        if len(columns["x"]) * row_width(columns) > _SMALL and columns["x"].size:
            statistics = _stream(rows, columns)
            return statistics if then is None else then(model, statistics)
        columns, count = _padded(columns), np.int32(len(columns["x"]))
    result, clean = _reduce(plan, then, model, columns, count)
    if plan.traced or is_traced(clean) or not _await(clean):
        rows.check()
    return result


def _await(flag: Any) -> bool:
    """Polls briefly before it waits: a small kernel ends sooner than a sleeping thread wakes."""
    deadline = time.perf_counter() + _POLL_SECONDS
    while not flag.is_ready() and time.perf_counter() < deadline:
        pass
    return is_set(flag)


def _stream(rows: Rows, columns: dict[str, np.ndarray]) -> Statistics:
    # The rows are known, so they are reduced now even if a caller's jit is tracing.
    with jax.core.eval_context(), contextlib.suppress(BadRowError):
        return stream(rows.plan, columns)
    rows.check()
    raise ValueError("The data changed while they were being read.")


def _lend(column: Any) -> Any:
    lendable = isinstance(column, np.ndarray) and column.ndim
    return Window.over(column, len(column)) if lendable else column


def _padded(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    rows = max(1, len(columns["x"]), _SMALL // row_width(columns))

    def pad(column: np.ndarray) -> np.ndarray:
        padded = np.zeros((rows, *column.shape[1:]), column.dtype)
        padded[: len(column)] = column
        return padded

    return {name: pad(column) if column.ndim else column for name, column in columns.items()}


@jit_with(static=(0, 1))
def _reduce(
    plan: Plan,
    then: Callable[[Any, Any], Any] | None,
    model: Any,
    columns: dict[str, Any],
    count: Array | None,
) -> tuple[Any, Array]:
    arrays = {k: c.read(0, c.shape[0]) if isinstance(c, Window) else c for k, c in columns.items()}
    mesh = None
    if plan.pooled and arrays["x"].ndim == 1 + len(plan.schema.event_shape) and count is None:
        mesh = splitting_mesh(len(arrays["x"]), arrays)
    if mesh:
        own = functools.partial(_swept, plan, None, mesh.axis_names)
        statistics, bad = on_each_device(
            own, mesh, (arrays,), lambda x: 0 if x.ndim else None, None
        )
    else:
        statistics, bad = _swept(plan, count, (), arrays)
    result = statistics if then is None else then(model, statistics)
    if plan.pooled or plan.traced:
        return result, ~bad.any()
    # Marking bad rows in one output and summing that saves a further pass over every column.
    (*others, last), structure = jax.tree.flatten(result)
    last = jnp.where(pad_axes(bad, last.ndim), jnp.nan, last)
    return jax.tree.unflatten(structure, [*others, last]), ~jnp.isnan(last.sum())


def _swept(
    plan: Plan, count: Array | None, axes: tuple[str, ...], arrays: dict[str, Any]
) -> tuple[Any, Array]:
    """The statistics, and where rows were bad. Each sweep is merged over the mesh's `axes`."""
    block, kind = Block(plan, arrays, count), plan.schema.statistics
    statistics: Any = None
    sweeps = kind.sweeps
    if not plan.pooled and len(sweeps) > 1:
        # A row on its own is its own mean, so one sweep about it is exact.
        sweeps, statistics = sweeps[:1], kind.unchecked(centre=block.values)
    bad = (
        block.spoiled_groups()
        if plan.traced
        else ~block.is_clean
        if plan.pooled
        else block.bad_rows
    )
    for sweep in sweeps:
        summands = block.summands(sweep, getattr(statistics, "centre", None))
        sums = {name: block.total(summand) for name, summand in summands.items()}
        if axes:
            sums, bad = _merged(sums, bad, kind.maxima, axes)
        statistics = sweep.finish(kind, sums, statistics)
    return statistics.spoiled(bad) if plan.traced else statistics, bad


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
