"""The expectation of a function, or of a likelihood's log density."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import Partial
from numpyro.distributions import constraints

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import broadcast_shape, pad_axes
from bayesjax.conditioning import closed_forms
from bayesjax.conditioning.methods import ASK_WITH_KEY, build_rule, choose_method
from bayesjax.conditioning.observed import (
    FAR,
    Observed,
    Summary,
    extremes,
    inner,
    is_sampler,
    normalised,
    require_same_event,
)
from bayesjax.conditioning.quadrature import is_integrable
from bayesjax.conditioning.rule import INFINITE, OUTSIDE, report, right_aligned
from bayesjax.conditioning.statistics import statistics_method
from bayesjax.conditioning.sums import is_summable


class Expected(NamedTuple):
    """An expectation, the method that gave it, and for Monte Carlo the value at each draw."""

    value: Array
    method: str
    draws: Array | None = None


def expectation(
    function: Callable[[Any], Array] | dist.Distribution,
    observed: Observed,
    *,
    method: str | None = None,
    key: Array | None = None,
    points: int | None = None,
) -> Array:
    """E[function(y)] for y ~ observed, for each element of the batch.

    Args:
        function: maps one draw of the whole batch to a value for each element. A NumPyro
            distribution stands for its log density.
        observed: a NumPyro distribution, a `Summary`, or a sampler `key -> draw`.
        method: "closed_form", "sum", "quadrature" or "monte_carlo"; by default the first of the
            three exact ones that applies.
        key: a random key, which asks for Monte Carlo.
        points: how many terms, nodes or draws to use.

    Example:
        >>> print(f"{expectation(jnp.log, dist.Uniform(0.0, 1.0)):.9f}")
        -1.000000000
    """
    return expect(function, observed, method, key, points).value


def expectation_method(target: Any, observed: Observed) -> str:
    """The method that a model, a likelihood or a function would use for `observed` by default.

    Example:
        >>> expectation_method(dist.Laplace(), dist.Normal())
        'quadrature'
    """
    observed = normalised(observed)
    if hasattr(target, "schema"):
        return statistics_method(target, observed, None, None)
    target, observed, _ = _elementwise(target, observed)
    return choose_method(observed, closed_forms.has_closed_form(target, observed), None, None)


def expect(
    target: Any,
    observed: Observed,
    method: str | None,
    key: Any,
    points: int | None,
    count: Any = None,
    advice: str = ASK_WITH_KEY,
) -> Expected:
    """`expectation`, with its method. Where `count` is 0, anything may be observed, and gives 0."""
    if not callable(target):
        raise TypeError(f"A likelihood is a NumPyro distribution or a function, not {target!r}.")
    observed = normalised(observed)
    if count is None and getattr(observed, "ddof", None) is not None:
        raise TypeError("A Summary's variance depends on its count, so observe it with count=.")
    count = jnp.asarray(1.0 if count is None else count)
    if isinstance(target, dist.MaskedDistribution):
        target, count = target.base_dist, jnp.where(target._mask, count, 0)
    target, observed, axes = _elementwise(target, observed)
    count = count.reshape(count.shape + (1,) * len(axes))
    closed = closed_forms.has_closed_form(target, observed)
    method = choose_method(observed, closed, method, key, advice)
    if isinstance(target, dist.Distribution) and not is_sampler(observed):
        require_same_event(target.event_shape, observed.event_shape)

    # NumPyro's densities broadcast across ranks.
    with jax.numpy_rank_promotion("allow"):
        impossible, faults = _support_faults(target, observed)
        if method == "closed_form":
            value, draws = _closed(target, observed, count, faults), None
        else:
            value, draws = _by_rule(method, target, observed, key, points, count > 0, faults)
        faults = {description: where & ~impossible for description, where in faults.items()}
        value = value * jnp.where(report(faults, count > 0), jnp.nan, 1.0)
        value = jnp.where(count > 0, jnp.where(impossible, -jnp.inf, value), 0)
    return Expected(value.sum(axes), method, None if draws is None else draws.sum(axes))


def _elementwise(target: Any, observed: Any) -> tuple[Any, Any, tuple[int, ...]]:
    """Undoes `to_event` on both sides, since a sum of log densities needs only the marginals."""
    if not isinstance(target, dist.Independent):
        return target, observed, ()
    axes = tuple(range(-target.reinterpreted_batch_ndims, 0))
    if isinstance(observed, dist.Independent) and observed.event_shape == target.event_shape:
        if observed.reinterpreted_batch_ndims == len(axes):
            return target.base_dist, normalised(observed.base_dist), axes
    elif isinstance(observed, Summary):
        return target.base_dist, observed, axes
    return target, observed, ()


def _support_faults(target: Any, observed: Any) -> tuple[Any, dict[str, Any]]:
    """Where the likelihood's present parameters rule the observation out, and where any would."""
    allowed = jnp.zeros((), bool)
    if not isinstance(target, dist.Distribution):
        return allowed, {}
    if isinstance(observed, Summary):
        return allowed, {OUTSIDE: ~closed_forms.mean_is_possible(target, observed)}
    # A list of values is checked one by one instead, as some may have no probability.
    if not is_integrable(observed) or is_summable(observed):
        return allowed, {}
    outside = [(~target.support(jnp.asarray(x)), abs(x) > FAR / 2) for x in extremes(observed)]
    fault = sum(where & (far | (not _moves(target))) for where, far in outside) > 0
    return (sum(where for where, _ in outside) > 0) & ~fault, {OUTSIDE: fault}


def _moves(likelihood: dist.Distribution) -> bool:
    """Whether the support follows parameters that inference may be exploring, as a uniform's."""
    declared = getattr(type(inner(likelihood)), "support", None)
    return constraints.is_dependent(declared) and not likelihood.is_discrete


def _closed(likelihood: Any, observed: Any, count: Array, faults: dict[str, Any]) -> Array:
    mean, spread = closed_forms.moments(likelihood, observed, count)
    event = likelihood.event_dim
    if is_summable(observed) and not event:
        faults[OUTSIDE] = sum(~likelihood.support(jnp.asarray(x)) for x in extremes(observed)) > 0
    spread_event = 2 * event if isinstance(inner(observed), dist.MultivariateNormal) else event

    def usable(moment: Array, event: int) -> Array:
        finite = jnp.isfinite(moment).all(tuple(range(-event, 0)))
        faults[INFINITE] = faults.get(INFINITE, False) | ~finite
        kept = finite & (count > 0) & ~faults.get(OUTSIDE, jnp.zeros((), bool))
        return jnp.where(pad_axes(kept, kept.ndim + event), moment, 1.0)

    value = closed_forms.closed_form(
        likelihood, observed, usable(mean, event), usable(spread, spread_event)
    )
    return jnp.broadcast_to(value, jnp.broadcast_shapes(value.shape, likelihood.batch_shape))


def _by_rule(
    method: str,
    target: Any,
    observed: Any,
    key: Any,
    points: int | None,
    active: Array,
    faults: dict[str, Any],
) -> tuple[Array, Array | None]:
    is_likelihood = isinstance(target, dist.Distribution)
    function = Partial(_log_density, target, active) if is_likelihood else Partial(target)
    shape: Shape = ()
    if not is_sampler(observed):
        kind = int if observed.is_discrete else float
        shape = jax.eval_shape(function, jnp.zeros(observed.shape(), kind)).shape
        if broadcast_shape(function=shape, observed=observed.batch_shape) != shape:
            raise ValueError(
                f"The function must give a value for each of the {observed.batch_shape} observed "
                f"distributions, but gives shape {shape}. Leave the sum over the batch to the site."
            )
    if not is_likelihood and not is_sampler(observed):
        function = Partial(_masked, function, pad_axes(active, active.ndim + observed.event_dim))
        shape = jnp.broadcast_shapes(shape, active.shape)
    rule = build_rule(method, function, observed, shape, key, points)
    values = jax.vmap(function)(rule.points)
    weights = jnp.where(active, right_aligned(rule.weights, values.ndim), 0)
    value = (weights * values).sum(0)

    if is_likelihood:
        outside = ~jax.vmap(target.support)(rule.points).all(0)
        if not _moves(target):
            faults[OUTSIDE] = faults.get(OUTSIDE, False) | outside
        faults.update({name: where & ~outside for name, where in rule.faults.items()})
    else:
        undefined = ~jnp.isfinite(values).all(0) & jnp.isfinite(weights).all(0)
        faults |= {f"{OUTSIDE}: the function is not finite there": undefined} | rule.faults
    return value, jnp.where(active, values, 0) if method == "monte_carlo" else None


def _log_density(likelihood: dist.Distribution, active: Array, value: Array) -> Array:
    """−∞ off the support, whether or not NumPyro validates, and with a finite gradient there."""
    inside = likelihood.support(value)
    kept = pad_axes(inside & active, (inside & active).ndim + likelihood.event_dim)
    harmless = jnp.where(kept, value, likelihood.support.feasible_like(value))
    log_density = likelihood.log_prob(harmless.astype(int) if likelihood.is_discrete else harmless)
    return jnp.where(active, jnp.where(inside, log_density, -jnp.inf), 0)


def _masked(function: Callable[[Array], Array], active: Array, value: Array) -> Array:
    return function(jnp.where(active, value, 1))
