"""Updates a few posteriors out of many, in the memory that they already have."""

from typing import Any

import jax
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data, is_known
from bayesjax._core.selection import gathered, scattered
from bayesjax.statistics import Rows
from bayesjax.statistics.pieces import roomy_places


def conditioned_in_place(model: Any, columns: dict[str, Data]) -> Any:
    """Every check has passed before the belief is donated."""
    if len(model.batch_shape) != 1:
        raise ValueError(
            f"condition_in_place needs one axis of groups, not batch shape {model.batch_shape}. "
            "Start from model.expand(num_groups)."
        )
    rows = Rows(model.schema, columns, None, len(model), with_base=False)
    if rows.plan.traced or not is_known(model):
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
    places = roomy_places(conditioned_in_place, touched, len(model))
    if not model.belief.batch_shape:
        model = model.expand(model.batch_shape)
    part = gathered(model, places).condition(**columns | {"groups": local})
    return model._replace(belief=scattered(model.belief, places, part.belief))
