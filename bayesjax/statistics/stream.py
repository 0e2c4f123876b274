"""Reduces any number of rows with kernels of one size, in the memory of the groups plus a chunk.

Each kernel loops over as many cache-sized blocks of its chunk as hold real rows, so padding
costs nothing and no row count compiles anew. XLA scatters on one core, so on a CPU the rows are
shared out among lanes: threads that each fill a table of their own.
"""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.precision import float_type
from bayesjax.statistics.base import Statistics, Sweep
from bayesjax.statistics.block import Block
from bayesjax.statistics.rows import Plan
from bayesjax.statistics.window import Window

_CPU_CHUNK = 2**18
_ACCELERATOR_CHUNK = 2**22
_CPU_BLOCK = 2**12
_MIN_CHUNK_ROWS = 8
_MAX_LANES = 4
_MAX_LANE_ROWS = 2**31 - 1  # what a 32-bit count can hold

Tables: TypeAlias = dict[tuple[str, ...], Array]
"""Running sums. Those under one key lie side by side, so that a row misses the cache once."""


def stream(plan: Plan, columns: dict[str, np.ndarray]) -> tuple[Statistics, bool]:
    """The statistics of `columns`, whose rows come first, and whether every row was valid."""
    chunks = _Chunks(columns)
    statistics = None
    for sweep in plan.schema.statistics.sweeps:
        centre = getattr(statistics, "centre", None)
        tables, clean = _sweep(plan, sweep, chunks, centre)
        statistics = _finish(plan, sweep, tables, statistics)
        if not clean:
            break
    assert statistics is not None
    return statistics, clean


class _Chunks:
    """Host columns, cut into windows of one size."""

    def __init__(self, columns: dict[str, np.ndarray]) -> None:
        self.columns = columns
        self.rows = len(columns["x"])
        self.on_cpu = jax.default_backend() == "cpu"
        width = max(1, math.prod(columns["x"].shape[1:]))
        chunk = _CPU_CHUNK if self.on_cpu else _ACCELERATOR_CHUNK
        # Float32 sums stay accurate only if the running table takes few additions.
        block = _CPU_BLOCK if self.on_cpu and float_type() == np.float64 else chunk
        self.block_rows = max(1, block // width)
        self.chunk_rows = (
            -(-max(_MIN_CHUNK_ROWS, chunk // width) // self.block_rows) * self.block_rows
        )
        self.starts = range(0, self.rows, self.chunk_rows)

    def at(self, start: int) -> tuple[dict[str, Any], np.int32]:
        """The chunk from row `start`, and how many real rows it has."""
        stop = min(start + self.chunk_rows, self.rows)
        windows = {
            name: Window.over(column[start:stop], self.chunk_rows) if column.ndim else column
            for name, column in self.columns.items()
        }
        return windows, np.int32(stop - start)

    def lanes(self, groups: int) -> list[range]:
        """The chunks of each lane. A further table must pay for being cleared and merged."""
        useful = min(
            _MAX_LANES, os.cpu_count() or 1, len(self.starts) // 2, self.rows // groups // 2
        )
        needed = -(-self.rows // (_MAX_LANE_ROWS - self.chunk_rows))
        count = max(1, needed, useful if self.on_cpu else 1)
        return [self.starts[lane::count] for lane in range(count)]


def _sweep(plan: Plan, sweep: Sweep, chunks: _Chunks, centre: Any) -> tuple[list[Tables], bool]:
    def fill(starts: range) -> tuple[Tables, bool]:
        tables = None
        for start in starts:
            chunk = chunks.at(start)
            if tables is None:
                tables = _empty_tables(plan, sweep, chunk[0], centre)
            tables, clean = _add_chunk(plan, sweep, chunks.block_rows, tables, *chunk, centre)
            # Reading the flag also waits for the kernel, so one chunk is in flight at a time.
            if not np.asarray(clean):
                return tables, False
        assert tables is not None
        return tables, True

    results = _in_threads(fill, chunks.lanes(max(1, plan.num_groups or 1)))
    return [tables for tables, _ in results], all(clean for _, clean in results)


def _in_threads(function: Callable[[range], Any], lanes: list[range]) -> list[Any]:
    with ThreadPoolExecutor(len(lanes)) as pool:
        others = pool.map(function, lanes[1:])
        return [function(lanes[0]), *others]


def _read(windows: dict[str, Any], first: Array | int, count: int) -> dict[str, Array]:
    return {k: w.read(first, count) if isinstance(w, Window) else w for k, w in windows.items()}


def _packed(block: Block, sweep: Sweep, centre: Array | None) -> dict[tuple[str, ...], Any]:
    summands = block.summands(sweep, centre)
    scalars = tuple(
        k for k, term in summands.items() if getattr(term, "shape", None) == block.shape
    )
    if len(scalars) < 2:
        return {(name,): term for name, term in summands.items()}
    others = {(name,): term for name, term in summands.items() if name not in scalars}
    return others | {scalars: jnp.stack([summands[name] for name in scalars], axis=-1)}


@functools.partial(jax.jit, static_argnums=(0, 1))
def _empty_tables(plan: Plan, sweep: Sweep, windows: dict[str, Any], centre: Any) -> Tables:
    block = Block(plan, _read(windows, 0, 1))
    return {names: block.zeros(term) for names, term in _packed(block, sweep, centre).items()}


@functools.partial(jax.jit, static_argnums=(0, 1, 2), donate_argnums=3)
def _add_chunk(
    plan: Plan,
    sweep: Sweep,
    block_rows: int,
    tables: Tables,
    windows: dict[str, Any],
    rows: Array,
    centre: Any,
) -> tuple[Tables, Array]:
    def add_block(index: Array, carry: tuple[Tables, Array]) -> tuple[Tables, Array]:
        tables, clean = carry
        first = index * block_rows
        block = Block(plan, _read(windows, first, block_rows), rows - first)
        summands = _packed(block, sweep, centre)
        tables = {names: block.add(table, summands[names]) for names, table in tables.items()}
        return tables, clean & block.is_clean if centre is None else clean

    return lax.fori_loop(0, (rows + block_rows - 1) // block_rows, add_block, (tables, True))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _finish(plan: Plan, sweep: Sweep, lanes: list[Tables], previous: Any) -> Statistics:
    sums: dict[str, Array] = {}
    for names in lanes[0]:
        table = functools.reduce(jnp.add, (lane[names].astype(float_type()) for lane in lanes))
        sums |= {k: table[..., i] if len(names) > 1 else table for i, k in enumerate(names)}
    return sweep.finish(plan.schema.statistics, sums, previous)
