"""Compression of values that are all different, for sums of a smooth function of them.

Sums of log(b + value) stay right to 2e-15 for each value, whatever b ≥ 0 is.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesjax.statistics.grid import onto_grid
from bayesjax.statistics.tally import WORTH_A_KERNEL, evenly_padded, histograms

_WORTH_COMPRESSING = 2**13
_GRIDS = ((10, 4), (4, 8))
"""log₂ of the bins in an octave, and the nodes in a bin. Each node costs a sum for every value,
so a fine grid with few nodes goes first, and a coarse one then shortens its result."""


class Nodes(NamedTuple):
    """Stands for Σ f(value) and each Σ amount · f(value), by the same sums over nodes `at`."""

    at: Any
    count: Any
    amounts: tuple[Any, ...]

    @classmethod
    def of(cls, values: Any, *amounts: Any, weights: Any = None) -> Self:
        """Compresses values that are not negative, for an f that is 0 at 0. Each has a weight."""
        values, sums = np.asarray(values), [np.asarray(amount) for amount in amounts]
        if weights is not None:
            sums = [np.asarray(weights) * amount for amount in (1.0, *sums)]
        at, found = values, sums
        if len(values) > _WORTH_COMPRESSING:
            at, *found = _exact(values, sums, weights is None) or _interpolated(
                values, sums, weights is None
            )
            # A long running sum drifts. Callers cancel the total against another, so restore it.
            if (total := found[-1].sum()) > 0:
                found[-1] = found[-1] * (sums[-1].sum() / total)
        elif weights is None:
            found = [np.ones(len(values)), *sums]
        at, count, *rest = map(evenly_padded, (at, *found))
        return cls(at, count, tuple(rest))


def _exact(values: np.ndarray, sums: list[np.ndarray], counted: bool) -> list[np.ndarray] | None:
    """One node for each distinct value, if all are small whole numbers."""
    if len(values) <= WORTH_A_KERNEL or (values[:64] % 1).any():
        return None
    seen, *found = (table[0] for table in histograms(values[:, None], *sums))
    present = np.flatnonzero(seen)
    return (
        None
        if seen[-1]
        else [present * 1.0, *(part[present] * 1.0 for part in [seen] * counted + found)]
    )


def _interpolated(values: np.ndarray, sums: list[np.ndarray], counted: bool) -> list[np.ndarray]:
    at = values.astype(np.float64, copy=False)
    found = [np.broadcast_to(1.0, len(values))] * counted + sums
    for grid in _GRIDS:
        at, found = onto_grid(at, found, *grid)
    return [at, *found]
