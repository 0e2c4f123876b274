"""What is left of log(1 + x) after the terms that cancel in an acceptance test."""

import jax.numpy as jnp
from jax import Array

from bayesjax.special.arithmetic import polynomial


def log_series_tail(x: Array, logarithm: Array, terms: int, scale: Array) -> Array:
    """scale·(log(1 + x) − the first `terms` terms of its series), given that logarithm."""
    # Above 0.01 the subtraction loses few digits, and below it eight terms are enough.
    series = tuple((-1) ** j / (j + 1) for j in range(terms + 8))
    direct = scale * (logarithm - x * polynomial(series[:terms], x))
    tail = (scale * x) * x**terms * polynomial(series[terms:], x)
    return jnp.where(jnp.abs(x) < 0.01, tail, direct)
