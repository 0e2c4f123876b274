"""NumPyro distributions as likelihoods: their wrappers, and the edges of their supports."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from bayesjax._core.checks import pad_axes
from bayesjax.conditioning import closed_forms
from bayesjax.conditioning.observed import (
    FAR,
    Summary,
    eagerly,
    extremes,
    has_moments,
    inner,
    is_sampler,
    normalised,
    stated_variance,
)
from bayesjax.conditioning.quadrature import is_integrable
from bayesjax.conditioning.rule import OUTSIDE
from bayesjax.conditioning.sums import is_summable


def unwrapped(
    target: Any, observed: Any, count: Array, method: str | None, key: Any
) -> tuple[Any, Any, Array, tuple[int, ...]]:
    """Moves a likelihood's mask into the count, and its `to_event` into axes to sum at the end.

    A sum of log densities needs only the marginals of what is observed.
    """
    axes = 0
    while isinstance(target, dist.MaskedDistribution | dist.Independent):
        if isinstance(target, dist.MaskedDistribution):
            mask, count = jnp.broadcast_arrays(target._mask, count)
            count = jnp.where(mask, count, 0)
        else:
            exact = key is None and method in (None, "closed_form")
            if (marginals := _marginals(observed, target, exact)) is None:
                break
            observed, axes = marginals, axes + target.reinterpreted_batch_ndims
            count = pad_axes(count, count.ndim + target.reinterpreted_batch_ndims)
        target = target.base_dist
    if type(inner(target)) is dist.Exponential:
        target = closed_forms.Wait(inner(target).rate).expand(target.batch_shape)
    return target, observed, count, tuple(range(-axes, 0))


def _marginals(observed: Any, target: dist.Independent, by_moments: bool) -> Any:
    """`observed` with the target's independent axes in its batch, or None if that is not known."""
    if isinstance(observed, Summary):
        return observed
    if is_sampler(observed) or observed.event_shape != target.event_shape:
        return None
    base = observed
    while isinstance(base, dist.Independent):
        base = base.base_dist
    if (kept := target.base_dist.event_dim - base.event_dim) >= 0:
        return normalised(base.to_event(kept))
    if by_moments and type(inner(target.base_dist)) is dist.Normal and has_moments(observed, 2):
        spread = stated_variance(observed)
        return Summary.unchecked(mean=observed.mean, variance=spread, ddof=jnp.zeros(()))
    return None


def support_faults(target: Any, observed: Any) -> tuple[Any, dict[str, Any]]:
    """Where the likelihood's present parameters rule the observation out, and where any would."""
    allowed = np.False_
    if not isinstance(target, dist.Distribution):
        return allowed, {}
    if isinstance(observed, Summary):
        with eagerly(observed):
            return allowed, {OUTSIDE: ~closed_forms.mean_is_possible(target, observed)}
    # A list of values is checked one by one instead, as some may have no probability.
    if not is_integrable(observed) or is_summable(observed):
        return allowed, {}
    outside = [(~target.support(jnp.asarray(x)), abs(x) > FAR / 2) for x in extremes(observed)]
    fault = sum(where & (far | (not has_moving_support(target))) for where, far in outside) > 0
    return (sum(where for where, _ in outside) > 0) & ~fault, {OUTSIDE: fault}


def has_moving_support(likelihood: dist.Distribution) -> bool:
    """Whether the support follows parameters that inference may be exploring, as a uniform's."""
    declared = getattr(type(inner(likelihood)), "support", None)
    return constraints.is_dependent(declared) and not likelihood.is_discrete


def guarded_log_density(likelihood: dist.Distribution, active: Array, value: Array) -> Array:
    """−∞ off the support, whether or not NumPyro validates, and with a finite gradient there."""
    inside = likelihood.support(value)
    kept = pad_axes(inside & active, (inside & active).ndim + likelihood.event_dim)
    harmless = jnp.where(kept, value, likelihood.support.feasible_like(value))
    log_density = likelihood.log_prob(harmless.astype(int) if likelihood.is_discrete else harmless)
    return jnp.where(active, jnp.where(inside, log_density, -jnp.inf), 0)
