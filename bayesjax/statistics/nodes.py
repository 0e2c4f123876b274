"""Compression of values that are all different, for sums of a smooth function of them.

Each octave is cut into bins, and the values in a bin are replaced by weights on its Chebyshev
nodes. Sums of log(b + value) then stay right to 2e-15 for each value, whatever b ≥ 0 is.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import AnyArray, is_traced
from bayesjax.statistics.tally import histograms, padded

_WORTH_COMPRESSING = 2**13
_GRIDS = ((10, 4), (4, 8))
"""log₂ of the bins in an octave, and the nodes in a bin. Each node costs a pass over the values,
so a fine grid with few nodes goes first, and a coarse one then shortens its result."""

_BLOCK = 2**16


class Nodes(NamedTuple):
    """Stands for Σ f(value) and Σ amount · f(value), as Σ count · f(at) and Σ amount · f(at)."""

    at: AnyArray
    count: AnyArray  # type: ignore[assignment]
    amount: AnyArray

    @classmethod
    def of(cls, values: Array, amounts: Array) -> Self:
        """Compresses values that are not negative. Traced ones are listed in full."""
        if is_traced(values) or is_traced(amounts):
            return cls(values, jnp.ones_like(values), amounts)
        host, weights = np.asarray(values), np.asarray(amounts)
        if len(host) <= _WORTH_COMPRESSING:
            return cls(padded(host), padded(np.ones_like(host)), padded(weights))
        at, count, amount = _exact(values, amounts) or _interpolated(host, weights)
        # A long running sum drifts. Callers cancel the total against another, so restore it.
        amount = amount * (weights.sum() / (amount.sum() or 1))
        return cls(padded(at), padded(count), padded(amount))


def _exact(values: Array, amounts: Array) -> tuple[np.ndarray, ...] | None:
    """One node for each distinct value, if all are small whole numbers."""
    if (np.asarray(values)[:64] % 1).any():
        return None
    (count,), (amount,) = histograms((values,), amounts)[0]
    present = np.flatnonzero(count)
    return None if count[-1] else (present * 1.0, count[present] * 1.0, amount[present])


def _interpolated(values: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, ...]:
    at, weights = (
        values.astype(np.float64, copy=False),
        (np.broadcast_to(1.0, len(values)), amounts),
    )
    for grid in _GRIDS:
        at, weights = _onto_grid(at, weights, *grid)
    return at, *weights


def _onto_grid(values: np.ndarray, weights: Any, bits: int, size: int) -> tuple[np.ndarray, Any]:
    """The nodes of the bins that hold values, and each set of weights moved onto them."""
    # A float's leading bits number its bin, and the rest place it there. Bin 0 is for zeros.
    shift, pattern = 52 - bits, values.view(np.int64)
    lowest, highest = pattern.min(), pattern.max()
    if lowest <= 0:
        lowest = pattern.min(where=pattern > 0, initial=highest)
    offset = (lowest >> shift) - 1
    bins = (highest >> shift) - offset + 1
    if 4 * bins > len(values):
        return values, weights

    power_sums = np.zeros((len(weights), size, bins))
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        place = np.maximum((pattern[block] >> shift) - offset, 0)
        u = (pattern[block] & (2**shift - 1)) * 2.0 ** (1 - shift) - 1
        for sums, weight in zip(power_sums, weights, strict=True):
            term = weight[block].astype(np.float64)
            for power in range(size):
                term = np.multiply(term, u, out=term) if power else term
                sums[power] += np.bincount(place, term, bins)

    present = np.flatnonzero(power_sums.any(axis=(0, 1)))
    nodes = np.polynomial.chebyshev.chebpts1(size)
    low, high = (((present + offset + edge) << shift).view(np.float64) for edge in (0, 1))
    at = np.where(present > 0, low + np.outer((nodes + 1) / 2, high - low), 0)
    moved = np.linalg.inv(np.vander(nodes, increasing=True)).T @ power_sums[..., present]
    return at.ravel(), moved.reshape(len(weights), -1)
