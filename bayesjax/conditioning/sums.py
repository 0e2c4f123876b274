"""Rules that list a discrete support."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints

from bayesjax._core.arrays import is_known
from bayesjax.conditioning.masses import masses_at
from bayesjax.conditioning.observed import (
    independent_parts,
    inner,
    is_sampler,
    normalised,
)
from bayesjax.conditioning.rule import (
    MAX_VALUES,
    Rule,
    require_room,
    right_aligned,
)
from bayesjax.conditioning.windows import FIXED_TERMS, UNCOVERED, window_rule
from bayesjax.distributions import Empirical, Marginals

_TRACED_TERMS = (FIXED_TERMS, 2**14, 2**18)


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
        rule = _compositions(core) if core.event_shape else window_rule(core, terms)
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
        return jax.lax.cond(rule.faults[UNCOVERED].any(), further, lambda: attempt(length))

    return shortest(_TRACED_TERMS[0], *longer)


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
    return Rule(points, jnp.where(last >= 0, masses_at(rows, points), 0), {})


def _product(rules: list[Rule]) -> Rule:
    """Every combination of independent components, which share one batch shape."""
    sizes = [len(rule.weights) for rule in rules]
    require_room(math.prod(sizes), (*rules[0].weights.shape[1:], len(rules)))
    pairs = list(zip(rules, np.unravel_index(np.arange(math.prod(sizes)), sizes), strict=True))
    uncovered = sum(rule.faults.get(UNCOVERED, 0) for rule in rules) > 0
    return Rule(
        jnp.stack([rule.points[index] for rule, index in pairs], -1),
        jnp.stack([rule.weights[index] for rule, index in pairs]).prod(0),
        {UNCOVERED: uncovered},
    )


def _across_event(rule: Rule, joint: dist.Independent) -> Rule:
    """The product over the batch axes that `to_event` has made part of the event."""
    axes = joint.base_dist.batch_shape[len(joint.batch_shape) :]
    lead = (slice(None),) * (1 + len(joint.batch_shape))
    uncovered = jnp.broadcast_to(rule.faults.get(UNCOVERED, False), rule.weights.shape[1:])
    require_room(len(rule.weights) ** math.prod(axes), joint.shape())
    product = _product(
        [
            Rule(rule.points[lead + i], rule.weights[lead + i], {UNCOVERED: uncovered[..., *i]})
            for i in np.ndindex(axes)
        ]
    )
    points = jnp.moveaxis(product.points, -1, len(lead))
    return product._replace(points=points.reshape(len(points), *joint.shape()))
