"""Host columns, cut into windows of one size so that no row count compiles anew."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from bayesjax._core.devices import usable_cores
from bayesjax._core.precision import float_type
from bayesjax.statistics.runs import Runs
from bayesjax.statistics.window import Window

_CPU_CHUNK = 2**20
_ACCELERATOR_CHUNK = 2**22
_CPU_BLOCK = 2**14
_SORTED_CHUNK, _SORTED_BLOCK = 2**19, 2**15
_MIN_CHUNK_ROWS = 8
_MAX_LANES = 4
_MAX_LANE_ROWS = 2**31 - 1  # what a 32-bit count can hold


def row_width(columns: dict[str, Any]) -> int:
    """How many values a row has in its widest column."""
    return max(1, *(math.prod(column.shape[1:]) for column in columns.values()))


class Chunk(NamedTuple):
    """Windows on the columns (scalars stay as they are), and how many of their rows are real."""

    windows: dict[str, Any]
    rows: Any

    def read(self, first: Any, count: int) -> dict[str, Any]:
        """Inside a kernel: `count` rows of every column, from row `first`."""
        return {
            name: window.read(first, count) if isinstance(window, Window) else window
            for name, window in self.windows.items()
        }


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
        self.most_lanes = min(_MAX_LANES, usable_cores()) if self.on_cpu else 1
        width = row_width(columns)
        chunk = _CPU_CHUNK if self.on_cpu else _ACCELERATOR_CHUNK
        # Float32 sums stay accurate only if the running table takes few additions.
        block = _CPU_BLOCK if self.on_cpu and float_type() == np.float64 else chunk
        if runs and self.on_cpu:
            chunk, block = _SORTED_CHUNK, _SORTED_BLOCK
        self.block_rows = math.ceil(max(1, block // width) / self.run) * self.run
        blocks = math.ceil(max(_MIN_CHUNK_ROWS, chunk // width) / self.block_rows)
        self._chunk_rows = blocks * self.block_rows

    def lanes(self, groups: int) -> list[range]:
        """The first row of each chunk, shared out among threads.

        XLA scatters on one core, so each lane fills a table of its own, which must earn the
        cost of being cleared and merged.
        """
        starts = range(0, self.rows, self._chunk_rows)
        useful = min(self.most_lanes, self.rows // self._chunk_rows, self.rows // (2 * groups))
        needed = math.ceil(self.rows / (_MAX_LANE_ROWS - self._chunk_rows))
        count = max(1, needed, useful)
        return [starts[lane::count] for lane in range(count)]

    def at(self, start: int, wanted: np.ndarray | None = None) -> Chunk:
        """The chunk from row `start`. It may leave out the rows of groups that are not `wanted`."""
        rows = slice(start, start + self._chunk_rows)
        if self._runs:
            part = self._select(self.columns, self._runs.order[rows]) | {
                "mask": self._runs.real[rows]
            }
        else:
            part = self._select(self.columns, rows)
        if wanted is not None and part["groups"].ndim:
            with np.errstate(invalid="ignore"):  # a masked id may be NaN
                ids = part["groups"].astype(np.intp, copy=False)
            picked = np.flatnonzero(wanted.take(ids, mode="clip"))
            if len(picked) < len(ids) // 4:
                part = self._select(part, picked)
        windows = {k: Window.over(c, self._chunk_rows) if c.ndim else c for k, c in part.items()}
        return Chunk(windows, np.int32(len(part["x"])))

    def kept(self, starts: range) -> int:
        """How many values of these chunks the mask keeps."""
        mask = np.broadcast_to(self.columns.get("mask", True), self.columns["x"].shape)
        parts = [mask[start : start + self._chunk_rows] for start in starts]
        return sum(map(np.count_nonzero if "mask" in self.columns else np.size, parts))

    def has_crowded_group(self) -> bool:
        """Whether a sample shows a group with more than about one row in 5,000."""
        ids = np.atleast_1d(self.columns.get("groups", 0))[:: max(1, self.rows // 2**14)]
        return len(ids) == 1 or bool(np.unique(ids, return_counts=True)[1].max() > 5)

    @staticmethod
    def _select(columns: dict[str, np.ndarray], rows: Any) -> dict[str, np.ndarray]:
        def select(column: np.ndarray) -> np.ndarray:
            quick = column.flags.c_contiguous and not isinstance(rows, slice)
            return column.take(rows, 0) if quick else column[rows]

        return {name: select(column) if column.ndim else column for name, column in columns.items()}
