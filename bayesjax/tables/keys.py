"""The keys of a table, each with the position at which it first arrived."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from bayesjax.frames import Frame, Index, Labels, Vocabulary


class Keys:
    """Each column numbers its own labels, and an index numbers their pairs, a column at a time."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._columns = [Vocabulary(name) for name in names]
        self._pairs = [Index() for _ in names[1:]]

    @classmethod
    def restored(cls, names: Sequence[str], columns: list[Labels]) -> Self:
        """The keys whose `labels()` are these."""
        keys, codes = cls(names), columns[0].codes
        if len(names) == 1 and codes is not None:
            # A batch numbers its null last, so the first one ends there.
            keys.add([columns[0].take(np.arange(codes.argmin() + 1))])
        keys.add(columns)
        return keys

    def __len__(self) -> int:
        return (self._pairs or self._columns)[-1].size

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._columns = [column.copy() for column in self._columns]
        twin._pairs = copy.deepcopy(self._pairs)
        return twin

    def read(self, frame: Frame) -> list[Labels]:
        """The key columns of a frame."""
        return [_exact(name, frame.labels(name)) for name in self.names]

    def find(self, columns: list[Labels]) -> np.ndarray:
        """The position of each row's key, or −1 for one that is new."""
        ids, *others = map(Vocabulary.find, self._columns, columns, strict=True)
        for pairs, other in zip(self._pairs, others, strict=True):
            ids = pairs.find(_paired(ids, other))
        return ids

    def add(self, columns: list[Labels]) -> np.ndarray:
        """The position of each row's key, after adding those that are new."""
        ids, *others = map(Vocabulary.add, self._columns, columns, strict=True)
        for pairs, other in zip(self._pairs, others, strict=True):
            ids = pairs.add(_paired(ids, other))
        return ids

    def labels(self, positions: np.ndarray | None = None) -> list[Labels]:
        """The columns of the keys at these positions, or of all."""
        ids, found = positions, []
        for pairs, column in zip(self._pairs[::-1], self._columns[::-1], strict=False):
            tokens = pairs.tokens if ids is None else pairs.tokens[ids]
            found.append(column.labels(tokens & 0xFFFFFFFF))
            ids = tokens >> 32
        return [self._columns[0].labels(ids), *found[::-1]]


def _paired(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Negative, as no pair that was added is, if either id is."""
    return left.astype(np.int64) << 32 | right


def _exact(name: str, labels: Labels) -> Labels:
    values = labels.values
    if values.dtype.kind == "f":
        large = (abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)) & np.isfinite(values)
        if large.any():
            raise ValueError(
                f"Column {name!r} holds the key {values[large.argmax()]:.0f} as {values.dtype}, "
                "which is too coarse to tell such ids apart. Read the column as integers (in "
                'pandas, "Int64" allows nulls) or as text.'
            )
    return labels
