"""Draws that need no rejection. On a CPU they take half the time of `jax.random`'s."""

from jax import Array

from bayesjax._core.kernels import jit_with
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
