"""From rows to statistics, by the route that suits where the rows are and how many."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import is_traced
from bayesjax._core.checks import pad_axes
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
        if columns["x"].size >= _WORTH_LENDING and not plan.traced:
            columns = {name: _lend(column) for name, column in columns.items()}
    elif plan.traced or not all(map(_is_on_host, columns.values())):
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
    return bool(np.asarray(flag))


def _stream(rows: Rows, columns: dict[str, np.ndarray]) -> Statistics:
    # The rows are known, so they are reduced now even if a caller's jit is tracing.
    with jax.core.eval_context(), contextlib.suppress(BadRowError):
        return stream(rows.plan, columns)
    rows.check()
    raise ValueError("The data changed while they were being read.")


def _is_on_host(column: Any) -> bool:
    if isinstance(column, np.ndarray):
        return True
    return [device.platform for device in column.devices()] == ["cpu"]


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


@functools.partial(jax.jit, static_argnums=(0, 1))
def _reduce(
    plan: Plan,
    then: Callable[[Any, Any], Any] | None,
    model: Any,
    columns: dict[str, Any],
    count: Array | None,
) -> tuple[Any, Array]:
    arrays = {k: c.read(0, c.shape[0]) if isinstance(c, Window) else c for k, c in columns.items()}
    block = Block(plan, arrays, count)
    statistics: Any = None
    sweeps = plan.schema.statistics.sweeps
    if not plan.pooled and len(sweeps) > 1:
        # A row on its own is its own mean, so one sweep about it is exact.
        sweeps, statistics = sweeps[:1], plan.schema.statistics.unchecked(centre=block.values)
    for sweep in sweeps:
        summands = block.summands(sweep, getattr(statistics, "centre", None))
        sums = {name: block.total(summand) for name, summand in summands.items()}
        statistics = sweep.finish(plan.schema.statistics, sums, statistics)
    if plan.traced:
        statistics = statistics.spoiled(block.spoiled_groups())
    result = statistics if then is None else then(model, statistics)
    if plan.pooled or plan.traced:
        return result, block.is_clean
    # Marking bad rows in one output and summing that saves a further pass over every column.
    (*others, last), structure = jax.tree.flatten(result)
    last = jnp.where(pad_axes(block.bad_rows, last.ndim), jnp.nan, last)
    return jax.tree.unflatten(structure, [*others, last]), ~jnp.isnan(last.sum())
