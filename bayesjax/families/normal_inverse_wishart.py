"""The normal-inverse-Wishart family, over a mean vector and a covariance matrix together."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.charts import Chart
from bayesjax._core.checks import POSITIVE, REAL, checked
from bayesjax._core.kernels import jit
from bayesjax._core.precision import full_products
from bayesjax._core.pytree import field
from bayesjax.families.base import typical_size
from bayesjax.families.joint import JointFamily
from bayesjax.families.multivariate_normal import MultivariateNormal
from bayesjax.families.normal_inverse_gamma import NormalInverseGamma, NormalParameters
from bayesjax.families.wishart import InverseWishart, Scatter, checked_df, on_definite
from bayesjax.special import LOG_TWO_PI, log_growth, matrices
from bayesjax.special.definite import DEFINITE, checked_matrix, checked_vector
from bayesjax.special.random import normal
from bayesjax.statistics import Comoments


class MultivariateParameters(NamedTuple):
    """One value for the mean vector μ of normal data, and one for their covariance matrix Σ."""

    loc: Any
    covariance: Any


class NormalInverseWishart(JointFamily):
    """Σ ~ InverseWishart(df, scale), and μ | Σ ~ Normal(loc, covariance Σ / kappa).

    `scale` is the usual matrix Ψ, and a scalar multiplies the identity. The increment is the
    data's `Comoments`.

    Moments, the mode and draws are `MultivariateParameters`. Tails and intervals are
    `NormalParameters`, for each dimension's own mean and variance.

    Examples:
        >>> belief = NormalInverseWishart(loc=[0.0, 1.0], kappa=2.0, df=5.0, scale=8.0)
        >>> print(belief.mean.covariance[0], belief.variance.loc)
        [4. 0.] [2. 2.]
    """

    loc: Array = field(REAL, event_ndim=1)
    kappa: Array = field(POSITIVE)
    df: Array = field(POSITIVE)
    scale: Array = field(DEFINITE, event_ndim=2)

    parameters = MultivariateParameters

    def __init__(self, loc: Data, kappa: Data, df: Data, scale: Data) -> None:
        loc = checked_vector("loc", loc)
        size = loc.shape[-1]
        self._assign(
            loc=loc,
            kappa=kappa,
            df=checked_df(df, size),
            scale=checked_matrix("scale", scale, size),
        )

    @classmethod
    @full_products()
    def from_mean(cls, loc: Data, covariance: Data, strength: Data) -> Self:
        """The belief whose mean is (loc, covariance), and that is worth `strength` rows."""
        size = checked_vector("loc", loc).shape[-1]
        strength = checked("strength", strength, POSITIVE)
        scale = jnp.einsum(
            "...ij,...->...ij", checked_matrix("covariance", covariance, size), strength
        )
        return cls(loc, strength, strength + size + 1, scale)

    @classmethod
    def from_normal_wishart(cls, loc: Data, kappa: Data, df: Data, scale: Data) -> Self:
        """From a Wishart(df, scale) belief about the precision Σ⁻¹."""
        size = checked_vector("loc", loc).shape[-1]
        return cls(loc, kappa, df, matrices.inverse(checked_matrix("scale", scale, size)))

    @property
    def event_shape(self) -> Shape:
        return self.loc.shape[-1:]

    @property
    def strength(self) -> Array:
        return self._noise().strength

    @property
    @jit
    def mean(self) -> MultivariateParameters:
        return MultivariateParameters(self._by_dimension().mean.loc, self._noise().mean)

    @property
    @jit
    def variance(self) -> MultivariateParameters:
        return MultivariateParameters(self._by_dimension().variance.loc, self._noise().variance)

    @property
    @jit
    def mode(self) -> MultivariateParameters:
        return MultivariateParameters(self.loc, self._noise()._replace(df=self.df + 1).mode)

    @jit
    def entropy(self) -> Array:
        noise = self._noise()
        return noise.entropy() + (noise._mean_log_determinant + self._size) / 2 + self._log_volume()

    @jit
    def log_normalizer(self) -> Array:
        return self._noise().log_normalizer() + self._log_volume()

    def is_valid(self) -> Array:
        return super().is_valid() & self._noise().is_valid()

    def chart(self, name: str) -> Chart | None:
        return self._noise().chart(name) if name == "df" else super().chart(name)

    @property
    def _size(self) -> int:
        return self.loc.shape[-1]

    @property
    def _value_shapes(self) -> list[Shape]:
        return [self.event_shape, 2 * self.event_shape]

    def _log_volume(self) -> Array:
        return self._size * (LOG_TWO_PI - jnp.log(self.kappa)) / 2

    def _noise(self) -> InverseWishart:
        return InverseWishart.unchecked(df=self.df, scale=self.scale)

    def _given(self, covariance: Array) -> MultivariateNormal:
        root = matrices.root_of_inverse(covariance) * jnp.sqrt(self.kappa)[..., None, None]
        return MultivariateNormal.unchecked(loc=self.loc, root=root)

    def _by_dimension(self) -> NormalInverseGamma:
        kappa = jnp.broadcast_to(self.kappa[..., None], self.loc.shape)
        return NormalInverseGamma.unchecked(
            loc=self.loc, kappa=kappa, **vars(self._noise()._marginals())
        )

    def _marginals(self) -> NormalParameters:
        return self._by_dimension()._marginals()

    def _sample(self, key: Array) -> MultivariateParameters:
        first, second = jax.random.split(key)
        factor = self._noise()._sample_factor(first)
        error = matrices.applied(factor.mT, normal(second, self.loc.shape))
        return MultivariateParameters(
            self.loc + error / jnp.sqrt(self.kappa)[..., None], matrices.gram(factor)
        )

    def _log_prob(self, value: MultivariateParameters) -> Array:
        def density(covariance: Array) -> Array:
            return self._noise()._log_prob(covariance) + self._given(covariance)._log_prob(
                value.loc
            )

        return on_definite(density, value.covariance)

    def _kl_divergence(self, other: Self) -> Array:
        # The conditional divergence is linear in the precision, so its mean stands in for it.
        covariance = self.scale / self.df[..., None, None]
        conditional = self._given(covariance)._kl_divergence(other._given(covariance))
        return self._noise()._kl_divergence(other._noise()) + conditional

    def _scatter(self, increment: Comoments) -> Scatter:
        count = increment.count
        weight = count * (self.kappa / (self.kappa + count))
        return Scatter(count, increment.m2, increment.distance_from(self.loc), weight)

    def absorb(self, increment: Comoments) -> Self:
        loc, _ = increment.pooled_with(self.kappa, self.loc)
        noise = self._noise().absorb(self._scatter(increment))
        return self.unchecked(loc=loc, kappa=self.kappa + increment.count, **vars(noise))

    def log_normalizer_change(self, increment: Comoments) -> Array:
        change = self._noise().log_normalizer_change(self._scatter(increment))
        return change - self._size * log_growth(self.kappa, increment.count) / 2

    def peak(self, increment: Comoments) -> MultivariateParameters:
        return MultivariateParameters(
            increment.mean, increment.m2 / increment.count[..., None, None]
        )

    def starting_points(self, increment: Comoments) -> Self:
        count, typical = increment.count, typical_size(increment.count)
        loc = count @ increment.centre / count.sum()
        gap = increment.distance_from(loc[None])
        # A little of the spread between the groups keeps the start definite when they are small.
        tight, loose = (
            self._noise().starting_points(Scatter(count, increment.m2, gap, part * count))
            for part in (0.01 / typical, 1)
        )
        within, whole = (matrices.diagonal(noise.scale[0]) for noise in (tight, loose))
        kappa = 1 / jnp.mean(whole / within - 1 + 1 / typical)
        noise = jax.tree.map(lambda a, b: jnp.concatenate([a[::2], b[::2]]), tight, loose)
        kappas = jnp.array([kappa, kappa, 100 * typical, 100 * typical])
        return self.unchecked(loc=jnp.tile(loc, (4, 1)), kappa=kappas, **vars(noise))

    @property
    def uninformative_size(self) -> float:
        return self._size / 2

    def data_size(self, increment: Comoments) -> Array:
        return increment.count * self._size / 2
