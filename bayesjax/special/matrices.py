"""Batches of small matrices. A *root* of A is the upper-triangular R with RᵀR = A."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from bayesjax._core.checks import spoil
from bayesjax._core.kernels import jit
from bayesjax._core.precision import full_products
from bayesjax.special.arithmetic import side_by_side


def _are_many_and_small(matrices: Array) -> bool:
    """LAPACK takes one matrix at a time, so formulas for each entry of these are far quicker."""
    return max(matrices.shape[-2:]) <= 5 and math.prod(matrices.shape[:-2]) >= 2**12


def _triangle(entries: dict[tuple[int, int], Array], size: int) -> Array:
    zero = jnp.zeros_like(entries[0, 0])
    flat = [entries.get(index, zero) for index in np.ndindex(size, size)]
    return jnp.stack(flat, -1).reshape(*zero.shape, size, size)


def outer(left: Array, right: Array) -> Array:
    """left · rightᵀ for each pair of vectors."""
    return left[..., :, None] * right[..., None, :]


@full_products()
def applied(matrix: Array, vector: Array) -> Array:
    """matrix · vector for each pair. Their batch shapes broadcast."""
    return jnp.einsum("...ij,...j->...i", matrix, vector)


def diagonal(matrix: Array) -> Array:
    """By a strided slice, where JAX's own is a gather, which is several times slower."""
    size = matrix.shape[-1]
    flat = matrix.reshape(*matrix.shape[:-2], size * size)
    if isinstance(flat, np.ndarray):
        return flat[..., :: size + 1]
    return lax.slice_in_dim(flat, 0, None, size + 1, axis=flat.ndim - 1)


@full_products()
def gram(rows: Array) -> Array:
    """rowsᵀ · rows, exactly symmetric."""
    product = rows.mT @ rows
    return (product + product.mT) / 2


@jit
def root_of(matrix: Array) -> Array:
    """NaN unless the matrix is positive definite."""
    size = matrix.shape[-1]
    if not _are_many_and_small(matrix):
        return jnp.linalg.cholesky(matrix, upper=True)
    entries: dict[tuple[int, int], Array] = {}
    for i, j in itertools.combinations_with_replacement(range(size), 2):
        own = (matrix[..., i, j] + matrix[..., j, i]) / 2
        rest = own - sum(entries[k, i] * entries[k, j] for k in range(i))
        entries[i, j] = jnp.sqrt(rest) if i == j else rest / entries[i, i]
    # A pivot that fails spoils every later one.
    return spoil(_triangle(entries, size), ~(entries[size - 1, size - 1] > 0))


def _substituted(root: Array, targets: Any, transposed: bool = False) -> list[Array]:
    """`solved`, from and to the entries of the vectors."""
    matrix, order = root.mT if transposed else root, range(root.shape[-1])
    known: dict[int, Array] = {}
    for i in order if transposed else reversed(order):
        target, *row = jnp.broadcast_arrays(targets[i], *(matrix[..., i, k] for k in order))
        known[i] = (target - sum(row[k] * x for k, x in known.items())) * (1 / row[i])
    return [known[i] for i in order]


def _inverse_entries(root: Array) -> dict[tuple[int, int], Array]:
    return {
        (i, j): entry
        for j in range(root.shape[-1])
        for i, entry in enumerate(_substituted(root[..., : j + 1, : j + 1], [0.0] * j + [1.0]))
    }


@jit
def inverse_of_root(root: Array) -> Array:
    size = root.shape[-1]
    if _are_many_and_small(root):
        return _triangle(_inverse_entries(root), size)
    return solve_triangular(root, jnp.broadcast_to(jnp.eye(size), root.shape))


def inverse_diagonal(root: Array) -> Array:
    """The diagonal of the inverse of the matrix that has this root."""
    if not _are_many_and_small(root):
        return jnp.square(inverse_of_root(root)).sum(-1)
    entries, size = _inverse_entries(root), root.shape[-1]
    squares = [[entries[i, j] ** 2 for j in range(i, size)] for i in range(size)]
    return side_by_side([sum(rest, first) for first, *rest in squares])


def solved(root: Array, vector: Array, transposed: bool = False) -> Array:
    """The x with root · x = vector, or rootᵀ · x = vector. The batch shapes broadcast."""
    if _are_many_and_small(root):
        return side_by_side(_substituted(root, jnp.unstack(vector, axis=-1), transposed))
    return applied(inverse_of_root(root).mT if transposed else inverse_of_root(root), vector)


def inverse(matrix: Array) -> Array:
    """The inverse of a positive-definite matrix."""
    return gram(inverse_of_root(root_of(matrix)).mT)


def root_of_inverse(matrix: Array) -> Array:
    """`root_of(inverse(matrix))`, without forming the inverse."""
    return inverse_of_root(root_of(matrix[..., ::-1, ::-1]).mT[..., ::-1, ::-1])


def log_determinant_of_root(root: Array) -> Array:
    """Half the log determinant of the matrix."""
    return jnp.log(diagonal(root)).sum(-1)
