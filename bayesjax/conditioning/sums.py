"""Rules that list a discrete support."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from bayesjax._core.arrays import is_known
from bayesjax._core.checks import pad_axes
from bayesjax._core.kernels import jit_with
from bayesjax.conditioning.observed import (
    bounds,
    eagerly,
    has_moments,
    independent_parts,
    inner,
    is_sampler,
    normalised,
)
from bayesjax.conditioning.rule import (
    MAX_VALUES,
    USE_MONTE_CARLO,
    Rule,
    require_room,
    right_aligned,
)
from bayesjax.distributions import Empirical, Marginals

_TAIL = 1e-14
_TRACED_TERMS = (2**10, 2**14, 2**18)
_WHOLE_SUPPORT = 2**10
_LEAST_TOLERANCE = 1e-6
"""NumPyro's own probabilities are off by nearly this much."""

_MAX_TERMS = 2**22
_UNCOVERED = f"has more values than its sum covers. {USE_MONTE_CARLO}"


def is_summable(observed: Any) -> bool:
    """Whether the support can be listed."""
    if not isinstance(observed, dist.Distribution):
        return False
    parts = [inner(normalised(part)) for part in independent_parts(observed)]
    return all(
        isinstance(part, Empirical)
        or (part.is_discrete and (not part.event_shape or fixed_total(part) is not None))
        for part in parts
    )


def fixed_total(observed: Any) -> Any:
    """The total of each row of counts, for a multinomial support; else None."""
    support = None if is_sampler(observed) else getattr(observed, "support", None)
    return support.upper_bound if isinstance(support, constraints.multinomial) else None


def sum_rule(observed: Any, terms: int | None) -> Rule:
    """Every value with its probability, less an infinite tail. `terms` overrides how many."""
    observed = normalised(observed)
    core, batch = inner(observed), observed.batch_shape
    if isinstance(core, Empirical):
        rule = Rule(core.samples, core.weights, {})
    elif isinstance(core, Marginals):
        rule = _product([sum_rule(part, terms) for part in core.components])
    elif isinstance(core, dist.Independent):
        rule = _across_event(sum_rule(core.base_dist, terms), core)
    else:
        rule = _compositions(core) if core.event_shape else _window(core, terms)
    count, shape = len(rule.weights), batch + observed.event_shape
    require_room(count, shape)
    points = right_aligned(rule.points, 1 + len(shape))
    weights = jnp.broadcast_to(right_aligned(rule.weights, 1 + len(batch)), (count, *batch))
    return Rule(jnp.broadcast_to(points, (count, *shape)), weights, rule.faults)


def with_enough_terms(
    attempt: Callable[[int | None], Any], observed: Any, terms: int | None
) -> Any:
    """`attempt(terms)`. For traced counts, the length of the sum is chosen when it runs."""
    if terms is not None or is_known(observed) or observed.event_shape or not observed.is_discrete:
        return attempt(terms)
    size = math.prod(observed.batch_shape)
    longer = [length for length in _TRACED_TERMS[1:] if length * size <= MAX_VALUES // 32]

    def shortest(length: int, *others: int) -> Any:
        rule = sum_rule(jax.lax.stop_gradient(observed), length)
        if not others or len(rule.weights) < length:
            return attempt(length)
        # The checkpoint stops a gradient from setting memory aside for the branch not taken.
        further = jax.checkpoint(lambda: shortest(*others))
        return jax.lax.cond(rule.faults[_UNCOVERED].any(), further, lambda: attempt(length))

    return shortest(_TRACED_TERMS[0], *longer)


def _window(counts: dist.Distribution, terms: int | None) -> Rule:
    """Consecutive values about the mean, doubled in number until they leave nothing out."""
    low, high = bounds(counts)
    span = np.max(np.subtract(high, low), initial=0) + 1 if is_known(low, high) else math.inf
    fixed = terms is not None or not is_known(counts)
    terms = terms or (_TRACED_TERMS[0] if fixed or span <= _WHOLE_SUPPORT else 32)
    most = min(_MAX_TERMS, MAX_VALUES // max(1, math.prod(counts.batch_shape)), span)
    with eagerly(counts):
        while True:
            require_room(int(min(terms, span)), counts.batch_shape)
            points, weights, uncovered = _listed(counts, int(min(terms, span)))
            if fixed or terms >= most or not uncovered.any():
                return Rule(points, weights, {_UNCOVERED: uncovered})
            terms *= 2


@jit_with(static=(1,))
def _listed(counts: dist.Distribution, terms: int) -> tuple[Array, Array, Array]:
    low, high = (jnp.broadcast_to(end * 1.0, counts.batch_shape) for end in bounds(counts))
    centre = jnp.nan_to_num(counts.mean, posinf=0) if has_moments(counts, 1) else low
    centre = jnp.broadcast_to(centre, low.shape)
    first = jnp.maximum(jnp.minimum(jnp.floor(centre) - terms // 2, high - terms + 1), low)
    values = jax.lax.stop_gradient(first)[None] + pad_axes(jnp.arange(terms), 1 + first.ndim)
    points = jnp.minimum(values, high[None]).astype(int)
    masses = jnp.where(values <= high[None], _masses(counts, points), 0)
    edges = jnp.where(first > low, masses[0], 0) + jnp.where(values[-1] < high, masses[-1], 0)
    total = masses.sum(0)
    weights = masses / total[None]

    # Small edges do not rule out a second peak far away. The total and the moments would show one.
    rounding = 8 * jnp.finfo(total.dtype).eps * abs(values).max(0) * jnp.log(2 + abs(values).max(0))
    tolerance = jnp.clip(rounding, _LEAST_TOLERANCE, 1e-3)
    covered = (edges * terms < _TAIL) & (abs(total - 1) < tolerance)
    if has_moments(counts, 2):
        spread = (weights * (points - centre[None]) ** 2).sum(0)
        covered &= ~(abs(spread - counts.variance) > tolerance * (1 + counts.variance))
    return points, weights, ~covered


def _masses(counts: dist.Distribution, points: Array) -> Array:
    if isinstance(counts, dist.CategoricalProbs):
        # Its log_prob would give a probability of 0 the smallest float, or a NaN gradient.
        return jnp.take_along_axis(jnp.moveaxis(counts.probs, -1, 0), points, 0)
    if isinstance(counts, dist.BernoulliProbs):
        return jnp.where(points == 1, counts.mean[None], 1 - counts.mean[None])
    return jnp.exp(jax.vmap(counts.log_prob)(points))


def _compositions(rows: dist.Distribution) -> Rule:
    """Every row of counts with the right total, by stars and bars."""
    total, (size,) = fixed_total(rows), rows.event_shape
    if not is_known(total):
        raise TypeError("Rows of counts cannot be listed when their total is traced.")
    most = int(np.max(total))
    require_room(math.comb(most + size - 1, size - 1), rows.shape())
    bars = np.array(list(itertools.combinations(range(most + size - 1), size - 1)), int)
    leading: Any = np.diff(bars, prepend=-1) - 1
    leading = jnp.broadcast_to(
        right_aligned(leading, 1 + len(rows.shape())), (len(bars), *rows.batch_shape, size - 1)
    )
    last = jnp.broadcast_to(total, rows.batch_shape).astype(int)[None] - leading.sum(-1)
    points = jnp.concatenate([leading, jnp.maximum(last, 0)[..., None]], -1)
    return Rule(points, jnp.where(last >= 0, _masses(rows, points), 0), {})


def _product(rules: list[Rule]) -> Rule:
    """Every combination of independent components, which share one batch shape."""
    sizes = [len(rule.weights) for rule in rules]
    require_room(math.prod(sizes), (*rules[0].weights.shape[1:], len(rules)))
    pairs = list(zip(rules, np.unravel_index(np.arange(math.prod(sizes)), sizes), strict=True))
    uncovered = sum(rule.faults.get(_UNCOVERED, 0) for rule in rules) > 0
    return Rule(
        jnp.stack([rule.points[index] for rule, index in pairs], -1),
        jnp.stack([rule.weights[index] for rule, index in pairs]).prod(0),
        {_UNCOVERED: uncovered},
    )


def _across_event(rule: Rule, joint: dist.Independent) -> Rule:
    """The product over the batch axes that `to_event` has made part of the event."""
    axes = joint.base_dist.batch_shape[len(joint.batch_shape) :]
    lead = (slice(None),) * (1 + len(joint.batch_shape))
    uncovered = jnp.broadcast_to(rule.faults.get(_UNCOVERED, False), rule.weights.shape[1:])
    require_room(len(rule.weights) ** math.prod(axes), joint.shape())
    product = _product(
        [
            Rule(rule.points[lead + i], rule.weights[lead + i], {_UNCOVERED: uncovered[..., *i]})
            for i in np.ndindex(axes)
        ]
    )
    points = jnp.moveaxis(product.points, -1, len(lead))
    return product._replace(points=points.reshape(len(points), *joint.shape()))
