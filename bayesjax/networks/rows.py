"""Whole rows of a network: their predictive probability, and simulated ones."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import namespace
from bayesjax._core.kernels import jit
from bayesjax.frames import Frame, column_names, naming_sources
from bayesjax.models import Model
from bayesjax.models.categorical import drawn_labels
from bayesjax.networks.data import nulls_in, positions
from bayesjax.networks.graph import Graph, Node
from bayesjax.networks.priors import mean_table, safe_log
from bayesjax.networks.statistics import configurations
from bayesjax.statistics.pieces import padded, roomy_length


def log_predictive(graph: Graph, banks: Sequence[Any], frame: Frame) -> Array:
    """The log probability of each row on its own, with every parameter integrated out."""
    codes = {node.name: positions(frame, node.name, node.states) for node in graph.discrete}
    for name, rows in nulls_in(codes).items():
        _refuse_missing(name, rows)
    xp = namespace(banks, codes)
    total = xp.zeros(frame.rows)
    for node in graph.nodes:
        if node.states:
            table = mean_table(xp.asarray(banks[node.bank].belief.concentration)[node.span])
            cells = configurations(node, codes, own_state=True)
            own = xp.append(safe_log(table), np.nan).take(cells)  # −1 reads the NaN
        else:
            columns, missing = frame.arguments(dict(node.sources))
            if missing is not None:
                _refuse_missing(node.name, missing)
            with naming_sources(dict(node.sources), f", for node {node.name!r},"):
                model = banks[node.bank][xp.broadcast_to(configurations(node, codes), frame.rows)]
                own = model.log_evidence(model.statistics(**columns, axis=()))
        total = total + own
    return jax.device_put(total)


def _refuse_missing(name: str, rows: np.ndarray) -> None:
    raise ValueError(
        f"A value that node {name!r} needs is missing in row {rows.argmax()}. For a row that is "
        "partly known, the log_evidence of a query is the probability of that part."
    )


def simulated(
    graph: Graph, banks: Sequence[Any], key: Array, rows: int, given: Any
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
        place = np.broadcast_to(configurations(node, codes), rows)
        if node.states:
            table = mean_table(np.asarray(banks[node.bank].belief.concentration)[node.span])
            codes[node.name] = np.asarray(_drawn_states(own, _padded(table), place))
            columns[node.name] = _labels(node)[codes[node.name]]
        else:
            columns |= _drawn(node, banks[node.bank][place], own, Frame(columns | {"": place}))
    listed = column_names(dict(node.sources).get("x", node.name) for node in graph.nodes)
    return {name: columns[name] for name in listed} | columns


def _padded(table: np.ndarray) -> np.ndarray:
    """Tables of similar sizes share a kernel."""
    if not np.isfinite(table).all():
        raise ValueError("A table is not finite. Under jit, a bad row gives NaN.")
    return padded(table, roomy_length(simulated, max(200, len(table))))


@jit
def _drawn_states(key: Array, table: Array, place: Array) -> Array:
    return drawn_labels(key, table.cumsum(-1)[place]).astype(jnp.int32)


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
