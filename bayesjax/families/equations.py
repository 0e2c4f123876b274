"""The increment of a normal belief about a vector: a few weighted linear equations."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import spoil
from bayesjax.special import map_batch, matrices
from bayesjax.statistics import Comoments


class Equations(NamedTuple):
    """For the likelihood exp(−Σ weight · (response − row · (θ − anchor))² / 2).

    Attributes:
        count: how many rows of data the equations stand for.
        anchor: a point near the data, which keeps the responses small.
    """

    count: Array  # type: ignore[assignment]
    rows: Array
    response: Array
    weight: Array
    anchor: Array

    @classmethod
    def of_regression(cls, moments: Comoments) -> Self:
        """From the moments of (features, response). One equation is their mean, the rest M2.

        Keeping those apart spares the digits that features far from 0 would cancel.
        """
        size = moments.centre.shape[-1]
        rows, weight = map_batch(
            matrices.weighted_rows, moments.count.ndim, moments.m2, cost=size**2
        )
        rows = jnp.concatenate([rows, (moments.centre + moments.offset)[..., None, :]], -2)
        weight = jnp.concatenate([weight, moments.count[..., None]], -1)
        anchor = jnp.zeros((*moments.count.shape, size - 1))
        return cls(moments.count, rows[..., :-1], rows[..., -1], weight, anchor)

    def solved(self, root: Array, loc: Array) -> matrices.Solution:
        """Together with a prior of this mean and root of its precision. `x` is relative to `loc`."""

        def solve(own: Equations, root: Array, loc: Array) -> matrices.Solution:
            return matrices.least_squares(root, own.rows, own._relative_to(loc), own.weight)

        return map_batch(solve, self.count.ndim, self, root, loc, cost=root.shape[-1] ** 2)

    def best(self) -> matrices.Solution:
        """The least-squares solution; NaN unless it is unique."""
        size = self.anchor.shape[-1]
        solution = self.solved(jnp.zeros((*self.anchor.shape, size)), self.anchor)
        squares = (self.weight[..., None] * self.rows**2).sum(-2)
        unique = (
            matrices.diagonal(solution.root) ** 2 > jnp.finfo(squares.dtype).eps ** 1.6 * squares
        )
        x, residual = (spoil(part, ~unique.all(-1)) for part in (solution.x, solution.residual))
        return solution._replace(x=self.anchor + x, residual=residual)

    def pooled(self) -> matrices.Solution:
        """One solution for all the groups of the first axis. A slight ridge makes it unique."""
        size = self.anchor.shape[-1]
        anchor = self.count @ self.anchor / self.count.sum()
        rows, weight = self.rows.reshape(-1, size), self.weight.ravel()
        squares = weight @ rows**2
        ridge = jnp.diag(jnp.sqrt(jnp.where(squares > 0, 1e-20 * squares, 1)))
        response = self._relative_to(anchor[None]).ravel()
        solution = matrices.least_squares(ridge, rows, response, weight)
        return solution._replace(x=anchor + solution.x)

    def _relative_to(self, loc: Array) -> Array:
        return self.response - (self.rows * (loc - self.anchor)[..., None, :]).sum(-1)
