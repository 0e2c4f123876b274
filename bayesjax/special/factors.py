"""Matrices that may be singular, held as Uᵀ·D·U with U unit upper triangular and D diagonal.

One array of *factors* has D on its diagonal and U above it. They keep a direction whose spread is
1e-13 of the others', where the matrix itself rounds away one of 1e-8.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.precision import full_products
from bayesjax.special import steps
from bayesjax.special.blocks import map_batch
from bayesjax.special.matrices import diagonal, inverse_of_root


def summing_error(values: Array, count: Array | None = None) -> Any:
    """The relative error of a sum of `count` products."""
    return float(jnp.finfo(values.dtype).eps) * (8 if count is None else jnp.clip(count, 8, 4096))


def faintest(squares: Array) -> Array:
    """The least of D that stands out from the rounding of rows with these sums of squares."""
    roundings = 256 if squares.dtype == jnp.float64 else 64  # what many merges can build up
    return (roundings * float(jnp.finfo(squares.dtype).eps)) ** 2 * squares


def unit_rows(factors: Array) -> Array:
    """U."""
    return jnp.where(_on_diagonal(factors), 1.0, factors)


def packed(rows: Array, weights: Array) -> Array:
    return jnp.where(_on_diagonal(rows), weights[..., None], rows)


def scaled(factors: Array, multiple: Array) -> Array:
    return packed(factors, diagonal(factors) * multiple[..., None])


@full_products()
def multiplied_out(factors: Array) -> Array:
    return unit_rows(factors).mT @ (diagonal(factors)[..., None] * unit_rows(factors))


@full_products()
def chained(factors: Array, earlier: Array) -> Array:
    """The factors of a matrix, from those it has once the U of `earlier` is divided out."""
    rows, weights = unit_rows(factors) @ unit_rows(earlier), diagonal(factors)
    return packed(jnp.where(weights[..., None] == 0, 0.0, rows), weights)


def _on_diagonal(matrices: Array) -> Array:
    return jnp.broadcast_to(jnp.eye(matrices.shape[-1], dtype=bool), matrices.shape)


def of_matrix(matrix: Array, count: Array | None = None, floor: Array | None = None) -> Array:
    """D is 0 where it is within the error of a sum of `count` products, or under `floor`."""

    def step(rest: Any, floor: Any) -> Any:
        row, emitted = _leading_row(rest[0], floor[0])
        return (rest[1:, 1:] - steps.outer(row, rest[0, 1:]), floor[1:]), emitted

    least = diagonal(matrix) * summing_error(matrix, None if count is None else count[..., None])
    least = least if floor is None else jnp.maximum(least, floor)

    def factorise(matrix: Array, least: Array) -> Array:
        return _eliminated(step, steps.loaded(matrix, least))

    return map_batch(
        factorise, matrix.ndim - 2, matrix, least, cost=matrix.shape[-1] ** 2, closed=True
    )


def of_sum(left: Array, right: Array, vector: Array, weight: Array, floor: Array) -> Array:
    """The factors of left + right + weight · vector · vectorᵀ, by modified Gram-Schmidt."""

    def factorise(*arrays: Array) -> Array:
        *pair, vector, weight, floor = steps.loaded(*arrays)
        rows, weights = vector[None], weight
        for own_rows, own_weights in map(steps.unpacked, pair):
            rows, weights = steps.joined(own_rows, rows, 0), steps.joined(own_weights, weights, 0)

        def step(rows: Any, floor: Any) -> Any:
            sums = steps.summed(steps.product(steps.product(weights, rows[:, 0])[:, None], rows))
            row, emitted = _leading_row(sums, floor[0])
            return (rows[:, 1:] - steps.outer(rows[:, 0], row), floor[1:]), emitted

        return _eliminated(step, (rows, floor))

    parts = left, right, vector, weight[..., None], floor
    return map_batch(factorise, weight.ndim, *parts, cost=left.shape[-1] ** 2, closed=True)


def _leading_row(sums: Any, floor: Array) -> tuple[Any, tuple[Any]]:
    """From a row of the matrix: U to the right of its diagonal, and the row of factors."""
    empty = sums[0] <= floor
    row = steps.scaled(sums[1:], jnp.where(empty, 0.0, 1.0) / jnp.where(empty, 1.0, sums[0]))
    return row, (steps.joined(steps.scaled(sums[:1], jnp.where(empty, 0.0, 1.0)), row, 0),)


def _eliminated(step: Any, state: Any) -> Array:
    _, (rows,) = steps.eliminate(step, state, len(state[1]))
    return steps.stored(steps.triangle(rows))


def following(factors: Array, matrix: Array) -> tuple[Array, Array]:
    """The factors of `matrix`, given their derivative, and what they leave of it, which is 0.

    That remainder has the derivative along each direction whose D is 0, and so has no row to move.
    """
    return _following(lax.stop_gradient(factors), matrix)


@jax.custom_jvp
def _following(factors: Array, matrix: Array) -> tuple[Array, Array]:
    return factors, jnp.zeros_like(matrix)


@_following.defjvp
@full_products()
def _(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    factors, remainder = _following(*primals)
    rows, weights = unit_rows(factors), diagonal(factors)[..., None]
    inverse = inverse_of_root(rows)
    change = inverse.mT @ ((tangents[1] + tangents[1].mT) / 2) @ inverse
    above = jnp.triu(jnp.ones(rows.shape, bool), 1)
    kept = jnp.where(weights == 0, 0.0, change)
    turn = jnp.where(above, kept, 0.0) / jnp.where(weights == 0, 1.0, weights)
    left_over = jnp.where(jnp.where(above, weights, weights.mT) == 0, change, 0.0)
    return (factors, remainder), (packed(turn @ rows, diagonal(kept)), rows.mT @ left_over @ rows)
