"""The joint counts of a few columns with each of all the others, from one pass over the rows."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import float_type
from bayesjax.frames import Index
from bayesjax.frames.labels import renumbered
from bayesjax.models.categorical import counter
from bayesjax.networks.counting import joint_code
from bayesjax.statistics.pieces import padded
from bayesjax.statistics.scatter import scatter_add

_PACK_CELLS = 64
"""Columns are counted in packs of this many joint states, so a row makes fewer additions."""

MAX_COUNTS = 2**25
"""How many counts one pass may fill."""

_WORTH_KEEPING = 2**15

_MOSTLY_EMPTY = 256
"""Past this many joint states, only those that occur are counted."""


class Crossings:
    """Complete rows of positions. Every state of every column has a *slot*.

    Attributes:
        owners: the column of each slot, or the number of columns for a spare one.
    """

    def __init__(self, codes: Sequence[np.ndarray], sizes: Sequence[int], weights: Any) -> None:
        self._sizes, cells = sizes, max(_PACK_CELLS, *sizes)
        packs = _packs(sizes, cells)
        self._width = len(packs) * cells
        if not self.fits(max(sizes)):
            raise ValueError(
                f"Scoring these columns needs {max(sizes) * self._width:,} counts at once, past "
                f"the limit of {MAX_COUNTS:,}. Merge states, or leave out the columns with most."
            )
        packed = np.empty((len(packs), len(codes[0])), np.int32)
        for row, pack in zip(packed, packs, strict=True):
            joint_code([codes[i] for i in pack], [sizes[i] for i in pack], row)
        first, totals = _distinct_rows(packed, cells, weights)
        # Padding has no weight, and lets data of a similar size share the kernels.
        step = max(256, 1 << len(first).bit_length() >> 4)
        length = -(-len(first) // step) * step
        self._codes = [padded(column[first].astype(np.int32), length) for column in codes]
        self._weights = padded(totals.astype(np.int32 if weights is None else float_type()), length)
        self._rows = jax.device_put((padded(packed.T[first], length), self._weights))
        self._unpack, self.owners = _unpacking(packs, sizes, cells)
        self._within: dict[tuple[int, ...], tuple[tuple[int, ...], Array]] = {}
        for pack in packs:
            self.crossed(tuple(sorted(pack)))

    def fits(self, cells: int) -> bool:
        """Whether columns with so many joint states can be crossed with the others."""
        return cells * self._width <= MAX_COUNTS

    def crossed(self, columns: tuple[int, ...]) -> Any:
        """Counts each joint state of the sorted `columns` with each slot. Spare rows may follow."""
        if columns in self._within:
            wider, counts = self._within[columns]
            shape = [self._sizes[i] for i in wider]
            table = np.asarray(counts)[: math.prod(shape)].reshape(*shape, -1)
            others = tuple(axis for axis, i in enumerate(wider) if i not in columns)
            return table.sum(others).reshape(-1, len(self.owners))
        cell, cells = self._cell(columns), math.prod(self._sizes[i] for i in columns)
        if cells > _MOSTLY_EMPTY:
            seen, cell = renumbered(cell, cells)
            table = np.zeros((cells, len(self.owners)), float_type())
            table[seen] = np.asarray(self._counted(cell, len(seen)))[: len(seen)]
            return table
        counts = self._counted(cell, cells)
        if counts.size <= _WORTH_KEEPING and len(columns) <= 8:
            for size in range(1, len(columns) + 1):
                for part in itertools.combinations(columns, size):
                    self._within.setdefault(part, (columns, counts))
        return counts

    def alone(self, columns: tuple[int, ...]) -> np.ndarray:
        """The counts of the joint states of `columns`."""
        model = counter(math.prod(self._sizes[i] for i in columns))
        return np.asarray(
            model.statistics(self._cell(columns), axis=0, weights=self._weights).counts
        )

    def _counted(self, cell: np.ndarray, cells: int) -> Array:
        # Few sizes compile, but a large table is not made larger still.
        bits = (cells - 1).bit_length()
        room = 1 << (max(4, bits + bits % 2) if bits <= 8 else bits)
        return _crossed(room, cell.astype(np.int32, copy=False), *self._rows, self._unpack)

    def _cell(self, columns: tuple[int, ...]) -> np.ndarray:
        codes, shape = [self._codes[i] for i in columns], [self._sizes[i] for i in columns]
        return joint_code(codes, shape, np.empty_like(self._codes[0]))


def _packs(sizes: Sequence[int], cells: int) -> list[list[int]]:
    """Groups of columns with at most `cells` joint states, largest columns first."""
    packs: list[list[int]] = []
    for column in np.argsort(sizes, stable=True)[::-1].tolist():
        for pack in packs:
            if math.prod(max(sizes[i], 2) for i in [*pack, column]) <= cells:
                pack.append(column)
                break
        else:
            packs.append([column])
    return packs


def _unpacking(
    packs: list[list[int]], sizes: Sequence[int], cells: int
) -> tuple[Array, np.ndarray]:
    """Matrices that sum a pack's cells into its columns' states, and the column of each result."""
    most = max(sum(sizes[i] for i in pack) for pack in packs)
    matrices = np.zeros((len(packs), cells, most), float_type())
    owners = np.full((len(packs), most), len(sizes))
    for matrix, owner, pack in zip(matrices, owners, packs, strict=True):
        shape = [sizes[i] for i in pack]
        states = np.indices(shape).reshape(len(pack), -1) + np.cumsum([0, *shape[:-1]])[:, None]
        matrix[np.arange(states.shape[1])[None], states] = 1
        owner[: sum(shape)] = np.repeat(pack, shape)
    return jax.device_put(matrices), owners.ravel()


def _distinct_rows(packed: np.ndarray, cells: int, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    """One of each distinct row, and the total weight of its copies."""
    ids, bound = np.zeros(packed.shape[1], np.int64), 1
    for column in packed:
        if bound * cells >= 2**63:
            ids, bound = Index().add(ids).astype(np.int64), len(ids)
        ids, bound = ids * cells + column, bound * cells
    ids = Index().add(ids)
    totals = np.bincount(ids, weights)
    example = np.empty(len(totals), np.intp)
    example[ids] = np.arange(len(ids))
    return example, totals


@jit_with(static=(0,))
def _crossed(cells: int, cell: Array, places: Array, weights: Array, unpack: Array) -> Array:
    packs, size, _ = unpack.shape
    places = places + size * (cell[:, None] + cells * jnp.arange(packs, dtype=jnp.int32)[None])
    each = jnp.broadcast_to(weights[:, None], places.shape)
    counts = scatter_add(jnp.zeros(cells * packs * size, each.dtype), places.ravel(), each.ravel())
    counts = counts.reshape(packs, cells, size).astype(unpack.dtype)
    return (counts @ unpack).swapaxes(0, 1).reshape(cells, -1)
