"""What a table knows of each key. This is the one part of it that changes in place."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from bayesjax._core.devices import fetched
from bayesjax._core.precision import float_type
from bayesjax.frames import Frame, Labels, Source, naming_sources
from bayesjax.models import Model
from bayesjax.models.categorical import counter
from bayesjax.statistics.pieces import roomy_length, with_room
from bayesjax.tables.keys import Keys
from bayesjax.tables.pieces import in_pieces, rows_of

_SPARSE = 8
"""A batch with this many times fewer rows than the table has keys visits only its own keys."""


class Sums(NamedTuple):
    """NumPy arrays with a row for each key.

    Attributes:
        stats: None until a row has been used.
        rows: how many were used, or once they have weights their total weight.
        missing: how many were skipped.
    """

    stats: Any
    rows: np.ndarray
    missing: np.ndarray


class Ledger:
    """Keys, and their sums in arrays that have room to grow. A call that raises changes nothing."""

    def __init__(self, keys: Keys, sums: Sums | None = None) -> None:
        self.keys = keys
        self._sums = sums or Sums(None, np.zeros(0, np.int64), np.zeros(0, np.int64))

    @property
    def sums(self) -> Sums:
        return rows_of(self._sums, slice(len(self.keys)))

    def copy(self) -> Self:
        return type(self)(self.keys.copy(), jax.tree.map(np.copy, self.sums))

    def statistics_at(self, positions: np.ndarray) -> Any:
        """A copy of these keys' statistics, which at position −1 are empty."""
        unseen = np.flatnonzero(positions < 0)

        def gathered(array: np.ndarray) -> np.ndarray:
            rows = array.take(positions, 0, mode="clip")
            rows[unseen] = 0
            return rows

        return jax.tree.map(gathered, self._sums.stats)

    def add_rows(
        self, model: Model, frame: Frame, sources: Mapping[str, Source], place: str
    ) -> None:
        """Adds a batch. `place` says which, for an error."""
        columns, missing = frame.arguments(sources)

        def summed(ids: np.ndarray, size: int) -> Sums:
            stats, weights = None, columns.get("weights")
            if len(ids) and (missing is None or not missing.all()):
                kept, room = None if missing is None else ~missing, roomy_length(Ledger, size)
                with naming_sources(sources, place):
                    stats = model.statistics(**columns, groups=ids, num_groups=room, mask=kept)
                stats = rows_of(fetched(stats), slice(size))
            skipped = np.bincount(ids[:0] if missing is None else ids[missing], minlength=size)
            if weights is None:
                return Sums(stats, _occurrences(ids, size) - skipped, skipped)
            weights = np.broadcast_to(
                weights if missing is None else np.where(missing, 0, weights), ids.shape
            )
            return Sums(stats, np.bincount(ids, weights, size), skipped)

        self._add(model, self.keys.read(frame), summed)

    def add_ledger(self, model: Model, other: Self) -> None:
        """Adds all that another knows."""

        def placed(ids: np.ndarray, size: int) -> Sums:
            def spread(array: np.ndarray) -> np.ndarray:
                rows = np.zeros((size, *array.shape[1:]), array.dtype)
                rows[ids] = array
                return rows

            return jax.tree.map(spread, other.sums)

        self._add(model, other.keys.labels(), placed)

    def _add(
        self, model: Model, columns: list[Labels], summed: Callable[[np.ndarray, int], Sums]
    ) -> None:
        """`summed(ids, size)` gives the batch's sums, with each row in the group of its id."""
        known, fresh = len(self.keys), Keys(self.keys.names)
        if known:
            ids = self.keys.find(columns)
            if len(new := np.flatnonzero(ids < 0)):
                ids[new] = known + fresh.add([column.take(new) for column in columns])
        else:
            ids = fresh.add(columns)
        size = known + len(fresh)
        touched: Any = slice(size)
        if len(ids) * _SPARSE < size:
            touched, ids = np.unique(ids, return_inverse=True)
        batch = summed(ids, size if isinstance(touched, slice) else len(touched))

        sums = self._with_room(size, batch)
        if (stats := batch.stats) is not None:
            if self._sums.stats is not None:
                stats = in_pieces(
                    lambda pair: operator.add(*pair), (rows_of(sums.stats, touched), stats)
                )
            model.check_statistics(stats)

        if not known:
            self.keys = fresh
        elif len(fresh):
            self.keys.add(fresh.labels())
        if stats is not None:
            jax.tree.map(
                lambda array, rows: operator.setitem(array, touched, rows), sums.stats, stats
            )
        sums.rows[touched] += batch.rows
        sums.missing[touched] += batch.missing
        self._sums = sums

    def _with_room(self, size: int, batch: Sums) -> Sums:
        stats, rows, missing = self._sums
        stats = rows_of(batch.stats, slice(0)) if stats is None else stats
        rows = rows.astype(np.result_type(rows, batch.rows), copy=False)
        return jax.tree.map(lambda array: with_room(array, size), Sums(stats, rows, missing))


def _occurrences(ids: np.ndarray, size: int) -> np.ndarray:
    """`np.bincount(ids)`, which the reduction of labels does in half the time."""
    if len(ids) < 2**16 or float_type() != np.float64:
        return np.bincount(ids, minlength=size)
    counts = counter(roomy_length(Ledger, size)).statistics(ids, axis=0).counts
    return np.asarray(counts)[:size].astype(np.int64)
