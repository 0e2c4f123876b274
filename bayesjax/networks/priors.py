"""The prior of each node, and the models that hold them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from bayesjax._core.arrays import Data, namespace
from bayesjax._core.checks import POSITIVE, checked_argument
from bayesjax._core.precision import float_type
from bayesjax.families import Dirichlet
from bayesjax.frames import Source
from bayesjax.models import CategoricalModel, Model
from bayesjax.networks.graph import Graph, Node, require_room


def never() -> float:
    """The count that stands for a probability of exactly 0, which no Dirichlet can hold.

    Its inverse square, which a Hessian takes, is finite.
    """
    return float(np.finfo(float_type()).tiny) ** (1 / 3)


def mean_table(counts: Any) -> Any:
    """Rows of probabilities from rows of counts, in which `never` gives 0."""
    totals = namespace(counts).einsum("...i->...", counts)  # NumPy's `sum` is slow on short rows
    return counts * (counts != never()) / totals[..., None]


def safe_log(values: Any) -> Any:
    """−∞ at 0, with no warning and a finite gradient."""
    xp = namespace(values)
    return xp.where(values == 0, -np.inf, xp.log(values + (values == 0)))


def cell_count(prior: str, equivalent_sample_size: Any, cells: Any) -> Any:
    """The prior count of each entry, in a table of so many cells."""
    if prior.lower() not in ("bdeu", "k2"):
        raise ValueError(f'prior must be "bdeu" or "k2", or counts, not {prior!r}.')
    return equivalent_sample_size / cells if prior.lower() == "bdeu" else cells * 0 + 1.0


def checked_sample_size(value: Data) -> Any:
    size = checked_argument("equivalent_sample_size", value, POSITIVE)
    if size.ndim:
        raise ValueError(f"equivalent_sample_size must be one number, but has shape {size.shape}.")
    return size


def node_sources(
    parents: Mapping[str, Sequence[str]],
    models: Mapping[str, Model],
    columns: Mapping[str, Mapping[str, Source]],
) -> dict[str, dict[str, Source]]:
    """The columns that each model reads. A regression's features are 1 and its numeric parents."""
    for name in columns.keys() - models.keys():
        raise ValueError(f"columns= names {name!r}, which has none of the models=.")
    sources: dict[str, dict[str, Source]] = {}
    for name, model in models.items():
        if not isinstance(model, Model):
            raise TypeError(f"models[{name!r}] must be a model, not {type(model).__name__}.")
        numeric = [parent for parent in parents.get(name, ()) if parent in models]
        own: dict[str, Source] = {"x": name, **columns.get(name, {})}
        if "features" in model.schema.columns:
            features: list[Any] = [1.0]
            for parent in numeric:
                source = columns.get(parent, {}).get("x", parent)
                features += source if isinstance(source, list | tuple) else [source]
            if "features" in own:
                raise ValueError(
                    f"The features of {name!r} are its parents, so list them as those."
                )
            if model.schema.shape_of("features") != (len(features),):
                raise ValueError(
                    f"The regression of {name!r} needs {len(features)} coefficients, for an "
                    f"intercept and {features[1:]}, but has {model.schema.shape_of('features')[0]}."
                )
            own["features"] = features
        elif numeric:
            raise TypeError(
                f"{name!r} has the numeric parent {numeric[0]!r}, so its model must be a "
                f"regression, such as RegressionModel, not {type(model).__name__}."
            )
        for argument in ("weights", "mask", "groups"):
            if argument in own:
                raise TypeError(f"{argument}= is not a column of the model of {name!r}.")
        model.schema.require_columns(list(own))
        sources[name] = own
    return sources


def prior_banks(
    graph: Graph, equivalent_sample_size: Data, prior: Any, models: Mapping[str, Model]
) -> tuple[Model, ...]:
    """The model of each bank."""
    size = checked_sample_size(equivalent_sample_size)
    _require_room(graph, models)
    explicit = prior if isinstance(prior, Mapping) else {}
    for name in explicit:
        if not graph[name].states:
            raise ValueError(f"prior= names {name!r}, whose prior is the belief of its model.")
    shared = "bdeu" if isinstance(prior, Mapping) else prior
    tables = {
        node.name: _prior_table(node, explicit.get(node.name, shared), size)
        for node in graph.discrete
    }
    return tuple(
        categorical(graph.joined(tables, bank))
        if first.states
        else _spread(first, models[first.name])
        for bank, (first, *_) in enumerate(graph.banks)
    )


def categorical(counts: Any) -> CategoricalModel:
    """A bank of tables, from counts that have been checked."""
    return CategoricalModel.unchecked(
        belief=Dirichlet.unchecked(concentration=jax.device_put(counts))
    )


def _require_room(graph: Graph, models: Mapping[str, Model]) -> None:
    def cells(node: Node) -> int:
        if node.states:
            return node.configurations * len(node.states)
        model = models[node.name]
        size = sum(leaf.size for leaf in jax.tree.leaves(model))
        return node.configurations * (size // max(math.prod(model.batch_shape), 1))

    largest, remedy = max(graph.nodes, key=cells), "Use fewer parents, or merge states."
    require_room(f"The table of {largest.name!r}", cells(largest), remedy)
    require_room("The tables together", sum(map(cells, graph.nodes)), remedy)


def _prior_table(node: Node, prior: Any, size: Any) -> Any:
    shape = (*node.shape, len(node.states))
    counts = cell_count(prior, size, math.prod(shape)) if isinstance(prior, str) else prior
    counts = checked_argument(f"prior[{node.name!r}]", counts, POSITIVE)
    if counts.shape not in ((), shape[-1:], shape):
        raise ValueError(
            f"The prior counts of {node.name!r} must be one number, one for each state, or a table "
            f"over {list(node.family)} of shape {shape}, but they have shape {counts.shape}."
        )
    return namespace(counts).broadcast_to(counts, shape)


def _spread(node: Node, model: Model) -> Model:
    if model.batch_shape not in ((), node.shape):
        raise ValueError(
            f"The model of {node.name!r} must have no batch shape, or {node.shape} for the states "
            f"of {list(node.given)}, but it has {model.batch_shape}."
        )
    return model.expand(node.shape).reshape(node.configurations)
