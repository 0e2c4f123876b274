"""Means and intervals for every bank of a network."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesjax._core.arrays import Data, namespace
from bayesjax._core.kernels import jit
from bayesjax.families import Beta, Dirichlet
from bayesjax.networks.graph import Graph
from bayesjax.networks.priors import mean_table, never
from bayesjax.statistics.pieces import roomy_length


def means(graph: Graph, banks: Sequence[Any]) -> list[Any]:
    xp = namespace(banks)
    return [
        mean_table(xp.asarray(bank.belief.concentration)) if i in graph.tabled else bank.belief.mean
        for i, bank in enumerate(banks)
    ]


def intervals(graph: Graph, banks: Sequence[Any], mass: Data) -> list[Any]:
    """The entries of all the tables make one batch of Betas, which compiles once."""
    found = {i: b.belief.interval(mass) for i, b in enumerate(banks) if i not in graph.tabled}
    if graph.tabled:
        xp = namespace(banks, mass)
        beliefs = [banks[i].belief for i in graph.tabled]
        own = xp.concatenate([xp.asarray(belief.concentration).ravel() for belief in beliefs])
        others = xp.concatenate([xp.asarray(_others(belief)).ravel() for belief in beliefs])
        # An entry that is exactly 0 or 1 has no Beta.
        impossible, certain = own == never(), others < never() ** 0.9
        spare = roomy_length(intervals, len(own)) - len(own)
        alpha, beta = (
            xp.pad(xp.where(impossible | certain, 1, part), (0, spare), constant_values=1)
            for part in (own, others)
        )
        ends = xp.stack(Beta.unchecked(alpha=alpha, beta=beta).interval(mass))[:, : len(own)]
        ends = xp.where(impossible[None], 0, xp.where(certain[None], 1, ends))
        parts = xp.split(ends, np.cumsum([belief.concentration.size for belief in beliefs]), 1)
        for i, belief, part in zip(graph.tabled, beliefs, parts, strict=False):
            found[i] = tuple(part.reshape(2, *belief.concentration.shape))
    return [found[i] for i in range(len(banks))]


_others = jit(Dirichlet._others)
