"""Moves weighted values onto a few nodes that give the same sum of any smooth function.

Each octave is cut into bins, and the values in a bin are replaced by weights on its Chebyshev
nodes. That suits functions such as log(b + value), whatever b ≥ 0 is.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.devices import fetched
from bayesjax._core.kernels import jit_with
from bayesjax.special import side_by_side
from bayesjax.statistics.pieces import pieces, roomy_length
from bayesjax.statistics.scatter import scatter_add

_PIECE, _BLOCK = 2**17, 2**11


def onto_grid(values: np.ndarray, weights: Any, bits: int, size: int) -> tuple[np.ndarray, Any]:
    """The nodes of the bins that hold values, and each set of weights moved onto them.

    An octave has 2 ** `bits` bins, and a bin has `size` nodes.
    """
    # A float's leading bits number its bin, and the rest place it there. Bin 0 is for zeros.
    shift, pattern = 52 - bits, values.view(np.int64)
    lowest, highest = pattern.min(), pattern.max()
    if lowest <= 0:
        lowest = pattern.min(where=pattern > 0, initial=highest)
    offset = int(lowest >> shift) - 1
    bins = int((highest >> shift) - offset + 1)
    if 4 * bins > len(values):
        return values, weights

    summed = _power_sums if len(values) < _PIECE else _power_sums_by_kernel
    power_sums = summed(pattern, weights, (shift, size), offset, bins)
    present = np.flatnonzero(power_sums.any(axis=(0, 1)))
    nodes = np.polynomial.chebyshev.chebpts1(size)
    low, high = (((present + offset + edge) << shift).view(np.float64) for edge in (0, 1))
    at = np.where(present > 0, low + np.outer((nodes + 1) / 2, high - low), 0)
    moved = np.linalg.inv(np.vander(nodes, increasing=True).T) @ power_sums[..., present]
    return at.ravel(), moved.reshape(len(weights), -1)


def _located(pattern: Any, shift: int, offset: Any) -> tuple[Any, Any]:
    """Each value's bin, and its place there from −1 to 1."""
    within = (pattern & (2**shift - 1)) * 2.0 ** (1 - shift) - 1
    return ((pattern >> shift) - offset).clip(0), within


def _power_sums(pattern: Any, weights: Any, grid: tuple[int, int], offset: int, bins: int) -> Any:
    """The weighted sums of each power of the places, as (weights, powers, bins)."""
    number, within = _located(pattern, grid[0], offset)
    found = np.empty((len(weights), grid[1], bins))
    for sums, weight in zip(found, weights, strict=True):
        term = weight.astype(np.float64)
        for power in range(len(sums)):
            sums[power] = np.bincount(number, term, bins)
            term *= within
    return found


def _power_sums_by_kernel(
    pattern: Any, weights: Any, grid: tuple[int, int], offset: int, bins: int
) -> Any:
    """`_power_sums` in one pass, where NumPy takes one for each sum."""
    with jax.core.eval_context(), jax.enable_x64(True):
        table = jax.device_put(np.zeros((roomy_length(grid, bins), len(weights) * grid[1])))
        for piece in pieces((pattern, list(weights)), len(pattern), _PIECE):
            table = _add_powers(table, grid, offset, *piece)
        return fetched(table)[:bins].T.reshape(len(weights), grid[1], bins)


@jit_with(static=(1,), donated=(0,))
def _add_powers(table: Array, grid: tuple[int, int], offset: Array, *columns: Any) -> Array:
    weight, power = np.divmod(np.arange(table.shape[1]), grid[1])

    def add(table: Array, block: Any) -> tuple[Array, None]:
        number, within = _located(block[0], grid[0], offset)
        powers = side_by_side([within**k for k in range(grid[1])], power)
        terms = side_by_side(block[1], weight) * powers
        return scatter_add(table, number.astype(jnp.int32), terms), None

    rows = _BLOCK if jax.default_backend() == "cpu" else _PIECE
    return lax.scan(add, table, jax.tree.map(lambda x: x.reshape(-1, rows), columns))[0]
