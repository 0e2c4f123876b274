"""The eliminations that multivariate updates and evidences need, which LAPACK lacks.

Every array has one first axis of problems, perhaps of length 1.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from bayesjax._core.precision import full_products
from bayesjax.special import steps
from bayesjax.special.arithmetic import share
from bayesjax.special.factors import faintest, summing_error
from bayesjax.special.logarithm import log_growth, log_ratio
from bayesjax.special.matrices import (
    applied,
    inverse_of_root,
    log_determinant_of_root,
    root_of,
    solved,
)


class Growth(NamedTuple):
    """The log determinant before, and the log of its growth, accurate however slight that is."""

    log_determinant: Array
    log_growth: Array


def determinant_growth(matrix: Array, addition: Array, vector: Array, weight: Array) -> Growth:
    """From `matrix` to matrix + addition + weight · vector · vectorᵀ.

    The sum is never formed: a large matrix would swallow the addition, and a long vector both. The
    growth is NaN where the rounding error in a singular addition outweighs the matrix.
    """

    def step(base: Any, extra: Any, vector: Any, whole: Any) -> Any:
        pivot, gain = base[0, 0], extra[0, 0]
        slope, inverse = steps.scaled(base[0, 1:], 1 / pivot), 1 / (pivot + gain)
        surplus = extra[0, 1:] - steps.scaled(slope, gain)
        new_slope = slope + steps.scaled(surplus, inverse)
        rest = (
            base[1:, 1:] - steps.outer(slope, base[0, 1:]),
            extra[1:, 1:] - steps.outer(slope, extra[0, 1:]) - steps.outer(surplus, new_slope),
            vector[1:] - steps.scaled(new_slope, vector[0]),
            whole[1:],
        )
        resolved = (pivot > 0) & (pivot + gain > 32 * summing_error(gain) * whole[0])
        growth = jnp.where(resolved, log_growth(pivot, gain), jnp.nan)
        return rest, (log_ratio(pivot, 1.0), growth, vector[0] ** 2 * inverse)

    state = steps.loaded((matrix + matrix.mT) / 2, addition, vector)
    state.append(steps.diagonal(state[1]))
    log_determinant, growth, distance = map(
        steps.summed, steps.eliminate(step, state, vector.shape[1])[1]
    )
    return Growth(log_determinant, growth + log_growth(1.0, weight * distance))


class Solution(NamedTuple):
    """The minimum of a sum of squares.

    Attributes:
        root: the root of its quadratic term.
        log_growth: the log of the ratio of that term's determinant to the prior's.
    """

    x: Array
    root: Array
    log_growth: Array
    residual: Array


def least_squares(
    root: Array, factors: Array, rest: Array, row: Array, weight: Array, shift: Array, count: Array
) -> Solution:
    """Minimises ‖root · x‖² + z · P · z + weight · (row · z)², where z = (shift + x, −1).

    P is a sum of `count` products, given as the `factors` and the `rest` of `factors.following`.
    The three terms meet only through Householder reflections, which lose half as many digits as
    adding their matrices would.
    """
    solution = _least_squares(root, factors, row, weight, shift, count)
    return _with_dropped_tangent(solution, rest, shift)


@jax.custom_jvp
def _with_dropped_tangent(solution: Solution, rest: Array, shift: Array) -> Solution:
    """A direction of weight 0 has no row, yet the solution moves as soon as it gains one."""
    return solution


@functools.partial(_with_dropped_tangent.defjvp, symbolic_zeros=True)
@full_products()
def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Solution, Solution]:
    changes = jax.tree.map(
        lambda t, x: jnp.zeros_like(x) if isinstance(t, SymbolicZero) else t, tangents, primals
    )
    still = isinstance(tangents[1], SymbolicZero)
    change = changes[0] if still else jax.jvp(_with_rest, primals, changes)[1]
    return _with_dropped_tangent(*primals), change


def _with_rest(solution: Solution, rest: Array, shift: Array) -> Solution:
    """The solution once z · rest · z is added to its sum of squares."""
    z = jnp.pad(shift + solution.x, [(0, 0), (0, 1)], constant_values=-1)
    pull, spread = applied(rest, z), inverse_of_root(solution.root)
    growth = root_of(jnp.eye(shift.shape[1])[None] + spread.mT @ rest[:, :-1, :-1] @ spread)
    root = growth @ solution.root
    white = solved(root, pull[:, :-1], transposed=True)
    return Solution(
        solution.x - solved(root, white),
        root,
        solution.log_growth + 2 * log_determinant_of_root(growth),
        solution.residual + (pull * z).sum(1) - (white * white).sum(1),
    )


def _least_squares(
    root: Array, factors: Array, row: Array, weight: Array, shift: Array, count: Array
) -> Solution:
    size = shift.shape[1]
    top = jnp.pad(root, [(0, 0), (0, 0), (0, 1)])
    top, factors, row, last_weight, shift = steps.loaded(top, factors, row, weight[:, None], shift)
    rows, weights = steps.unpacked(factors)
    # A residual lost to rounding is not 0. It is taken as the most that rounding could hide.
    hidden = (weights[-1] == 0) & (count > size)
    spread = steps.summed(steps.product(steps.product(weights, rows[:, -1]), rows[:, -1]))
    unexplained = hidden * lax.stop_gradient(faintest(spread))
    rows, weights = steps.joined(rows, row[None], 0), steps.joined(weights, last_weight, 0)
    response = rows[:, -1] - steps.summed(steps.product(rows[:, :-1], shift[None]).swapaxes(0, 1))

    def reflect(top: Any, rows: Any) -> Any:
        pivot, column = top[0, 0], rows[:, 0]
        sums = steps.summed(steps.product(steps.product(weights, column)[:, None], rows))
        unmoved = sums[0] == 0
        length = jnp.where(unmoved, pivot, jnp.sqrt(jnp.where(unmoved, 1.0, pivot**2 + sums[0])))
        new = steps.scaled(top[0], jnp.where(unmoved, 1.0, share(pivot, length))) + steps.scaled(
            sums, share(1.0, length)
        )
        mirror = steps.scaled(top[0, 1:] + new[1:], share(1.0, pivot + length))
        return (top[1:, 1:], rows[:, 1:] - steps.outer(column, mirror)), (
            log_growth(pivot**2, sums[0]),
            new,
        )

    def substitute(matrix: Any, target: Any) -> Any:
        unknown = target[0] / matrix[0, 0]
        return (matrix[1:, 1:], target[1:] - steps.scaled(matrix[1:, 0], unknown)), (unknown,)

    (_, left), (growth, new_rows) = steps.eliminate(
        reflect, (top, steps.joined(rows[:, :-1], response[:, None], 1)), size
    )
    triangle = steps.triangle(new_rows)
    _, (x,) = steps.eliminate(substitute, (triangle[::-1, -2::-1], triangle[::-1, -1]), size)
    residual = steps.summed(steps.product(weights, steps.product(left[:, 0], left[:, 0])))
    return Solution(
        steps.stored(x[::-1]),
        steps.stored(triangle[:, :-1]),
        steps.summed(growth),
        residual + unexplained,
    )
