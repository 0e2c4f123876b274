"""Gamma draws, as logarithms that keep their digits at every concentration."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bayesjax.special.arithmetic import as_floats
from bayesjax.special.logarithm import log_growth
from bayesjax.special.random.bits import Words, normal_and_exponential
from bayesjax.special.random.rejection import rejection_sample
from bayesjax.special.random.series import log_series_tail


def _is_valid(concentration: Array) -> Array:
    return (concentration > 0) & (concentration < jnp.inf)


def _propose(words: Words, concentration: Array) -> Array:
    """Marsaglia and Tsang's proposal d·(1 + w)³, where w is normal with variance 1 / 9d."""
    normal, exponential = normal_and_exponential(words)
    boosted = concentration < 1
    shift = jnp.where(boosted, 2 / 3, -1 / 3)
    d = concentration + shift
    w = normal * lax.rsqrt(d) * (1 / 3)
    log_root = log_growth(1.0, w)
    margin = exponential + 3 * log_series_tail(w, log_root, 3, d)
    # Gamma(a) is Gamma(a + 1)·exp(−E / a). An exponential has no memory, so the margin by which
    # a proposal was accepted is such an E, independent of that proposal.
    boost = jnp.where(boosted, jnp.minimum(margin / concentration, jnp.finfo(d.dtype).max), 0.0)
    value = log_growth(concentration, shift) + 3 * log_root - boost
    value = jnp.where((w > -1) & (margin >= 0), value, jnp.nan)
    return jnp.where(_is_valid(concentration), value, 0.0)


@jax.jit
def log_gamma_ratio(key: Array, concentration: ArrayLike) -> Array:
    """One draw of log(G / a) for each concentration a, where G ~ Gamma(a, 1).

    The result is finite where G underflows, and keeps its relative precision where G / a rounds
    to 1. It is NaN unless a is positive and finite.
    """
    (concentration,) = as_floats(concentration)
    draws = rejection_sample(key, _propose, concentration)
    return jnp.where(_is_valid(concentration), draws, jnp.nan)
