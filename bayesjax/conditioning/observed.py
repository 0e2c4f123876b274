"""What can be observed, and what is known of it without integrating."""

import contextlib
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from bayesjax._core.arrays import Data, Shape, is_known, namespace
from bayesjax._core.checks import NON_NEGATIVE, REAL, Support, checked
from bayesjax._core.precision import float_type, integer_type
from bayesjax._core.pytree import Batched, field
from bayesjax.distributions import Empirical, Marginals
from bayesjax.laws import Density

FAR = 1e15
"""A whole number that stands for an infinite bound when a support is probed."""

_TRUNCATED = (
    dist.LeftTruncatedDistribution,
    dist.RightTruncatedDistribution,
    dist.TwoSidedTruncatedDistribution,
)

_WITH_MOMENTS = (dist.BernoulliProbs, dist.Beta, dist.Gamma, dist.Normal, dist.Poisson)
"""The commonest are spared a trial, which takes longer than the rest of a small call."""


def _or_missing(support: Support) -> Support:
    return support._replace(contains=lambda x: support.contains(x) | (x != x), is_interval=False)


class Summary(Batched):
    """The mean and variance of some observations, whose number is the `count=` of a call.

    Args:
        mean: their mean.
        variance: their variance, the square of a published SD, which normal likelihoods need.
        ddof: 1 if the variance was divided by count − 1, as pandas does, or 0 if by count, as
            NumPy does. It is required with a variance.

    A mean may be NaN where the count is 0, and a variance where the count is at most `ddof`.
    """

    mean: Array = field(_or_missing(REAL))
    variance: Array | None = field(_or_missing(NON_NEGATIVE))
    ddof: Array | None = field(NON_NEGATIVE)

    event_shape: Shape = ()

    def __init__(self, mean: Data, variance: Data = None, *, ddof: int | None = None) -> None:
        if (variance is None) != (ddof is None) or ddof not in (None, 0, 1):
            raise TypeError(
                "A variance comes with ddof=1 if it was divided by count - 1, or with ddof=0 if "
                "it was divided by count."
            )
        given = {"mean": mean, "variance": variance, "ddof": ddof}
        fields = {
            k: v if v is None else checked(k, v, self.fields[k].support) for k, v in given.items()
        }
        self.__dict__.update(fields)
        self.__dict__.update(vars(self.expand(self.batch_shape)))


type Observed = dist.Distribution | Summary | Density | Callable[[Array], Any]
"""A NumPyro distribution, a `Summary`, a belief, or a sampler `key -> draw`."""


def normalised(observed: Observed) -> Any:
    """A belief as a NumPyro distribution, a point mass as one sample, and parameters widened."""
    if isinstance(observed, Density):
        return observed.to_numpyro()
    if isinstance(observed, dist.MaskedDistribution):
        raise TypeError("Mask the observation instead of its distribution, or give it count=0.")
    if isinstance(observed, dist.Distribution):
        observed = _widened(observed)
    if isinstance(inner(observed), dist.Delta):
        point: Any = observed
        return Empirical(jnp.asarray(point.mean)[None], event_dim=point.event_dim)
    if not (isinstance(observed, dist.Distribution | Summary) or callable(observed)):
        raise TypeError(
            "What is observed must be a NumPyro distribution, a Summary, or a sampler "
            f"key -> draw, not {type(observed).__name__}. For samples, use Empirical(samples)."
        )
    return observed


def _widened(distribution: dist.Distribution) -> dist.Distribution:
    """NumPyro computes in its parameters' own type, where a variance can overflow."""

    def wide_type(leaf: Any) -> Any:
        kind = getattr(getattr(leaf, "dtype", None), "kind", "b")
        return {"f": float_type(), "i": integer_type(), "u": integer_type()}.get(kind)

    def is_narrow(leaf: Any) -> bool:
        return wide_type(leaf) is not None and leaf.dtype != wide_type(leaf)

    if not any(map(is_narrow, jax.tree.leaves(distribution))):
        return distribution
    return jax.tree.map(lambda x: x.astype(wide_type(x)) if is_narrow(x) else x, distribution)


def one_draw(observed: Any) -> Any:
    """The shape and type of a draw."""
    return jax.eval_shape(observed if is_sampler(observed) else observed.sample, jax.random.key(0))


def inner(distribution: Any) -> Any:
    """A distribution without its `expand`."""
    expanded = isinstance(distribution, dist.ExpandedDistribution)
    return distribution.base_dist if expanded else distribution


def require_same_event(wanted: Shape, found: Shape) -> None:
    """Raises unless one draw of what is observed has the shape of one observation."""
    if wanted != found:
        raise ValueError(
            f"One observation has shape {wanted}, but the observed distribution's event shape is "
            f"{found}. Use to_event, Marginals, or Empirical's event_dim=."
        )


def is_sampler(observed: Any) -> bool:
    return not isinstance(observed, dist.Distribution | Summary)


def eagerly(tree: Any) -> AbstractContextManager:
    """A context in which work on a `tree` that is not traced is done now, even under jit."""
    return jax.core.eval_context() if is_known(tree) else contextlib.nullcontext()


def independent_parts(observed: Any) -> Any:
    """The scalar distributions that make up a joint one, or else the distribution itself."""
    core = inner(observed)
    if isinstance(core, Marginals):
        return core.components
    return independent_parts(core.base_dist) if isinstance(core, dist.Independent) else (observed,)


def bounds(distribution: dist.Distribution) -> tuple[Any, Any]:
    """The least and greatest value of a scalar distribution."""
    support = distribution.support
    if isinstance(support, type(constraints.boolean)):
        return 0, 1
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)


def extremes(distribution: dist.Distribution) -> list[Any]:
    """Values of a scalar distribution that a support must hold if it is to hold them all."""
    low, high = bounds(distribution)
    xp = namespace(low, high)
    low, high = (xp.where(xp.isinf(x), xp.sign(x) * FAR, x * 1.0) for x in (low, high))
    if distribution.is_discrete:
        return [low, high]
    info = jnp.finfo(float_type())
    first, last = low + abs(low) * info.eps + info.tiny, high - abs(high) * info.eps - info.tiny
    # The third is not a whole number, which shows that a discrete support is too small.
    between = xp.clip(1 / math.pi, low + xp.minimum(high - low, 1) / math.pi, high)
    return [xp.minimum(first, high), xp.maximum(last, low), between]


def has_moments(observed: Any, order: int) -> bool:
    """Whether the mean, and for order 2 the variance, are on hand and need no sum."""
    if isinstance(observed, Summary):
        return order < 2 or observed.variance is not None
    if is_sampler(observed):
        return False
    return all(_states_moments(inner(part), order) for part in independent_parts(observed))


def _states_moments(distribution: Any, order: int) -> bool:
    if type(distribution) in _WITH_MOMENTS:
        return True
    # NumPyro gives NaN for the moments of a label or a truncated Cauchy, and circular ones for an
    # angle.
    unusable = dist.CategoricalProbs | dist.CategoricalLogits | dist.VonMises | Empirical
    if isinstance(distribution, unusable):
        return False
    if isinstance(distribution, _TRUNCATED) and not isinstance(distribution.base_dist, dist.Normal):
        return False
    try:
        jax.eval_shape(lambda: (distribution.mean, distribution.variance if order > 1 else None))
    except NotImplementedError:
        return False
    return True


def stated_variance(distribution: Any) -> Array:
    """Its own variance, taken in floats, since the square of a whole-number scale could wrap."""

    def is_whole(leaf: Any) -> bool:
        return type(leaf) is int or getattr(getattr(leaf, "dtype", None), "kind", "") == "i"

    if any(map(is_whole, jax.tree.leaves(distribution))):
        distribution = jax.tree.map(lambda x: x * 1.0 if is_whole(x) else x, distribution)
    return distribution.variance


def variance(observed: Any, count: Any) -> Array:
    """The mean squared deviation of one observation."""
    if not hasattr(observed, "ddof"):
        return stated_variance(observed)
    spare = count - observed.ddof
    usable = (spare > 0) & (count > 0)
    return jnp.where(usable, observed.variance, 0) * spare / jnp.where(usable, count, 1)


def has_covariance(observed: Any) -> bool:
    """Whether a distribution of vectors states its covariance, or has independent entries."""
    scalars = all(not part.event_shape for part in independent_parts(observed))
    return scalars or hasattr(inner(observed), "covariance_matrix")


def covariance(observed: Any) -> Array:
    """The covariance matrix of one vector."""
    if not isinstance(inner(observed), dist.MultivariateStudentT) and hasattr(
        inner(observed), "covariance_matrix"
    ):
        return inner(observed).covariance_matrix
    spread = stated_variance(observed)
    if isinstance(inner(observed), dist.MultivariateStudentT):
        # NumPyro's `covariance_matrix` is then the scale matrix, which has the right correlations.
        matrix = jnp.broadcast_to(
            inner(observed).covariance_matrix, spread.shape + spread.shape[-1:]
        )
        return matrix * (spread / matrix.diagonal(0, -2, -1))[..., None]
    return spread[..., None] * jnp.broadcast_to(
        jnp.eye(spread.shape[-1]), spread.shape + spread.shape[-1:]
    )
