"""An adaptive rule of fixed size, for a scalar distribution. Gradients pass through it."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from numpyro.distributions import constraints
from numpyro.distributions.transforms import biject_to

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import pad_axes
from bayesjax._core.kernels import jit, jit_with
from bayesjax._core.precision import float_type
from bayesjax.conditioning.masses import without_clipped_slopes
from bayesjax.conditioning.observed import bounds, eagerly, inner
from bayesjax.conditioning.rule import (
    USE_MONTE_CARLO,
    Rule,
    require_room,
    right_aligned,
    without_weightless,
)
from bayesjax.distributions import Quantiles
from bayesjax.special import NODES, hyperbolic, lobatto_rule

_DEFAULT_POINTS = 1200
_PARTS = 4
"""A refinement cuts the worst panel into this many."""

_PILOT_RANKS = np.array([0, 8, 32, 80, 128, 176, 224, 248, 256])
_SLOW_TO_DRAW = (dist.Beta, dist.Chi2, dist.Gamma, dist.InverseGamma)
"""Their draws would take most of the time. With one peak and no far mass, a few are enough."""

_TAIL_STEPS = np.array([0.5, 1, 2, 4, 8, 16, 40, 100])
_LOGITS = np.array([-30, -22, -14, -8, -4, -2, 0, 2, 4, 8, 14, 22, 30.0])
_UNRESOLVED = f"is too irregular for its quadrature, or the integrand is. {USE_MONTE_CARLO}"
_HEAVY = (
    "lacks a finite moment that the likelihood needs, or has a tail too long for its quadrature, "
    "as a Gamma of concentration under 0.06 has towards 0. To leave it out, give it count=0"
)


def is_integrable(observed: Any) -> bool:
    """Whether it is a scalar distribution with a density."""
    scalar = isinstance(observed, dist.Distribution) and not observed.event_shape
    return scalar and not observed.is_discrete


def quadrature_rule(function: Any, observed: Any, shape: Shape, points: int | None) -> Rule:
    """Panels that are finest where `function`, a pytree, is hardest. `shape` is its result's."""
    core = inner(observed)
    with eagerly(core):
        edges, frame = _layout(core)
    splits = max(4, ((points or _DEFAULT_POINTS) // NODES - len(edges)) // (_PARTS - 1))
    splits += len(edges) // 8 if isinstance(core, Quantiles) else 0
    require_room((len(edges) + splits * (_PARTS - 1)) * NODES, shape)
    nodes, weights, heavy, unresolved = _refined(function, core, edges, frame, shape, splits)
    return Rule(nodes, weights, {_HEAVY: heavy, _UNRESOLVED: unresolved})


@jit
def _layout(observed: Any) -> tuple[Array, Any]:
    """The first panels' edges, on the first axis, and the frame that `_locate` reads them in."""
    observed = lax.stop_gradient(observed)
    batch = observed.batch_shape
    if isinstance(observed, Quantiles):
        knots = jnp.moveaxis(jax.scipy.special.logit(observed.levels[..., 1:-1]), -1, 0)
        grid = jnp.broadcast_to(pad_axes(_LOGITS, 1 + len(batch)), (len(_LOGITS), *batch))
        # The outermost values must not round onto the minimum or the maximum.
        deepest = -0.83 * math.log(jnp.finfo(float_type()).eps)
        return jnp.sort(jnp.concatenate([grid, knots]), 0).clip(-deepest, deepest), None

    # Draws from a fixed key only place the panels, so the result is not random.
    ranks = _PILOT_RANKS // (8 if type(observed) in _SLOW_TO_DRAW else 1)
    pilot = observed.sample(jax.random.key(0), (int(ranks[-1]) + 1,))
    unbounded = isinstance(observed.support, type(constraints.real))
    largest = float(jnp.finfo(float_type()).max)
    limit = largest**0.15 if unbounded else 0.4 * math.log(largest)
    marks = jnp.clip(jax.vmap(biject_to(observed.support).inv)(pilot), -limit, limit)
    marks = jnp.sort(marks, 0)[ranks]
    centre, scale = marks[4][None], (marks[6] - marks[2])[None] / 2
    marks, steps = jnp.arcsinh((marks - centre) / scale), pad_axes(_TAIL_STEPS, marks.ndim)
    edges = jnp.concatenate([marks[:1] - steps[::-1], marks, marks[-1:] + steps])
    low, high = (jnp.arcsinh((end - centre) / scale) for end in (-limit, limit))
    return jnp.clip(edges, low, high), (centre[0], scale[0])


def _locate(observed: Any, frame: Any, t: Array, middle: Array) -> tuple[Array, Array]:
    """The value at coordinate `t` of a panel, and the density of that coordinate."""
    if isinstance(observed, Quantiles):
        # A panel's end may lie on a jump, so it is read from just inside.
        t += (middle - t) * 64 * jnp.finfo(t.dtype).eps
        return observed.icdf(jax.nn.sigmoid(t)), jax.nn.sigmoid(t) * jax.nn.sigmoid(-t)

    centre, scale = (jnp.broadcast_to(part, t.shape) for part in frame)

    def mapped(observed: Any, t: Array) -> tuple[Array, Array]:
        sinh, cosh = hyperbolic(t)
        transform, free = biject_to(observed.support), centre + scale * sinh
        value = transform(free)
        log_density = without_clipped_slopes(observed).log_prob(value)
        log_density += transform.log_abs_det_jacobian(free, value)
        return value, jnp.exp(log_density) * scale * cosh

    # A first look finds the points so far out that they would make a gradient NaN.
    (value, density), (low, high) = mapped(lax.stop_gradient(observed), t), bounds(observed)
    usable = (value > low) & (value < high) & (density < jnp.inf)
    usable &= density > float(jnp.finfo(t.dtype).tiny) ** 0.6
    value, density = mapped(observed, jnp.where(usable, t, 0))
    return value, jnp.where(usable, density, 0)


@jit_with(static=(4, 5))
def _refined(
    function: Callable[[Array], Array],
    observed: Any,
    edges: Array,
    frame: Any,
    shape: Shape,
    splits: int,
) -> tuple[Array, ...]:
    nodes, terms = (jnp.asarray(part, float) for part in lobatto_rule())

    def sampled(start: Array, length: Array) -> tuple[Array, Array, Array]:
        """(coordinates, values, densities), with the panels and their nodes on one first axis."""
        t = start[:, None] + length[:, None] * pad_axes(nodes[None], start.ndim + 1)
        middle = jnp.broadcast_to((start + length / 2)[:, None], t.shape)
        t, middle = (part.reshape(len(start) * NODES, *shape) for part in (t, middle))
        return t, *jax.vmap(functools.partial(_locate, observed, frame))(t, middle)

    def measured(start: Array, length: Array) -> dict[str, Array]:
        """Each panel, with the integral and the error of both the density and the integrand."""
        t, values, densities = sampled(start, length)
        integrand = jnp.where(densities > 0, jax.vmap(function)(values) * densities, 0)
        both = jnp.stack([densities, integrand], -1).reshape(len(start), NODES, *shape, 2)
        size = jnp.tensordot(terms[0], abs(both), (0, 1)) * length[..., None]
        error = abs(jnp.tensordot(terms[1:], both, (1, 1))).sum(0) * length[..., None]
        reach = jnp.where(densities > 0, abs(t), 0).reshape(both.shape[:-1])
        last = jnp.take_along_axis(abs(both[..., 1]), reach.argmax(1, keepdims=True), 1)[:, 0]
        panel = {"start": start, "length": length, "reach": reach.max(1), "last": last}
        return lax.stop_gradient(panel | {"size": size, "error": error})

    def shares(panels: dict[str, Array]) -> Array:
        total = jnp.maximum(panels["size"].sum(0, keepdims=True), jnp.finfo(float_type()).tiny)
        return (panels["error"] / total).max(-1)

    def split(step: Array, panels: dict[str, Array]) -> dict[str, Array]:
        worst = shares(panels).argmax(0, keepdims=True)
        start, length = (jnp.take_along_axis(panels[k], worst, 0) for k in ("start", "length"))
        cuts = pad_axes(jnp.arange(_PARTS) / _PARTS, start.ndim)
        parts = measured(start + length * cuts, jnp.repeat(length / _PARTS, _PARTS, 0))
        replaced = pad_axes(jnp.arange(len(panels["start"])), worst.ndim) == worst

        def store(old: Array, new: Array) -> Array:
            old = jnp.where(pad_axes(replaced, old.ndim), new[:1], old)
            return lax.dynamic_update_slice_in_dim(old, new[1:], first + step * (_PARTS - 1), 0)

        return jax.tree.map(store, panels, parts)

    edges = jnp.broadcast_to(right_aligned(edges, 1 + len(shape)), (len(edges), *shape))
    first, spare = len(edges) - 1, splits * (_PARTS - 1)
    panels = jax.tree.map(
        lambda part: jnp.concatenate([part, jnp.zeros((spare, *part.shape[1:]))]),
        measured(edges[:-1], jnp.diff(edges, axis=0)),
    )
    panels = lax.stop_gradient(lax.fori_loop(0, splits, split, panels))

    _, values, densities = sampled(panels["start"], panels["length"])
    lengths = panels["length"][:, None] * pad_axes(terms[:1], edges.ndim + 1)
    weights = densities * lengths.reshape(densities.shape)
    mass, size = weights.sum(0), panels["size"].sum(0)[..., 1]
    tolerance = max(1e-6, 1e3 * jnp.finfo(float_type()).eps)
    complete = abs(mass - 1) < tolerance
    resolved = complete & (shares(panels).sum(0) < 100 * tolerance)
    heavy = complete & (~(_outermost(panels) <= 100 * tolerance * size) | jnp.isinf(size))
    return without_weightless(values, weights), weights / mass[None], heavy, ~resolved


def _outermost(panels: dict[str, Array]) -> Array:
    """The size of the integrand at the last usable node on each side. It should have died away."""
    left = panels["start"] + panels["length"] / 2 < 0
    reaches = jnp.where(jnp.stack([left, ~left]), panels["reach"][None], -1)
    return jnp.take_along_axis(panels["last"], reaches.argmax(1), 0).max(0)
