"""Normal draws, which take half the time of `jax.random.normal` on a CPU."""

import functools

import jax
from jax import Array

from bayesjax.special.random.bits import normal_and_exponential
from bayesjax.special.random.rejection import direct_sample


@functools.partial(jax.jit, static_argnums=1)
def normal(key: Array, shape: tuple[int, ...]) -> Array:
    """Standard normal draws."""
    return direct_sample(key, lambda words: normal_and_exponential(words)[0], shape)
