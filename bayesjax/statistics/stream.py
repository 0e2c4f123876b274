"""Reduces any number of host rows, in the memory of the groups plus a chunk.

Labels are counted in bytes while they fit, and moments take a second sweep only in the groups that
need one.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.devices import fetched, is_set
from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import float_type
from bayesjax._core.selection import gathered, scattered
from bayesjax._core.threads import in_threads
from bayesjax.statistics import running
from bayesjax.statistics.chunks import Chunks
from bayesjax.statistics.comoments import Comoments
from bayesjax.statistics.factored import MAX_RESIDUAL_SWEEPS, FactoredComoments
from bayesjax.statistics.moments import Moments
from bayesjax.statistics.pieces import roomy_places
from bayesjax.statistics.rows import Plan, counts_rows
from bayesjax.statistics.running import Kernel, Tables
from bayesjax.statistics.runs import runs_of

_MAX_REFINEMENTS = 4
_WORTH_SELECTING = 2**14
"""From this many groups, a further sweep that visits only some of them earns its compilation."""

_BYTE_COUNTS_FROM = 2**19
"""The number of counts from which a 32-bit table outgrows the cache."""

_ROWS_PER_BYTE_TABLE = 3 * 2**20

_empty_tables = jit_with(static=(0, 1))(running.empty_tables)
_add_chunk = jit_with(static=(0,), donated=(1,))(running.add_chunk)


class BadRowError(Exception):
    """Some row broke a rule. The caller finds out which."""


class _Lanes(NamedTuple):
    """The tables of the first `used` lanes. Repeats follow, so that any number compiles alike."""

    tables: list[Tables]
    used: int


def stream(plan: Plan, columns: dict[str, np.ndarray], then: Any, model: Any) -> Any:
    """`collect`, for columns whose first axis is rows."""
    kind = plan.schema.statistics
    width = plan.schema.width if issubclass(kind, Comoments) else None
    chunks = Chunks(columns, runs_of(columns, plan.num_groups, width or 1))
    kernel = Kernel(plan, kind.sweeps[0], chunks.block_rows, chunks.run)
    if not issubclass(kind, Moments):
        return _sweep(kernel, chunks, None, lambda lanes: _finish(kernel, lanes, then, model))
    guess = kind.centred_near(_glance(plan, columns))
    moments = _moments(kernel._replace(sweep=kind.single_sweep), chunks, guess)
    return moments if then is None else then(model, moments)


def _moments(kernel: Kernel, chunks: Chunks, guess: Moments) -> Moments:
    """A sweep about the guess, then others about each group's own mean where digits were lost."""
    rows = None if counts_rows(chunks.columns) else chunks.rows
    moments, doubtful = _swept(kernel, chunks, guess, rows)
    for _ in range(_MAX_REFINEMENTS):
        again = kernel._replace(sweep=guess.sweeps[-1])
        moments, doubtful = _swept_again(again, chunks, moments, doubtful, rows)
    if isinstance(moments, FactoredComoments):
        again = kernel._replace(sweep=moments.residual_sweep)
        moments, weak = _factorised(moments, rows)
        doubtful = np.flatnonzero(fetched(weak))
        for _ in range(MAX_RESIDUAL_SWEEPS):
            moments, doubtful = _swept_again(again, chunks, moments, doubtful, rows)
    return moments


def _swept(kernel: Kernel, chunks: Chunks, rough: Moments, rows: int | None) -> Any:
    """The moments, and the groups that lost digits."""
    about = kernel.sweep.about(rough)
    moments, lost = _sweep(kernel, chunks, about, lambda x: _finish_moments(kernel, x, rough, rows))
    return moments, np.flatnonzero(fetched(lost))


def _swept_again(
    kernel: Kernel, chunks: Chunks, moments: Moments, doubtful: np.ndarray, rows: int | None
) -> Any:
    """`_swept`, over the rows of the `doubtful` groups alone if that pays."""
    plan, groups = kernel.plan, kernel.plan.num_groups or 0
    if not len(doubtful):
        return moments, doubtful
    if (
        groups < _WORTH_SELECTING
        or len(doubtful) > 0.75 * groups
        or not chunks.columns["groups"].ndim
    ):
        return _swept(kernel, chunks, moments, rows)
    places = roomy_places(kernel, doubtful, groups)
    fewer = kernel._replace(plan=plan._replace(num_groups=len(places)))
    part, left = _swept(fewer, chunks.among(doubtful, groups), gathered(moments, places), rows)
    return scattered(moments, places, part), doubtful[left[left < len(doubtful)]]


def _glance(plan: Plan, columns: dict[str, np.ndarray]) -> np.ndarray:
    """The values of a few rows, spread over all of them."""
    step = max(1, len(columns["x"]) // 63)
    rows = {k: c[::step] if c.ndim else c for k, c in columns.items() if k in plan.schema.columns}
    with np.errstate(all="ignore"):  # a masked row may hold anything
        terms = plan.schema.terms(**{k: np.asarray(c, float) for k, c in rows.items()})
    return np.asarray(terms["value"])


def _sweep(kernel: Kernel, chunks: Chunks, centre: Any, finish: Callable[[_Lanes], Any]) -> Any:
    """`finish` of the tables that one pass over the rows fills."""
    last_flags = []

    def add(tables: Tables, parts: list[slice]) -> Tables:
        clean: Any = True
        for part in parts:
            earlier, (tables, clean) = clean, _add_chunk(kernel, tables, chunks.at(part), centre)
            # Reading a flag waits for its kernel, so a lane has at most two chunks in flight.
            if not is_set(earlier):
                raise BadRowError
        last_flags.append(clean)
        return tables

    def fill(parts: list[slice]) -> Tables:
        tables = _empty_tables(kernel, None, example, centre)
        bytes_pay = len(parts) > 1 and _suit_bytes(tables, chunks)
        while bytes_pay and len(parts) > 1:
            some = parts[: _ROWS_PER_BYTE_TABLE // chunks.chunk_rows]
            narrow = add(_empty_tables(kernel, np.uint8, example, centre), some)
            tables, whole = _add_bytes(tables, narrow, chunks.kept(some))
            bytes_pay = is_set(whole)
            parts = parts[len(some) :] if bytes_pay else parts
        return add(tables, parts)

    example = chunks.at(slice(0, 0))  # no rows, but the types and shapes of any chunk
    tables = in_threads(fill, chunks.lanes(max(1, kernel.plan.num_groups or 1)))
    # It is queued before the last flags are read, so that XLA's threads do not fall asleep.
    result = finish(_Lanes(tables + tables[:1] * (chunks.most_lanes - len(tables)), len(tables)))
    if not all(map(is_set, last_flags)):
        raise BadRowError
    return result


def _suit_bytes(tables: Tables, chunks: Chunks) -> bool:
    """Whether these are large tables of counts that seem unlikely to pass 255."""
    large = all(t.dtype == np.int32 and t.size >= _BYTE_COUNTS_FROM for t in tables.values())
    return large and chunks.on_cpu and not chunks.has_crowded_group()


@jit_with(donated=(0,))
def _add_bytes(tables: Tables, narrow: Tables, rows: int) -> tuple[Tables, Array]:
    """Adds counts kept in bytes, unless one wrapped round, which their total would show."""
    whole = jnp.array([counts.sum(dtype=jnp.int32) == rows for counts in narrow.values()]).all()
    return {k: table + jnp.where(whole, narrow[k], 0) for k, table in tables.items()}, whole


def _merged(kernel: Kernel, lanes: _Lanes, previous: Any) -> Any:
    kind, tables = kernel.plan.schema.statistics, {}
    for names in lanes.tables[0]:
        parts = [jnp.where(i < lanes.used, lane[names], 0) for i, lane in enumerate(lanes.tables)]
        merge = jnp.maximum if names[0] in kind.maxima else jnp.add
        tables[names] = functools.reduce(merge, (part.astype(float_type()) for part in parts))
    return kernel.sweep.finish(kind, running.named_sums(tables), previous)


@jit_with(static=(0, 2))
def _finish(kernel: Kernel, lanes: _Lanes, then: Any, model: Any) -> Any:
    statistics = _merged(kernel, lanes, None)
    return statistics if then is None else then(model, statistics)


@jit_with(static=(0,))
def _finish_moments(
    kernel: Kernel, lanes: _Lanes, rough: Moments, rows: int | None
) -> tuple[Moments, Array]:
    """The moments, and along their first axis whether summing about `rough` lost digits."""
    if kernel.sweep is FactoredComoments.residual_sweep:
        moments, lost = _merged(kernel, lanes, rough)
    else:
        moments = _merged(kernel, lanes, rough)
        lost = moments.lost_digits(rough.centre, moments.count if rows is None else rows)
    return moments, lost.any(tuple(range(1, lost.ndim)))


@jit_with(donated=(0,))
def _factorised(moments: FactoredComoments, rows: int | None) -> tuple[Moments, Array]:
    moments, weak = moments.factorised(counts_rows=rows is None)
    return moments, weak.any(tuple(range(1, weak.ndim)))
