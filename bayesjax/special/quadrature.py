"""Adaptive integration over the real line, for one problem. `vmap` makes a batch of them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import legendre

NODES = 16
"""How many points an integrand is given at a time."""

_NOISY_PANELS = 300
_MAX_PANELS = 1000


class _March(NamedTuple):
    position: Array
    step: Array
    total: Array
    glimpsed: Array
    least: Array
    sides_left: Array
    panels: Array


@functools.cache
def lobatto_rule() -> tuple[np.ndarray, np.ndarray]:
    """Nodes on [0, 1], and the weights of the integral and of the last two Legendre terms.

    The nodes include both ends, so no step in an integrand can hide between two panels.
    """
    inner = legendre.Legendre.basis(NODES - 1).deriv().roots().real
    nodes = np.concatenate([[-1], inner, [1]])
    return (nodes + 1) / 2, np.linalg.inv(legendre.legvander(nodes, NODES - 1))[[0, -2, -1]]


def integrate(
    integrand: Callable[[Array], tuple[Array, Array, Array]],
    width: Array,
    floor: Array | float,
    exact_bounds: bool = False,
    corner: Array | None = None,
) -> Array:
    """Marches out from 0 in panels as wide as the integrand allows, first right, then left.

    Args:
        integrand: from points to the values there, on the last axis, and to bounds on the
            integral below and above each point. Values are not negative.
        width: the size of the integrand's features near 0.
        floor: the accuracy is relative to the sum of the integrals, or to this if it is larger.
        exact_bounds: whether the bounds equal the sum of the integrals. They then reveal a peak
            so narrow that it falls between the nodes.
        corner: a point at which a panel must end.

    Returns:
        The integrals, or NaN if they do not converge.
    """
    nodes, weights = (jnp.asarray(part, float) for part in lobatto_rule())
    eps = jnp.finfo(nodes.dtype).eps
    tolerance = max(1e-9, 20 * eps)
    width = lax.stop_gradient(width)
    # The errors allowed are small multiples of the floor, and must not underflow.
    floor = jnp.maximum(floor, 1e4 * float(jnp.finfo(nodes.dtype).tiny) / tolerance)

    def advance(march: _March) -> _March:
        step, end = march.step, march.position + march.step
        if corner is not None:
            crosses = (corner - march.position) * (end - corner) > 0
            end = jnp.where(crosses, lax.stop_gradient(corner), end)
            step = end - march.position
        values, below, above = integrand(march.position + step * nodes)
        panel, even, odd = (values @ row * abs(step) for row in weights)
        # What the last rejected panel glimpsed ahead saves resolving the foot of a steep rise.
        # That may be one node on a spike, so only a lower sum is remembered for good.
        lower_sum = (jnp.minimum(values[..., 1:], values[..., :-1]) @ jnp.diff(nodes)).sum()
        least = jnp.maximum(march.least, lower_sum * abs(step) / 100)
        scale = jnp.maximum(march.total.sum() + panel.sum(), jnp.maximum(march.glimpsed, least))
        error = (abs(even) + abs(odd)).max()
        if exact_bounds:
            error = jnp.maximum(error, abs(panel.sum() - abs(below[-1] - below[0])) / 4)
        rounding = 4 * eps * abs(end) * values.max()
        # So many panels mean that the integrand's own noise is near the tolerance.
        error /= tolerance * jnp.where(march.panels > _NOISY_PANELS, 100, 1) * scale + rounding
        accepted = ~(error > 1)
        beyond = jnp.where(step > 0, above[-1], below[-1])
        finished = accepted & ~(beyond > 1e-3 * tolerance * scale)
        stretch = jnp.clip(0.9 * error ** jnp.where(accepted, -1 / 15, -1 / 10), 0.1, 4)
        return _March(
            jnp.where(finished, 0, jnp.where(accepted, end, march.position)),
            jnp.where(finished, -2 * width, step * lax.stop_gradient(stretch)),
            march.total + jnp.where(accepted, panel, 0),
            jnp.where(accepted, march.glimpsed, panel.sum() / 100),
            least,
            march.sides_left - finished,
            march.panels + 1,
        )

    zero, count = jnp.zeros(()), jnp.zeros((), int)
    total = jnp.zeros(jax.eval_shape(integrand, nodes)[0].shape[:-1])
    end = lax.while_loop(
        lambda march: (march.sides_left > 0) & (march.panels < _MAX_PANELS),
        advance,
        _March(zero, zero + 2 * width, total, zero, zero + floor, count + 2, count),
    )
    return jnp.where(end.sides_left > 0, jnp.nan, end.total)
