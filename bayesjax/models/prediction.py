"""The kernels behind `predictive` and `sample_data`, which every model shares."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import broadcast_shape, checked, pad_axes
from bayesjax._core.kernels import jit, jit_with
from bayesjax._core.precision import integer_type
from bayesjax.families import Mixture
from bayesjax.laws import Mixed
from bayesjax.special import map_evenly
from bayesjax.statistics import Schema


def checked_columns(schema: Schema, given: dict[str, Data]) -> dict[str, Array]:
    """What is known of new rows: every column of the schema but the data."""
    present = {name: value for name, value in given.items() if value is not None}
    if "x" in present:
        raise TypeError("x is what is predicted. Pass it to the predictive's log_prob or cdf.")
    for name in present.keys() & schema.past_only:
        raise TypeError(f"{name}= describes observed rows. The predictive's sf gives P(X > x).")
    schema.require_columns(["x", *present])
    return {name: checked(name, value, schema.columns[name]) for name, value in present.items()}


def shape_with(model: Any, columns: dict[str, Array], **others: Shape) -> Shape:
    """The batch shape that a model and the columns of new rows broadcast to."""
    shapes = {
        name: model.future_schema.rows_of(name, column.shape) for name, column in columns.items()
    }
    return broadcast_shape(model=model.batch_shape, **shapes, **others)


def forecast(model: Any, columns: dict[str, Array]) -> Any:
    """The closed form of the predictive. Work on the belief alone is not repeated for each row."""
    shape, model = shape_with(model, columns), model._for_one_row()
    model = model.reshape((1,) * (len(shape) - len(model.batch_shape)) + model.batch_shape)
    columns = model.future_schema.broadcast(columns, shape)
    if not isinstance(model.belief, Mixture):
        return model.forecast(**columns).expand(shape)
    laws = model.belief._of_each(
        lambda part: forecast(model._replace(belief=part), columns), len(shape)
    )
    return Mixed.unchecked(log_weights=model.belief.log_weights, components=laws).expand(shape)


@jit
def log_predictive(model: Any, value: Any, columns: dict[str, Array]) -> Array:
    """The evidence for each value on its own, or −∞ where the schema rules the value out."""
    shape = shape_with(model, columns, value=model.schema.rows_of("x", value.shape))
    value = jnp.broadcast_to(value, shape + model.schema.event_shape).astype(float)
    return map_evenly(_log_predictive, shape, model._for_one_row(), value, columns)


def _log_predictive(model: Any, value: Any, columns: dict[str, Array]) -> Array:
    schema, future = model.schema, model.future_schema
    shape = schema.rows_of("x", value.shape)
    each = future.broadcast(columns, shape)

    possible = future.allows(value, each)
    harmless = jnp.where(pad_axes(possible, value.ndim), value, schema.columns["x"].example)
    if model.has_own_density and not isinstance(model.belief, Mixture):
        evidence = forecast(model, columns)._log_prob_in(shape, harmless)
    else:
        known = {name: column for name, column in each.items() if name in schema.columns}
        prior = model.expand(shape) if model.batch_shape else model
        evidence = prior.log_evidence(model.statistics(value, axis=(), mask=possible, **known))
    unknown = [jnp.isnan(x).any(tuple(range(len(shape), x.ndim))) for x in (value, *each.values())]
    broken = functools.reduce(operator.or_, unknown, jnp.broadcast_to(~model.is_valid(), shape))
    return jnp.where(broken, jnp.nan, jnp.where(possible, evidence, -jnp.inf))


@jit_with(static=(3, 4))
def simulate(
    model: Any, key: Array, columns: dict[str, Array], parameters: Shape, rows: Shape
) -> Array:
    """Data of shape `rows`, from draws of the parameter in the shape `parameters`."""
    (first, second), split = jax.random.split(key), len(parameters) - len(model.batch_shape)
    parameter = model.belief.expand(parameters[split:]).sample(first, parameters[:split])
    parameter = jax.tree.map(
        lambda x: jnp.broadcast_to(x, rows + x.shape[len(parameters) :]), parameter
    )
    data = model.expand(rows).draw(
        second, parameter, **model.future_schema.broadcast(columns, rows)
    )
    if not forecast(model, columns).is_discrete:
        return data
    return jnp.where(jnp.isnan(data), -1, data.astype(integer_type()))
