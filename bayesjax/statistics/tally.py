"""Compression of many groups to their distinct values."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import AnyArray, is_traced
from bayesjax.statistics.grid import onto_grid
from bayesjax.statistics.scatter import scatter_add

_MIN_LENGTH = 256
_MAX_BINS = 2**16
_FIRST_THINNED = 64
_GRID = 2, 12
"""Bins and nodes with which a sum of log Γ keeps all but its last digit."""


class Tally(NamedTuple):
    """Stands for a long sum: Σ weight · f(column, value), for a smooth f that is 0 at value 0.

    A million groups of counts hold a few thousand distinct values, and a few hundred nodes can
    stand for the large ones, so a sum of log Γ over them shrinks as much.
    """

    column: AnyArray
    value: AnyArray
    weight: AnyArray

    @classmethod
    def of(cls, *tables: Array) -> Self:
        """Tallies each column of `tables`, whose first axis is groups, numbering across them.

        Traced values cannot be compressed, and are listed in full.
        """
        if any(map(is_traced, tables)):
            table = jnp.column_stack(tables)
            column = jnp.tile(jnp.arange(table.shape[1]), len(table))
            return cls(column, table.ravel(), jnp.ones(table.size))
        columns = [column for table in tables for column in np.atleast_2d(np.asarray(table).T)]
        counts = np.concatenate([histogram for (histogram,) in histograms(tables)])
        values, weights = zip(*map(_thinned, map(_distinct, columns, counts)), strict=True)
        numbers = np.repeat(np.arange(len(values)), list(map(len, values)))
        return cls(padded(numbers), padded(np.concatenate(values)), padded(np.concatenate(weights)))


def padded(values: np.ndarray) -> np.ndarray:
    """Appends zeros up to a power of two, so that similar data share a compiled kernel."""
    length = max(_MIN_LENGTH, 1 << (len(values) - 1).bit_length())
    return np.pad(values, (0, length - len(values)))


def histograms(tables: tuple[Array, ...], *weights: Array) -> list[tuple[np.ndarray, ...]]:
    """For each table: how often each column holds 0, 1, 2, …, and each weight's sum there.

    Each result has shape (columns, bins). The last bin takes all large and fractional values.
    """
    with jax.core.eval_context():  # known values are counted now, even under a caller's jit
        return jax.device_get([_histogram(table, weights) for table in tables])


@jax.jit
def _histogram(table: Array, weights: tuple[Array, ...]) -> tuple[Array, ...]:
    table = table.reshape(len(table), -1)
    groups, columns = table.shape
    last = min(_MAX_BINS, groups)
    whole = table.astype(jnp.int32)
    bins = jnp.where((table < last) & (table == whole), whole, last)
    places = (bins + (last + 1) * jnp.arange(columns, dtype=jnp.int32)[None]).ravel()

    def total(weight: Array) -> Array:
        return scatter_add(jnp.zeros(columns * (last + 1), weight.dtype), places, weight)

    return tuple(total(weight).reshape(columns, -1) for weight in (jnp.int32(1), *weights))


def _distinct(column: np.ndarray, histogram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values other than 0, and how often each occurs."""
    values = np.flatnonzero(histogram[1:-1]) + 1
    counts = histogram[values]
    if histogram[-1]:
        rest = column[(column >= len(histogram) - 1) | (column != column.round())]
        rest, rest_counts = np.unique(rest, return_counts=True)
        values, counts = np.append(values, rest), np.append(counts, rest_counts)
    return values.astype(float), counts.astype(float)


def _thinned(tally: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Replaces the large values by nodes, where there are many of them."""
    values, counts = tally
    large = values >= _FIRST_THINNED
    if large.sum() < 2 * _MIN_LENGTH:
        return tally
    nodes, (weights,) = onto_grid(values[large], [counts[large]], *_GRID)
    return np.append(values[~large], nodes), np.append(counts[~large], weights)
