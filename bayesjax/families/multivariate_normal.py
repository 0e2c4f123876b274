"""The multivariate normal family, over a mean vector or the coefficients of a regression."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import REAL
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.base import Family
from bayesjax.families.equations import Equations
from bayesjax.families.normal import Normal
from bayesjax.special import LOG_TWO_PI, matrices
from bayesjax.special.definite import ROOT, checked_matrix, checked_vector
from bayesjax.special.random import normal


def checked_root(size: int, covariance: Data, precision: Data) -> Array:
    """The root of the precision, from whichever of the two matrices is given."""
    if (covariance is None) == (precision is None):
        raise TypeError("Give either covariance or its inverse, precision=.")
    if covariance is None:
        return matrices.root_of(checked_matrix("precision", precision, size))
    return matrices.root_of_inverse(checked_matrix("covariance", covariance, size))


class MultivariateNormal(Family):
    """p(θ) ∝ exp(−‖root · (θ − loc)‖² / 2), for a vector θ on the last axis.

    Give either `covariance` or `precision`; a scalar multiplies the identity. The belief keeps
    `root`, the upper-triangular root of the precision, which holds twice the digits that either
    matrix could. The increment is `Equations`. Tails and intervals describe each entry of θ.

    Examples:
        >>> print(MultivariateNormal([0.0, 1.0], precision=4.0).variance)
        [0.25 0.25]
    """

    loc: Array = field(REAL, event_ndim=1)
    root: Array = field(ROOT, event_ndim=2)

    def __init__(self, loc: Data, covariance: Data = None, *, precision: Data = None) -> None:
        loc = checked_vector("loc", loc)
        self._assign(loc=loc, root=checked_root(loc.shape[-1], covariance, precision))

    @classmethod
    def from_information(cls, potential: Data, precision: Data) -> Self:
        """From the information form, p(θ) ∝ exp(potential · θ − θ · precision · θ / 2)."""
        belief = cls(checked_vector("potential", potential), precision=precision)
        half = matrices.solved(belief.root, belief.loc, transposed=True)
        return belief._replace(loc=matrices.solved(belief.root, half))

    @property
    def event_shape(self) -> Shape:
        return self.loc.shape[-1:]

    @property
    def mean(self) -> Array:
        return self.loc

    @property
    def mode(self) -> Array:
        return self.loc

    @property
    @jit
    def variance(self) -> Array:
        return matrices.inverse_diagonal(self.root)

    @property
    @jit
    def covariance(self) -> Array:
        """The covariance matrix."""
        return matrices.gram(matrices.inverse_of_root(self.root).mT)

    @property
    @jit
    def precision(self) -> Array:
        """The inverse of the covariance matrix."""
        return matrices.gram(self.root)

    @property
    @jit
    def potential(self) -> Array:
        """precision · loc, the vector of the information form."""
        return matrices.applied(self.root.mT, matrices.applied(self.root, self.loc))

    @jit
    def entropy(self) -> Array:
        return self.event_shape[0] / 2 - self._log_prob(self.loc)

    @jit
    def log_normalizer(self) -> Array:
        return -self._log_prob(jnp.zeros_like(self.loc))

    def _marginals(self) -> Normal:
        return Normal.unchecked(loc=self.loc, scale=jnp.sqrt(self.variance))

    def _variance_along(self, direction: Array) -> Array:
        """The variance of direction · θ. The batch shapes broadcast."""
        return jnp.square(matrices.solved(self.root, direction, transposed=True)).sum(-1)

    def _log_prob(self, value: Array) -> Array:
        far = jnp.isinf(value).any(-1)
        scores = matrices.applied(self.root, jnp.where(far[..., None], 0, value - self.loc))
        density = matrices.log_determinant_of_root(self.root) - (scores**2 + LOG_TWO_PI).sum(-1) / 2
        return jnp.where(far, -jnp.inf, density)

    def _sample(self, key: Array) -> Array:
        return self._sample_many("_sample", key, ())

    def _sample_many(self, method: str, key: Array, sample_shape: Shape) -> Array:
        shape = sample_shape + self.batch_shape + self.event_shape
        error = matrices.solved(self.root, normal(key, shape))
        return jnp.broadcast_to(self.loc, shape) + error

    def _kl_divergence(self, other: Self) -> Array:
        relative = other.root @ matrices.inverse_of_root(self.root)
        shift = matrices.applied(other.root, self.loc - other.loc)
        one = jnp.ones_like(shift)
        entries = Normal.unchecked(loc=shift, scale=matrices.diagonal(relative))
        each = entries._kl_divergence(Normal.unchecked(loc=0 * one, scale=one))
        return each.sum(-1) + jnp.square(jnp.triu(relative, 1)).sum((-2, -1)) / 2

    def absorb(self, increment: Equations) -> Self:
        solution = increment.solved(self.root, self.loc)
        return self.unchecked(loc=self.loc + solution.x, root=solution.root)

    def log_normalizer_change(self, increment: Equations) -> Array:
        solution = increment.solved(self.root, self.loc)
        return -(solution.log_growth + solution.residual) / 2

    def peak(self, increment: Equations) -> Array:
        return increment.best().x

    def starting_points(self, increment: Equations) -> Self:
        pooled, groups = increment.pooled(), self.data_size(increment).sum()
        # In units of one group's precision. The first allows for all that pooling leaves over.
        precision = jnp.array([groups / (groups + pooled.residual), 4, 100])
        root = jnp.sqrt(precision / groups)[:, None, None] * pooled.root[None]
        return self.unchecked(loc=jnp.tile(pooled.x, (3, 1)), root=root)

    def data_size(self, increment: Equations) -> Array:
        return jnp.sign(increment.count)
