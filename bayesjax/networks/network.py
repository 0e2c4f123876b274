"""`BayesianNetwork`: an independent conjugate problem for each node and state of its parents."""

import functools
import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data, is_known
from bayesjax._core.checks import checked_key, checked_shape
from bayesjax._core.files import replacing
from bayesjax.fitting import FitResult
from bayesjax.frames import Frame, Source
from bayesjax.models import Model
from bayesjax.networks import rows, summaries
from bayesjax.networks.bif import bif_text, parse_bif
from bayesjax.networks.data import as_frame, read_states, row_weights
from bayesjax.networks.dot import dot_text
from bayesjax.networks.graph import Graph, checked_parents
from bayesjax.networks.priors import checked_sample_size, never, node_sources, prior_banks
from bayesjax.networks.queries import Query
from bayesjax.networks.statistics import NetworkStatistics, network_statistics
from bayesjax.networks.strength import fitted_banks, table_totals
from bayesjax.networks.tables import Tables


@jax.tree_util.register_pytree_node_class
class BayesianNetwork:
    """A directed graph, with a belief about each node's distribution given its parents.

    `net[name]` is a node's model, batched over its discrete parents' states. Tables have an axis
    for each of those parents, in their order, and a last one for the node's own states.

    Args:
        parents: for each node, a list of its parents.
        states: for each discrete node, a list of its states. Or a frame to read them from.
        equivalent_sample_size: how many rows each table's BDeu prior is worth.
        prior: "bdeu", "k2", or a count for every entry. A dict gives any of those, or a table of
            counts, for single nodes, and leaves the others BDeu.
        models: for each node that is not discrete, its model. A regression also takes numeric
            parents, with an intercept and then a coefficient for each.
        columns: for such a node, the columns behind its model's arguments, such as
            `{"sold": {"trials": "visits"}}`. Its `x` is by default the column of its own name.

    Examples:
        >>> net = BayesianNetwork({"wet": ["rain"]}, {"rain": ["no", "yes"], "wet": ["no", "yes"]})
        >>> net = net.condition({"rain": ["no", "yes", "yes"], "wet": ["no", "yes", "no"]})
        >>> net.query("rain", {"wet": "yes"})
        Query(rain: 'no' 0.1667, 'yes' 0.8333)
    """

    graph: Graph
    _banks: tuple[Any, ...]

    def __init__(
        self,
        parents: Mapping[str, Sequence[str]],
        states: Any,
        equivalent_sample_size: Data = 1.0,
        *,
        prior: str | Data | Mapping[str, Any] = "bdeu",
        models: Mapping[str, Model] | None = None,
        columns: Mapping[str, Mapping[str, Source]] | None = None,
    ) -> None:
        models = models or {}
        if isinstance(states, Mapping):
            for name in states.keys() & models.keys():
                raise ValueError(f"{name!r} has both states and one of the models=.")
            parents = checked_parents(parents, [*states, *models])
            parents |= {name: () for name in states if name not in parents}
        else:
            parents = checked_parents(parents, [*Frame(states).names, *models])
            states = read_states(states, [name for name in parents if name not in models])
        parents |= {name: () for name in models if name not in parents}
        graph = Graph.of(parents, states, node_sources(parents, models, columns or {}))
        vars(self).update(
            graph=graph, _banks=prior_banks(graph, equivalent_sample_size, prior, models)
        )

    def tree_flatten(self) -> tuple[tuple[Any, ...], Graph]:
        return self._banks, self.graph

    @classmethod
    def tree_unflatten(cls, graph: Graph, banks: Any) -> Self:
        self = object.__new__(cls)
        vars(self).update(graph=graph, _banks=tuple(banks))
        return self

    @property
    def banks(self) -> tuple[Any, ...]:
        return self.graph.unbatched(self._banks)

    @functools.cached_property
    def _tables(self) -> Tables:
        return Tables(self.banks)

    @property
    def parents(self) -> dict[str, list[str]]:
        """Every node, in the order of an array's columns, with its parents."""
        return {node.name: list(node.parents) for node in self.graph.nodes}

    @property
    def states(self) -> dict[str, list[Hashable]]:
        """The states of each discrete node."""
        return {node.name: list(node.states) for node in self.graph.discrete}

    @property
    def equivalent_sample_size(self) -> Array:
        """How many rows a table is worth, on average. An update adds its rows."""
        totals = [table_totals(self.graph, self.banks, bank) for bank in self.graph.tabled]
        return jnp.concatenate([jnp.zeros(0), *totals]).mean()

    def __getitem__(self, name: str) -> Any:
        return self.graph.part(self.banks, name)

    def __iter__(self) -> Any:
        return iter(self.parents)

    def statistics(
        self, data: Any, *, weights: Data = None, skip_missing: bool = False
    ) -> NetworkStatistics:
        """Reduces rows to the sufficient statistics of every node.

        Args:
            data: a frame, a dict of arrays, or a matrix with a column for each node. In an array,
                a number is a position among the node's states if those are words.
            weights: the weight of each row, or the name of a column of them.
            skip_missing: whether each node uses the rows in which it and its parents are known.
                Otherwise a missing value raises.
        """
        frame = as_frame(data, list(self))
        return network_statistics(
            self.graph, self.banks, frame, row_weights(frame, weights), skip_missing
        )

    def update(self, stats: NetworkStatistics) -> Self:
        """The posterior given `stats`."""
        return self.tree_unflatten(self.graph, self._each("update", stats))

    def condition(self, data: Any, *, weights: Data = None, skip_missing: bool = False) -> Self:
        """The posterior given rows: `update(statistics(…))`."""
        return self.update(self.statistics(data, weights=weights, skip_missing=skip_missing))

    def log_evidence(self, stats: NetworkStatistics) -> Array:
        """The log marginal likelihood of all the rows: under BDeu or K2, that score."""
        return jnp.concatenate(self._each("log_evidence", stats)).sum()

    def log_evidence_by_node(self, stats: NetworkStatistics) -> dict[str, Array]:
        """Each node's share of `log_evidence`."""
        each = self.graph.by_node(self._each("log_evidence", stats))
        return {name: values.sum() for name, values in each.items()}

    @property
    def mean(self) -> dict[str, Any]:
        """Each node's mean table, or the mean of its model's parameter."""
        return self.graph.by_node(summaries.means(self.graph, self.banks))

    @property
    def mode(self) -> dict[str, Any]:
        """Each node's MAP table. A row is NaN where no single point is most probable."""
        return self.graph.by_node([bank.belief.mode for bank in self.banks])

    def maximum_likelihood(self, stats: NetworkStatistics) -> dict[str, Any]:
        """Each node's maximum-likelihood table. A row without data is NaN."""
        return self.graph.by_node(self._each("maximum_likelihood", stats))

    def interval(self, mass: Data = 0.95) -> dict[str, Any]:
        """For each node, (lower, upper) of the central credible interval of every entry."""
        if np.ndim(mass):
            raise ValueError(f"mass must be one number, but has shape {np.shape(mass)}.")
        return self.graph.by_node(summaries.intervals(self.graph, self.banks, mass))

    def log_prob(self, data: Any) -> Array:
        """The predictive log probability of each row on its own."""
        return rows.log_predictive(self.graph, self._tables, as_frame(data, list(self)))

    def sample(self, key: Array, n: int, *, given: Any = None) -> dict[str, np.ndarray]:
        """`n` independent rows from the predictive, as a dict of columns of labels and numbers.

        Args:
            key: a JAX random key.
            n: the number of rows.
            given: a frame of `n` rows, if a model reads a column that is not a node.
        """
        if not is_known(self, key):
            raise TypeError(
                "A network's sample holds labels, so it cannot be traced. Call it outside jit."
            )
        return rows.simulated(
            self.graph, self._tables, checked_key(key), checked_shape("n", [n])[0], given
        )

    def query(
        self, target: str | Sequence[str], evidence: Mapping[str, Hashable] | None = None
    ) -> Query:
        """The exact distribution of one or several discrete nodes, given the states of others.

        Raises:
            ValueError: if the evidence is impossible, or the query would need too much memory.
        """
        return Query(self.graph, self._tables, target, dict(() if evidence is None else evidence))

    def write_bif(self, path: str | os.PathLike[str]) -> None:
        """Writes the mean tables as BIF. A name that other readers would not load is refused."""
        text = bif_text(self.graph, self.mean)
        with replacing(path) as file:
            file.write(text.encode())

    def to_dot(self, *, states: bool = False) -> str:
        """The graph in Graphviz's DOT language, with each node's states listed if asked."""
        return dot_text(self.graph, states)

    def _fitted(self, stats: NetworkStatistics, **options: Any) -> FitResult:
        """What `fit` does for a network."""
        self._check_statistics(stats)
        result = fitted_banks(self.graph, self.banks, stats.banks, **options)
        return result._replace(model=self.tree_unflatten(self.graph, result.model))

    def _each(self, method: str, stats: NetworkStatistics) -> list[Any]:
        self._check_statistics(stats)
        return [
            getattr(bank, method)(own) for bank, own in zip(self.banks, stats.banks, strict=True)
        ]

    def _check_statistics(self, stats: NetworkStatistics) -> None:
        if not isinstance(stats, NetworkStatistics):
            raise TypeError(
                f"stats must come from the network's statistics(), not be a "
                f"{type(stats).__name__}. condition() takes raw data."
            )
        self.graph.require_same(stats.graph)
        self.graph.unbatched(stats.banks)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("BayesianNetwork is immutable; build a new one instead.")

    def __repr__(self) -> str:
        nodes = self.graph.nodes
        lines = [
            f"BayesianNetwork of {len(nodes)} nodes and {sum(len(n.parents) for n in nodes)} arcs"
        ]
        lines += [f"  {n.name} <- {', '.join(n.parents)}".removesuffix(" <- ") for n in nodes[:40]]
        return "\n".join(lines + [f"  and {len(nodes) - 40} more"] * (len(nodes) > 40))


def read_bif(path: str | os.PathLike[str], equivalent_sample_size: float = 1.0) -> BayesianNetwork:
    """A network whose mean tables are those of a BIF file.

    The file does not say how certain they are, so each is worth `equivalent_sample_size` rows,
    shared equally between the states of its parents.
    """
    size = checked_sample_size(equivalent_sample_size)
    parents, states, tables = parse_bif(Path(path).read_text("utf-8-sig"))
    counts = {k: np.maximum(t * (size * t.shape[-1] / t.size), never()) for k, t in tables.items()}
    return BayesianNetwork(parents, states, prior=counts)
