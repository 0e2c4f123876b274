"""Batches of small matrices. A *root* of A is the upper-triangular R with RᵀR = A."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular


def outer(left: Array, right: Array) -> Array:
    """left · rightᵀ for each pair of vectors."""
    return left[..., :, None] * right[..., None, :]


def applied(matrix: Array, vector: Array) -> Array:
    """matrix · vector for each pair. Their batch shapes broadcast."""
    return jnp.einsum("...ij,...j->...i", matrix, vector)


def diagonal(matrix: Array) -> Array:
    return matrix.diagonal(0, -2, -1)


def gram(rows: Array) -> Array:
    """rowsᵀ · rows, exactly symmetric."""
    product = rows.mT @ rows
    return (product + product.mT) / 2


def root_of(matrix: Array) -> Array:
    """NaN unless the matrix is positive definite."""
    return jnp.linalg.cholesky(matrix, upper=True)


def inverse_of_root(root: Array) -> Array:
    return solve_triangular(root, jnp.broadcast_to(jnp.eye(root.shape[-1]), root.shape))


def inverse(matrix: Array) -> Array:
    """The inverse of a positive-definite matrix."""
    return gram(inverse_of_root(root_of(matrix)).mT)


def root_of_inverse(matrix: Array) -> Array:
    """`root_of(inverse(matrix))`, without forming the inverse."""
    return inverse_of_root(root_of(matrix[..., ::-1, ::-1]).mT[..., ::-1, ::-1])


def log_determinant_of_root(root: Array) -> Array:
    """Half the log determinant of the matrix."""
    return jnp.log(diagonal(root)).sum(-1)
