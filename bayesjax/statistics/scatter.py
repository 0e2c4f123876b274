"""Sums by index that stay accurate in float32, and quick on a GPU when indices repeat."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_WORTH_SPREADING, _SAMPLE, _CROWDED, _SPARES = 2**20, 1024, 16, 1024
_GOLDEN = (math.sqrt(5) - 1) / 2

_FLOAT32_RUN = 1024
"""How many float32 values are added one after another before their sum is set aside."""


def scatter_add(table: Array, places: Array, values: Array) -> Array:
    """table[places] += values. A place outside the table is dropped."""
    if len(places) >= _WORTH_SPREADING and 0 < len(table) < 2**31 - _CROWDED * _SPARES:
        return lax.platform_dependent(table, places, values, cpu=_add, default=add_spread)
    return _add(table, places, values)


def add_spread(table: Array, places: Array, values: Array) -> Array:
    """Atomic additions to one place take turns, so a crowded place is given many spares."""
    crowded, spread = spread_places(places, len(table))
    spares = jnp.zeros((_CROWDED * _SPARES, *table.shape[1:]), table.dtype)
    table, spares = jnp.split(_add(jnp.concatenate([table, spares]), spread, values), [len(table)])
    return _add_at(
        table,
        crowded,
        spares.reshape(_CROWDED, _SPARES, *table.shape[1:]).sum(1, dtype=table.dtype),
    )


def spread_places(places: Array, length: int) -> tuple[Array, Array]:
    """The most common places in a sample, and `places` with those moved to spares at the end."""
    places = jnp.where((places >= 0) & (places < length), places, -1).astype(jnp.int32)
    sample = places[(np.arange(_SAMPLE) * _GOLDEN % 1 * len(places)).astype(int)]
    same = sample[:, None] == sample[None]
    is_first = (same.argmax(1) == jnp.arange(_SAMPLE)) & (sample >= 0)
    crowded = sample[lax.top_k(jnp.where(is_first, same.sum(1, dtype=jnp.int32), 0), _CROWDED)[1]]
    turn, spread = (lax.iota(jnp.uint32, len(places)) % _SPARES).astype(jnp.int32), places
    for rank in range(_CROWDED):
        spread = jnp.where(
            (places == crowded[rank]) & (places >= 0), length + rank * _SPARES + turn, spread
        )
    return crowded, spread


def _add(table: Array, places: Array, values: Array) -> Array:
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
