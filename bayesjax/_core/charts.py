"""Maps between a field's allowed values and free numbers, in which `fit` searches."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Chart(NamedTuple):
    """A smooth, one-to-one map between a set and an array of free numbers.

    Attributes:
        free: from a member to free numbers.
        bound: the way back.
        is_log: from the shape of the free numbers to which of them are logarithms. Those have no
            unit, and reach the edge of the set at infinity.
    """

    free: Callable[[Array], Array]
    bound: Callable[[Array], Array]
    is_log: Callable[[tuple[int, ...]], np.ndarray] = lambda shape: np.ones(shape, bool)


def between(low: float, high: float) -> Chart:
    """For the numbers of an open interval, whose ends may be infinite."""
    if low == -np.inf and high == np.inf:
        return LINE
    if high == np.inf:
        return Chart(lambda x: jnp.log(x - low), lambda free: low + jnp.exp(free))
    if low == -np.inf:
        return Chart(lambda x: -jnp.log(high - x), lambda free: high - jnp.exp(-free))
    return Chart(
        lambda x: jnp.log(x - low) - jnp.log(high - x),
        lambda free: low + (high - low) * jax.nn.sigmoid(free),
    )


def _order(entries: int) -> int:
    return int((2 * entries) ** 0.5)


def _free_of_root(root: Array) -> Array:
    """The log of the diagonal, then the entries above it, each relative to its row's."""
    diagonal = jnp.diag(root)
    return jnp.append(jnp.log(diagonal), (root / diagonal[:, None])[np.triu_indices(len(root), 1)])


def _root_of_free(free: Array) -> Array:
    order = _order(len(free))
    unit = jnp.eye(order).at[np.triu_indices(order, 1)].set(free[order:])
    return jnp.exp(free[:order, None]) * unit


def _matrix_of_free(free: Array) -> Array:
    root = _root_of_free(free)
    return root.T @ root


LINE = Chart(lambda x: x, lambda free: free, lambda shape: np.zeros(shape, bool))
HALF_LINE = Chart(jnp.log, jnp.exp)
UNIT_INTERVAL = between(0, 1)
LOG_SIMPLEX = Chart(lambda x: x[1:] - x[0], lambda free: jax.nn.log_softmax(jnp.append(0.0, free)))
ROOTS = Chart(_free_of_root, _root_of_free, lambda shape: np.arange(*shape) < _order(*shape))
DEFINITE_MATRICES = Chart(
    lambda x: _free_of_root(jnp.linalg.cholesky(x, upper=True)), _matrix_of_free, ROOTS.is_log
)
