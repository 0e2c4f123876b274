"""Updates a few posteriors out of many, in the memory that they already have."""

from typing import Any

import jax
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data, namespace
from bayesjax._core.kernels import jit, jit_with
from bayesjax.statistics import Rows
from bayesjax.statistics.pieces import roomy_length


def conditioned_in_place(model: Any, columns: dict[str, Data]) -> Any:
    """Every check has passed before the belief is donated."""
    if len(model.batch_shape) != 1:
        raise ValueError(
            f"condition_in_place needs one axis of groups, not batch shape {model.batch_shape}. "
            "Start from model.expand(num_groups)."
        )
    rows = Rows(model.schema, columns, None, len(model), with_base=False)
    if rows.plan.traced or namespace(model) is not np:
        raise TypeError("condition_in_place cannot be traced. Under jit, use condition.")
    if any(leaf.is_deleted() for leaf in jax.tree.leaves(model) if isinstance(leaf, Array)):
        raise ValueError(
            "This model was consumed by condition_in_place. Use the one that it returned."
        )
    rows.check()
    ids, kept = np.asarray(rows.columns["groups"]), np.asarray(rows.columns.get("mask", True))
    ids = np.where(
        kept if kept.ndim <= ids.ndim else kept.any(tuple(range(ids.ndim, kept.ndim))), ids, 0
    )
    touched, local = np.unique(ids.astype(np.int32), return_inverse=True)
    # Places past the end read the last group, and are not written back.
    places = np.full(roomy_length(conditioned_in_place, len(touched)), len(model), np.int32)
    places[: len(touched)] = touched
    if not model.belief.batch_shape:
        model = model.expand(model.batch_shape)
    part = _gathered(model, places).condition(**columns | {"groups": local})
    return model._replace(belief=_scattered(model.belief, places, part.belief))


@jit
def _gathered(model: Any, places: Array) -> Any:
    return jax.tree.map(lambda array: array.at[places].get(mode="clip"), model)


@jit_with(donated=(0,))
def _scattered(belief: Any, places: Array, part: Any) -> Any:
    return jax.tree.map(lambda array, rows: array.at[places].set(rows, mode="drop"), belief, part)
