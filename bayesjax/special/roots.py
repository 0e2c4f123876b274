"""Elementwise roots of increasing functions."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

_MAX_STEPS = 200
_FREE_STEPS = 6


class _Search(NamedTuple):
    x: Array
    previous: Array
    previous_value: Array
    low: Array
    high: Array
    active: Array
    steps: Array


def find_root(
    function: Callable[[Array], Array], shape: tuple[int, ...], limit: float, tolerance: float
) -> Array:
    """Where `function` crosses 0 upward, or ±limit if it does not; NaN if the search fails.

    The search starts at 0 and expects a slope near 1. It takes secant steps, and after the first
    few bisects whenever one fails to halve the value. Derivatives are those of the exact root.
    """

    def advance(search: _Search) -> _Search:
        x, value = search.x, function(search.x)
        low, high = jnp.where(value < 0, x, search.low), jnp.where(value > 0, x, search.high)
        slope = (value - search.previous_value) / (x - search.previous)
        secant = x - value / jnp.where(search.steps == 0, 1.0, slope)
        trusted = (search.steps < _FREE_STEPS) | (abs(value) <= abs(search.previous_value) / 2)
        far = jnp.sinh((jnp.arcsinh(low) + jnp.arcsinh(high)) / 2)
        middle = jnp.where(high - low < abs(x) + 1, (low + high) / 2, far)
        proposal = jnp.where(trusted & (secant > low) & (secant < high), secant, middle)
        # A root beyond the limit shows at once there, where bisection would creep toward it.
        edge = jnp.where(value < 0, high, low)
        overshoots = (abs(edge) == limit) & (jnp.sign(edge) * secant >= limit) & (x != edge)
        proposal = jnp.where(overshoots, edge, proposal)
        room = high - low > 4 * jnp.finfo(x.dtype).eps * (abs(x) + tolerance)
        active = search.active & (abs(value) > tolerance) & room
        settled = jnp.where(jnp.isnan(value), jnp.nan, x)
        proposal = jnp.where(active, proposal, settled)
        return _Search(proposal, x, value, low, high, active, search.steps + 1)

    def solve(_: object, zero: Array) -> Array:
        start = _Search(zero, zero, zero, zero - limit, zero + limit, zero == 0, jnp.zeros((), int))
        end = lax.while_loop(lambda s: s.active.any() & (s.steps < _MAX_STEPS), advance, start)
        return jnp.where(end.active, jnp.nan, end.x)

    return lax.custom_root(
        function, jnp.zeros(shape), solve, lambda linear, y: y / linear(jnp.ones_like(y))
    )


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
    return jnp.where(jnp.isnan(low + guess), jnp.nan, high)
