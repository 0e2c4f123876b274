"""Host columns, cut into windows of one size so that no row count compiles anew."""

import copy
import itertools
import math
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import lax

from bayesjax._core.precision import float_type
from bayesjax._core.threads import useful_threads
from bayesjax.statistics.runs import Runs
from bayesjax.statistics.window import Window

_CPU_BLOCK, _SHORT_CHUNK, _CPU_CHUNK, _ACCELERATOR_CHUNK = 2**14, 2**18, 2**20, 2**22
_SORTED_CHUNK, _SORTED_BLOCK = 2**19, 2**15
_MIN_CHUNK_ROWS = 8
_CHUNKS_PER_LANE = 2
_MAX_LANE_ROWS = 2**31 - 1  # what a 32-bit count can hold


def row_width(columns: dict[str, Any]) -> int:
    """How many values a row has in its widest column."""
    return max(1, *(math.prod(column.shape[1:]) for column in columns.values()))


def cpu_block_rows(columns: dict[str, Any]) -> int | None:
    """How many rows fit in the cache. It is None where they are better taken all at once."""
    # Float32 sums stay accurate only if the running table takes few additions.
    suits = jax.default_backend() == "cpu" and float_type() == np.float64
    return max(1, _CPU_BLOCK // row_width(columns)) if suits else None


class Chunk(NamedTuple):
    """Columns, or windows on them, whose rows from `first` to `stop` are real. Scalars stay."""

    columns: dict[str, Any]
    first: Any
    stop: Any

    @property
    def length(self) -> int:
        return self.columns["x"].shape[0]

    def read(self, first: Any, count: int) -> dict[str, Any]:
        """Inside a kernel: `count` rows of every column, from row `first`."""

        def read(column: Any) -> Any:
            if isinstance(column, Window):
                return column.read(first, count)
            return lax.dynamic_slice_in_dim(column, first, count) if column.ndim else column

        return {name: read(column) for name, column in self.columns.items()}


class Chunks:
    """Columns whose first axis is rows.

    Attributes:
        block_rows: how many rows a kernel takes at a time. On a CPU they fit in the cache.
        run: how many rows in a row are known to share a group.
    """

    def __init__(self, columns: dict[str, np.ndarray], runs: Runs | None = None) -> None:
        """With `runs`, the rows are read in their order."""
        self.columns, self._runs = columns, runs
        self.rows, self.run = (len(runs.order), runs.length) if runs else (len(columns["x"]), 1)
        self.on_cpu = jax.default_backend() == "cpu"
        self.most_lanes = useful_threads() if self.on_cpu else 1
        chunk, block = self._preferred_rows()
        self.block_rows = math.ceil(max(1, block) / self.run) * self.run
        blocks = math.ceil(max(_MIN_CHUNK_ROWS, chunk) / self.block_rows)
        self.chunk_rows = blocks * self.block_rows
        self._among: tuple[np.ndarray, np.ndarray] | None = None

    def _preferred_rows(self) -> tuple[int, int]:
        """Of a chunk and of a block."""
        width, block = row_width(self.columns), cpu_block_rows(self.columns)
        if self._runs and self.on_cpu:
            return _SORTED_CHUNK // width, _SORTED_BLOCK // width
        chunk = _CPU_CHUNK if self.on_cpu else _ACCELERATOR_CHUNK
        if block is None:
            return chunk // width, chunk // width
        short = self.rows * width < 4 * chunk  # columns shorter than a chunk are copied
        return (_SHORT_CHUNK if short else chunk) // width, block

    def among(self, groups: np.ndarray, num_groups: int) -> Self:
        """Only the rows of these groups, which are numbered anew from 0."""
        wanted, numbers = np.zeros(num_groups, bool), np.empty(num_groups, np.int32)
        wanted[groups], numbers[groups] = True, np.arange(len(groups))
        fewer = copy.copy(self)
        fewer._among = wanted, numbers
        return fewer

    def lanes(self, groups: int) -> list[list[slice]]:
        """The rows of each chunk, shared out evenly among threads.

        XLA scatters on one core, so each lane fills a table of its own, which must earn the
        cost of being cleared and merged.
        """
        blocks, step = math.ceil(self.rows / self.block_rows), self.chunk_rows
        useful = min(self.most_lanes, self.rows // max(_CHUNKS_PER_LANE * step, 2 * groups))
        count = max(1, useful, math.ceil(self.rows / (_MAX_LANE_ROWS - step)))
        ends = [min(blocks * i // count * self.block_rows, self.rows) for i in range(count + 1)]
        return [
            [slice(start, min(start + step, last)) for start in range(first, last, step)]
            for first, last in itertools.pairwise(ends)
        ]

    def at(self, rows: slice) -> Chunk:
        """The chunk of these rows."""
        first, count = 0, rows.stop - rows.start
        if self._runs:
            part = _select(self.columns, self._runs.order[rows]) | {"mask": self._runs.real[rows]}
        elif self._among or self.rows < self.chunk_rows or not self._is_lendable:
            part = _select(self.columns, rows)
        else:
            # A window that lies wholly within the columns needs no copy.
            start = min(rows.start, self.rows - self.chunk_rows)
            part = _select(self.columns, slice(start, start + self.chunk_rows))
            first = rows.start - start
        if self._among:
            part = _picked(part, *self._among)
            count = len(part["groups"])
        windows = {k: Window.over(c, self.chunk_rows) if c.ndim else c for k, c in part.items()}
        return Chunk(windows, np.int32(first), np.int32(first + count))

    @property
    def _is_lendable(self) -> bool:
        return self.on_cpu and all(column.flags.c_contiguous for column in self.columns.values())

    def kept(self, parts: list[slice]) -> int:
        """How many values of these rows the mask keeps."""
        mask = np.broadcast_to(self.columns.get("mask", True), self.columns["x"].shape)
        count: Any = np.count_nonzero if "mask" in self.columns else np.size
        return sum(count(mask[part]) for part in parts)

    def has_crowded_group(self) -> bool:
        """Whether a sample shows a group with more than about one row in 5,000."""
        ids = np.atleast_1d(self.columns.get("groups", 0))[:: max(1, self.rows // 2**14)]
        return len(ids) == 1 or bool(np.unique(ids, return_counts=True)[1].max() > 5)


def _picked(columns: dict[str, Any], wanted: np.ndarray, numbers: np.ndarray) -> dict[str, Any]:
    """The rows of the `wanted` groups, under their new `numbers`."""
    with np.errstate(invalid="ignore"):  # a masked id may be NaN
        ids = columns["groups"].astype(np.intp, copy=False)
    rows = np.flatnonzero(wanted.take(ids, mode="clip"))
    return _select(columns, rows) | {"groups": numbers.take(ids.take(rows), mode="clip")}


def _select(columns: dict[str, np.ndarray], rows: Any) -> dict[str, np.ndarray]:
    def select(column: np.ndarray) -> np.ndarray:
        quick = column.flags.c_contiguous and not isinstance(rows, slice)
        return column.take(rows, 0) if quick else column[rows]

    return {name: select(column) if column.ndim else column for name, column in columns.items()}
