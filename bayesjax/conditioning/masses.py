"""Probabilities of listed values, with derivatives that hold at a parameter's limits too."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array


def masses_at(counts: dist.Distribution, points: Array) -> Array:
    """The probability of each point on the first axis."""
    if isinstance(counts, dist.CategoricalProbs):
        # Its log_prob would give a probability of 0 the smallest float, or a NaN gradient.
        return jnp.take_along_axis(jnp.moveaxis(counts.probs, -1, 0), points, 0)
    if isinstance(counts, dist.BernoulliProbs):
        return jnp.where(points == 1, counts.mean[None], 1 - counts.mean[None])
    own: Any = {dist.Poisson: _poisson, dist.BinomialProbs: _binomial}.get(type(counts), _plain)
    return jax.vmap(own, (None, 0))(counts, points)


def _plain(counts: dist.Distribution, value: Array) -> Array:
    return jnp.exp(counts.log_prob(value))


def _poisson_from_zero(counts: dist.Poisson, value: Array) -> Array:
    rate = jnp.asarray(counts.rate, float)
    certain = rate == 0
    ordinary = _plain(dist.Poisson(jnp.where(certain, 1, rate), validate_args=False), value)
    rate = jnp.where(certain, rate, 1)
    return jnp.where(certain, _rare(value, jnp.exp(-rate), rate, 1, 0.5), ordinary)


# Only the derivatives need that care, which would slow a plain sum.
_poisson = jax.custom_jvp(_plain)
_poisson.defjvp(functools.partial(jax.jvp, _poisson_from_zero))


def _binomial(counts: dist.BinomialProbs, value: Array) -> Array:
    """NumPyro clips the probability, which at 0 and at 1 would lose its gradient."""
    p, n = jnp.broadcast_arrays(jnp.asarray(counts.probs, float), counts.total_count)
    certain = (p == 0) | (p == 1)
    ordinary = _plain(dist.Binomial(n, jnp.where(certain, 0.5, p), validate_args=False), value)
    q = jnp.where(certain, jnp.where(p == 1, 1 - p, p), 0.5)
    misses, never = jnp.where(p == 1, n - value, value), jnp.exp(n * jnp.log1p(-q))
    return jnp.where(certain, _rare(misses, never, q / (1 - q), n, n * (n - 1.0) / 2), ordinary)


def _rare(events: Array, never: Array, odds: Array, once: Any, twice: Any) -> Array:
    """P(events) at odds of 0. Its third derivative is infinite, rather than wrong."""
    ratios = 1, once * odds, twice * odds**2
    mass = never * odds**2.5
    for count, ratio in enumerate(ratios):
        mass = jnp.where(events == count, never * ratio, mass)
    return mass
