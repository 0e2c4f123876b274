"""Reduces any number of host rows, in the memory of the groups plus a chunk.

With many groups the time goes into cache misses, one for each row and table. So sums lie side by
side in one table, labels are counted in bytes while they fit, and moments take a second sweep
only in the groups that need one.
"""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.checks import pad_axes
from bayesjax._core.devices import fetched, is_set
from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import float_type
from bayesjax.statistics.base import Statistics, Sweep
from bayesjax.statistics.block import Block
from bayesjax.statistics.chunks import Chunk, Chunks
from bayesjax.statistics.comoments import Comoments
from bayesjax.statistics.moments import Moments
from bayesjax.statistics.rows import Plan
from bayesjax.statistics.runs import runs_of

_MAX_REFINEMENTS = 4
_BYTE_COUNTS_FROM = 2**19
"""The number of counts from which a 32-bit table outgrows the cache."""

_CHUNKS_PER_BYTE_TABLE = 3

Tables: TypeAlias = dict[tuple[str, ...], Array]
"""Running sums, under the names of those that each array holds."""


class BadRowError(Exception):
    """Some row broke a rule. The caller finds out which."""


class _Lanes(NamedTuple):
    """The tables of the first `used` lanes. Repeats follow, so that any number compiles alike."""

    tables: list[Tables]
    used: int


class _Kernel(NamedTuple):
    """What the kernels of one sweep are compiled for."""

    plan: Plan
    sweep: Sweep
    block_rows: int
    run: int


def stream(plan: Plan, columns: dict[str, np.ndarray]) -> Statistics:
    """The statistics of `columns`, whose first axis is rows."""
    kind = plan.schema.statistics
    width = plan.schema.width if issubclass(kind, Comoments) else None
    chunks = Chunks(columns, runs_of(columns, plan.num_groups, width or 1))
    first, last = (_Kernel(plan, kind.sweeps[i], chunks.block_rows, chunks.run) for i in (0, -1))
    if not issubclass(kind, Moments):
        return _finish(first, _sweep(first, chunks), None)

    # Under weights, a group's count says nothing of how many rows it has.
    rows = None if columns.keys() <= {"x", "features", "groups", "mask"} else chunks.rows
    guess = kind.centred_near(_glance(plan, columns))
    lanes = _sweep(first, chunks, guess.centre)
    moments, doubtful = _finish_moments(first, lanes, guess, True, rows)
    for _ in range(_MAX_REFINEMENTS):
        del lanes
        wanted = fetched(doubtful)
        if not wanted.any():
            break
        by_group: Any = wanted.reshape(len(wanted), -1).any(1) if plan.num_groups else None
        lanes = _sweep(last, chunks, moments.centre, by_group)
        moments, doubtful = _finish_moments(last, lanes, moments, doubtful, rows)
    return moments


def _glance(plan: Plan, columns: dict[str, np.ndarray]) -> np.ndarray:
    """The values of a few rows, spread over all of them."""
    step = max(1, len(columns["x"]) // 63)
    rows = {k: c[::step] if c.ndim else c for k, c in columns.items() if k in plan.schema.columns}
    with np.errstate(all="ignore"):  # a masked row may hold anything
        return np.asarray(
            plan.schema.terms(**{k: np.asarray(c, float) for k, c in rows.items()})["value"]
        )


def _sweep(
    kernel: _Kernel, chunks: Chunks, centre: Any = None, wanted: np.ndarray | None = None
) -> _Lanes:
    """One pass over the rows, which gives the tables of each lane."""

    def add(tables: Tables, starts: range) -> Tables:
        for start in starts:
            tables, clean = _add_chunk(kernel, tables, chunks.at(start, wanted), centre)
            # Reading the flag waits for the kernel, so a lane has one chunk in flight.
            if not is_set(clean):
                raise BadRowError
        return tables

    def fill(starts: range) -> Tables:
        tables = _empty_tables(kernel, None, example, centre)
        bytes_pay = len(starts) > 1 and _suit_bytes(tables, chunks)
        while bytes_pay and len(starts) > 1:
            part = starts[:_CHUNKS_PER_BYTE_TABLE]
            narrow = add(_empty_tables(kernel, np.uint8, example, centre), part)
            tables, whole = _add_bytes(tables, narrow, chunks.kept(part))
            bytes_pay = is_set(whole)
            starts = starts[len(part) :] if bytes_pay else starts
        return add(tables, starts)

    example = chunks.at(chunks.rows)  # no rows, but the types and shapes of any chunk
    own, *others = chunks.lanes(max(1, kernel.plan.num_groups or 1))
    with ThreadPoolExecutor(len(others) + 1) as pool:
        results = pool.map(fill, others)
        tables = [fill(own), *results]
    return _Lanes(tables + tables[:1] * (chunks.most_lanes - len(tables)), len(tables))


def _suit_bytes(tables: Tables, chunks: Chunks) -> bool:
    """Whether these are large tables of counts that seem unlikely to pass 255."""
    large = all(t.dtype == np.int32 and t.size >= _BYTE_COUNTS_FROM for t in tables.values())
    return large and chunks.on_cpu and not chunks.has_crowded_group()


def _packed(block: Block, sweep: Sweep, centre: Array | None) -> dict[tuple[str, ...], Any]:
    summands = block.summands(sweep, centre)
    # Stacking the logarithms of log ν would stop them from vectorising.
    cheap = {name: term for name, term in summands.items() if name not in block.base_terms}
    scalars = tuple(k for k, term in cheap.items() if getattr(term, "shape", 0) == block.shape)
    if len(scalars) < 2 or block.schema.long_terms:
        return {(name,): term for name, term in summands.items()}
    others = {(name,): term for name, term in summands.items() if name not in scalars}
    return others | {scalars: jnp.stack([summands[name] for name in scalars], axis=-1)}


@jit_with(static=(0, 1))
def _empty_tables(kernel: _Kernel, dtype: Any, chunk: Chunk, centre: Any) -> Tables:
    block = Block(kernel.plan, chunk.read(0, 1))
    summands = _packed(block, kernel.sweep, centre)
    return {k: jnp.zeros_like(block.zeros(term), dtype) for k, term in summands.items()}


@jit_with(static=(0,), donated=(1,))
def _add_chunk(kernel: _Kernel, tables: Tables, chunk: Chunk, centre: Any) -> tuple[Tables, Array]:
    """Loops over the blocks that hold real rows, so that padding costs nothing."""
    plan, sweep, size, run = kernel

    def add_block(index: Array, carry: tuple[Tables, Array]) -> tuple[Tables, Array]:
        tables, clean = carry
        block = Block(plan, chunk.read(index * size, size), chunk.rows - index * size, run)
        summands = _packed(block, sweep, centre)
        if sweep is plan.schema.statistics.sweeps[0]:
            clean &= block.is_clean
        return {k: block.add(table, summands[k]) for k, table in tables.items()}, clean

    return lax.fori_loop(0, (chunk.rows + size - 1) // size, add_block, (tables, jnp.array(True)))


@jit_with(donated=(0,))
def _add_bytes(tables: Tables, narrow: Tables, rows: int) -> tuple[Tables, Array]:
    """Adds counts kept in bytes, unless one wrapped round, which their total would show."""
    whole = jnp.array([counts.sum(dtype=jnp.int32) == rows for counts in narrow.values()]).all()
    return {k: table + jnp.where(whole, narrow[k], 0) for k, table in tables.items()}, whole


@jit_with(static=(0,))
def _finish(kernel: _Kernel, lanes: _Lanes, previous: Any) -> Any:
    sums: dict[str, Array] = {}
    for names in lanes.tables[0]:
        parts = [jnp.where(i < lanes.used, lane[names], 0) for i, lane in enumerate(lanes.tables)]
        merge = jnp.maximum if names[0] in kernel.plan.schema.statistics.maxima else jnp.add
        table = functools.reduce(merge, (part.astype(float_type()) for part in parts))
        sums |= {k: table[..., i] if len(names) > 1 else table for i, k in enumerate(names)}
    return kernel.sweep.finish(kernel.plan.schema.statistics, sums, previous)


@jit_with(static=(0,))
def _finish_moments(
    kernel: _Kernel, lanes: _Lanes, previous: Moments, swept: Any, rows: int | None
) -> tuple[Moments, Array]:
    """New moments for the `swept` groups, and which of them are still in doubt."""
    moments = _finish(kernel, lanes, previous)
    if previous.count is not None:
        moments = jax.tree.map(
            lambda new, old: jnp.where(pad_axes(swept, new.ndim), new, old), moments, previous
        )
    return moments, swept & moments.lost_digits(
        previous.centre, moments.count if rows is None else rows
    )
