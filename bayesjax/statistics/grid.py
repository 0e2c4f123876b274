"""Moves weighted values onto a few nodes that give the same sum of any smooth function.

Each octave is cut into bins, and the values in a bin are replaced by weights on its Chebyshev
nodes. That suits functions such as log(b + value), whatever b ≥ 0 is.
"""

from typing import Any

import numpy as np

from bayesjax._core.threads import in_threads

_BLOCK, _LANES = 2**16, 4


def onto_grid(values: np.ndarray, weights: Any, bits: int, size: int) -> tuple[np.ndarray, Any]:
    """The nodes of the bins that hold values, and each set of weights moved onto them.

    An octave has 2 ** `bits` bins, and a bin has `size` nodes.
    """
    # A float's leading bits number its bin, and the rest place it there. Bin 0 is for zeros.
    shift, pattern = 52 - bits, values.view(np.int64)
    lowest, highest = pattern.min(), pattern.max()
    if lowest <= 0:
        lowest = pattern.min(where=pattern > 0, initial=highest)
    offset = (lowest >> shift) - 1
    bins = (highest >> shift) - offset + 1
    if 4 * bins > len(values):
        return values, weights

    def power_sums_from(starts: range) -> np.ndarray:
        found = np.zeros((len(weights), size, bins))
        for start in starts:
            block = slice(start, start + _BLOCK)
            place = np.maximum((pattern[block] >> shift) - offset, 0)
            u = (pattern[block] & (2**shift - 1)) * 2.0 ** (1 - shift) - 1
            for sums, weight in zip(found, weights, strict=True):
                term = weight[block].astype(np.float64)
                for power in range(size):
                    term = np.multiply(term, u, out=term) if power else term
                    sums[power] += np.bincount(place, term, bins)
        return found

    starts = range(0, len(values), _BLOCK)
    lanes = [starts[lane::_LANES] for lane in range(min(_LANES, len(starts)))]
    power_sums = np.sum(in_threads(power_sums_from, lanes), 0)

    present = np.flatnonzero(power_sums.any(axis=(0, 1)))
    nodes = np.polynomial.chebyshev.chebpts1(size)
    low, high = (((present + offset + edge) << shift).view(np.float64) for edge in (0, 1))
    at = np.where(present > 0, low + np.outer((nodes + 1) / 2, high - low), 0)
    moved = np.linalg.solve(np.vander(nodes, increasing=True).T, power_sums[..., present])
    return at.ravel(), moved.reshape(len(weights), -1)
