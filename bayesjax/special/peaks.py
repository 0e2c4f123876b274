"""The peak of one smooth function of a few free numbers. `vmap` makes a batch of them."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax.special.arithmetic import inverse_sqrt

_MAX_STEPS = 200


class Peak(NamedTuple):
    """Where a search ended.

    Attributes:
        spread: the inverse of the curvature, which for a log density is nearly its covariance.
        found: whether the function falls on every side, instead of rising or levelling off.
    """

    point: Array
    value: Array
    spread: Array
    found: Array


class _Climb(NamedTuple):
    point: Array
    value: Array
    gradient: Array
    spread: Array
    radius: Array
    settled: Array
    steps: Array


def find_peak(function: Callable[[Array], Array], start: Array, rough: bool = False) -> Peak:
    """Newton's method within a trust radius. It is not differentiable.

    A `rough` search is for a log density. It ends within a tenth of a standard deviation, and
    does not look at the sides.
    """
    tolerance = jnp.finfo(start.dtype).eps ** 0.4

    def climb(state: _Climb) -> _Climb:
        newton = state.spread @ state.gradient
        step = newton * jnp.minimum(1, state.radius / abs(newton).max())
        step = jnp.where(state.steps == 0, 0.0, step)
        point, gain = state.point + step, state.gradient @ newton
        value, gradient, spread = _expansion(function, point)
        # Near the top, rounding hides a rise in the value, but not one in the slope.
        rises = (value > state.value) | (gradient @ step >= -(state.gradient @ step) / 2)
        rises &= jnp.isfinite(value) & jnp.isfinite(spread @ gradient).all()
        radius = jnp.where(rises, jnp.maximum(4 * abs(step).max(), 1), abs(step).max() / 4)
        still = (rough | (gain < tolerance)) & (abs(newton) <= tolerance * (1 + abs(point))).all()
        settled = jnp.where(state.steps > 0, still | (point == state.point).all(), ~rises)
        if rough:
            settled |= rises & (gradient @ spread @ gradient < 0.01)
        moved = state._replace(point=point, value=value, gradient=gradient, spread=spread)
        best = jax.tree.map(lambda new, old: jnp.where(rises, new, old), moved, state)
        return best._replace(radius=radius, settled=settled, steps=state.steps + 1)

    zero, count = jnp.zeros(()), jnp.zeros((), int)
    first = _Climb(start, zero - jnp.inf, 0 * start, jnp.eye(len(start)), zero + 1, zero > 0, count)
    end = lax.while_loop(lambda state: ~state.settled & (state.steps < _MAX_STEPS), climb, first)
    found = end.settled & jnp.isfinite(end.value)
    if not rough:
        axes = end.spread * inverse_sqrt(jnp.diag(end.spread))[:, None]
        axes = jnp.concatenate([axes, -axes])
        slopes = jax.vmap(lambda axis: jax.jvp(function, (end.point + axis,), (axis,))[1])(axes)
        found &= ~(slopes >= 0).any() & (end.gradient @ end.spread @ end.gradient < 0.01)
    return Peak(end.point, end.value, end.spread, found)


def _expansion(function: Callable[[Array], Array], point: Array) -> tuple[Array, Array, Array]:
    """The value, the gradient, and the inverse of the size of the curvature."""
    along = jax.vmap(
        lambda axis: jax.jvp(jax.value_and_grad(function), (point,), (axis,)), out_axes=(None, 0)
    )
    (value, gradient), (_, hessian) = along(jnp.eye(len(point)))
    info = jnp.finfo(point.dtype)
    # Where the function is straight, the step is long but finite, and the radius cuts it short.
    sizes = jnp.maximum(abs(jnp.diag(hessian)), (info.eps * gradient) ** 2 + info.tiny**0.9)
    if len(point) == 1:
        return value, gradient, 1 / sizes[None]
    units = jnp.outer(inverse_sqrt(sizes), inverse_sqrt(sizes))
    on_diagonal = jnp.eye(len(point), dtype=bool)
    curvatures, axes = jnp.linalg.eigh(jnp.where(on_diagonal, 1.0, -hessian * units))
    return value, gradient, units * (axes / jnp.maximum(abs(curvatures), info.eps)[None] @ axes.T)
