"""Probabilities of listed values, with derivatives that hold at a parameter's limits too."""

import copy
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array

from bayesjax._core.checks import spoil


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
    return jnp.exp(without_clipped_slopes(counts).log_prob(value))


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
    """By the rarer outcome, as NumPyro clips a probability near 1 and so loses its gradient."""
    p, n = jnp.broadcast_arrays(jnp.asarray(counts.probs, float), counts.total_count)
    q, rarer = jnp.where(p > 0.5, 1 - p, p), jnp.where(p > 0.5, n - value, value)
    certain = q == 0
    ordinary = _plain(dist.Binomial(n, jnp.where(certain, 0.5, q), validate_args=False), rarer)
    q = jnp.where(certain, q, 0.5)
    never = jnp.exp(n * jnp.log1p(-q))
    return jnp.where(certain, _rare(rarer, never, q / (1 - q), n, n * (n - 1.0) / 2), ordinary)


def _rare(events: Array, never: Array, odds: Array, once: Any, twice: Any) -> Array:
    """P(events) at odds of 0. Its third derivative is infinite, rather than wrong."""
    ratios = 1, once * odds, twice * odds**2
    mass = never * odds**2.5
    for count, ratio in enumerate(ratios):
        mass = jnp.where(events == count, never * ratio, mass)
    return mass


def without_clipped_slopes(distribution: Any) -> Any:
    """The same, but where NumPyro clips a probability within it, its gradient is NaN and not 0."""

    def is_clipped(part: Any) -> bool:
        return isinstance(part, dist.BernoulliProbs | dist.BinomialProbs | dist.CategoricalProbs)

    def guarded(part: Any) -> Any:
        if is_clipped(part):
            part = copy.copy(part)
            part.probs = _unclipped(jnp.asarray(part.probs, float))
        return part

    return jax.tree.map(guarded, distribution, is_leaf=is_clipped)


@jax.custom_jvp
def _unclipped(probs: Array) -> Array:
    return probs


@_unclipped.defjvp
def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (probs,), info = primals, jnp.finfo(primals[0].dtype)
    return _unclipped(probs), spoil(tangents[0], (probs <= info.tiny) | (probs >= 1 - info.eps))
