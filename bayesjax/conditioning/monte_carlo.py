"""A rule of random draws."""

from itertools import repeat
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array, lax

from bayesjax._core.arrays import is_known
from bayesjax._core.checks import checked_key
from bayesjax.conditioning.observed import independent_parts, inner, is_sampler
from bayesjax.conditioning.rule import Rule, require_room
from bayesjax.distributions import Empirical, Marginals

_DEFAULT_DRAWS = 1000


def monte_carlo_rule(observed: Any, key: Array, draws: int | None) -> Rule:
    """Equally weighted draws, whose gradient in the distribution's parameters is unbiased."""
    key, draws = checked_key(key), draws or _DEFAULT_DRAWS
    if is_sampler(observed):
        sizes = [part.size for part in jax.tree.leaves(jax.eval_shape(observed, key))]
        require_room(draws, (sum(sizes),))
        return Rule(
            jax.vmap(observed)(jax.random.split(key, draws)), jnp.full(draws, 1 / draws), {}
        )
    require_room(draws, observed.shape())
    points, score = _draws(observed, key, draws)
    return Rule(points, jnp.exp(score - lax.stop_gradient(score)) / draws, {})


def _draws(observed: dist.Distribution, key: Array, draws: int) -> tuple[Array, Array]:
    """Draws, and the log probability of those through which no gradient passes directly."""
    if isinstance(observed, Marginals):
        keys = jax.random.split(key, len(observed.components))
        points, scores = zip(*map(_draws, observed.components, keys, repeat(draws)), strict=True)
        return jnp.stack(points, -1), jnp.stack(scores).sum(0)
    drawn, no_score = observed.sample(key, (draws,)), jnp.zeros((draws, *observed.batch_shape))
    if isinstance(inner(independent_parts(observed)[0]), Empirical):
        # Both its samples and its weights can move.
        return drawn, no_score if is_known(observed) else jax.vmap(observed.log_prob)(drawn)
    if observed.has_rsample or is_known(observed):
        return drawn, no_score
    drawn = lax.stop_gradient(drawn)
    return drawn, jax.vmap(observed.log_prob)(drawn)
