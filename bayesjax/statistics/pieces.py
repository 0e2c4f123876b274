"""Host arrays in lengths that recur, so that data of a similar size compile nothing."""

import collections
from collections.abc import Hashable, Iterator
from typing import Any

import jax
import numpy as np

_SHORTEST = 32
_lengths_in_use: dict[Hashable, set[int]] = collections.defaultdict(set)


def roomy_length(purpose: Hashable, length: int) -> int:
    """A length to pad to: one that this purpose has used before, or else one with room to grow."""
    used = _lengths_in_use[purpose]
    fitting = [size for size in tuple(used) if length <= size <= 4 * max(length, _SHORTEST)]
    if fitting:
        return min(fitting)
    size = max(_SHORTEST, 1 << (length * 5 // 4).bit_length())
    used.add(size)
    return size


def roomy_places(purpose: Hashable, places: np.ndarray, end: int) -> np.ndarray:
    """`places` in a `roomy_length`, padded with `end`, which lies past the last row."""
    longer = np.full(min(roomy_length(purpose, len(places)), end), end, np.int32)
    longer[: len(places)] = places
    return longer


def padded(values: np.ndarray, length: int, mode: Any = "constant") -> np.ndarray:
    """Rows of zeros appended, or with mode "edge" copies of the last row."""
    if len(values) == length:
        return values
    longer = np.zeros((length, *values.shape[1:]), values.dtype)
    longer[: len(values)] = values
    if mode == "edge":
        longer[len(values) :] = values[-1]
    return longer


def with_room(array: np.ndarray, rows: int) -> np.ndarray:
    """`array` if it has `rows` rows, or else a padded copy that has room to grow."""
    return array if rows <= len(array) else padded(array, max(rows, len(array) * 3 // 2))


def pieces(tree: Any, rows: int, length: int, mode: Any = "constant") -> Iterator[Any]:
    """Views of `length` rows of every array. Only the last is padded, and so copied."""
    for start in range(0, rows, length):
        yield jax.tree.map(lambda x, at=start: padded(x[at : at + length], length, mode), tree)
