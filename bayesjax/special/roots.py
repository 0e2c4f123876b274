"""Elementwise roots of increasing functions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

_MAX_STEPS = 200
_FREE_STEPS = 6
_WARPED_STEPS = 20


class _Search(NamedTuple):
    x: Array
    previous: Array
    previous_value: Array
    low: Array
    high: Array
    active: Array
    steps: Array


def find_root(
    function: Callable[[Array], Array],
    start: Array,
    limits: tuple[Array | float, Array | float],
    tolerance: float,
    warp: tuple[Callable[[Array], Array], Callable[[Array], Array]] = (jnp.asarray, jnp.asarray),
) -> Array:
    """Where `function` crosses 0 upward, or a limit if it does not; NaN if the search fails.

    It takes secant steps, and after the first few bisects whenever one fails to halve the value.
    It ends at a value within `tolerance`, or between two neighbouring floats. Derivatives are those
    of the exact root. `warp` maps to and from a scale on which the slope is near 1.
    """
    straighten, restore = warp

    def advance(function: Callable[[Array], Array], search: _Search) -> _Search:
        x, value, steps = search.x, function(search.x), search.steps
        low, high = jnp.where(value < 0, x, search.low), jnp.where(value > 0, x, search.high)
        slope = (value - search.previous_value) / (straighten(x) - straighten(search.previous))
        secant = restore(straighten(x) - value / jnp.where(steps == 0, 1.0, slope))
        trusted = (steps < _FREE_STEPS) | (abs(value) <= abs(search.previous_value) / 2)
        middle = restore(jnp.sinh(sum(jnp.arcsinh(straighten(end)) for end in (low, high)) / 2))
        # A root beyond a limit shows at once there, where bisection would creep toward it.
        edge = jnp.where(value < 0, limits[1], limits[0])
        overshoots = (edge == jnp.where(value < 0, high, low)) & ((secant - edge) * value <= 0)

        proposal = _between_floats(low, high)
        active = search.active & (abs(value) > tolerance) & (proposal > low) & (proposal < high)
        for choice, wanted in [(middle, steps < _WARPED_STEPS), (secant, trusted)]:
            proposal = jnp.where(wanted & (choice > low) & (choice < high), choice, proposal)
        proposal = jnp.where(overshoots & (steps < _FREE_STEPS), edge, proposal)
        proposal = jnp.where(active, proposal, jnp.where(jnp.isnan(value), jnp.nan, x))
        return _Search(proposal, x, value, low, high, active, steps + 1)

    def solve(function: Callable[[Array], Array], start: Array) -> Array:
        low, high = (jnp.full_like(start, limit) for limit in limits)
        first = _Search(start, start, start, low, high, low < high, jnp.zeros((), int))
        step = functools.partial(advance, function)
        end = lax.while_loop(lambda s: s.active.any() & (s.steps < _MAX_STEPS), step, first)
        return jnp.where(end.active, jnp.nan, end.x)

    return _implicit_root(function, solve, start)


def _implicit_root(
    function: Callable[[Array], Array], solve: Callable[..., Array], start: Array
) -> Array:
    """`lax.custom_root`, but that traces derivatives at once, which doubles a first call's time."""
    miss = jax.make_jaxpr(function)(start)

    def at(known: Any, x: Array) -> Array:
        return jax.core.eval_jaxpr(miss.jaxpr, known, x)[0]

    solver = jax.make_jaxpr(lambda known, x: solve(functools.partial(at, known), x))
    search = solver(list(miss.consts), start)

    @jax.custom_jvp
    def root(known: Any, settings: Any, start: Array) -> Array:
        return jax.core.eval_jaxpr(search.jaxpr, settings, *known, start)[0]

    @root.defjvp
    def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
        known, x = primals[0], root(*primals)
        change = jax.jvp(lambda moved: at(moved, x), (known,), (tangents[0],))[1]
        slope = jax.jvp(functools.partial(at, known), (x,), (jnp.ones_like(x),))[1]
        return x, -change / slope

    return root(list(miss.consts), list(search.consts), start)


def _between_floats(low: Array, high: Array) -> Array:
    """A float with as many others between it and each end, or 0 between ends of opposite sign."""
    first, last = (
        lax.bitcast_convert_type(abs(end), f"int{jnp.finfo(end.dtype).bits}") for end in (low, high)
    )
    middle = lax.bitcast_convert_type(first + (last - first) // 2, low.dtype)
    return jnp.where(low >= 0, middle, jnp.where(high <= 0, -middle, 0))


def first_true(test: Callable[[Array], Array], guess: Array, last: Array | float) -> Array:
    """The least whole number from 0 that passes a test, as `last` and all between them do.

    It strides away from `guess` until the answer is enclosed, then bisects. A test that gives
    NaN makes the answer NaN.
    """
    eps = jnp.finfo(guess.dtype).eps

    def is_open(low: Array, high: Array) -> Array:
        return high * (1 - eps) > low

    def narrow(state: tuple[Array, ...]) -> tuple[Array, ...]:
        low, high, probe, stride = state
        passed, moving = test(probe), is_open(low, high)
        low = jnp.where(moving & (passed != 1), probe + 1 + passed, low)
        high = jnp.where(moving & (passed == 1), probe, high)
        middle = jnp.floor(low + (high - low) / 2)
        down, up = jnp.maximum(high - stride, middle), jnp.minimum(low + stride - 1, middle)
        return low, high, jnp.where(passed == 1, down, up), 4 * stride

    zero = jnp.zeros_like(guess)
    start: tuple[Array, ...] = (zero, zero + last, guess, jnp.ceil(eps * (guess + 1)))
    low, high, *_ = lax.while_loop(lambda state: is_open(*state[:2]).any(), narrow, start)
    return jnp.where(jnp.isnan(low), jnp.nan, high)
