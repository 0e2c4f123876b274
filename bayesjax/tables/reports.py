"""The columns of numbers that a table reports."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Shape
from bayesjax._core.kernels import jit
from bayesjax.frames import null_rows
from bayesjax.laws import Law
from bayesjax.models import Model
from bayesjax.statistics import Rows
from bayesjax.tables.pieces import in_pieces, rows_of

type Columns = dict[str, np.ndarray]


def posterior_of(model: Model, stats: Any, shape: Shape) -> Any:
    """A batch of posteriors, which are the prior if there are no statistics."""
    return model.expand(shape) if stats is None else model.update(stats)


def described(model: Model, stats: Any, rows: int, mass: Any) -> Columns:
    """`mean` and `sd`, then unless `mass` is None `lower` and `upper`, for each parameter."""

    def describe(piece: tuple[Any, np.ndarray]) -> list[Any]:
        belief = posterior_of(model, piece[0], piece[1].shape).belief
        return [*_moments(belief), *([] if mass is None else belief.interval(mass))]

    answers = rows_of(in_pieces(describe, (stats, np.zeros(max(rows, 1), bool))), slice(rows))
    by_answer = [
        flattened(*pair) for pair in zip(("mean", "sd", "lower", "upper"), answers, strict=False)
    ]
    return dict(item for items in zip(*map(dict.items, by_answer), strict=True) for item in items)


def flattened(name: str, tree: Any) -> Columns:
    """A column for each entry of each array: `mean`, or `mean_loc_0` and so on."""
    columns = {}
    for path, array in jax.tree.leaves_with_path(tree):
        for index in np.ndindex(array.shape[1:]):
            parts = [name, *(key.name for key in path), *map(str, index)]
            columns["_".join(parts)] = np.ascontiguousarray(array[:, *index])
    return columns


@jit
def _moments(belief: Any) -> tuple[Any, Any]:
    """The mean and sd of what has an interval: of a matrix, its diagonal."""
    laws = jax.eval_shape(lambda: belief._marginals())
    structure = jax.tree.structure(laws, is_leaf=lambda part: isinstance(part, Law))

    def scalars(tree: Any) -> Any:
        parts = [x.diagonal(0, -2, -1) if x.ndim > 2 else x for x in jax.tree.leaves(tree)]
        return jax.tree.unflatten(structure, parts)

    return scalars(belief.mean), jax.tree.map(jnp.sqrt, scalars(belief.variance))


def scored(model: Model, stats: Any, rows: int, columns: Mapping[str, np.ndarray]) -> Columns:
    """The predictive mean of each row, and if `columns` has x its log probability."""
    past, future = model.schema, model.future_schema
    shaped = {k: np.broadcast_to(v, (rows, *v.shape[1:])) for k, v in columns.items()}
    for name, column in shaped.items():
        if column.ndim == 1 and np.isnan(column).all():  # all null, so its vectors have no length
            shaped[name] = np.full((rows, *past.shape_of(name)), np.nan)
    observed = {k: v for k, v in shaped.items() if k in past.columns}
    known = {k: v for k, v in shaped.items() if k != "x" and k not in future.past_only}
    if "x" in shaped and "trials" in future.columns.keys() - past.columns.keys():
        known.setdefault("trials", shaped["x"].sum(-1))  # a multinomial row shows its own
    future.require_columns(["x", *known])

    def log_prob(posterior: Model, own: dict[str, Any]) -> Array:
        return posterior.log_evidence(model.statistics(**own, axis=()))

    def where_complete(function: Any, schema: Any, own: dict[str, Any], event: Shape) -> np.ndarray:
        missing = null_rows(own.values())
        kept = np.ones(rows, bool) if missing is None else ~missing
        values, some = np.full((rows, *event), np.nan), slice(None) if missing is None else kept
        if kept.any():
            # Checked as a whole, so that an error names the row of the frame and not of a piece.
            stand_in = np.broadcast_to(schema.columns["x"].example, (rows, *schema.event_shape))
            Rows(schema, {"x": stand_in, "mask": kept, **own}, (), None, False).check(own)
            values[some] = in_pieces(
                lambda piece: function(posterior_of(model, piece[0], piece[2].shape), piece[1]),
                rows_of((stats, own, kept), some),
            )
        return values

    found = flattened("prediction", where_complete(_predicted, future, known, future.event_shape))
    return found | (
        {"log_prob": where_complete(log_prob, past, observed, ())} if "x" in shaped else {}
    )


@jit
def _predicted(model: Any, columns: dict[str, Array]) -> Array:
    return model._forecast(model._checked_future(columns)).mean
