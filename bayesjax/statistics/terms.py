"""Contributions of a row that are not plain numbers to be added."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax.special import side_by_side


class OneHot(NamedTuple):
    """A term that is 1 at position `label` of `size`, counted without being written out."""

    label: Array
    size: int


class Greatest(NamedTuple):
    """A value, not negative, of which each group keeps the largest."""

    value: Array


class Products(NamedTuple):
    """weight · vector · vectorᵀ, written out only a few rows at a time.

    Sums hold the upper triangle, row by row.
    """

    weight: Array
    vector: Array

    @property
    def size(self) -> int:
        order = self.vector.shape[-1]
        return order * (order + 1) // 2

    def each(self) -> Array:
        """The products of every row."""
        entries = jnp.unstack(self.vector, axis=-1)
        first, second = (side_by_side(entries, at) for at in np.triu_indices(len(entries)))
        return self.weight[..., None] * first * second

    def total(self, axis: int) -> Array:
        """Their sum over an axis of rows, as a matrix product."""
        vector = jnp.moveaxis(self.vector, axis, -2)
        weighted = jnp.moveaxis(self.weight, axis, -1)[..., None] * vector
        return (weighted.mT @ vector)[..., *np.triu_indices(vector.shape[-1])]

    @staticmethod
    def positions(size: int) -> np.ndarray:
        """Where each entry of the symmetric matrix lies in a triangle of `size` sums."""
        order = int((2 * size) ** 0.5)
        places = np.zeros((order, order), int)
        places[np.triu_indices(order)] = np.arange(size)
        return np.maximum(places, places.T)
