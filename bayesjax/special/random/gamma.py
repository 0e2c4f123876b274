"""Gamma draws, as logarithms that keep their digits at every concentration."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bayesjax._core.kernels import jit
from bayesjax.special.arithmetic import as_floats, inverse_sqrt
from bayesjax.special.logarithm import log_growth
from bayesjax.special.random.bits import Words, normal_and_exponential
from bayesjax.special.random.rejection import rejection_sample
from bayesjax.special.random.series import log_series_tail


def _is_valid(concentration: Array) -> Array:
    return (concentration > 0) & (concentration < jnp.inf)


def _propose(words: Words, concentration: Array) -> Array:
    """Gamma(a) as Gamma(a + 1)·exp(−E / a), where E is exponential.

    Marsaglia and Tsang propose Gamma(a + 1) as d·(1 + w)³, with w normal of variance 1 / 9d. Their
    method needs the detour only below a = 1, but it rejects less at every a.
    """
    normal, exponential = normal_and_exponential(words)
    d = concentration + 2 / 3
    w = normal * inverse_sqrt(d) * (1 / 3)
    log_root = log_growth(1.0, w)
    margin = exponential + 3 * log_series_tail(w, log_root, 3, d)
    # An exponential has no memory, so the margin by which a proposal is accepted serves as E.
    shrinkage = jnp.minimum(margin / concentration, jnp.finfo(d.dtype).max)
    # At a = 1, where flat priors put many elements, the draw is E itself and is never rejected.
    plain = concentration == 1
    base = jnp.where(plain, exponential, concentration)
    growth = log_growth(base, jnp.where(plain, 1 - exponential, 2 / 3))
    value = jnp.where((w > -1) & (margin >= 0), growth + 3 * log_root - shrinkage, jnp.nan)
    value = jnp.where(plain, -growth, value)
    # An invalid element is accepted at once, so that it costs no further passes.
    return jnp.where(_is_valid(concentration), value, 0.0)


@jit
def log_gamma_ratio(key: Array, concentration: ArrayLike) -> Array:
    """One draw of log(G / a) for each concentration a, where G ~ Gamma(a, 1).

    The result is finite where G underflows, and keeps its relative precision where G / a rounds
    to 1. It is NaN unless a is positive and finite.
    """
    concentration = lax.stop_gradient(*as_floats(concentration))
    draws = rejection_sample(key, _propose, concentration)
    return jnp.where(_is_valid(concentration), draws, jnp.nan)
