"""A model's statistics, averaged over an observed distribution."""

import dataclasses
import functools
import math
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import Partial
from numpy.lib.array_utils import normalize_axis_tuple

from bayesjax._core.arrays import Data, Shape, as_array, is_known, is_traced
from bayesjax._core.checks import (
    BINARY,
    FINITE,
    NON_NEGATIVE,
    REAL,
    checked,
    common_batch_shape,
    pad_axes,
)
from bayesjax._core.devices import any_set
from bayesjax.conditioning.methods import build_rule, choose_method
from bayesjax.conditioning.observed import (
    Summary,
    covariance,
    extremes,
    has_covariance,
    has_moments,
    inner,
    is_sampler,
    normalised,
    one_draw,
    require_same_event,
    variance,
)
from bayesjax.conditioning.quadrature import is_integrable
from bayesjax.conditioning.rule import INFINITE, OUTSIDE, report, right_aligned, without_weightless
from bayesjax.conditioning.sums import fixed_total, is_summable, sum_rule, with_enough_terms
from bayesjax.conditioning.windows import window_average
from bayesjax.distributions import Predictive
from bayesjax.special import log_factorial
from bayesjax.statistics import Comoments, Moments, OneHot, Rows, Schema, Statistics, collect


def statistics_method(model: Any, observed: Any, wanted: str | None, key: Any) -> str:
    """The closed form is the default unless it would lose a log ν that another method finds."""
    schema = model.schema
    order = 2 if issubclass(schema.statistics, Moments) else 1
    closed = schema.mean_support is not None and has_moments(observed, order)
    closed &= order < 2 or not schema.event_shape or has_covariance(observed)
    if not (schema.affine_base or wanted == "closed_form" or isinstance(observed, Summary)):
        closed = False
    return choose_method(observed, closed, wanted, key)


def expected_statistics(
    model: Any,
    observed: Any,
    count: Data,
    options: tuple[str | None, Any, int | None],
    pooling: dict[str, Any],
    columns: dict[str, Data],
) -> Statistics:
    """`Model.expected_statistics`. `options` is (method, key, points)."""
    schema, observed, (wanted, key, points) = model.schema, normalised(observed), options
    columns = {name: as_array(name, value) for name, value in columns.items() if value is not None}
    schema.require_columns(["x", *columns])
    method = statistics_method(model, observed, wanted, key)
    batch = _batch_shape(observed, schema)
    count, mask = as_array("count", count), pooling.pop("mask")
    shapes = {name: schema.rows_of(name, column.shape) for name, column in columns.items()}
    shape = common_batch_shape(observed=batch, count=count.shape, mask=np.shape(mask), **shapes)
    if pooling["axis"] is None and pooling["groups"] is None:
        pooling["axis"] = ()
    rows = _Rows(schema, observed, shape, count, mask, pooling, columns)

    if method == "closed_form":
        return rows.from_moments()
    if method != "sum":
        return rows.from_rule(method, key, points)
    if schema.affine_base or schema.mean_support is None or not _has_plain_mean(observed):
        return with_enough_terms(functools.partial(rows.from_rule, "sum", None), observed, points)
    # Only log ν needs the sum.
    if fixed_total(observed) is not None:
        return rows.from_moments(_expected_log_coefficient(observed, points))
    return rows.from_moments(with_enough_terms(rows.expected_log_base, observed, points))


def _has_plain_mean(observed: Any) -> bool:
    """Whether it states its mean, and has a support that its bounds or its total describe."""
    described = not observed.event_shape or fixed_total(observed) is not None
    return described and has_moments(observed, 1)


def _is_host_normal(observed: Any) -> bool:
    """Its arrays can be lent to a kernel, where NumPyro's moments would copy them."""
    parts = (observed.loc, observed.scale) if type(observed) is dist.Normal else (None,)
    return all(type(part) is np.ndarray for part in parts)


def _batch_shape(observed: Any, schema: Schema) -> Shape:
    if is_sampler(observed):
        full = one_draw(observed).shape
    else:
        full = observed.batch_shape + observed.event_shape
    batch = full[: len(full) - len(schema.event_shape)]
    declared = isinstance(observed, dist.Distribution)
    require_same_event(schema.event_shape, observed.event_shape if declared else full[len(batch) :])
    return batch


@dataclasses.dataclass
class _Rows:
    """One row for each observed distribution, with the arguments that `statistics` also takes."""

    schema: Schema
    observed: Any
    shape: Shape
    count: Any
    mask: Any
    pooling: dict[str, Any]
    columns: dict[str, Any]

    def from_moments(self, log_base: Array | None = None) -> Statistics:
        """One pass over the means and variances, as quick as one over data."""
        mean = self.observed.loc if _is_host_normal(self.observed) else self.observed.mean
        mask = self.mask
        given = {"x": _broadcast(mean, self.shape + self.schema.event_shape), "log_base": log_base}
        if issubclass(self.schema.statistics, Moments):
            given["variance"] = self._spread()
        if not is_known(given, self.count, self.columns):
            mask = self._active()
        outside = False if self.schema.event_shape else self._outside_by_bounds()
        if is_traced(outside) or any_set(outside):
            spoiled = report({OUTSIDE: outside}, self._active())
            given["x"] = given["x"] * jnp.where(spoiled, jnp.nan, 1.0)
        schema, given = _moment_schema(self.schema), given | self.columns
        try:
            return self._collect(schema, given, mask)
        except ValueError:
            self._explain(given)
        # The fault may lie in a row of count 0, which is cheaper to look for only now.
        return self._collect(schema, given, self._active())

    def _spread(self) -> Any:
        event = self.schema.event_shape
        if _is_host_normal(self.observed):
            return _broadcast(np.square(self.observed.scale, dtype=float), self.shape)
        if not event:
            return variance(self.observed, self.count)
        return _broadcast(covariance(self.observed), self.shape + 2 * event)

    def expected_log_base(self, terms: int | None) -> Array:
        """E[log ν] for one observation, by a sum. `from_moments` checks the support."""
        function = Partial(_finite_log_base(self.schema), self.columns)
        total, faults = window_average(function, self.observed, terms)
        if not is_known(faults) or any(map(any_set, faults.values())):
            total *= jnp.where(report(faults, self._active()), jnp.nan, 1.0)
        return _broadcast(total, self.shape)

    def from_rule(self, method: str, key: Any, points: int | None) -> Statistics:
        """The ordinary statistics of weighted points."""
        active, event = self._active(), self.schema.event_shape
        guide = Partial(_guide(self.schema), self.columns)
        rule = build_rule(method, guide, self.observed, self.shape, key, points)
        full = (len(rule.weights), *self.shape)
        x = jnp.broadcast_to(right_aligned(rule.points, len(full + event)), full + event)
        weights = jnp.broadcast_to(right_aligned(rule.weights, len(full)), full)
        inside = jax.vmap(self._contains)(x)
        x, outside = without_weightless(x, weights, inside), (~inside & (weights > 0)).any(0)
        if is_integrable(self.observed) and not is_summable(self.observed):
            outside |= self._outside_by_bounds()
        spoiled = report({OUTSIDE: outside} | rule.faults, active)
        count = jnp.broadcast_to(jnp.where(spoiled, jnp.nan, self.count), self.shape)
        given = self.schema.broadcast(self.columns, full)
        given |= {"x": x, "mask": jnp.broadcast_to(active, full)}
        given["weights"] = weights * count[None]

        axis, groups = self.pooling["axis"], self.pooling["groups"]
        if groups is None:
            axis = (0, *(1 + a for a in normalize_axis_tuple(axis, len(self.shape))))
        else:
            # Each distribution's points become so many rows of its group.
            groups = as_array("groups", groups)
            if groups.shape not in ((), self.shape[:1], self.shape):
                raise ValueError(f"groups has shape {groups.shape}, but the batch is {self.shape}.")
            lead = max(groups.ndim, min(1, len(self.shape)))
            groups = _broadcast(groups, full[: 1 + lead]).reshape(-1)
            size = math.prod(full[: 1 + lead])
            given = {name: c.reshape(size, *c.shape[1 + lead :]) for name, c in given.items()}
        return collect(
            Rows(self.schema, given | {"groups": groups}, axis, self.pooling["num_groups"], True)
        )

    def _collect(self, schema: Schema, given: dict[str, Any], mask: Any) -> Statistics:
        axis, groups, num_groups = map(self.pooling.get, ("axis", "groups", "num_groups"))
        given = given | {"weights": self.count, "mask": mask, "groups": groups}
        return collect(Rows(schema, given, axis, num_groups, with_base=True))

    def _active(self) -> Array:
        """The rows that count. The others may hold anything."""
        kept = True if self.mask is None else checked("mask", self.mask, BINARY) != 0
        count = self.count if self.mask is None else jnp.where(kept, self.count, 0)
        return jnp.broadcast_to(kept & (checked("count", count, NON_NEGATIVE) != 0), self.shape)

    def _contains(self, x: Any) -> Any:
        return self.schema.allows(x, self.columns)

    def _outside_by_bounds(self) -> Any:
        if isinstance(self.observed, Summary):
            return False
        return ~functools.reduce(operator.and_, map(self._contains, extremes(self.observed)))

    def _explain(self, given: dict[str, Any]) -> None:
        """Raises about a bad count or moment, in the words of this call."""
        active, ndim = self._active(), len(self.shape)
        mean, spread = given["x"], given.get("variance", 0.0)
        event_axes, hull = tuple(range(ndim, mean.ndim)), self.schema.mean_support or REAL
        infinite = ~(
            jnp.isfinite(mean).all(event_axes)
            & jnp.isfinite(spread).all(tuple(range(ndim, jnp.ndim(spread))))
        )
        for name, column in self.columns.items():
            checked(
                name,
                jnp.where(pad_axes(active, max(ndim, column.ndim)), column, 1),
                self.schema.columns[name],
            )
        report({INFINITE: infinite, OUTSIDE: ~self.schema.allows(mean, self.columns, hull)}, active)


def _broadcast(array: Any, shape: Shape) -> Any:
    xp = np if isinstance(array, np.ndarray) else jnp
    return array if np.shape(array) == shape else xp.broadcast_to(array, shape)


@functools.cache
def _moment_schema(schema: Schema) -> Schema:
    """A schema whose x is a mean. The terms are affine, so they are the means of the terms."""

    def terms(x: Array, variance: Any = None, log_base: Any = None, **columns: Any) -> Any:
        means = {
            name: jnp.stack([1 - x, x], -1) if isinstance(term, OneHot) else term
            for name, term in schema.terms(x=x, **columns).items()
        }
        if variance is None:
            return means
        if issubclass(schema.statistics, Comoments):
            # x ends each vector, and what comes before it is known.
            size = math.prod(schema.event_shape)
            rows = x.shape[: x.ndim - len(schema.event_shape)]
            variance = jnp.broadcast_to(variance, rows + 2 * schema.event_shape).reshape(
                *rows, size, size
            )
            variance = jnp.pad(
                variance, [(0, 0)] * len(rows) + 2 * [(means["value"].shape[-1] - size, 0)]
            )
        return means | {"m2": pad_axes(jnp.asarray(means["count"]), jnp.ndim(variance)) * variance}

    def base_terms(x: Array, variance: Any = None, log_base: Any = None, **columns: Any) -> Any:
        if schema.affine_base:
            return schema.base_terms(x=x, **columns)
        return {} if log_base is None else {"log_base": log_base}

    added: dict[str, Any] = {"x": schema.mean_support, "log_base": REAL}
    added["variance"] = FINITE if schema.event_shape else NON_NEGATIVE
    return dataclasses.replace(
        schema,
        columns=schema.columns | added,
        column_shapes=schema.column_shapes | {"variance": 2 * schema.event_shape},
        terms=terms,
        base_terms=base_terms,
        optional=(*schema.optional, "variance", "log_base"),
    )


@functools.cache
def _finite_log_base(schema: Schema) -> Any:
    def log_base(columns: dict[str, Array], x: Array) -> Array:
        values = schema.base_terms(x=x, **columns)["log_base"]
        return jnp.where(jnp.isfinite(values), values, 0)

    return log_base


@functools.cache
def _guide(schema: Schema) -> Any:
    """One function that is as hard to integrate as any of a schema's terms."""

    def guide(columns: dict[str, Array], x: Array) -> Array:
        rows = x.shape[: x.ndim - len(schema.event_shape)]
        columns = schema.broadcast(columns, rows)
        terms = schema.terms(x=x, **columns) | schema.base_terms(x=x, **columns)
        parts = [
            jnp.asarray(term, float) for term in terms.values() if not isinstance(term, OneHot)
        ]
        parts += [terms["value"] ** 2] if issubclass(schema.statistics, Moments) else []
        sizes = (jnp.hypot(1, part).sum(tuple(range(len(rows), part.ndim))) for part in parts)
        return sum(sizes, jnp.zeros(rows))

    return guide


def _expected_log_coefficient(rows: dist.Distribution, terms: int | None) -> Array:
    """E[log(total! / Π countₖ!)], which needs only each count's own distribution."""
    core, total = inner(rows), jnp.broadcast_to(fixed_total(rows), rows.batch_shape)
    if isinstance(core, Predictive | dist.DirichletMultinomial):
        a = (core.model.belief if isinstance(core, Predictive) else core).concentration
        a = jnp.broadcast_to(a, rows.shape())
        counts = dist.BetaBinomial(a, a.sum(-1, keepdims=True) - a, total[..., None])
    else:
        counts = dist.Binomial(total[..., None], jnp.broadcast_to(core.probs, rows.shape()))
    rule = sum_rule(counts.expand(rows.shape()), terms)
    spoiled = jnp.broadcast_to(report(rule.faults, True), rows.shape()).any(-1)
    unit = jnp.maximum(total, 8)
    each = rule.weights * log_factorial(rule.points, unit[None, ..., None])
    return jnp.where(spoiled, jnp.nan, log_factorial(total, unit) - each.sum((0, -1)))
