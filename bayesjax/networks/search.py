"""`learn_structure`: the graph under which the data are most probable."""

import functools
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from bayesjax._core.arrays import Data
from bayesjax._core.progress import progress_bar
from bayesjax.frames import Frame
from bayesjax.networks.climbing import Climber, Rules
from bayesjax.networks.data import (
    as_frame,
    nulls_in,
    positions,
    read_states,
    require_complete,
    row_weights,
)
from bayesjax.networks.graph import Graph, checked_parents
from bayesjax.networks.network import BayesianNetwork
from bayesjax.networks.priors import cell_count, checked_sample_size
from bayesjax.networks.scores import Scores

type Arc = tuple[str, str]


def learn_structure(
    data: Any,
    states: Mapping[str, Sequence[Hashable]] | None = None,
    equivalent_sample_size: float = 1.0,
    *,
    prior: str = "bdeu",
    weights: Data = None,
    skip_missing: bool = False,
    max_parents: int | None = None,
    required: Iterable[Arc] = (),
    forbidden: Iterable[Arc] = (),
    tabu: int = 5,
    sweeps: int = 2,
    seed: int = 0,
    progress: bool | None = None,
) -> BayesianNetwork:
    """Searches for the discrete network with the highest evidence, and returns its prior.

    Args:
        data: a frame, a dict of arrays, or with `states` a matrix. Every column is a node.
        states: those of some or all of the columns. The rest are read from the data.
        equivalent_sample_size: of the BDeu prior.
        prior: "bdeu" or "k2".
        weights: the weight of each row, or the name of a column of them.
        skip_missing: whether to leave out the rows with any missing value, instead of raising.
        max_parents: the most that a node may have.
        required: arcs (parent, child) that the graph must have.
        forbidden: arcs that it must not have.
        tabu: how many recent moves may not be undone. With 0, a climb stops at its first peak.
        sweeps: how many times to rebuild the graph around each node. More may find a better one.
        seed: breaks ties between equivalent graphs.
        progress: whether to show a progress bar. By default, it shows on a terminal.

    Examples:
        >>> data = {"a": [0, 1] * 50, "b": [0, 1] * 50, "c": [0] * 50 + [1] * 50}
        >>> learn_structure(data, forbidden=[("b", "a")]).parents
        {'a': [], 'b': ['a'], 'c': []}
    """
    for name, count in {"tabu": tabu, "sweeps": sweeps, "max_parents": max_parents or 0}.items():
        if operator.index(count) < 0:
            raise ValueError(f"{name} must not be negative, but is {count}.")
    if not isinstance(prior, str):
        raise TypeError(f'prior must be "bdeu" or "k2", not {prior!r}.')
    size, declared = float(checked_sample_size(equivalent_sample_size)), dict(states or {})
    frame = as_frame(data, list(declared))
    if isinstance(weights, str):
        declared.pop(weights, None)
    names = [name for name in frame.names if not (isinstance(weights, str) and name == weights)]
    unlisted = [name for name in names if name not in declared]
    declared |= read_states(data, unlisted) if unlisted else {}
    graph = Graph.of(dict.fromkeys([*names, *declared], ()), declared, {})
    rules = _rules(names, list(required), list(forbidden), max_parents)

    with (
        jax.core.eval_context(),
        progress_bar(progress, total=sweeps * len(names) + 2, desc="Searching") as bar,
    ):
        scores = _scores(
            graph, frame, weights, skip_missing, functools.partial(cell_count, prior, size)
        )
        climber = Climber(scores, rules, seed)
        best = climber.climb(rules.required, tabu)
        bar.update()
        for _ in range(sweeps):
            for found in climber.sweep(*best):
                best = found
                bar.set_postfix_str(f"log evidence {best[0]:.1f}", refresh=False)
                bar.update()
        best = climber.climb(best[1], tabu)
        bar.update()
    parents = {
        name: [names[i] for i in sorted(own)] for name, own in zip(names, best[1], strict=True)
    }
    return BayesianNetwork(parents, declared, size, prior=prior)


def _scores(graph: Graph, frame: Frame, weights: Data, skip_missing: bool, prior: Any) -> Scores:
    codes = {node.name: positions(frame, node.name, node.states) for node in graph.nodes}
    weights, complete = row_weights(frame, weights), np.ones(frame.rows, bool)
    for name, missing in nulls_in(codes).items():
        require_complete(name, None if skip_missing else missing)
        complete &= ~missing
    if not complete.any():
        raise ValueError("There are no complete rows to learn a structure from.")
    kept = slice(None) if complete.all() else complete
    sizes = [len(node.states) for node in graph.nodes]
    weights = None if weights is None else np.asarray(weights)[kept]
    return Scores([column[kept] for column in codes.values()], sizes, weights, prior)


def _rules(
    names: list[str], required: list[Arc], forbidden: list[Arc], max_parents: int | None
) -> Rules:
    locked, parents = np.zeros((len(names),) * 2, bool), {name: list[str]() for name in names}
    for arc in required + forbidden:
        if isinstance(arc, str) or len(arc) != 2 or not set(arc) <= set(names):
            raise ValueError(f"An arc must be a pair (parent, child) of columns, not {arc!r}.")
        locked[names.index(arc[1]), names.index(arc[0])] = True
    limit = len(names) if max_parents is None else max_parents
    for parent, child in dict.fromkeys(map(tuple, required)):
        parents[child].append(parent)
        if (parent, child) in map(tuple, forbidden):
            raise ValueError(f"The arc {parent} -> {child} is both required and forbidden.")
        if len(parents[child]) > limit:
            raise ValueError(f"{child!r} has more required parents than max_parents = {limit}.")
    arcs = checked_parents(parents, names).values()
    return Rules([frozenset(map(names.index, own)) for own in arcs], locked, limit)
