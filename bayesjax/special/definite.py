"""Checks on the vectors and matrices that multivariate beliefs are given."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core import charts
from bayesjax._core.arrays import Data
from bayesjax._core.checks import FINITE, POSITIVE, REAL, Support, checked, demanded
from bayesjax._core.kernels import jit
from bayesjax.special.matrices import diagonal, root_of


def _has_positive_diagonal(matrix: Any) -> Any:
    return POSITIVE.contains(diagonal(matrix))[..., None] & FINITE.contains(matrix)


# A full test would cost each kernel a factorisation. Constructors run it, and later
# factorisations give NaN if an optimiser has spoilt the matrix.
DEFINITE = Support("positive definite", _has_positive_diagonal, 1, charts.DEFINITE_MATRICES)
ROOT = Support("triangular, with a positive diagonal", _has_positive_diagonal, 1, charts.ROOTS)


def checked_vector(name: str, value: Data) -> Array:
    """One or more finite vectors, on the last axis."""
    vector = checked(name, value, REAL)
    if not vector.ndim or not vector.shape[-1]:
        raise ValueError(f"{name} needs a non-empty last axis, but has shape {vector.shape}.")
    return vector


def checked_matrix(name: str, value: Data, size: int | None = None) -> Array:
    """Symmetric, positive-definite matrices. Given `size`, a scalar multiplies the identity."""
    matrix = checked(name, value, FINITE)
    if size is not None and not matrix.ndim:
        matrix = matrix * jnp.eye(size)
    wanted = size or (matrix.shape[-1] if matrix.ndim else 0)
    if not wanted or matrix.shape[-2:] != (wanted, wanted):
        form = f"a scalar or a {size} by {size} matrix" if size else "a square matrix"
        raise ValueError(f"{name} must be {form}, but has shape {matrix.shape}.")
    average, symmetric, definite = examined(matrix)
    demanded(symmetric, name, matrix, "symmetric")
    return demanded(symmetric & definite, name, average, "positive definite")


@jit
def examined(matrix: Array) -> tuple[Array, Array, Array]:
    """The symmetric part of each matrix, whether it is symmetric, and whether that is definite."""
    size = jnp.sqrt(abs(diagonal(matrix)))
    # An inverse, or a product computed in float32, is symmetric only to rounding.
    symmetric = abs(matrix - matrix.mT) <= 1e-5 * size[..., None] * size[..., None, :]
    average = (matrix + matrix.mT) / 2
    pivots = diagonal(root_of(jax.lax.stop_gradient(average)))
    definite = pivots**2 > 2 * jnp.finfo(matrix.dtype).eps * diagonal(matrix)
    return average, symmetric.all((-2, -1)), definite.all(-1)
