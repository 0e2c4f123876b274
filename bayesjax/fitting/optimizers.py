"""Searches by an optax optimiser, which is imported only when one is wanted."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.kernels import jit_with
from bayesjax.fitting.newton import Landscape, Search, surveyed
from bayesjax.fitting.objective import loss_at

MAX_STEPS = 10_000
_STEPS_BETWEEN_CHECKS = 25
_ENOUGH = 1e-8
"""In nats for each group: the gain still to be had, or without a Hessian the squared gradient."""


class Descent(NamedTuple):
    """An optimiser's point and state. It works on x / unit, and on the loss for each group."""

    x: Array
    state: Any
    unit: Array

    @classmethod
    def begin(cls, optimizer: Any, x: Array, unit: Array) -> Descent:
        return cls(x, optimizer.init(x / unit), unit)


@functools.cache
def default_optimizer() -> Any:
    import optax

    return optax.lbfgs()


@jit_with(static=(0,))
def descended(
    optimizer: Any, descent: Descent, count: Array, groups: Array, penalty: Any, *problem: Any
) -> Descent:
    """After `count` steps. `problem` is the rest of `loss_at`'s arguments."""
    import optax

    def loss(scaled: Array) -> Array:
        x = scaled * descent.unit
        return (loss_at(x, *problem)[0] + problem[-1] * penalty.loss(x)) / groups

    def step(_: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        scaled, state = carry
        value, gradient = jax.value_and_grad(loss)(scaled)
        extras = {"value": value, "grad": gradient, "value_fn": loss}
        updates, state = optax.with_extra_args_support(optimizer).update(
            gradient, state, scaled, **extras
        )
        return optax.apply_updates(scaled, updates), state

    scaled, state = lax.fori_loop(0, count, step, (descent.x / descent.unit, descent.state))
    return Descent(scaled * descent.unit, state, descent.unit)


def judged(landscape: Landscape, x: Any, steps: Any) -> Search:
    """The one search at `x`, converged if an optimiser could be expected to get no closer."""
    xp = x.__array_namespace__()
    search = surveyed(landscape, x[None], xp.zeros(1, int) if xp is np else xp.ones(1, bool))
    groups = landscape.groups[:1]
    left = xp.where(xp.isnan(search.gain), (search.local.gradient**2).sum(1) / groups, search.gain)
    left = xp.where(search.inverse.lowest < -1e-3 * groups, np.inf, left)
    return search._replace(
        calm_steps=xp.where(left <= _ENOUGH * groups + search.noise, 1000, 0),
        steps=steps + search.steps,
        step=xp.zeros_like(search.step),
    )


def units_at(landscape: Landscape, search: Search) -> Any:
    """Lengths over which one group's evidence changes, for the coordinates that have a unit."""
    xp = search.x.__array_namespace__()
    return xp.where(landscape.is_log, 1.0, search.inverse.unit[0] * xp.sqrt(landscape.groups[0]))


def descend(optimizer: Any, landscape: Landscape, x: Any, max_steps: int, *problem: Any) -> Search:
    """Runs the optimiser until `judged` is content. `problem` ends the arguments of `descended`."""
    xp = x.__array_namespace__()
    first = judged(landscape, x, 0)

    def unfinished(state: tuple[Descent, Search]) -> Any:
        search = state[1]
        return (~search.converged & (search.steps < max_steps) & (search.local.loss < np.inf))[0]

    def advance(state: tuple[Descent, Search]) -> tuple[Descent, Search]:
        descent, search = state
        count = xp.minimum(_STEPS_BETWEEN_CHECKS, max_steps - search.steps[0])
        descent = descended(optimizer, descent, count, landscape.groups[0], *problem)
        return descent, judged(landscape, xp.asarray(descent.x), search.steps + count)

    state = Descent.begin(optimizer, jnp.asarray(x), jnp.asarray(units_at(landscape, first))), first
    if xp is not np:
        return lax.while_loop(unfinished, advance, state)[1]
    while unfinished(state):
        state = advance(state)
    return state[1]
