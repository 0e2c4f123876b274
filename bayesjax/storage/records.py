"""Networks and tables as plain parts, which say nothing of how they lie in memory."""

from typing import Any

import jax
import numpy as np

from bayesjax.frames import LIBRARIES, Labels
from bayesjax.networks import BayesianNetwork, NetworkStatistics
from bayesjax.networks.graph import Graph
from bayesjax.storage.scalars import Codec
from bayesjax.tables import PosteriorTable
from bayesjax.tables.keys import Keys
from bayesjax.tables.ledger import Ledger, Sums


def _network_parts(value: BayesianNetwork | NetworkStatistics) -> list[Any]:
    """The parents, the states, the columns of each model, and each node's own value."""
    graph = value.graph
    return [
        {node.name: node.parents for node in graph.nodes},
        {node.name: node.states for node in graph.discrete},
        {node.name: dict(node.sources) for node in graph.nodes if not node.states},
        graph.by_node(graph.unbatched(value.banks)),
    ]


def _graph_and_banks(
    parents: Any, states: Any, sources: Any, values: Any
) -> tuple[Graph, tuple[Any, ...]]:
    graph = Graph.of(parents, states, sources)

    def flat(node: Any) -> Any:
        return jax.tree.map(
            lambda x: np.asarray(x).reshape(node.configurations, *x.shape[len(node.shape) :]),
            values[node.name],
        )

    banks = (
        jax.tree.map(lambda *parts: np.concatenate(parts), *map(flat, nodes))
        for nodes in graph.banks
    )
    return graph, jax.device_put(tuple(banks))


def _table_parts(table: PosteriorTable) -> list[Any]:
    """The prior, the kind of frame, the key columns, statistics, and rows used and skipped."""
    columns = [(labels.values, labels.codes, labels.zone) for labels in table._ledger.keys.labels()]
    return [
        table.model,
        table._library,
        dict(zip(table.by, columns, strict=True)),
        *table._ledger.sums,
    ]


def _table(model: Any, library: Any, keys: dict[str, Any], *sums: Any) -> PosteriorTable:
    if library not in LIBRARIES:
        raise ValueError(f"The file names the unknown frame library {library!r}.")
    columns = [Labels(values, codes, zone, distinct=True) for values, codes, zone in keys.values()]
    return PosteriorTable._of(
        model, Ledger(Keys.restored(list(keys), columns), Sums(*sums)), library
    )


RECORDS = {
    "BayesianNetwork": Codec(
        _network_parts, lambda *parts: BayesianNetwork.tree_unflatten(*_graph_and_banks(*parts))
    ),
    "NetworkStatistics": Codec(
        _network_parts, lambda *parts: NetworkStatistics(*_graph_and_banks(*parts))
    ),
    "PosteriorTable": Codec(_table_parts, _table),
}
