"""Normal draws, which take half the time of `jax.random.normal` on a CPU."""

from jax import Array

from bayesjax._core.kernels import jit_with
from bayesjax.special.random.bits import normal_and_exponential
from bayesjax.special.random.rejection import direct_sample


@jit_with(static=(1,))
def normal(key: Array, shape: tuple[int, ...]) -> Array:
    """Standard normal draws."""
    return direct_sample(key, lambda words: normal_and_exponential(words)[0], shape)
