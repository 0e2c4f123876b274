"""Compression of many groups to their distinct values."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from bayesjax._core.arrays import AnyArray, is_traced

_MIN_LENGTH = 256


class Tally(NamedTuple):
    """Stands for a long sum: Σ weight · f(column, value), for any f that vanishes at value 0.

    A million groups of counts hold a few thousand distinct values, so a sum of log Γ over them
    shrinks as much. Lengths are padded with zeros, so that similar data share a compiled kernel.
    """

    column: AnyArray
    value: AnyArray
    weight: AnyArray

    @classmethod
    def of(cls, *tables: AnyArray) -> Self:
        """Tallies each column of `tables`, whose first axis is groups, numbering across them.

        Traced values cannot be compressed, and are listed in full.
        """
        if any(map(is_traced, tables)):
            table = jnp.column_stack(tables)
            column = jnp.tile(jnp.arange(table.shape[1]), len(table))
            return cls(column, table.ravel(), jnp.ones(table.size))
        found = [_distinct(c) for table in tables for c in np.atleast_2d(np.asarray(table).T)]
        values, weights = zip(*found, strict=True)
        columns = np.repeat(np.arange(len(found)), [len(value) for value in values])
        return cls(
            _padded(columns), *(_padded(np.concatenate(parts)) for parts in (values, weights))
        )


def merge_equal(keys: AnyArray, values: AnyArray) -> tuple[AnyArray, AnyArray, AnyArray]:
    """Distinct keys, how often each occurs, and the sum of its values, padded with zeros.

    Keys that are traced, or are not small whole numbers, stay as they are, each counted once.
    """
    whole = None if is_traced(keys) or is_traced(values) else _small_integers(np.asarray(keys))
    if whole is None:
        return keys, np.ones(()), values
    counts = np.bincount(whole)
    present = np.flatnonzero(counts)
    sums = np.bincount(whole, np.asarray(values))
    return _padded(present * 1.0), _padded(counts[present] * 1.0), _padded(sums[present])


def _small_integers(values: np.ndarray) -> np.ndarray | None:
    """`values` as integers, if counting them in a table is cheaper than sorting them."""
    if (values[:64] % 1).any() or values.max() > 4 * len(values):
        return None
    whole = values.astype(np.intp)
    return whole if (whole == values).all() else None


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values other than 0, and how often each occurs."""
    whole = _small_integers(values)
    if whole is None:
        distinct, counts = np.unique(values[values != 0], return_counts=True)
        return distinct, counts * 1.0
    counts = np.bincount(whole)
    present = np.flatnonzero(counts[1:]) + 1
    return present * 1.0, counts[present] * 1.0


def _padded(values: np.ndarray) -> np.ndarray:
    length = max(_MIN_LENGTH, 1 << (len(values) - 1).bit_length())
    return np.pad(values, (0, length - len(values)))
