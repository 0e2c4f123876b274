"""Expected log densities that need only a mean and a variance."""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array

from bayesjax.conditioning.observed import Summary, has_moments, independent_parts, inner, variance


class Wait(dist.Exponential):
    """An exponential likelihood that allows 0, as `ExponentialModel` does."""

    support = dist.constraints.nonnegative


_DEGREES = {
    dist.BernoulliProbs: 1,
    dist.BernoulliLogits: 1,
    Wait: 1,
    dist.Normal: 2,
    dist.MultivariateNormal: 2,
}
"""The degree of each log density as a polynomial. A subclass may have changed it."""


def has_closed_form(likelihood: Any, observed: Any) -> bool:
    """Whether `closed_form` covers this pair."""
    core = inner(likelihood)
    if type(core) not in _DEGREES or not has_moments(observed, _DEGREES[type(core)]):
        return False
    if isinstance(observed, Summary):
        return not core.event_shape
    uncorrelated = not any(part.event_shape for part in independent_parts(observed))
    return uncorrelated or isinstance(inner(observed), dist.MultivariateNormal)


def moments(likelihood: Any, observed: Any, count: Any) -> tuple[Array, Array]:
    """The mean, and the variance or covariance if the likelihood needs it."""
    core, mean = inner(likelihood), jnp.asarray(observed.mean, float)
    if _DEGREES[type(core)] == 1:
        return mean, jnp.zeros(())
    joint = inner(observed)
    if isinstance(joint, dist.MultivariateNormal):
        return mean, joint.covariance_matrix
    return mean, variance(observed, count)


def closed_form(likelihood: Any, observed: Any, mean: Array, spread: Array) -> Array:
    """E[log likelihood], from what `moments` gives."""
    core = inner(likelihood)
    if isinstance(core, dist.Exponential):
        return core.log_prob(mean)
    if isinstance(core, dist.Normal):
        return core.log_prob(mean) - spread / (2 * core.scale**2)
    if isinstance(core, dist.MultivariateNormal):
        if isinstance(inner(observed), dist.MultivariateNormal):
            return core.log_prob(mean) - (core.precision_matrix * spread).sum((-2, -1)) / 2
        precisions = jnp.diagonal(core.precision_matrix, axis1=-2, axis2=-1)
        return core.log_prob(mean) - (precisions * spread).sum(-1) / 2
    return mean * core.log_prob(1) + (1 - mean) * core.log_prob(0)


def mean_is_possible(likelihood: Any, summary: Summary) -> Array:
    """Whether values in the likelihood's support can have this mean."""
    core = inner(likelihood)
    if core.is_discrete:
        return (summary.mean >= 0) & (summary.mean <= 1)
    return (summary.mean >= 0) | (not isinstance(core, dist.Exponential))
