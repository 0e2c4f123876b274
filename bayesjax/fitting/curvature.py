"""Newton steps from autodiff, made safe where the loss is flat or curves the wrong way.

A curvature is replaced by its size, and by `floor` if that is larger. So every step goes
downhill, and a direction in which only rounding error is left stays where it is.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

Loss = Callable[[Array], Array]


class Proposal(NamedTuple):
    """The loss and its gradient at a point, the step from there, and the least curvature."""

    value: Array
    gradient: Array
    step: Array
    flattest: Array


def dense_step(loss: Loss, x: Array, is_log: Array, floor: Array) -> Proposal:
    """For a few coordinates. Those that are not logarithms get a unit in which none is flat."""
    (value, gradient), (_, hessian) = _with_curvature(loss, x, jnp.eye(len(x)))
    diagonal = abs(jnp.diag(hessian)) / jnp.maximum(1, 1000 * floor)
    unit = jnp.where(is_log | (diagonal == 0), 1.0, diagonal**-0.5)
    curvatures, directions = jnp.linalg.eigh(hessian * jnp.outer(unit, unit))
    sizes = jnp.maximum(abs(curvatures), floor)
    step = -unit * (directions @ ((unit * gradient) @ directions / sizes))
    return Proposal(value, gradient, step, sizes.min())


def simplex_step(loss: Loss, x: Array, is_log: Array, floor: Array) -> Proposal:
    """For any number of log concentrations that meet only through their sum.

    The Hessian is then diagonal + coupling · ppᵀ, with p the mean. Two products with it reveal
    both parts, and the Sherman–Morrison formula inverts it in linear time.
    """
    p = jax.nn.softmax(x)
    first, second = jax.lax.top_k(p, 2)[1]
    probes = jnp.stack([jnp.ones_like(x), jnp.zeros_like(x).at[first].set(1)])
    (value, gradient), (_, (row_sums, column)) = _with_curvature(loss, x, probes)
    coupling = column[second] / (p[first] * p[second])
    diagonal = jnp.maximum(abs(row_sums - coupling * p), floor)

    # Only one direction feels the coupling, which multiplies its curvature by `factor`.
    direction = p / diagonal
    uncoupled = (p @ direction) / direction.max() ** 2
    factor = jnp.maximum(abs(1 + coupling * (p @ direction)), floor / uncoupled)
    along = (direction @ gradient) / (p @ direction)
    step = -gradient / diagonal - (1 / factor - 1) * along * direction
    return Proposal(value, gradient, step, jnp.minimum(diagonal.min(), factor * uncoupled))


def _with_curvature(
    loss: Loss, x: Array, probes: Array
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The value and gradient, and their derivatives along each probe."""
    along = jax.vmap(lambda v: jax.jvp(jax.value_and_grad(loss), (x,), (v,)), out_axes=(None, 0))
    return along(probes)
