"""Von Mises draws."""

import math

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.kernels import jit
from bayesjax.special.arithmetic import inverse_sqrt
from bayesjax.special.logarithm import log_growth, log_ratio
from bayesjax.special.random.bits import Words, uniform
from bayesjax.special.random.rejection import rejection_sample


def _propose(words: Words, concentration: Array) -> Array:
    """A wrapped Cauchy envelope, as Best and Fisher (1979) use, in half angles.

    With y = κ·sin²(angle / 2), the density is exp(−2y) and the envelope 1 / (1 + 4y).
    """
    cauchy = jnp.tan(math.pi * (uniform(*words[:2]) - 0.5))
    tangent = cauchy * inverse_sqrt(1 + 4 * concentration)

    def log_height(y: Array) -> Array:
        return log_growth(1.0, 4 * y) - 2 * y

    y, highest = concentration * (tangent**2 / (1 + tangent**2)), jnp.minimum(concentration, 0.25)
    rejected = log_ratio(uniform(*words[2:]), 1.0) > log_height(y) - log_height(highest)
    return jnp.where(rejected, jnp.nan, 2 * jnp.arctan(tangent))


@jit
def von_mises(key: Array, concentration: Array) -> Array:
    """One angle about 0 for each concentration; NaN unless that is finite and not negative."""
    valid = (concentration >= 0) & (concentration < jnp.inf)
    draws = rejection_sample(key, _propose, lax.stop_gradient(jnp.where(valid, concentration, 0.0)))
    return jnp.where(valid, draws, jnp.nan)
