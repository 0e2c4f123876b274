"""The distinct values of a column of keys, numbered as they arrive."""

import copy
import functools
import itertools
from typing import Self

import numpy as np

from bayesjax.frames.index import Index
from bayesjax.frames.labels import Labels
from bayesjax.statistics.pieces import with_room


class Vocabulary:
    """Gives each distinct label, and the null, an id from 0 that never changes.

    Labels of different types match if they are of one kind and exactly equal.

    Attributes:
        size: how many ids there are.
        null: the id of the null, or −1.
    """

    def __init__(self, name: str) -> None:
        self.name, self.size, self.null = name, 0, -1
        self._example = Labels(np.empty(0))
        self._values = np.empty(0)
        # Values are hashed only when a search needs it.
        self._objects: dict[object, int] = {}
        self._hashed = 0

    def copy(self) -> Self:
        """A copy that can grow without changing this one."""
        twin = copy.copy(self)
        twin._values, twin._objects = self._values.copy(), self._objects.copy()
        if self._is_indexed:
            twin._index = copy.deepcopy(self._index)
        return twin

    @functools.cached_property
    def _index(self) -> Index:
        """Of values that are not objects."""
        index, tokens = Index(), _bits(self._values[: self.size])
        index.add(tokens[: max(self.null, 0)])
        if self.null >= 0:
            index.skip()
        index.add(tokens[self.null + 1 :])
        return index

    @property
    def _is_indexed(self) -> bool:
        return "_index" in vars(self)

    def labels(self, ids: np.ndarray | None = None) -> Labels:
        """The labels with these ids, or all of them in order."""
        values, zone = self._values[: self.size], self._example.zone
        if self.null >= 0:
            ids = np.arange(self.size) if ids is None else ids
            values = np.delete(values, self.null)
            ids = np.where(ids == self.null, -1, ids - (ids > self.null))
        return Labels(values, ids, zone, distinct=True, declared=ids is not None)

    def find(self, labels: Labels) -> np.ndarray:
        """The id of each row's label, or −1 for one that was never added."""
        self._require_kind(labels)
        if labels.kind is None or self._example.kind is None:
            return labels.by_row(np.full(len(labels.values), -1, np.int32), self.null)
        values, exact = _cast(labels.values, self._values.dtype)
        ids = self._looked_up(values) if values.dtype == object else self._index.find(_bits(values))
        return labels.by_row(ids if exact.all() else np.where(exact, ids, -1), self.null)

    def add(self, labels: Labels) -> np.ndarray:
        """The id of each row's label, after adding those that are new."""
        self._require_kind(labels)
        labels = labels.used()
        ids = np.empty(0, np.int32)
        if labels.kind is not None:
            ids = self._append(self._in_common_type(labels), labels.distinct)
        if self.null < 0 and labels.codes is not None and labels.codes.min(initial=0) < 0:
            if self._is_indexed:
                self._index.skip()
            self.null, self.size = self.size, self.size + 1
            self._values = with_room(self._values, self.size)
        if labels.codes is not None and self.null < 0 and np.array_equal(ids, np.arange(len(ids))):
            return labels.codes.astype(np.int32, copy=False)
        return labels.by_row(ids, self.null)

    def _append(self, values: np.ndarray, distinct: bool) -> np.ndarray:
        if distinct and not self.size:
            ids, new = np.arange(len(values), dtype=np.int32), values
        elif values.dtype != object:
            ids = self._index.add(_bits(values))
            new = _from_bits(self._index.tokens[self.size :], values.dtype)
        else:
            ids = self._looked_up(values)
            absent = ids < 0
            new = values[absent]
            if distinct:
                ids[absent] = np.arange(self.size, self.size + len(new))
            else:
                fresh: dict[object, int] = {}
                ids[absent] = [fresh.setdefault(value, self.size + len(fresh)) for value in new]
                new = np.fromiter(fresh, object, len(fresh))
        self._values = with_room(self._values, self.size + len(new))
        self._values[self.size : self.size + len(new)] = new
        self.size += len(new)
        return ids

    def _looked_up(self, values: np.ndarray) -> np.ndarray:
        waiting = zip(self._values[self._hashed : self.size], itertools.count(self._hashed))
        self._objects.update(pair for pair in waiting if pair[1] != self.null)
        self._hashed = self.size
        return np.fromiter(map(self._objects.get, values, itertools.repeat(-1)), np.int32)

    def _in_common_type(self, labels: Labels) -> np.ndarray:
        """The new values, in a type that holds them and the old ones exactly."""
        if self._example.kind is None:
            self._example = Labels(labels.values[:1].copy(), zone=labels.zone)
            self._values = np.zeros(self.size, labels.values.dtype)
        values, exact = _cast(labels.values, self._values.dtype)
        if exact.all():
            return values
        old, new = self._values[: self.size], labels.values
        for dtype in (new.dtype, np.result_type(old, new), np.dtype(object)):
            (held, fits), (values, exact) = _cast(old, dtype), _cast(new, dtype)
            if fits.all() and exact.all():
                break
        if dtype.kind == "O" and "f" in (old.dtype.kind, new.dtype.kind):
            raise TypeError(
                f"Column {self.name!r} held {old.dtype} keys and now holds {new.dtype} ones, and "
                "neither type holds them all exactly. Convert the column to the earlier type."
            )
        self._values = held
        vars(self).pop("_index", None)
        return values

    def _require_kind(self, labels: Labels) -> None:
        if len({self._example.kind, labels.kind} - {None}) > 1:
            old, new = (
                f"{part.kind}, such as {part._replace(values=part.values[:1]).to_list()[0]!r}"
                for part in (self._example, labels)
            )
            raise TypeError(
                f"Column {self.name!r} held {old}, but now holds {new}. They would never match, "
                "so convert the column to the earlier type."
            )


def _cast(values: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """`values` in another type of the same kind, and where that changed nothing."""
    if values.dtype == dtype or dtype.kind == "O":
        return values.astype(dtype, copy=False), np.True_  # type: ignore[return-value]
    if values.dtype == object:
        limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
        number = int if dtype.kind in "iu" else float
        inside = (values >= number(limits.min)) & (values <= number(limits.max))
        cast = np.where(inside, values, 0).astype(dtype)
        return cast, cast.astype(object) == values
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        exact = cast.astype(values.dtype) == values
    # A round trip between signed and unsigned integers hides that they wrapped.
    return cast, exact if dtype.kind in "Mm" else exact & (cast == values)


def _bits(values: np.ndarray) -> np.ndarray:
    """Integers that are equal exactly where the values are. Adding 0 turns −0.0 into 0.0."""
    if values.dtype.kind == "f":
        return (values.astype(np.float64) + 0.0).view(np.int64)
    return values.astype(np.int64, copy=False)


def _from_bits(bits: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (bits.view(np.float64) if dtype.kind == "f" else bits).astype(dtype)
