"""Integrals over a line or a plane of a function with one peak. `vmap` makes a batch of them.

The trapezoid rule converges exponentially on such a function. A sinh spreads the nodes out from
the peak, so that few reach far. On a plane, each row of nodes is centred on its own peak, which
follows a ridge however it bends. The rule is refined by adding shifted copies of one lattice.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from bayesjax.special.arithmetic import hyperbolic
from bayesjax.special.peaks import Peak, find_peak

SIDE = 24
"""The nodes along each axis of one lattice."""

_STRETCH = 3.0
"""How many standard deviations from the peak the nodes start to spread."""

_FIRST_REACH, _MORE_REACH, _MAX_REACH = 1.9, 0.7, 30.0
_MAX_SHIFTS = 4**5


class Integral(NamedTuple):
    """An integral, and the lattice on which it converged.

    Attributes:
        log_total: the log of ∫ exp(log density); NaN if that does not converge.
        means: the average of a function under the normalised density.
        reach: how far the lattice extends each way along each axis, before the sinh.
        ceiling: the largest sum on any one shift, relative to the peak.
    """

    log_total: Array
    means: Any
    reach: Array
    ceiling: Array


class _Sums(NamedTuple):
    totals: Any
    coarser: Array
    shifts: Array
    reach: Array
    ceiling: Array
    converged: Array


def integrate_peak(
    log_density: Partial, peak: Peak, function: Callable[[Array], Any], noise: Array, outer: int
) -> Integral:
    """The integral, to about 1e-11, with the mean of `function`. Forward derivatives pass.

    Args:
        log_density: of one or two free numbers, with whatever is differentiated bound to it.
        peak: where it is highest.
        function: from a point to arrays. The first, which must be a scalar, must converge too.
        noise: the rounding error in the log density.
        outer: the coordinate that each row of nodes holds fixed. One that sets the other's scale
            serves best.
    """
    size, eps = len(peak.point), jnp.finfo(peak.point.dtype).eps
    # Each halving of the spacing squares the error.
    tolerance = eps**0.4 + lax.stop_gradient(noise)

    def add(sums: _Sums) -> _Sums:
        points, weights = _nodes(log_density, peak, sums.reach, _shift(sums.shifts, size), outer)

        def summed(values: Array) -> Array:
            counted = (weights.ravel() > 0).reshape(-1, *[1] * (values.ndim - 1))
            return jnp.tensordot(weights.ravel(), jnp.where(counted, values, 0), 1)

        parts = [weights.sum(), jax.tree.map(summed, jax.vmap(function)(points))]
        totals, shifts = jax.tree.map(jnp.add, sums.totals, parts), sums.shifts + 1
        estimate = lax.stop_gradient(jnp.stack(jax.tree.leaves(totals)[:2]) / shifts)
        whole_level = jnp.isin(shifts, (2**size) ** np.arange(10 // size + 1))
        agree = abs(estimate - sums.coarser) <= tolerance * abs(estimate) + eps * estimate[0]
        edges = jnp.array(
            [[weights.take(end, axis).sum() for end in (0, -1)] for axis in range(size)]
        )
        open_ends = edges > 16 * eps * estimate[0]
        further = _Sums(
            totals,
            jnp.where(whole_level, estimate, sums.coarser),
            shifts,
            sums.reach,
            jnp.maximum(sums.ceiling, lax.stop_gradient(parts[0])),
            whole_level & agree.all(),
        )
        wider = empty._replace(reach=sums.reach + _MORE_REACH * open_ends)
        return jax.tree.map(lambda a, b: jnp.where(open_ends.any(), a, b), wider, further)

    def unfinished(sums: _Sums) -> Array:
        within = (sums.shifts < _MAX_SHIFTS) & (sums.reach.max() < _MAX_REACH)
        return peak.found & within & ~sums.converged & jnp.isfinite(sums.ceiling)

    zero, shapes = jnp.zeros(()), jax.eval_shape(function, peak.point)
    totals = [zero, jax.tree.map(lambda shape: jnp.zeros(shape.shape), shapes)]
    reach = _first_reach(lax.stop_gradient(log_density), peak)
    empty = _Sums(totals, jnp.full(2, jnp.nan), jnp.zeros((), int), reach, zero, zero > 0)
    end = lax.while_loop(unfinished, add, empty)
    total = end.totals[0] * jnp.where(end.converged & (noise < 0.1), 1.0, jnp.nan)
    means = jax.tree.map(lambda weighted: weighted / total, end.totals[1])
    return Integral(peak.value + jnp.log(total / end.shifts), means, end.reach, end.ceiling)


def draw_from_peak(
    key: Array, log_density: Partial, peak: Peak, integral: Integral, outer: int
) -> Array:
    """One point with that density.

    A node of a randomly shifted lattice, chosen by its weight, has the right density once the
    shift is accepted in proportion to the lattice's sum.
    """

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, now = jax.random.split(state[0])
        chances = jax.random.uniform(now, (len(peak.point) + 1,))
        points, weights = _nodes(log_density, peak, integral.reach, chances[1:], outer)
        ends, mark = weights.ravel().cumsum(), chances[0] * integral.ceiling * 1.02
        return key, points[(ends > mark).argmax()], ends[-1] <= mark

    failed = jnp.isnan(integral.log_total)
    return lax.while_loop(lambda state: state[2], attempt, (key, peak.point * jnp.nan, ~failed))[1]


def _first_reach(log_density: Partial, peak: Peak) -> Array:
    """On a line, a few probes show how far each tail goes, which spares most fresh starts."""
    if len(peak.point) > 1:
        return jnp.full((2, 2), _FIRST_REACH)
    step = _MORE_REACH / 2
    # The outermost node can lie a whole spacing short of the reach.
    scores = _STRETCH * np.sinh((_FIRST_REACH + step * np.arange(SIDE // 4)) * (1 - 2 / SIDE))
    points = peak.point[0] + jnp.sqrt(peak.spread[0, 0]) * np.append(-scores, scores)
    heights = jax.vmap(log_density)(points[:, None]).reshape(1, 2, -1) - peak.value
    return _FIRST_REACH + step * (heights > math.log(jnp.finfo(points.dtype).eps)).sum(2)


def _shift(count: Array, size: int) -> Array:
    """Van der Corput's sequence, whose first 2^(k · size) terms fill a finer lattice."""
    bits = np.arange(10).reshape(-1, size)
    return jnp.matmul(0.5 ** np.arange(1, len(bits) + 1), (count >> bits) & 1)


def _nodes(
    log_density: Partial, peak: Peak, reach: Array, shift: Array, outer: int
) -> tuple[Array, Array]:
    """The points of one lattice in a list, and their weights, relative to the peak, on a grid."""
    if outer:
        mirrored = Partial(lambda function, point: function(point[::-1]), log_density)
        peak = peak._replace(point=peak.point[::-1], spread=peak.spread[::-1, ::-1])
        points, weights = _nodes(mirrored, peak, reach, shift, 0)
        return points[:, ::-1], weights
    spacing = reach.sum(1, keepdims=True) / SIDE
    even = (jnp.arange(SIDE)[None] + shift[:, None]) * spacing - reach[:, :1]
    sinh, cosh = hyperbolic(even)
    scores, widths = _STRETCH * sinh, _STRETCH * cosh * spacing
    deviation = jnp.sqrt(peak.spread[0, 0])
    points, volumes = (peak.point[0] + deviation * scores[0])[:, None], deviation * widths[0]
    if len(peak.point) == 2:
        fixed = lax.stop_gradient(log_density)

        # A straight line through the peak could lead so far that the density overflows.
        guesses = peak.point[1] + _STRETCH * even[:1].T * peak.spread[0, 1] / deviation

        def row(first: Array, guess: Array) -> tuple[Array, Array]:
            top = find_peak(lambda second: fixed(jnp.append(first, second)), guess, rough=True)
            deviation = jnp.where(top.found, jnp.sqrt(top.spread[0, 0]), 0.0)
            pairs = jnp.broadcast_arrays(first, top.point + deviation * scores[1])
            return jnp.stack(pairs, -1), deviation * widths[1]

        points, across = jax.vmap(row)(points, guesses)
        points, volumes = points.reshape(SIDE**2, 2), volumes[:, None] * across
    heights = jax.vmap(log_density)(points).reshape(volumes.shape) - peak.value
    # Far out, or beyond the edge of a curved domain, the formula may give NaN.
    counted = heights > 2 * math.log(jnp.finfo(heights.dtype).eps)
    return points, jnp.where(counted, volumes * jnp.exp(heights), 0.0)
