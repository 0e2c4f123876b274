"""A hash table of 64-bit integers in NumPy, whose cost follows the batch and not the table."""

from collections.abc import Callable

import numpy as np

from bayesjax._core.threads import in_threads
from bayesjax.statistics.pieces import with_room

_BLOCK, _LONGEST_PART = 2**16, 2**20
_SAMPLE = 1000
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MAX_SIZE = 2**31 - 1 - _LONGEST_PART


def _by_runs(number: Callable[[np.ndarray], np.ndarray], tokens: np.ndarray) -> np.ndarray:
    """`number(tokens)`. Where a sample shows sorted rows, each run of a token is looked up once."""
    step = len(tokens) // _SAMPLE
    if step < 8 or (tokens[1::step] == tokens[:-1:step]).mean() < 0.6:
        return number(tokens)
    starts = np.flatnonzero(np.append(True, tokens[1:] != tokens[:-1]))
    return number(tokens.take(starts)).repeat(np.diff(starts, append=len(tokens)))


class Index:
    """Numbers distinct int64 tokens from 0, in the order in which they first appear.

    While the tokens are small and not negative, each has its own slot and nothing is hashed.
    """

    def __init__(self) -> None:
        self.size = 0
        self._tokens = np.zeros(1, np.int64)
        self._slots = np.full(16, -1, np.int32)
        self._direct = True

    @property
    def tokens(self) -> np.ndarray:
        return self._tokens[: self.size]

    def find(self, tokens: np.ndarray) -> np.ndarray:
        """The number of each token, or −1 for one that was never added."""
        return _by_runs(self._find_in_threads, tokens)

    def _find_in_threads(self, tokens: np.ndarray) -> np.ndarray:
        if len(tokens) <= _BLOCK:
            return self._find(tokens)
        # The time goes into cache misses, which threads wait out side by side.
        blocks = np.split(tokens, range(_BLOCK, len(tokens), _BLOCK))
        return np.concatenate(in_threads(self._find, blocks))

    def add(self, tokens: np.ndarray) -> np.ndarray:
        """The number of each token, after adding those that are new."""
        return _by_runs(self._add, tokens)

    def _add(self, tokens: np.ndarray) -> np.ndarray:
        ids, start, step = np.empty(len(tokens), np.int32), 0, _BLOCK
        dense = max(4 * (self.size + min(len(tokens), 2**22)), 1024)
        while start < len(tokens):
            part = tokens[start : start + step]
            found = self._find_in_threads(part)
            if len(new := np.flatnonzero(found < 0)):
                found[new] = self._insert(part[new], dense)
            ids[start : start + step] = found
            start += step
            # Longer parts suit the threads, once few of their tokens are new.
            step = min(2 * step, _LONGEST_PART) if len(new) < 2 * _BLOCK else step
        return ids

    def skip(self) -> int:
        """Gives out a number that belongs to no token."""
        self._tokens = with_room(self._tokens, self.size + 1)
        self._tokens[self.size] = 0
        self.size += 1
        return self.size - 1

    def _home(self, tokens: np.ndarray) -> np.ndarray:
        if self._direct:
            return tokens.copy()
        mixed = tokens.view(np.uint64) * _GOLDEN
        mixed ^= mixed >> 32
        mixed *= _GOLDEN
        mixed >>= 65 - len(self._slots).bit_length()
        return mixed.view(np.int64)

    def _find(self, tokens: np.ndarray) -> np.ndarray:
        if self._direct:
            ids = self._slots.take(tokens, mode="clip")
            ids[tokens.view(np.uint64) >= len(self._slots)] = -1
            return ids
        places = self._home(tokens)
        ids = self._slots.take(places)
        pending = np.flatnonzero((self._tokens.take(ids) != tokens) & (ids >= 0))
        places = places[pending]
        while len(pending):
            places += 1
            ids[pending] = found = self._slots.take(places, mode="wrap")
            taken = (self._tokens.take(found) != tokens[pending]) & (found >= 0)
            pending, places = pending[taken], places[taken]
        return ids

    def _insert(self, tokens: np.ndarray, dense: int) -> np.ndarray:
        """Numbers tokens that are all absent, but may repeat."""
        if self.size > _MAX_SIZE:
            raise ValueError(f"There are more distinct keys than the limit of {_MAX_SIZE:,}.")
        self._make_room(tokens, dense)
        trial = np.arange(self.size, self.size + len(tokens), dtype=np.int32)
        self._tokens[self.size : self.size + len(tokens)] = tokens
        places = self._claim(trial)
        owners = self._slots.take(places)
        first = owners == trial
        ids = (first.cumsum(dtype=np.int32) + (self.size - 1)).take(owners - self.size)
        self._slots[places] = ids
        distinct = tokens[first]
        self._tokens[self.size : self.size + len(distinct)] = distinct
        self.size += len(distinct)
        return ids

    def _make_room(self, tokens: np.ndarray, dense: int) -> None:
        self._tokens = with_room(self._tokens, self.size + len(tokens))
        span = int(tokens.view(np.uint64).max()) + 1
        direct = self._direct and span <= max(dense, len(self._slots))
        needed = span if direct else 3 * (self.size + len(tokens))
        if needed > len(self._slots) or direct != self._direct:
            held = self._slots[self._slots >= 0]
            self._slots = np.full(1 << needed.bit_length(), -1, np.int32)
            self._direct = direct
            for start in range(0, len(held), _BLOCK):
                self._claim(held[start : start + _BLOCK])

    def _claim(self, ids: np.ndarray) -> np.ndarray:
        """Gives each distinct token of `ids` a slot, which holds the first of them."""
        tokens = self._tokens.take(ids)
        places, pending = self._home(tokens), np.arange(len(ids))[::-1]
        while len(pending):
            at = places[pending]
            free = self._slots.take(at) < 0
            self._slots[at[free]] = ids[pending[free]]  # backwards, as the last write stays
            pending = pending[self._tokens.take(self._slots.take(at)) != tokens[pending]]
            places[pending] = (places[pending] + 1) % len(self._slots)
        return places
