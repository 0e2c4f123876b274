"""Elementwise roots of increasing functions."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

_MAX_STEPS = 200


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

    The search starts at 0 and expects a slope near 1. It takes secant steps while they halve the
    value, and otherwise bisects. Derivatives are those of the exact root.
    """

    def advance(search: _Search) -> _Search:
        x, value = search.x, function(search.x)
        low, high = jnp.where(value < 0, x, search.low), jnp.where(value > 0, x, search.high)
        slope = (value - search.previous_value) / (x - search.previous)
        secant = x - value / jnp.where(search.steps == 0, 1.0, slope)
        trusted = (search.steps < 2) | (abs(value) <= abs(search.previous_value) / 2)
        far = jnp.sinh((jnp.arcsinh(low) + jnp.arcsinh(high)) / 2)
        middle = jnp.where(high - low < abs(x) + 1, (low + high) / 2, far)
        proposal = jnp.where(trusted & (secant > low) & (secant < high), secant, middle)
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


def first_true(test: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The least whole number from `low` to `high` that passes a test, as all above it do."""

    def middle(low: Array, high: Array) -> Array:
        # A bracket of many orders of magnitude is halved in the exponent.
        geometric = jnp.sqrt(low + 1) * jnp.sqrt(high)
        return jnp.floor(jnp.where(high > 1e3 * (low + 1), geometric, low + (high - low) / 2))

    def is_open(bracket: tuple[Array, Array]) -> Array:
        low, high = bracket
        return high - low > high * jnp.finfo(high.dtype).eps

    def halve(bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        (low, high), guess = bracket, middle(*bracket)
        passed, moving = test(guess), is_open(bracket)
        above = jnp.where(jnp.isnan(passed), jnp.nan, jnp.maximum(guess + 1, low))
        low = jnp.where(moving & (passed != 1), above, low)
        return low, jnp.where(moving & (passed == 1), guess, high)

    low, high = lax.while_loop(lambda bracket: is_open(bracket).any(), halve, (low, high))
    return jnp.maximum(low, high)
