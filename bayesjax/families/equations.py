"""The increment of a normal belief about a vector: a sum of squared linear equations."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.checks import spoil
from bayesjax.special import factors, map_batch, matrices
from bayesjax.special.elimination import Solution, least_squares
from bayesjax.statistics import FactoredComoments


class Equations(NamedTuple):
    """For the likelihood exp(−(z · P · z + weight · (row · z)²) / 2), z = (θ − anchor, −1).

    Attributes:
        count: how many rows of data the equations stand for.
        factors: those of P. With `rest`, they come from `factors.following`.
        anchor: a point near the data, as a rounded value and what that left over; or None for 0.
    """

    count: Array  # type: ignore[assignment]
    factors: Array
    rest: Array
    row: Array
    weight: Array
    anchor: tuple[Array, Array] | None = None

    @classmethod
    def of_products(cls, count: Array, products: Array, *others: Any) -> Self:
        """From P itself, and the fields from `row` on."""
        found = factors.of_matrix(*lax.stop_gradient((products, count)))
        return cls(count, *factors.following(found, products), *others)

    @classmethod
    def of_regression(cls, moments: FactoredComoments) -> Self:
        """From the moments of (features, response).

        Keeping their mean apart spares the digits that features far from 0 would cancel.
        """
        products = factors.following(moments.factors, moments.m2)
        return cls(moments.count, *products, moments.centre + moments.offset, moments.count)

    def weighted(self, weight: Array) -> Self:
        """With the square of every equation multiplied by `weight`."""
        return self._replace(
            factors=factors.scaled(self.factors, weight),
            rest=self.rest * weight[..., None, None],
            weight=self.weight * weight,
        )

    @property
    def products(self) -> Array:
        """P."""
        return factors.multiplied_out(self.factors) + self.rest

    def solved(self, root: Array, loc: Array) -> Solution:
        """With a prior of this mean and root of its precision. `x` is relative to `loc`."""
        parts = root, self.factors, self.rest, self.row, self.weight, self._shift(loc), self.count
        return map_batch(
            least_squares, self.count.ndim, *parts, cost=root.shape[-1] ** 2, closed=True
        )

    def best(self) -> Solution:
        """The least-squares solution; NaN unless it is unique."""
        loc = jnp.zeros_like(self.row[..., :-1]) if self.anchor is None else self.anchor[0]
        solution = self.solved(jnp.zeros_like(self.rest[..., 1:, 1:]), loc)
        squares = (matrices.diagonal(self.products) + self.weight[..., None] * self.row**2)[
            ..., :-1
        ]
        unique = (
            matrices.diagonal(solution.root) ** 2 > jnp.finfo(squares.dtype).eps ** 1.6 * squares
        )
        x, residual = (spoil(part, ~unique.all(-1)) for part in (solution.x, solution.residual))
        return solution._replace(x=loc + x, residual=residual)

    def pooled(self) -> Solution:
        """One solution for all the groups of the first axis. A slight ridge makes it unique."""
        total, size = self.weight.sum(), self.row.shape[1] - 1
        loc = jnp.zeros(size) if self.anchor is None else self.weight @ self.anchor[0] / total
        shift = jnp.broadcast_to(self._shift(loc[None]), (len(self.count), size))
        # This takes (θ − loc, −1) to each group's own z.
        move = jnp.eye(size + 1)[None] - jnp.zeros_like(self.rest).at[:, :-1, -1].set(shift)
        rows = matrices.applied(move.mT, self.row)
        mean = self.weight @ rows / total
        spread = (rows - mean[None]).T @ (self.weight[:, None] * (rows - mean[None]))
        products = (move.mT @ self.products @ move).sum(0) + spread
        squares = (products.diagonal() + total * mean**2)[:-1]
        ridge = jnp.diag(jnp.sqrt(jnp.where(squares > 0, 1e-20 * squares, 1)))
        whole = self.of_products(self.count.sum(), products, mean, total)
        solution = whole.solved(ridge, jnp.zeros(size))
        return solution._replace(x=loc + solution.x)

    def _shift(self, loc: Array) -> Array:
        return loc if self.anchor is None else (loc - self.anchor[0]) - self.anchor[1]
