"""The family over the coefficients of a regression and its noise together."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import POSITIVE, REAL
from bayesjax._core.pytree import field
from bayesjax.families.base import typical_size
from bayesjax.families.equations import Equations
from bayesjax.families.multivariate_normal import MultivariateNormal
from bayesjax.families.unknown_variance import UnknownVariance
from bayesjax.special.definite import ROOT


class RegressionParameters(NamedTuple):
    """One value for the coefficients β of a regression, and one for its noise variance σ²."""

    coefficients: Any
    variance: Any


class MultivariateNormalInverseGamma(UnknownVariance):
    """σ² ~ InverseGamma(concentration, scale), and β | σ² ~ Normal(loc, σ² · precision⁻¹).

    A scalar `precision` multiplies the identity, and is the penalty of a ridge regression. The
    belief keeps its root, as `MultivariateNormal` does. The increment is `Equations`, and
    summaries and draws are `RegressionParameters`.

    Examples:
        >>> belief = MultivariateNormalInverseGamma([0.0, 1.0], 2.0, concentration=3.0, scale=8.0)
        >>> print(belief.mean.variance, belief.variance.coefficients.round(6))
        4.0 [2. 2.]
    """

    loc: Array = field(REAL, event_ndim=1)
    root: Array = field(ROOT, event_ndim=2)
    concentration: Array = field(POSITIVE)
    scale: Array = field(POSITIVE)

    parameters = RegressionParameters

    def __init__(self, loc: Data, precision: Data, concentration: Data, scale: Data) -> None:
        normal = MultivariateNormal(loc, precision=precision)
        self._assign(**vars(normal), concentration=concentration, scale=scale)

    @property
    def event_shape(self) -> Shape:
        return self.loc.shape[-1:]

    @property
    def precision(self) -> Array:
        """The precision of the coefficients, at σ² = 1."""
        return self._at_unit_noise().precision

    def _given(self, variance: Array) -> MultivariateNormal:
        return MultivariateNormal.unchecked(
            loc=self.loc, root=self.root / jnp.sqrt(variance)[..., None, None]
        )

    def absorb(self, increment: Equations) -> Self:
        solution = increment.solved(self.root, self.loc)
        noise = self._noise().absorb((increment.count / 2, solution.residual / 2))
        return self.unchecked(loc=self.loc + solution.x, root=solution.root, **vars(noise))

    def log_normalizer_change(self, increment: Equations) -> Array:
        solution = increment.solved(self.root, self.loc)
        change = self._noise().log_normalizer_change((increment.count / 2, solution.residual / 2))
        return change - solution.log_growth / 2

    def peak(self, increment: Equations) -> RegressionParameters:
        best = increment.best()
        return RegressionParameters(best.x, best.residual / increment.count)

    def starting_points(self, increment: Equations) -> Self:
        pooled, groups = increment.pooled(), jnp.sign(increment.count).sum()
        root, typical = pooled.root / jnp.sqrt(groups), typical_size(increment.count)
        own = increment.solved(root[None] / typical, pooled.x[None]).residual.sum()
        within, whole = (
            jnp.where(x > 0, x, 1) / increment.count.sum() for x in (own, pooled.residual)
        )
        weak = within / (typical * whole)
        precision, concentration, variance = jnp.array(
            [
                [weak, 1, within],
                [weak, 100 * typical, within],
                [100, 1, whole],
                [100, 100 * typical, whole],
            ]
        ).T
        return self.unchecked(
            loc=jnp.tile(pooled.x, (4, 1)),
            root=jnp.sqrt(precision)[:, None, None] * root[None],
            concentration=concentration,
            scale=concentration * variance,
        )

    def data_size(self, increment: Equations) -> Array:
        return increment.count / 2
