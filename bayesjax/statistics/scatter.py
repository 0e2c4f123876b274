"""Sums by index that stay accurate in float32."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

_FLOAT32_RUN = 1024
"""How many float32 values are added one after another before their sum is set aside."""


def scatter_add(table: Array, places: Array, values: Array) -> Array:
    """table[places] += values. A place outside the table is dropped."""
    run = max(_FLOAT32_RUN, math.isqrt(len(places)))
    if table.dtype != jnp.float32 or len(places) <= run or not len(table):
        return _add_at(table, places, values)
    # A running float32 sum drifts, and stalls at 2²⁴. So the few places that take more than one
    # run of rows are summed run by run.
    crowded = _add_at(jnp.zeros(len(table), jnp.int32), places, 1) > run
    rank = jnp.where(crowded, jnp.cumsum(crowded) - 1, -1)
    row_rank = _take(rank, places, otherwise=-1)
    runs = len(places) // run + 1
    by_run = jnp.zeros((runs, runs, *table.shape[1:]), table.dtype)
    by_run = _add_at(by_run, (jnp.arange(len(places)) // run, row_rank), values)
    sparse = _add_at(jnp.zeros_like(table), jnp.where(row_rank < 0, places, -1), values)
    return table + (sparse + _take(by_run.sum(0), rank, otherwise=0))


def _add_at(table: Array, index: Any, values: Any) -> Array:
    return table.at[index].add(values, mode="drop", wrap_negative_indices=False)


def _take(table: Array, index: Array, otherwise: int) -> Array:
    return table.at[index].get(mode="fill", fill_value=otherwise, wrap_negative_indices=False)
