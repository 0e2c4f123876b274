"""Compression of values that are all different, for sums of a smooth function of them.

Sums of log(b + value) stay right to 2e-15 for each value, whatever b ≥ 0 is.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesjax._core.arrays import AnyArray
from bayesjax.statistics.grid import onto_grid
from bayesjax.statistics.tally import WORTH_A_KERNEL, evenly_padded, histograms

_WORTH_COMPRESSING = 2**13
_GRIDS = ((10, 4), (4, 8))
"""log₂ of the bins in an octave, and the nodes in a bin. Each node costs a pass over the values,
so a fine grid with few nodes goes first, and a coarse one then shortens its result."""


class Nodes(NamedTuple):
    """Stands for Σ f(value) and Σ amount · f(value), as Σ count · f(at) and Σ amount · f(at)."""

    at: AnyArray
    count: AnyArray  # type: ignore[assignment]
    amount: AnyArray

    @classmethod
    def of(cls, values: Any, amounts: Any, weights: Any = None) -> Self:
        """Compresses values that are not negative. Each may count by a weight."""
        values, amounts = np.asarray(values), np.asarray(amounts)
        counts = np.broadcast_to(1.0, len(values)) if weights is None else np.asarray(weights)
        amounts = amounts if weights is None else counts * amounts
        if len(values) <= _WORTH_COMPRESSING:
            return cls(*map(evenly_padded, (values, counts, amounts)))
        at, count, amount = _exact(values, weights, amounts) or _interpolated(
            values, counts, amounts
        )
        # A long running sum drifts. Callers cancel the total against another, so restore it.
        amount = amount * (amounts.sum() / (amount.sum() or 1))
        return cls(*map(evenly_padded, (at, count, amount)))


def _exact(values: np.ndarray, weights: Any, amounts: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """One node for each distinct value, if all are small whole numbers."""
    if len(values) <= WORTH_A_KERNEL or (values[:64] % 1).any():
        return None
    sums = histograms(values[:, None], *([] if weights is None else [np.asarray(weights)]), amounts)
    (seen,), (count,), (amount,) = sums[0], sums[-2], sums[-1]
    present = np.flatnonzero(seen[1:]) + 1
    if seen[-1] or amount[0]:
        return None
    return present * 1.0, count[present] * 1.0, amount[present]


def _interpolated(values: np.ndarray, *weights: Any) -> tuple[np.ndarray, ...]:
    at = values.astype(np.float64, copy=False)
    for grid in _GRIDS:
        at, weights = onto_grid(at, weights, *grid)
    return at, *weights
