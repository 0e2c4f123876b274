"""Climbs the evidence, and tells a peak from a slope that only levels off.

Positive fields are searched in their logarithms. Towards a boundary the evidence then nears its
supremum exponentially: Newton's steps stay long while the gain and the curvature vanish together.
At a peak the gain vanishes and the curvature does not.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from bayesjax._core.pytree import jit
from bayesjax.families import Dirichlet, Family
from bayesjax.fitting.curvature import dense_step, simplex_step

_MAX_STEPS = 150
_MAX_LOG_STEP = 3.0
_NEGLIGIBLE_GAIN = 1e-10
"""In nats, unless rounding error is larger."""

_CALM_STEPS = 5
"""Steps of negligible gain that end a search. At a boundary each lowers the curvature further."""

_FLAT = 4
"""A curvature below this many negligible gains then marks a boundary."""


class Problem(NamedTuple):
    """Compressed increments, with the number of non-empty groups and their total size."""

    compressed: Any
    groups: Array
    size: Array


class Climb(NamedTuple):
    """Where one search ended. `noise` bounds the rounding error in `value`."""

    belief: Family
    value: Array
    noise: Array
    converged: Array
    at_boundary: Array


class _State(NamedTuple):
    x: Array
    value: Array
    steps: Array
    calm_steps: Array
    at_boundary: Array
    unresolved: Array


@jit
def climb(starts: Family, wanted: Array, problem: Problem) -> Climb:
    """Maximises the total change of Ω from each wanted start. The others end at −∞."""
    return lax.map(lambda pair: _climb_from(pair[0], pair[1], problem), (starts, wanted))


def _climb_from(start: Family, wanted: Array, problem: Problem) -> Climb:
    import optax  # a third of a second, which only those who fit should pay

    x, is_log, to_belief = _coordinates(start)
    propose = simplex_step if isinstance(start, Dirichlet) and x.size > 1 else dense_step
    rounding = 4 * jnp.finfo(x.dtype).eps

    def loss(x: Array) -> Array:
        return -to_belief(x).total_change(problem.compressed)

    def noise(value: Array) -> Array:
        return _NEGLIGIBLE_GAIN + 8 * rounding * (problem.size + abs(value))

    def advance(state: _State) -> _State:
        # A group's gradient is a difference of terms as large as strength·log(1 + size/strength).
        strength = problem.groups * to_belief(state.x).strength
        cancelling = problem.groups + strength * jnp.log1p(problem.size / strength)
        negligible = _NEGLIGIBLE_GAIN + rounding * cancelling
        value, gradient, step, flattest = propose(loss, state.x, is_log, negligible)
        # A mean can move only from one float to the next. If much gain lies between two, the
        # belief has collapsed onto identical data, where the evidence has no bound.
        ideal_gain = -(gradient @ step) / 2
        step = jnp.where(is_log, step, (state.x + step) - state.x)
        gain = -(gradient @ step) / 2
        unresolved = ideal_gain - gain > 0.01 * problem.groups
        length = abs(step).max(where=is_log, initial=0)

        search = optax.scale_by_backtracking_linesearch(20, decrease_factor=0.3, atol=noise(value))
        step, found = search.update(
            step * jnp.minimum(1, _MAX_LOG_STEP / length),
            search.init(state.x),
            state.x,
            value=value,
            grad=gradient,
            value_fn=loss,
        )
        # Beside a curved ridge, the curvature is no larger than the gradient: that is no peak.
        slope = abs(gradient).max(where=is_log, initial=0)
        flat = flattest <= jnp.maximum(_FLAT * negligible, 2 * slope)
        peak = ~flat & (length < 1e-4)
        calm = jnp.where(gain <= negligible, jnp.where(peak, _CALM_STEPS, state.calm_steps + 1), 0)
        x = optax.apply_updates(state.x, step)
        value = jnp.where(found.learning_rate > 0, found.value, value)
        return _State(x, value, state.steps + 1, calm, flat, unresolved)

    def unfinished(state: _State) -> Array:
        return wanted & (state.calm_steps < _CALM_STEPS) & (state.steps < _MAX_STEPS)

    zero, no = jnp.zeros((), int), jnp.zeros((), bool)
    end = lax.while_loop(unfinished, advance, _State(x, jnp.array(jnp.inf), zero, zero, no, no))
    converged = (end.calm_steps >= _CALM_STEPS) & jnp.isfinite(end.value) & ~end.unresolved
    value = jnp.where(jnp.isfinite(end.value), -end.value, -jnp.inf)
    return Climb(to_belief(end.x), value, noise(value), converged, converged & end.at_boundary)


def _coordinates(belief: Family) -> tuple[Array, Array, Any]:
    """The belief as a free vector, which of its entries are logarithms, and the way back."""
    positive = {name for name, field in belief.fields.items() if not field.support.contains(-1.0)}
    values = vars(belief)
    x, unravel = ravel_pytree({k: jnp.log(v) if k in positive else v for k, v in values.items()})
    is_log, _ = ravel_pytree({k: jnp.full(v.shape, k in positive) for k, v in values.items()})

    def to_belief(x: Array) -> Family:
        free = unravel(x)
        return belief.unchecked(**{k: jnp.exp(v) if k in positive else v for k, v in free.items()})

    return x, is_log, to_belief
