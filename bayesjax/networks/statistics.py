"""The statistics of every node of a network."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np

from bayesjax._core.arrays import Data, is_known, namespace
from bayesjax._core.checks import NON_NEGATIVE, checked_argument
from bayesjax._core.precision import float_type
from bayesjax.frames import Frame, column_names, naming_sources, null_rows
from bayesjax.models import Model
from bayesjax.models.categorical import CategoricalStatistics, counter
from bayesjax.networks.counting import family_counts
from bayesjax.networks.data import nulls_in, positions, require_complete
from bayesjax.networks.graph import Graph, Node
from bayesjax.statistics import Statistics


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class NetworkStatistics:
    """All that a network needs to know of its data.

    `a + b` merges two sets of rows, `scale` discounts them, and `stats[name]` is one node's
    statistics, batched over its parents' states.
    """

    graph: Graph
    banks: tuple[Statistics, ...]

    def __getitem__(self, name: str) -> Any:
        return self.graph.part(self.graph.unbatched(self.banks), name)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, NetworkStatistics):
            return NotImplemented
        self.graph.require_same(other.graph)
        pairs = zip(self.banks, other.banks, strict=True)
        return type(self)(self.graph, tuple(left + right for left, right in pairs))

    def __radd__(self, other: int) -> Self:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def scale(self, factor: Data) -> Self:
        """Multiplies the weight of every row by one number."""
        if checked_argument("factor", factor, NON_NEGATIVE).ndim:
            raise ValueError(f"factor must be one number, but has shape {np.shape(factor)}.")
        return type(self)(self.graph, tuple(bank.scale(factor) for bank in self.banks))

    def __repr__(self) -> str:
        return f"NetworkStatistics({len(self.graph.nodes)} nodes)"


def network_statistics(
    graph: Graph, models: Sequence[Model], frame: Frame, weights: Any, skip_missing: bool
) -> NetworkStatistics:
    """Reduces the rows of `frame` for every node."""
    codes = {node.name: positions(frame, node.name, node.states) for node in graph.discrete}
    nulls = nulls_in(codes)
    if not skip_missing:
        for name, rows in nulls.items():
            require_complete(name, rows)

    def reduced(node: Node, model: Model) -> Any:
        if node.states:
            columns, missing = {"x": codes[node.name]}, nulls.get(node.name)
        else:
            columns, missing = frame.arguments(dict(node.sources))
        if missing is not None and not skip_missing:
            for name in column_names(dict(node.sources).values()):
                require_complete(name, null_rows([frame.numbers(name)]))
        absent = [rows for rows in (missing, *map(nulls.get, node.given)) if rows is not None]
        with naming_sources(dict(node.sources), f", for node {node.name!r},"):
            return model.statistics(
                **columns,
                groups=configurations(node, codes),
                num_groups=node.configurations,
                weights=weights,
                mask=~functools.reduce(np.logical_or, absent) if absent else None,
            )

    if not is_known(weights, codes):
        counts = {n.name: reduced(n, counter(len(n.states))).counts for n in graph.discrete}
    else:
        counts = family_counts(graph, codes, nulls, weights) if codes else {}
    banks = (
        CategoricalStatistics.unchecked(
            counts=jax.device_put(graph.joined(counts, bank).astype(float_type()))
        )
        if first.states
        else reduced(first, models[bank])
        for bank, (first, *_) in enumerate(graph.banks)
    )
    return NetworkStatistics(graph, tuple(banks))


def configurations(node: Node, codes: Mapping[str, Any], own_state: bool = False) -> Any:
    """Each row's place among its parents' joint states, or in the table; −1 if one has no state."""
    names, sizes = (
        (node.family, (*node.shape, len(node.states))) if own_state else (node.given, node.shape)
    )
    xp = namespace([codes[name] for name in names])
    place = xp.zeros((), np.int32)
    for name, size in zip(names, sizes, strict=True):
        place = place * size + codes[name].astype(np.int32)
    for name in names:
        if xp is not np or codes[name].min(initial=0) < 0:
            place = xp.where(codes[name] < 0, -1, place)
    return place
