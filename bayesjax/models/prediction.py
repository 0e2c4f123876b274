"""The kernels behind `predictive` and `sample_data`, which every model shares."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import broadcast_shape, checked, pad_axes
from bayesjax._core.precision import integer_type
from bayesjax._core.pytree import jit
from bayesjax.laws import Density
from bayesjax.statistics import Schema


def checked_columns(schema: Schema, given: dict[str, Data]) -> dict[str, Array]:
    """What is known of new rows: every column of the schema but the data."""
    present = {name: value for name, value in given.items() if value is not None}
    if "x" in present:
        raise TypeError("x is what is predicted. Pass it to the predictive's log_prob or cdf.")
    schema.require_columns(["x", *present])
    return {name: checked(name, value, schema.columns[name]) for name, value in present.items()}


@jit
def log_predictive(model: Any, value: Any, columns: dict[str, Array]) -> Array:
    """The evidence for each value on its own, or −∞ where the schema rules the value out."""
    schema, event = model.schema, model.schema.event_shape
    rows = value.shape[: value.ndim - len(event)]
    if rows + event != value.shape:
        raise ValueError(f"value must end in shape {event}, not {value.shape}.")
    shape = broadcast_shape(predictive=model.batch_shape, value=rows)
    value = jnp.broadcast_to(value, shape + event).astype(float)
    columns = {name: jnp.broadcast_to(column, shape) for name, column in columns.items()}

    support, axes = schema.columns["x"], tuple(range(-len(event), 0))
    possible = model.future_schema.allows(value, columns)
    harmless = jnp.where(pad_axes(possible, value.ndim), value, support.example)
    known = {name: column for name, column in columns.items() if name in schema.columns}
    evidence = model.expand(shape).log_evidence(model.statistics(harmless, axis=(), **known))
    broken = functools.reduce(
        operator.or_, map(jnp.isnan, [evidence, value.sum(axes), *columns.values()])
    )
    return jnp.where(broken, jnp.nan, jnp.where(possible, evidence, -jnp.inf))


@functools.partial(jax.jit, static_argnums=(3, 4))
def simulate(
    model: Any, key: Array, columns: dict[str, Array], parameters: Shape, rows: Shape
) -> Array:
    """Data of shape `rows`, from draws of the parameter in the shape `parameters`."""
    first, second = jax.random.split(key)
    event = model.belief.event_shape
    parameter = model.belief.expand(parameters).sample(first)
    parameter = jax.tree.map(lambda part: jnp.broadcast_to(part, rows + event), parameter)
    columns = {name: jnp.broadcast_to(column, rows) for name, column in columns.items()}
    model = model.expand(rows)
    data = model.draw(second, parameter, **columns)
    if isinstance(model.forecast(**columns), Density):
        return data
    return jnp.where(jnp.isnan(data), -1, data.astype(integer_type()))
