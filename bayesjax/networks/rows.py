"""Whole rows of a network: their predictive probability, and simulated ones."""

import itertools
from typing import Any

import jax
import numpy as np
from jax import Array

from bayesjax._core.arrays import namespace
from bayesjax.frames import Frame, column_names, naming_sources
from bayesjax.models import Model
from bayesjax.networks.data import nulls_in, positions
from bayesjax.networks.graph import Graph, Node
from bayesjax.networks.statistics import configurations
from bayesjax.networks.tables import Tables
from bayesjax.special import random


def log_predictive(graph: Graph, tables: Tables, frame: Frame) -> Array:
    """The log probability of each row on its own, with every parameter integrated out."""
    codes = {node.name: positions(frame, node.name, node.states) for node in graph.discrete}
    for name, rows in nulls_in(codes).items():
        _refuse_missing(name, rows)
    xp = namespace(tables.banks, codes)
    total = xp.zeros(frame.rows)
    for node in graph.nodes:
        if node.states:
            own = xp.asarray(tables.logs(node)).take(configurations(node, codes, own_state=True))
        else:
            columns, missing = frame.arguments(dict(node.sources))
            if missing is not None:
                _refuse_missing(node.name, missing)
            with naming_sources(dict(node.sources), f", for node {node.name!r},"):
                model = tables.banks[node.bank][
                    xp.broadcast_to(configurations(node, codes), frame.rows)
                ]
                own = model.log_evidence(model.statistics(**columns, axis=()))
        total += own
    return jax.device_put(total)


def _refuse_missing(name: str, rows: np.ndarray) -> None:
    raise ValueError(
        f"A value that node {name!r} needs is missing in row {rows.argmax()}. For a row that is "
        "partly known, the log_evidence of a query is the probability of that part."
    )


def simulated(
    graph: Graph, tables: Tables, key: Array, rows: int, given: Any
) -> dict[str, np.ndarray]:
    """Independent rows by ancestral sampling. `given` holds the columns that are not nodes."""
    columns: dict[str, Any] = {}
    if given is not None:
        known = Frame(given)
        if known.rows != rows:
            raise ValueError(f"given= needs {rows:,} rows, but has {known.rows:,}.")
        needed = column_names(source for node in graph.nodes for _, source in node.sources)
        columns = {name: known.numbers(name) for name in known.names if name in needed}
    codes: dict[str, np.ndarray] = {}
    for node, own in zip(graph.order, jax.random.split(key, len(graph.nodes)), strict=True):
        place = configurations(node, codes)
        if node.states:
            points = np.asarray(random.uniform(own, (rows,)))
            codes[node.name] = _states_at(points, tables.means(node), place)
            columns[node.name] = _labels(node).take(codes[node.name])
        else:
            place = np.broadcast_to(place, rows)
            model = tables.banks[node.bank][place]
            columns |= _drawn(node, model, own, Frame(columns | {"": place}))
    listed = column_names(dict(node.sources).get("x", node.name) for node in graph.nodes)
    return {name: columns[name] for name in listed} | columns


def _states_at(points: np.ndarray, means: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The state whose share of (0, 1] holds each point. One of probability 0 has no share."""
    shares = means.reshape(len(means), -1)
    ends = list(itertools.accumulate(shares))
    if not np.isfinite(ends[-1]).all():
        raise ValueError("A table is not finite. Under jit, a bad row gives NaN.")
    points, states = points * ends.pop().take(place), np.zeros(len(points), np.int32)
    for end in ends:
        states += points > end.take(place)
    return states


def _labels(node: Node) -> np.ndarray:
    plain = len(set(map(type, node.states))) == 1 and isinstance(node.states[0], int | float)
    return np.array(node.states) if plain else np.fromiter(node.states, object)


def _drawn(node: Node, model: Model, key: Array, known: Frame) -> dict[str, np.ndarray]:
    sources = {k: source for k, source in node.sources if k not in model.schema.past_only}
    x = sources.pop("x")
    for part in column_names(sources.values()):
        if part not in known.names:
            raise ValueError(
                f"Node {node.name!r} needs the column {part!r}. Pass a frame of it as given=."
            )
    values = model.sample_data(
        key, 1, **{k: known.numbers(source) for k, source in sources.items()}
    )
    values = np.asarray(values)[0]
    return {x: values} if isinstance(x, str) else dict(zip(x, values.T, strict=True))
