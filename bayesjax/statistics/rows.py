"""The rules on axes, columns and bad rows, which every model shares."""

import functools
import math
import operator
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from bayesjax._core.arrays import AnyArray, Data, Shape, as_array, element, is_traced
from bayesjax._core.checks import (
    BINARY,
    NON_NEGATIVE,
    Support,
    pad_axes,
    require,
    whole_numbers_below,
)
from bayesjax._core.devices import fetched, is_resident
from bayesjax._core.kernels import jit, jit_with
from bayesjax._core.precision import float_type, widen
from bayesjax.statistics.schema import Schema

MAX_GROUPS = 2**31 - 1
"""Groups, times categories where there are any, are indexed with 32 bits."""

MAX_INFERRED_GROUPS = 2**26
"""Beyond this, and beyond the number of rows, the largest id is taken for a raw key."""

MASK_REMEDY = "To leave rows out, such as missing ones, pass mask= (True keeps a row)."
_VECTOR_REMEDY = f"A row with only some of its values cannot be used. {MASK_REMEDY}"


def counts_rows(columns: dict[str, Any]) -> bool:
    """Whether a group's count is its number of rows, as it is unless some column weighs them."""
    return columns.keys() <= {"x", "features", "groups", "mask"}


class Plan(NamedTuple):
    """The static half of a reduction: what a kernel is compiled for.

    Attributes:
        schema: the model's description of its data.
        pooled: whether the first axis is summed; if not, each element stands alone.
        num_groups: the number of groups, or None if rows are not grouped.
        with_base: whether to compute the terms of log ν.
        traced: whether some column is traced, so that bad rows give NaN instead of an error.
    """

    schema: Schema
    pooled: bool
    num_groups: int | None
    with_base: bool
    traced: bool

    def supports(self) -> dict[str, Support]:
        """The allowed values of every column that may be present."""
        shared = {"mask": BINARY, "weights": NON_NEGATIVE}
        if self.num_groups is not None:
            description = f"a whole number from 0 to num_groups - 1 = {self.num_groups - 1}"
            shared["groups"] = whole_numbers_below(self.num_groups, description)
        return shared | self.schema.columns

    def rules(self, columns: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
        """Each rule on widened NumPy or JAX columns: (column, requirement, where it holds)."""
        for name, support in self.supports().items():
            if name in columns:
                yield name, support.description, support.contains(columns[name])
        for description, holds in self.schema.related(columns):
            yield "x", description, holds


class Rows:
    """Columns of data whose shapes have been checked, with the plan for reducing them.

    Attributes:
        plan: what to compute.
        axes: the axes of the data that hold rows.
        on_host: whether NumPy can read every column.
        columns: the arrays as they were given, by argument name.
    """

    __slots__ = ("axes", "columns", "on_host", "plan")

    def __init__(
        self,
        schema: Schema,
        given: dict[str, Data],
        axis: int | tuple[int, ...] | None,
        num_groups: int | None,
        with_base: bool,
        default_batch: Shape = (),
    ) -> None:
        """`default_batch` gives the number of groups, if it is needed and has the right rank."""
        self.columns: dict[str, AnyArray] = {}
        shapes, traced, resident = [], False, False
        for name, value in given.items():
            if value is not None:
                self.columns[name] = column = as_array(name, value)
                shapes.append((name, column.shape))
                if type(column) is not np.ndarray:
                    traced, resident = traced or is_traced(column), resident or is_resident(column)
        self.on_host = not (traced or resident)
        if axis is not None:
            parts = axis if isinstance(axis, tuple | list) else (axis,)
            axis = tuple([_integer("axis", part) for part in parts])
        self.axes, other_axes = _layout(schema, tuple(shapes), axis)
        if "groups" in self.columns:
            if num_groups is None and len(default_batch) == other_axes + 1:
                num_groups = default_batch[0]
            num_groups = _group_count(num_groups, self.columns["groups"], self.columns.get("mask"))
        elif num_groups is not None:
            raise ValueError("num_groups= was given without groups=.")
        pooled = num_groups is not None or self.axes != ()
        self.plan = Plan(schema, pooled, num_groups, with_base, traced)
        if float_type() != np.float64:
            self._check_before_rounding()

    def _check_before_rounding(self) -> None:
        """In 32-bit mode: rounding could hide a bad value from the kernels, or change an id."""
        wide = [name for name, column in self.columns.items() if column.dtype == np.float64]
        if wide:
            self.check()
        if "groups" in wide:
            with np.errstate(invalid="ignore"):  # a masked id may be NaN
                self.columns["groups"] = self.columns["groups"].astype(np.int32)

    def check(self, only: Container[str] | None = None) -> None:
        """Raises a `ValueError` that names the first bad value in the columns not traced."""
        if is_traced(self.columns.get("mask")):
            return
        given: dict[str, Any] = {name: c for name, c in self.columns.items() if not is_traced(c)}
        with jax.core.eval_context():
            self._check(given, only)

    def _check(self, given: dict[str, Any], only: Container[str] | None) -> None:
        if is_resident(given):
            verdicts = _verdicts_on_device(self.plan, given)
        else:
            given = {name: np.asarray(column) for name, column in given.items()}
            verdicts = _verdicts(self.plan, {k: c.astype(np.float64) for k, c in given.items()})
        for (_, name, requirement), ok in verdicts.items():
            if only is not None and name not in only:
                continue
            remedy = _VECTOR_REMEDY if self.plan.schema.shape_of(name) else MASK_REMEDY
            require(ok, name, given[name], requirement, "" if name == "mask" else remedy)


def stacked(columns: dict[str, Any], axes: tuple[int, ...]) -> dict[str, Any]:
    """`columns` with `axes` joined into a first axis of rows. Scalars stay."""
    count = math.prod(columns["x"].shape[axis] for axis in axes)

    def stack(column: Any) -> Any:
        others = [axis for axis in range(column.ndim) if axis not in axes]
        shape = (count, *(column.shape[axis] for axis in others))
        return column.transpose(*axes, *others).reshape(shape)

    if axes == (0,):
        return columns
    return {k: stack(c) if c.ndim or k == "x" else c for k, c in columns.items()}


def _verdicts(plan: Plan, columns: dict[str, Any]) -> dict[tuple[int, str, str], Any]:
    """For each rule in turn, where it holds or the mask leaves the row out."""
    skipped = columns["mask"] == 0 if "mask" in columns else np.zeros((), bool)
    found = {}
    for turn, (name, requirement, holds) in enumerate(plan.rules(columns)):
        ndim = max(holds.ndim, skipped.ndim)
        found[turn, name, requirement] = pad_axes(holds, ndim) | pad_axes(skipped, ndim)
    return found


@jit_with(static=(0,))
def _verdicts_on_device(plan: Plan, columns: dict[str, Any]) -> dict[tuple[int, str, str], Any]:
    return _verdicts(plan, jax.tree.map(widen, columns))


@functools.lru_cache(maxsize=256)
def _layout(
    schema: Schema, named_shapes: tuple[tuple[str, Shape], ...], axis: tuple[int, ...] | None
) -> tuple[tuple[int, ...], int]:
    """The data's axes that hold rows, and how many others it has. Cached, for small calls."""
    shapes = dict(named_shapes)
    schema.require_columns([name for name in shapes if name not in ("groups", "weights", "mask")])
    if "weights" in shapes:
        schema.statistics.require_support("weights=")
    shape = _data_shape(schema, shapes)
    if "groups" not in shapes:
        axes = _pooled_axes(axis, shape)
    elif axis is None:
        axes = _grouped_axes(shapes["groups"], shape)
    else:
        raise ValueError("Pass either axis= or groups=, not both.")
    return axes, len(shape) - len(axes)


def _data_shape(schema: Schema, shapes: dict[str, Shape]) -> Shape:
    """The shape of the data, less the axes of one observation."""
    data = schema.rows_of("x", shapes["x"])
    for name, shape in shapes.items():
        event = schema.shape_of(name)
        if event and shape != data + event:
            raise ValueError(
                f"{name} must have shape {data + event}, with {event[0]} values for each row, "
                f"but it has shape {shape}."
            )
        if not event and name != "groups" and shape not in ((), data):
            raise ValueError(
                f"{name} must be a scalar or have the data's shape {data}, "
                f"but it has shape {shape}."
            )
    return data


def _pooled_axes(axis: tuple[int, ...] | None, shape: Shape) -> tuple[int, ...]:
    if axis is None and shape:
        raise ValueError(
            f"x holds several observations, in shape {shape}. Say how they pool: axis=0 for one "
            "posterior from that axis, axis=() for one posterior from each element, or groups= "
            "with an integer id for each row."
        )
    return () if axis is None else normalize_axis_tuple(axis, len(shape))


def _grouped_axes(groups: Shape, data: Shape) -> tuple[int, ...]:
    # (N,) against (N, 1) is nearly always a column that was meant to be flat.
    if groups in ((), data) or (groups == data[:1] and data[1:] != (1,)):
        return tuple(range(len(groups or data[:1])))
    raise ValueError(
        f"groups must hold one id for each row of the data, whose shape is {data}, "
        f"but it has shape {groups}."
    )


def _group_count(num_groups: int | None, groups: AnyArray, mask: AnyArray | None) -> int:
    if num_groups is None:
        return _infer_group_count(groups, mask)
    num_groups = _integer("num_groups", num_groups)
    if not 0 <= num_groups <= MAX_GROUPS:
        raise ValueError(f"num_groups must be from 0 to {MAX_GROUPS:,}, but it is {num_groups:,}.")
    return num_groups


def _integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, static under jit, not {value!r}.") from None


def _infer_group_count(groups: AnyArray, mask: AnyArray | None) -> int:
    if is_traced(groups) or is_traced(mask):
        raise ValueError("num_groups= is needed when groups or mask is traced, as under jax.jit.")
    # NaN and negative ids are left for the row checks to name.
    if is_resident(groups, mask):
        with jax.core.eval_context():
            largest = fetched(_largest_id(groups, mask)).item()
    else:
        parts = (part for part in _kept_ids(np.asarray(groups), mask) if part.size)
        largest = max(
            (np.fmax.reduce(part, axis=None, initial=0).item() for part in parts), default=-1
        )
    if largest >= max(MAX_INFERRED_GROUPS, groups.size):
        first = fetched((groups == largest).argmax())
        index = tuple(map(int, np.unravel_index(first, groups.shape)))
        raise ValueError(
            f"{element('groups', index)} = {largest} would make more groups than there are rows. "
            "Ids must count up from 0: np.unique(keys, return_inverse=True) makes them so. "
            "If that many groups are meant, pass num_groups=."
        )
    return int(largest) + 1


@jit
def _largest_id(ids: Any, mask: Any) -> Any:
    kept = jnp.asarray(True if mask is None else mask) != 0
    kept = jnp.broadcast_to(kept.any(tuple(range(ids.ndim, kept.ndim))), ids.shape)
    return jnp.where(kept, jnp.fmax(widen(ids), 0), -1).max(initial=-1)


def _kept_ids(ids: np.ndarray, mask: AnyArray | None) -> Iterator[np.ndarray]:
    """The ids of the rows that the mask keeps, a part at a time, so that little is copied."""
    kept = np.asarray(True if mask is None else mask)
    if not kept.ndim or not ids.ndim:
        yield ids if kept.any() else np.empty(0)
        return
    for start in range(0, len(ids), 2**18):
        part = slice(start, start + 2**18)
        yield ids[part][kept[part].any(tuple(range(ids.ndim, kept.ndim)))]
