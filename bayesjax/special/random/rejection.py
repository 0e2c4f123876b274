"""Rejection sampling that redraws only the rejects."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax.special.random.bits import philox

# With 64 elements taking turns and at least 60% accepted, the odds of needing more are below 1e-99.
_MAX_PASSES = 1000


def _pack(flags: Array) -> Array:
    """Flags as the bits of unsigned integers, the first flag in the highest bit."""
    width = jnp.iinfo(jnp.uint).bits
    rows = jnp.pad(flags, (0, -flags.size % width)).reshape(-1, width)
    bits = 1 << jnp.arange(width - 1, -1, -1, dtype=jnp.uint)
    return lax.reduce(jnp.where(rows, bits[None], 0), jnp.uint(0), lax.bitwise_or, [1])


def rejection_sample(key: Array, propose: Callable[..., Array], *parameters: Array) -> Array:
    """The first accepted proposal for each element of the broadcast parameters."""
    parameters = jnp.broadcast_arrays(*map(lax.stop_gradient, parameters))
    shape = parameters[0].shape
    flat = [parameter.ravel() for parameter in parameters]
    if flat[0].size == 0:
        return jnp.zeros(shape)
    seed = jax.random.bits(key, (4,), jnp.uint32)

    def attempt(index: Array, number: Array, values: list[Array]) -> Array:
        counter = jnp.broadcast_arrays(index, number, seed[2], seed[3])
        return propose(philox((seed[0], seed[1]), counter), *values)

    def unfinished(state):
        number, pending, _ = state
        return (number < _MAX_PASSES) & pending.any()

    def redraw(state):
        number, pending, draws = state
        width = jnp.iinfo(jnp.uint).bits
        place = lax.clz(pending)
        index = jnp.arange(pending.size, dtype=jnp.uint) * width + place
        index = jnp.where(pending == 0, draws.size, index).astype(jnp.uint32)
        fresh = attempt(index, number, [value.at[index].get(mode="clip") for value in flat])
        pending = jnp.where(jnp.isnan(fresh), pending, pending & ((~jnp.uint(0) >> 1) >> place))
        return number + 1, pending, draws.at[index].set(fresh, mode="drop")

    draws = attempt(jnp.arange(flat[0].size, dtype=jnp.uint32), jnp.uint32(0), flat)
    state = jnp.uint32(1), _pack(jnp.isnan(draws)), draws
    return lax.while_loop(unfinished, redraw, state)[2].reshape(shape)
