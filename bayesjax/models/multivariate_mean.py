"""Normal vectors whose covariance is known."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.pytree import field
from bayesjax.families import Equations, MultivariateNormal
from bayesjax.families.multivariate_normal import checked_root
from bayesjax.models.multivariate_normal import MultivariateNormalStatistics, VectorModel
from bayesjax.outcomes import Elliptical
from bayesjax.special import matrices
from bayesjax.special.definite import ROOT


class MultivariateNormalMeanModel(VectorModel[MultivariateNormal]):
    """x ~ Normal(θ, covariance), with a multivariate normal belief about θ.

    Give either `covariance` or `precision`; a scalar multiplies the identity. The model keeps
    `noise_root`, the root of the precision.

    Examples:
        >>> model = MultivariateNormalMeanModel(MultivariateNormal([0.0, 0.0], 3.0), covariance=1.0)
        >>> print(model.condition([4.0, 8.0]).belief.mean.round(6))
        [3. 6.]
    """

    noise_root: Array = field(ROOT, event_ndim=2)

    family = MultivariateNormal

    def __init__(
        self, belief: MultivariateNormal, covariance: Data = None, *, precision: Data = None
    ) -> None:
        self._require_family(belief)
        self._assign_with(
            belief, noise_root=checked_root(belief.event_shape[0], covariance, precision)
        )

    @property
    def covariance(self) -> Array:
        """The covariance of the data about their mean."""
        return self._noise(self.noise_root[..., 0]).covariance

    def increment(self, stats: MultivariateNormalStatistics) -> Equations:
        precision = jnp.pad(
            matrices.gram(self.noise_root), [(0, 0)] * (self.noise_root.ndim - 2) + 2 * [(0, 1)]
        )
        products = jnp.einsum("...,...ij->...ij", stats.count, precision)
        return Equations.of_products(
            stats.count,
            products,
            jnp.zeros_like(products[..., 0]),
            stats.count,
            (stats.centre, stats.offset),
        )

    def log_base(self, stats: MultivariateNormalStatistics) -> Array:
        spread = jnp.einsum("...ij,...ij->...", matrices.gram(self.noise_root), stats.m2)
        return (
            super().log_base(stats)
            + stats.count * matrices.log_determinant_of_root(self.noise_root)
            - spread / 2
        )

    def draw(self, key: Array, parameter: Array) -> Array:
        return self._noise(parameter)._sample(key)

    def forecast(self) -> Elliptical:
        return Elliptical.unchecked(
            loc=self.belief.loc, scale=self.belief.covariance + self.covariance
        )

    def _noise(self, loc: Array) -> MultivariateNormal:
        return MultivariateNormal.unchecked(loc=loc, root=self.noise_root)
