"""Rows put in order of their groups, so that products of wide rows become matrix products."""

from typing import NamedTuple

import numpy as np

_WORTH_SORTING = 12
"""The length of a row from which sorting is cheaper than scattering its products."""

_SHORTEST, _LONGEST = 4, 128


class Runs(NamedTuple):
    """Every `length` rows of `order` share a group. Those not `real` only fill a run up."""

    order: np.ndarray
    real: np.ndarray
    length: int


def runs_of(columns: dict[str, np.ndarray], groups: int | None, width: int) -> Runs | None:
    """None if sorting would not pay, or if a bad id or mask is left for the kernels to find."""
    ids, mask = columns.get("groups"), columns.get("mask", np.array(True))
    if width < _WORTH_SORTING or not groups or ids is None or ids.ndim != 1:
        return None
    if (
        max(column.ndim for column in columns.values()) > 2
        or mask.ndim > 1
        or not np.isin(mask, (0, 1)).all()
    ):
        return None
    kept = None if mask.all() else np.flatnonzero(np.broadcast_to(mask, ids.shape))
    ids = ids if kept is None else ids[kept]
    if len(ids) < _SHORTEST * groups or not (ids.min() >= 0 and ids.max() < groups):
        return None

    narrow = ids.astype(np.min_scalar_type(groups))  # NumPy sorts 16 bits in linear time
    order, sizes = narrow.argsort(stable=True), np.bincount(narrow, minlength=groups)
    length = int(np.clip(1 << (len(ids) // groups // 2).bit_length() - 1, _SHORTEST, _LONGEST))
    spare, ends = -sizes % length, sizes.cumsum()
    places = np.repeat(ends, spare)
    real = np.ones(len(ids) + len(places), bool)
    real[places + np.arange(len(places))] = False
    filled: np.ndarray = np.empty(len(real), order.dtype)
    filled[real], filled[~real] = order, order[places - 1]
    return Runs(filled if kept is None else kept[filled], real, length)
