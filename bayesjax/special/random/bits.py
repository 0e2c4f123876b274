"""Random numbers that are computed where they are used, in the same vectorised loop."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.kernels import jit
from bayesjax.special.arithmetic import polynomial
from bayesjax.special.logarithm import log_ratio

type Words = tuple[Array, ...]

_ROUNDS = 10
_MULTIPLIERS = np.uint32(0xD2511F53), np.uint32(0xCD9E8D57)
_KEY_STEPS = np.uint32(0x9E3779B9), np.uint32(0xBB67AE85)
_SINE_SERIES = tuple((-1) ** j / math.factorial(2 * j + 1) for j in range(11))


def widest_unsigned() -> np.dtype:
    """uint64, or uint32 in 32-bit mode."""
    return jax.dtypes.canonicalize_dtype(np.uint64)


def _multiply(word: Array, factor: np.uint32) -> tuple[Array, Array]:
    """The high and low 32 bits of a product."""
    product = word * factor
    if word.dtype == jnp.uint64:
        return product >> 32, product & np.uint32(0xFFFFFFFF)
    return lax.mulhi(word, factor), product


@jit
def philox(key: Sequence[Array], counter: Sequence[Array]) -> Words:
    """Philox4x32-10: four random 32-bit words from a key of two and a counter of four."""
    # In 64-bit lanes, where they exist, one vector instruction gives both halves of a product.
    a, b, c, d = (word.astype(widest_unsigned()) for word in counter)
    first, second = (jnp.broadcast_to(word, a.shape) for word in key)
    for _ in range(_ROUNDS):
        high_a, low_a = _multiply(a, _MULTIPLIERS[0])
        high_c, low_c = _multiply(c, _MULTIPLIERS[1])
        a, b, c, d = high_c ^ b ^ first, low_c, high_a ^ d ^ second, low_a
        first, second = first + _KEY_STEPS[0], second + _KEY_STEPS[1]
    return tuple(word.astype(jnp.uint32) for word in (a, b, c, d))


def draw_seed(key: Array) -> Array:
    """The 128 bits that pick a stream, from a JAX key of any kind."""
    return jax.random.bits(key, (4,), jnp.uint32)


def random_words(seed: Array, number: Array, index: Array) -> Words:
    """Four words for each index, independent for each seed, pass number and index."""
    # The pass number is part of Philox's key, or XLA would hoist its twenty round keys out of a
    # loop over passes and compile a kernel for each.
    counter = jnp.broadcast_arrays(index, seed[2], seed[3], jnp.uint32(0))
    return philox((seed[0] + number, seed[1] + number), counter)


def uniform(high: Array, low: Array) -> Array:
    """A uniform number in (0, 1] from two words. Small values keep all of their bits."""
    return (high.astype(float) + (low.astype(float) + 0.5) * 2.0**-32) * 2.0**-32


def normal_and_exponential(words: Words) -> tuple[Array, Array]:
    """Independent standard draws, whose tails both reach a probability of 2⁻⁴⁸."""
    first, second, third, shared = words
    square = -2 * log_ratio(uniform(first, (shared >> 16 << 16) | 0x8000), 1.0)
    exponential = -log_ratio(uniform(second, (shared << 16) | 0x8000), 1.0)
    # Box–Muller. Half a turn gives every value of the sine, and needs no range reduction.
    angle = (third.astype(jnp.int32).astype(float) + 0.5) * (math.pi * 2.0**-32)
    return jnp.sqrt(square) * (angle * polynomial(_SINE_SERIES, angle * angle)), exponential
