"""Compression of values that are all different, for sums of a smooth function of them.

Sums of log(b + value) stay right to 2e-15 for each value, whatever b ≥ 0 is.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import AnyArray, is_traced
from bayesjax.statistics.grid import onto_grid
from bayesjax.statistics.tally import histograms, padded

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
        at, weights = onto_grid(at, weights, *grid)
    return at, *weights
