"""Contributions of a row that are not plain numbers to be added."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax.special import side_by_side


def table_columns(count: int) -> np.ndarray:
    """0, 1, …, count − 1, and on a CPU repeats of them until a table's row fills whole vectors.

    XLA adds to a row of 12 or 24 sums in half the time that it takes for one of 10 or 21.
    """
    vector = 1 if count < 3 or jax.default_backend() != "cpu" else 4 if count <= 16 else 8
    return np.arange(count + -count % vector) % count


class OneHot(NamedTuple):
    """A term that is 1 at position `label` of `size`, counted without being written out."""

    label: Array
    size: int


class Greatest(NamedTuple):
    """A value, not negative, of which each group keeps the largest."""

    value: Array


class Products(NamedTuple):
    """weight · vector · vectorᵀ, written out only a few rows at a time.

    Sums hold the upper triangle, row by row, in `table_columns`.
    """

    weight: Array
    vector: Array

    @property
    def size(self) -> int:
        return len(self._pairs[0])

    @property
    def _pairs(self) -> np.ndarray:
        pairs = np.array(np.triu_indices(self.vector.shape[-1]))
        return pairs[:, table_columns(pairs.shape[1])]

    def each(self) -> Array:
        """The products of every row."""
        entries = jnp.unstack(self.vector, axis=-1)
        first, second = (side_by_side(entries, at) for at in self._pairs)
        return self.weight[..., None] * first * second

    def total(self, axis: int) -> Array:
        """Their sum over an axis of rows, as a matrix product."""
        vector = jnp.moveaxis(self.vector, axis, -2)
        weighted = jnp.moveaxis(self.weight, axis, -1)[..., None] * vector
        return (weighted.mT @ vector)[..., *self._pairs]

    @staticmethod
    def positions(size: int) -> np.ndarray:
        """Where each entry of the symmetric matrix lies among `size` sums."""
        order = (math.isqrt(8 * size + 1) - 1) // 2
        places = np.zeros((order, order), int)
        places[np.triu_indices(order)] = np.arange(order * (order + 1) // 2)
        return np.maximum(places, places.T)
