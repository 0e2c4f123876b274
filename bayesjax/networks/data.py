"""From the labels in a frame to positions among a node's states."""

import contextlib
import datetime
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesjax._core.arrays import as_array, is_traced, namespace
from bayesjax._core.checks import NON_NEGATIVE, checked_argument
from bayesjax.frames import Frame, Labels, Vocabulary

MAX_READ_STATES = 1024
"""A column with more distinct values than this is taken for ids or measurements."""


def read_states(data: Any, names: Sequence[str] | None = None) -> dict[str, list[Hashable]]:
    """The states of each column of a frame, or of those in `names`.

    A pandas categorical, a Polars `Enum` or an Arrow dictionary gives all of its categories, in
    their order. Any other column gives the values that occur, sorted.

    Examples:
        >>> read_states({"rain": ["yes", "no", "yes"]})
        {'rain': ['no', 'yes']}
    """
    frame = Frame(data)
    return {
        name: states_in(name, frame.labels(name, every_category=True))
        for name in (frame.names if names is None else names)
    }


def states_in(name: str, labels: Labels) -> list[Hashable]:
    """The states that one column shows."""
    if not labels.distinct:
        vocabulary = Vocabulary(name)
        vocabulary.add(labels._replace(codes=None))
        labels = labels._replace(values=vocabulary.labels().values)
    if len(labels.values) > MAX_READ_STATES:
        raise ValueError(
            f"Column {name!r} has {len(labels.values):,} distinct values, more than the "
            f"{MAX_READ_STATES:,} that are read as states. Bin it, leave it out, or list them."
        )
    states = labels.to_list()
    # pandas turns whole numbers into floats when one of them is missing.
    if labels.values.dtype.kind == "f" and all(state.is_integer() for state in states):
        states = list(map(int, states))
    return states if labels.declared else sorted(states)


def as_frame(data: Any, names: Sequence[str]) -> Frame:
    """A frame, or a matrix whose columns are `names`."""
    if isinstance(data, np.ndarray | jax.Array | list):
        matrix = np.array(data, object) if isinstance(data, list) else data
        if not names:
            raise TypeError(
                "A matrix has no column names. Pass states=, in the order of its columns."
            )
        if matrix.ndim != 2 or matrix.shape[1] != len(names):
            raise ValueError(
                f"An array needs a column for each of the {len(names)} nodes, in their order, but "
                f"it has shape {matrix.shape}."
            )
        matrix = matrix if is_traced(matrix) else np.asanyarray(matrix, order="F")
        data = dict(zip(names, matrix.T, strict=True))
    return Frame(data)


def row_weights(frame: Frame, weights: Any) -> Any:
    """One checked weight for each row, or None."""
    if weights is None:
        return None
    given = frame.numbers(weights) if isinstance(weights, str) else as_array("weights", weights)
    if given.shape not in ((), (frame.rows,)):
        raise ValueError(
            f"weights needs one value for each of {frame.rows:,} rows, not {given.shape}."
        )
    return namespace(given).broadcast_to(
        checked_argument("weights", given, NON_NEGATIVE), frame.rows
    )


def positions(frame: Frame, name: str, states: Sequence[Hashable]) -> Any:
    """Each row's position among `states`. It is −1 for a null, and for a bad traced value."""
    column = None if frame.library else frame.column(name)
    whole = isinstance(column, np.ndarray | jax.Array) and _stand_for_positions(states)
    if isinstance(column, jax.core.Tracer):
        whole &= column.dtype.kind != "b"
        if not whole and not all(isinstance(state, int | float) for state in states):
            raise TypeError(
                f"Column {name!r} is traced and holds {column.dtype} values, which are none of "
                f"the states {list(states)[:20]}."
            )
        matches = column[:, None] == jnp.asarray(range(len(states)) if whole else states)[None]
        return jnp.where(matches.any(1), matches.argmax(1), -1)
    labels = _coded(name, frame.labels(name))
    by_position = whole and labels.values.dtype.kind in "iuf"
    places = {
        _comparable(state): place
        for place, state in enumerate(range(len(states)) if by_position else states)
    }
    values = labels.to_list()
    table = np.array(
        [places.get(_comparable(value), -2) for value in values],
        np.min_scalar_type(-len(states) - 1),
    )
    if np.array_equal(table, np.arange(len(table))):
        return labels.codes
    found = labels.by_row(table, -1)
    if table.min() == -2 and found.min(initial=0) == -2:
        row = int(found.argmin())
        allowed = f"positions from 0 to {len(states) - 1} in" if by_position else "one of"
        raise ValueError(
            f"Column {name!r} must hold {allowed} the node's states, {list(states)[:20]}, but row "
            f"{row} holds {values[labels.codes[row]]!r}."  # type: ignore[index]
        )
    return found


def require_complete(name: str, missing: np.ndarray | None) -> None:
    """Raises a `ValueError` that names the first row in which a column is missing."""
    if missing is not None and missing.any():
        raise ValueError(
            f"Column {name!r} is missing in row {missing.argmax()} ({missing.sum():,} in all). "
            "Pass skip_missing=True to use the rows that are complete."
        )


def nulls_in(codes: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The rows that are null, for each known column that has any."""
    return {name: c < 0 for name, c in codes.items() if not is_traced(c) and c.min(initial=0) < 0}


def _stand_for_positions(states: Sequence[Hashable]) -> bool:
    """Whether no number could be meant as one of these states, other than its position."""
    for place, state in enumerate(states):
        with contextlib.suppress(ValueError):
            if not isinstance(state, str) or float(state) != place:
                return False
    return True


def _comparable(label: Hashable) -> Hashable:
    """pandas holds a date as its midnight."""
    if type(label) is datetime.date:
        return datetime.datetime.combine(label, datetime.time())
    return label


def _coded(name: str, labels: Labels) -> Labels:
    """The same rows, as codes for a short list of values."""
    values = labels.values
    if labels.codes is not None and (labels.distinct or labels.declared):
        return labels
    if labels.codes is None and values.dtype.kind in "biu" and len(values):
        least, most = int(values.min()), int(values.max())
        if least >= 0 and most < 128:
            return Labels(
                np.arange(most + 1).astype(values.dtype), values.astype(np.int8, copy=False)
            )
    vocabulary = Vocabulary(name)
    codes = labels.by_row(vocabulary.add(labels._replace(codes=None)), -1)
    return vocabulary.labels()._replace(codes=codes)
