"""The expectation of a function, or of a likelihood's log density."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import Partial

from bayesjax._core.arrays import Shape, is_known
from bayesjax._core.checks import broadcast_shape, pad_axes
from bayesjax.conditioning import closed_forms
from bayesjax.conditioning.likelihoods import (
    guarded_log_density,
    has_moving_support,
    support_faults,
    unwrapped,
)
from bayesjax.conditioning.methods import ASK_WITH_KEY, build_rule, choose_method
from bayesjax.conditioning.observed import (
    Observed,
    eagerly,
    extremes,
    inner,
    is_sampler,
    normalised,
    one_draw,
    require_same_event,
)
from bayesjax.conditioning.rule import (
    INFINITE,
    OUTSIDE,
    Rule,
    report,
    right_aligned,
    without_weightless,
)
from bayesjax.conditioning.statistics import statistics_method
from bayesjax.conditioning.sums import is_summable, with_enough_terms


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

    Examples:
        >>> print(f"{expectation(jnp.log, dist.Uniform(0.0, 1.0)):.9f}")
        -1.000000000
    """
    return expect(function, observed, method, key, points).value


def expectation_method(target: Any, observed: Observed) -> str:
    """The method that a model, a likelihood or a function would use for `observed` by default.

    Examples:
        >>> expectation_method(dist.Laplace(), dist.Normal())
        'quadrature'
    """
    observed = normalised(observed)
    if hasattr(target, "schema"):
        return statistics_method(target, observed, None, None)
    target, observed, *_ = unwrapped(target, observed, jnp.ones(()), None, None)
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
    with eagerly(count):
        count = jnp.asarray(1.0 if count is None else count)
    target, observed, count, axes = unwrapped(target, observed, count, method, key)
    closed = closed_forms.has_closed_form(target, observed)
    method = choose_method(observed, closed, method, key, advice)
    if isinstance(target, dist.Distribution) and not is_sampler(observed):
        require_same_event(target.event_shape, observed.event_shape)

    # NumPyro's densities broadcast across ranks.
    with jax.numpy_rank_promotion("allow"):
        impossible, known_faults = support_faults(target, observed)

        def attempt(points: int | None) -> tuple[Array, Array | None]:
            faults = dict(known_faults)
            if method == "closed_form":
                value, draws = _closed(target, observed, count, faults), None
            else:
                value, draws = _by_rule(method, target, observed, key, points, count > 0, faults)
            with eagerly((faults, impossible)):
                faults = {name: where & ~impossible for name, where in faults.items()}
            return value * jnp.where(report(faults, count > 0), jnp.nan, 1.0), draws

        value, draws = (
            with_enough_terms(attempt, observed, points) if method == "sum" else attempt(points)
        )
        value = jnp.where(count > 0, jnp.where(impossible, -jnp.inf, value), 0)
    return Expected(value.sum(axes), method, None if draws is None else draws.sum(axes))


def _closed(likelihood: Any, observed: Any, count: Array, faults: dict[str, Any]) -> Array:
    event = likelihood.event_dim
    if is_summable(observed) and not event:
        faults[OUTSIDE] = sum(~likelihood.support(jnp.asarray(x)) for x in extremes(observed)) > 0
    spread_event = 2 * event if isinstance(inner(observed), dist.MultivariateNormal) else event

    def usable(moment: Array, event: int) -> Array:
        finite = jnp.isfinite(moment).all(tuple(range(-event, 0)))
        faults[INFINITE] = faults.get(INFINITE, False) | ~finite
        kept = finite & (count > 0) & ~faults.get(OUTSIDE, jnp.zeros((), bool))
        return jnp.where(pad_axes(kept, kept.ndim + event), moment, 1.0)

    # Known data are prepared once, and not in every step of a sampler.
    with eagerly((observed, count, faults)):
        mean, spread = closed_forms.moments(likelihood, observed, count)
        mean, spread = usable(mean, event), usable(spread, spread_event)
    value = closed_forms.closed_form(likelihood, observed, mean, spread)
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
    function = Partial(guarded_log_density, target, active) if is_likelihood else Partial(target)
    shape: Shape = ()
    if not is_sampler(observed):
        shape = jax.eval_shape(function, one_draw(observed)).shape
        if broadcast_shape(function=shape, observed=observed.batch_shape) != shape:
            raise ValueError(
                f"The function must give a value for each of the {observed.batch_shape} observed "
                f"distributions, but gives shape {shape}. Leave the sum over the batch to the site."
            )
    if (
        not is_likelihood
        and active.ndim
        and isinstance(draw := one_draw(observed), jax.ShapeDtypeStruct)
    ):
        event_dim = max(0, draw.ndim - active.ndim) if is_sampler(observed) else observed.event_dim
        function = Partial(_masked, function, pad_axes(active, active.ndim + event_dim))
        shape = jnp.broadcast_shapes(shape, active.shape)
    rule = build_rule(method, function, observed, shape, key, points)
    if method == "sum":
        rule = _defined_throughout(rule, function, shape, observed)
    values = jax.vmap(function)(rule.points)
    weights = jnp.where(active, right_aligned(rule.weights, values.ndim), 0)
    value = (weights * values).sum(0)

    if is_likelihood:
        outside = ~jax.vmap(target.support)(rule.points).all(0)
        if not has_moving_support(target):
            faults[OUTSIDE] = faults.get(OUTSIDE, False) | outside
        faults.update({name: where & ~outside for name, where in rule.faults.items()})
    else:
        undefined = ~jnp.isfinite(values).all(0) & jnp.isfinite(weights).all(0)
        faults |= {f"{OUTSIDE}: the function is not finite there": undefined} | rule.faults
    return value, jnp.where(active, values, 0) if method == "monte_carlo" else None


def _defined_throughout(rule: Rule, function: Any, shape: Shape, observed: Any) -> Rule:
    """The rule without the weightless points at which `function` is not finite."""
    if is_known(observed):
        return rule._replace(points=without_weightless(rule.points, rule.weights))
    full = (len(rule.weights), *shape)
    points = right_aligned(rule.points, len(full) + observed.event_dim)
    points = jnp.broadcast_to(points, full + observed.event_shape)
    weights = jnp.broadcast_to(right_aligned(rule.weights, len(full)), full)
    finite = jnp.isfinite(jax.vmap(function)(points))
    return rule._replace(points=without_weightless(points, weights, finite))


def _masked(function: Callable[[Array], Array], active: Array, value: Array) -> Array:
    """An element that does not count borrows the value of one that does."""
    if value.ndim != active.ndim:
        return function(value)
    value = jnp.broadcast_to(value, jnp.broadcast_shapes(value.shape, active.shape))
    donor = jnp.unravel_index(active.argmax(), active.shape)
    kept = tuple(
        i if size > 1 else slice(None) for i, size in zip(donor, active.shape, strict=True)
    )
    shape = [1 if size > 1 else full for size, full in zip(active.shape, value.shape, strict=True)]
    return function(jnp.where(active, value, value[kept].reshape(shape)))
