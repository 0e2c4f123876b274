"""Climbs the evidence, and tells a peak from a slope that only levels off.

Positive fields are searched in their logarithms. Towards a boundary the evidence then nears its
supremum exponentially: Newton's steps stay long while the gain and the curvature vanish together.
At a peak the gain vanishes and the curvature does not.

Only the derivatives are compiled. On known data the steps run in NumPy, which spares a first
call most of its compilation and lets finished searches drop out. Under jit they run in JAX.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bayesjax.fitting.curvature import Inverse
from bayesjax.fitting.objective import Local

MAX_STEPS = 200
_MAX_LOG_STEP = 3.0
_NEGLIGIBLE_GAIN = 1e-10
"""In nats, unless rounding error is larger."""

_CALM_STEPS = 5
"""Steps of negligible gain that end a search. At a boundary each lowers the curvature further."""

_FLAT = 4
"""A curvature below this many negligible gains then marks a boundary."""

_NEAR = 1.0
"""Two searches that aim within this many units of each other are climbing the same peak."""


class Landscape(NamedTuple):
    """One search for each start of each problem, numbered with the starts innermost.

    Attributes:
        evaluate: from points, probes and the searches' numbers to their `Local`s. Under jit it
            is given every search, and in place of the numbers which of them matter.
        curvature: `Dense`, `Simplex` or `Unknown`.
        groups: for each search, the total weight of its non-empty groups.
        size: and their total size.
    """

    evaluate: Callable[[Any, Any, Any], Local]
    curvature: Any
    is_log: Any
    groups: Any
    size: Any


class Search(NamedTuple):
    """The best point of each search so far, and the step from there.

    Attributes:
        gain: the rise in evidence that the step promises.
        noise: a bound on the rounding error in the loss.
        stride: the share of the step to try next.
        flat: whether the point is no peak.
        unresolved: whether the evidence rises between one float and the next.
    """

    x: Any
    local: Local
    inverse: Inverse
    step: Any
    gain: Any
    noise: Any
    stride: Any
    calm_steps: Any
    steps: Any
    flat: Any
    unresolved: Any

    @property
    def converged(self) -> Any:
        return (self.calm_steps >= _CALM_STEPS) & (abs(self.local.loss) < np.inf) & ~self.unresolved


def chosen(which: Any, new: Any, old: Any) -> Any:
    """For each search, one of two trees."""
    xp = which.__array_namespace__()
    return jax.tree.map(
        lambda a, b: xp.where(which.reshape(-1, *[1] * (a.ndim - 1)), a, b), new, old
    )


def surveyed(landscape: Landscape, x: Any, which: Any, calm_steps: Any = 0) -> Search:
    """The search at `x`, as if it had just stepped there."""
    xp, is_log = x.__array_namespace__(), landscape.is_log
    local = landscape.evaluate(x, landscape.curvature.probes(x), which)
    groups, size = (part[which] if xp is np else part for part in landscape[3:])
    rounding = 4 * np.finfo(x.dtype).eps
    negligible = _NEGLIGIBLE_GAIN + rounding * local.cancelling
    inverse = landscape.curvature.inverse(x, local.products, is_log, negligible)
    ideal = -inverse.applied(local.gradient)
    # A mean can move only from one float to the next. If much gain lies between two, the belief
    # has collapsed onto identical data, where the evidence has no bound.
    step = xp.where(is_log[None], ideal, (x + ideal) - x)
    gain, ideal_gain = (-xp.einsum("np,np->n", local.gradient, part) / 2 for part in (step, ideal))
    length, slope = (abs(part * is_log[None]).max(1) for part in (step, local.gradient))
    # Beside a curved ridge, the curvature is no larger than the gradient: that is no peak.
    flat = inverse.flattest <= xp.maximum(_FLAT * negligible, 2 * slope)
    calm_steps = xp.where(~flat & (length < 1e-4), _CALM_STEPS, calm_steps + 1) * (
        gain <= negligible
    )
    # A start on a line of symmetry can lead to a saddle, where the gradient says nothing.
    saddle = (gain <= negligible) & (inverse.lowest < -1000 * negligible - 4 * slope)
    step, length = xp.where(saddle[:, None], inverse.way_out, step), xp.where(saddle, 1, length)
    calm_steps = calm_steps * ~saddle
    finite = xp.isfinite(local.loss + xp.einsum("np,nrp->n", local.gradient, local.products))
    return Search(
        x,
        local._replace(loss=xp.where(finite, local.loss, np.inf)),
        inverse,
        step * xp.minimum(1, _MAX_LOG_STEP / length)[:, None],
        gain,
        negligible + 8 * rounding * (size + abs(local.loss)),
        xp.ones_like(gain),
        calm_steps,
        xp.zeros_like(calm_steps),
        flat,
        ideal_gain - gain > 0.01 * groups,
    )


def _advanced(landscape: Landscape, search: Search, which: Any) -> Search:
    """Tries one step. If the loss does not fall, the next try is shorter."""
    move = search.stride[:, None] * search.step
    trial = surveyed(landscape, search.x + move, which, search.calm_steps)
    promised = (search.local.gradient * move).sum(1)
    falls = trial.local.loss <= search.local.loss + 1e-4 * promised + search.noise
    calm_steps = search.calm_steps + (search.calm_steps > 0)
    retry = search._replace(stride=0.3 * search.stride, calm_steps=calm_steps)
    return chosen(falls, trial, retry)._replace(steps=search.steps + 1)


def _unfinished(search: Search, max_steps: int) -> Any:
    moving = (search.stride > 1e-12) & (search.local.loss < np.inf)
    return moving & (search.calm_steps < _CALM_STEPS) & (search.steps < max_steps)


def climb(landscape: Landscape, x: Any, starts: int, max_steps: int) -> Search:
    """Minimises the loss from every point of `x`."""
    if not isinstance(x, np.ndarray):

        def advance(search: Search) -> Search:
            active = _unfinished(search, max_steps)
            return chosen(active, _advanced(landscape, search, active), search)

        first = surveyed(landscape, x, jnp.ones(len(x), bool))
        return lax.while_loop(lambda search: _unfinished(search, max_steps).any(), advance, first)

    which = np.arange(len(x))
    current = surveyed(landscape, x, which)
    ends = jax.tree.map(np.array, current)
    while True:
        active = _unfinished(current, max_steps)
        active &= ~_follows_a_better(ends, which, starts)
        if not active.any():
            return ends
        if not active.all():
            which, current = which[active], jax.tree.map(lambda part: part[active], current)  # noqa: B023
        current = _advanced(landscape, current, which)
        for whole, part in zip(jax.tree.leaves(ends), jax.tree.leaves(current), strict=True):
            whole[which] = part


def _follows_a_better(searches: Search, which: np.ndarray, starts: int) -> np.ndarray:
    """Whether another start of the same problem is higher, and aims at the same point."""
    follows, loss = np.zeros(len(which), bool), searches.local.loss
    aim = searches.x[which] + searches.step[which]
    for shift in range(1, starts):
        other = which - which % starts + (which + shift) % starts
        apart = abs(searches.x[other] + searches.step[other] - aim) / searches.inverse.unit[other]
        better = loss[other] < loss[which] - searches.noise[which]
        follows |= better & (apart < _NEAR).all(1) & ~searches.flat[other]
    return follows
