"""What a block of rows adds to each group: the arithmetic that every reduction shares."""

import functools
import math
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import pad_axes
from bayesjax._core.precision import float_type, widen
from bayesjax.statistics.base import Sweep
from bayesjax.statistics.rows import MAX_GROUPS, Plan
from bayesjax.statistics.scatter import scatter_add
from bayesjax.statistics.schema import Schema
from bayesjax.statistics.terms import Greatest, OneHot, Products

_PRODUCTS_AT_ONCE = 2**21
_FEW_LABELS = 4
"""Up to this many are counted by a sum for each, which is quicker than a scatter."""


class Block:
    """Rows inside a kernel, widened and checked, with masked values made harmless.

    Attributes:
        shape: the shape of the data, with rows first if they are pooled.
        bad_rows: where a kept row breaks a rule.
        bad_ids: where a kept row's group does not exist.
    """

    def __init__(
        self, plan: Plan, columns: dict[str, Array], real: Any = None, run: int = 1
    ) -> None:
        """Rows outside `real`, a pair (first, stop), are padding. Each `run` of rows has one id."""
        columns = {name: widen(jnp.asarray(column)) for name, column in columns.items()}
        self._plan, self._run = plan, run
        self.shape = columns["x"].shape[: columns["x"].ndim - len(plan.schema.event_shape)]

        kept = [columns["mask"] != 0] if "mask" in columns else []
        if real is not None:
            row = lax.broadcasted_iota(jnp.int32, self.shape, 0)
            kept += [row >= jnp.int32(real[0]), row < jnp.int32(real[1])]
        self._kept = functools.reduce(operator.and_, kept) if kept else None

        self.bad_rows = self.bad_ids = jnp.zeros(self.shape, bool)
        for name, _, holds in plan.rules(columns):
            holds = holds.all(tuple(range(len(self.shape), holds.ndim)))
            broken = self._where_kept(~pad_axes(holds, len(self.shape)), False)
            if name == "groups":
                self.bad_ids |= broken
            else:
                self.bad_rows |= broken

        # Masked values are replaced before any arithmetic, or a NaN would reach the gradient.
        self._data = {
            name: self._where_kept(columns[name], support.example)
            for name, support in plan.schema.columns.items()
            if name in columns
        }
        self._weights = self._where_kept(columns["weights"], 0) if "weights" in columns else None
        self._ids = None
        if plan.num_groups is not None:
            self._ids = jnp.broadcast_to(columns["groups"].astype(jnp.int32), self.shape[:1])

    @property
    def schema(self) -> Schema:
        return self._plan.schema

    @property
    def is_clean(self) -> Array:
        """Whether every kept row follows every rule."""
        return ~(self.bad_rows | self.bad_ids).any()

    @property
    def batch_shape(self) -> Shape:
        """The batch shape of the sums."""
        if not self._plan.pooled:
            return self.shape
        groups = self._plan.num_groups
        return self.shape[1:] if groups is None else (groups, *self.shape[1:])

    @functools.cached_property
    def base_terms(self) -> dict[str, Any]:
        """Each row's terms of log ν, if the plan wants them."""
        return self.schema.base_terms(**self._data) if self._plan.with_base else {}

    @property
    def values(self) -> Array:
        """What each row adds to a mean, as a constant."""
        return lax.stop_gradient(self.schema.terms(**self._data)["value"]).astype(float_type())

    def summands(self, sweep: Sweep, centre: Any) -> dict[str, Any]:
        """The weighted values that each row adds in this sweep."""
        terms = self.schema.terms(**self._data) | self.base_terms
        if centre is not None:
            event_ndim = self.schema.statistics.fields["centre"].event_ndim
            terms, centre = sweep.localised(
                terms, centre, functools.partial(self._by_row, event_ndim)
            )
        summands = sweep.summands(terms, centre)
        return {name: self._summand(name, term) for name, term in summands.items()}

    def total(self, summand: Any) -> Array:
        """The sum of `summand` in each group."""
        if self._plan.pooled:
            return self.add(self.zeros(summand), summand).astype(float_type())
        if isinstance(summand, OneHot):
            return self._weighted(_one_hot(summand))
        if isinstance(summand, Products):
            return summand.each()
        return summand.value if isinstance(summand, Greatest) else summand

    def zeros(self, summand: Any) -> Array:
        """An empty table for `add`. Unweighted labels are counted in integers."""
        if isinstance(summand, OneHot):
            if math.prod(self.batch_shape) * summand.size > MAX_GROUPS:
                raise ValueError(
                    f"{self.batch_shape} groups of {summand.size} categories are past the limit "
                    f"of {MAX_GROUPS:,} counts. Split the groups into several batches."
                )
            dtype = jnp.int32 if self._weights is None and self.shape[0] < 2**31 else float_type()
            return jnp.zeros((*self.batch_shape, summand.size), dtype)
        if isinstance(summand, Products):
            return jnp.zeros((*self.batch_shape, summand.size))
        if isinstance(summand, Greatest):
            return jnp.zeros(self.batch_shape)
        return jnp.zeros(self.batch_shape + summand.shape[len(self.shape) :], summand.dtype)

    def add(self, table: Array, summand: Any) -> Array:
        """Adds each row's `summand` to its group's place in `table`."""
        if isinstance(summand, OneHot) and self._ids is None and summand.size <= _FEW_LABELS:
            each = (self._where_kept(summand.label == k, False) for k in range(summand.size))
            weighted = each if self._weights is None else map(self._weighted, each)
            return table + jnp.stack([rows.sum(0, dtype=table.dtype) for rows in weighted], -1)
        if isinstance(summand, OneHot):
            # One scatter into the flat table counts every category at once.
            width = math.prod(self.shape[1:])
            cell = jnp.arange(width, dtype=jnp.int32).reshape(1, *self.shape[1:])
            if self._ids is not None:
                cell += pad_axes(self._ids, len(self.shape)) * width
            label = jnp.clip(summand.label.astype(jnp.int32), 0, summand.size - 1)
            places = self._where_kept(cell * summand.size + label, -1).ravel()
            weights = jnp.ones((), table.dtype) if self._weights is None else self._weights
            values = jnp.broadcast_to(weights.astype(table.dtype), self.shape).ravel()
            return scatter_add(table.ravel(), places, values).reshape(table.shape)
        if isinstance(summand, Products):
            return self._add_products(table, summand)
        if isinstance(summand, Greatest):
            if self._ids is None:
                return jnp.maximum(table, summand.value.max(0, initial=0))
            return table.at[self._ids].max(summand.value, mode="drop", wrap_negative_indices=False)
        if self._ids is None:
            return table + summand.sum(0, dtype=table.dtype)
        return scatter_add(table, self._ids, summand)

    def spoiled_groups(self) -> Array:
        """The groups that hold a bad row; all of them if an id is bad."""
        if self._ids is None:
            return self.bad_rows.any(0) if self._plan.pooled else self.bad_rows
        return (self.total(self.bad_rows.astype(jnp.int32)) > 0) | self.bad_ids.any()

    def in_weightless_groups(self, axes: tuple[str, ...]) -> Array:
        """The rows whose group has no weight on any device of the mesh's `axes`."""
        totals = lax.psum(self.total(self._weighted(1)), axes)
        return self._by_row(0, totals) == 0

    def _summand(self, name: str, term: Any) -> Any:
        if isinstance(term, Products):
            return term._replace(weight=self._weighted(term.weight))
        if name in self.schema.statistics.maxima:
            return Greatest(jnp.where(self._weighted(1) > 0, term, 0.0).astype(float_type()))
        return term if isinstance(term, OneHot) else self._weighted(term)

    def _add_products(self, table: Array, products: Products) -> Array:
        if self._ids is None:
            return table + products.total(0)
        if self._run > 1:
            runs = jax.tree.map(lambda x: x.reshape(-1, self._run, *x.shape[1:]), products)
            return scatter_add(table, self._ids[:: self._run], runs.total(1))

        @jax.checkpoint
        def add(table: Array, part: tuple[Array, Products]) -> tuple[Array, None]:
            return scatter_add(table, part[0], part[1].each()), None

        size = max(1, _PRODUCTS_AT_ONCE // (products.size * max(1, math.prod(self.shape[1:]))))
        rows, whole = (self._ids, products), self.shape[0] // size * size
        if whole:
            parts = jax.tree.map(lambda x: x[:whole].reshape(-1, size, *x.shape[1:]), rows)
            table, _ = lax.scan(add, table, parts)
        return add(table, jax.tree.map(lambda x: x[whole:], rows))[0]

    def _where_kept(self, values: Array, otherwise: float) -> Array:
        if self._kept is None:
            return values
        return jnp.where(pad_axes(self._kept, values.ndim), values, otherwise)

    def _weighted(self, term: Any) -> Array:
        values = jnp.asarray(term).astype(float_type())
        values = jnp.broadcast_to(values, self.shape + values.shape[len(self.shape) :])
        if self._weights is not None:
            values *= pad_axes(self._weights, values.ndim)
        return self._where_kept(values, 0)

    def _by_row(self, event_ndim: int, by_group: Array, part: Array | None = None) -> Array:
        """Each row's group's value. Given `part`, that place on the axis before the event's."""
        event = by_group.shape[by_group.ndim - event_ndim :]
        index = (...,) if part is None else (..., part, *[slice(None)] * event_ndim)
        if self._ids is None or by_group.ndim == event_ndim:
            return jnp.broadcast_to(by_group[index], self.shape + event)
        if not self._plan.num_groups:
            return jnp.zeros(self.shape + event)
        return by_group.at[self._ids, *index].get(mode="clip", wrap_negative_indices=False)


def _one_hot(term: OneHot) -> Array:
    positions = lax.broadcasted_iota(jnp.int32, (*term.label.shape, term.size), term.label.ndim)
    return term.label[..., None] == positions
