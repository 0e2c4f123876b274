"""Draws that need no rejection. On a CPU they take half the time of `jax.random`'s."""

import itertools

import jax.numpy as jnp
from jax import Array

from bayesjax._core.kernels import jit_with
from bayesjax.special.arithmetic import MAX_SELECTS
from bayesjax.special.random import bits
from bayesjax.special.random.rejection import direct_sample


@jit_with(static=(1,))
def normal(key: Array, shape: tuple[int, ...]) -> Array:
    """Standard normal draws."""
    return direct_sample(key, lambda words: bits.normal_and_exponential(words)[0], shape)


@jit_with(static=(1,))
def uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """Draws from (0, 1]."""
    return direct_sample(key, lambda words: bits.uniform(*words[:2]), shape)


def categorical(key: Array, probabilities: Array, shape: tuple[int, ...]) -> Array:
    """Labels, as floats, for rows of probabilities that broadcast to `shape`."""
    count = probabilities.shape[-1]
    if count > MAX_SELECTS:
        ends = probabilities.cumsum(-1)
        point = uniform(key, shape) * jnp.broadcast_to(ends[..., -1], shape)
        labels = (jnp.broadcast_to(ends, (*shape, count)) < point[..., None]).sum(-1)
    else:
        each = (jnp.broadcast_to(p, shape) for p in jnp.unstack(probabilities, axis=-1))
        *others, total = itertools.accumulate(each)
        point = uniform(key, shape) * total
        labels = sum((end < point for end in others), jnp.zeros(shape, int))
    return jnp.where(jnp.isnan(point), jnp.nan, labels)
