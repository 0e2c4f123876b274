"""Compression of many groups to their distinct values."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.kernels import jit_with
from bayesjax.statistics.grid import onto_grid
from bayesjax.statistics.pieces import padded, pieces
from bayesjax.statistics.scatter import scatter_add

WORTH_A_KERNEL = 2**15
_PIECE = 2**18
_MAX_BINS, _MAX_CELLS = 2**16, 2**19
_FIRST_THINNED, _WORTH_THINNING = 64, 512
_GRID = 2, 12
"""Bins and nodes with which a sum of log Γ keeps all but its last digit."""


class Tally(NamedTuple):
    """Stands for a long sum: Σ weight · f(column, value), for a smooth f that is 0 at value 0.

    A million groups of counts hold a few thousand distinct values, and a few hundred nodes can
    stand for the large ones, so a sum of log Γ over them shrinks as much.
    """

    column: Any
    value: Any
    weight: Any

    @classmethod
    def of(cls, *tables: Any, weights: Any = None) -> Self:
        """Tallies each column of `tables`, whose first axis is groups, numbering across them."""
        weights = None if weights is None else np.asarray(weights)
        tallies = []
        for table in tables:
            table = np.asarray(table).reshape(len(table), -1)
            counts, *sums = histograms(table, *([] if weights is None else [weights]))
            for column, count, weight in zip(table.T, counts, [counts, *sums][-1], strict=True):
                tallies.append(_thinned(*_distinct(column, weights, weight, count[-1] > 0)))
        values, totals = zip(*tallies, strict=True)
        numbers = np.repeat(np.arange(len(values)), list(map(len, values)))
        return cls(*map(evenly_padded, (numbers, np.concatenate(values), np.concatenate(totals))))


def evenly_padded(values: np.ndarray) -> np.ndarray:
    """Appends zeros up to a length that vectorises."""
    return padded(values, max(1, -(-len(values) // 32)) * 32)


def histograms(table: np.ndarray, *weights: np.ndarray) -> list[np.ndarray]:
    """How often each column holds 0, 1, 2, …, then each weight's sum there, as (columns, bins).

    The last bin takes all large and fractional values, and in a small table every value but 0.
    """
    groups, columns = table.shape
    if table.size <= WORTH_A_KERNEL:
        return [np.tile([0, 1], (columns, 1))] * (1 + len(weights))
    shape = columns, max(2, min(_MAX_BINS, _MAX_CELLS // columns))
    with jax.core.eval_context():  # known values are counted now, even under a caller's jit
        sums = _empty_histograms(shape, len(weights))
        for piece in pieces((table, weights), groups, max(64, _PIECE // columns // 64 * 64)):
            sums = _add_to_histograms(sums, *piece)
        return list(map(np.asarray, sums))


@jit_with(static=(0, 1))
def _empty_histograms(shape: tuple[int, int], weights: int) -> list[Array]:
    return [jnp.zeros(shape, jnp.int32), *(jnp.zeros(shape) for _ in range(weights))]


@jit_with(donated=(0,))
def _add_to_histograms(sums: list[Array], table: Array, weights: tuple[Array, ...]) -> list[Array]:
    columns, size = sums[0].shape
    whole = table.astype(jnp.int32)
    bins = jnp.where((table < size) & (table == whole), whole, size - 1)
    places = (bins + size * jnp.arange(columns, dtype=jnp.int32)[None]).ravel()
    amounts = [jnp.int32(1), *(jnp.repeat(weight, columns) for weight in weights)]
    return [
        scatter_add(total.ravel(), places, amount).reshape(columns, size)
        for total, amount in zip(sums, amounts, strict=True)
    ]


def _distinct(
    column: np.ndarray, weights: np.ndarray | None, histogram: np.ndarray, overflows: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values other than 0, and the total weight of each."""
    values = np.flatnonzero(histogram[1:-1]) + 1
    totals = histogram[values]
    if overflows:
        left = (column >= len(histogram) - 1) | (column != column.round())
        if weights is None:
            rest, rest_totals = np.unique(column[left], return_counts=True)
        else:
            rest, places = np.unique(column[left], return_inverse=True)
            rest_totals = np.bincount(places, weights[left])
        values, totals = np.append(values, rest), np.append(totals, rest_totals)
    return values.astype(float), totals.astype(float)


def _thinned(values: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replaces the large values by nodes, where there are many of them."""
    large = values >= _FIRST_THINNED
    if large.sum() < _WORTH_THINNING:
        return values, totals
    nodes, (weights,) = onto_grid(values[large], [totals[large]], *_GRID)
    return np.append(values[~large], nodes), np.append(totals[~large], weights)
