"""Normal vectors whose mean is known."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.pytree import field
from bayesjax.families import InverseWishart, Scatter, Wishart
from bayesjax.models.multivariate_normal import MultivariateNormalStatistics, VectorModel, noise
from bayesjax.outcomes import Elliptical
from bayesjax.special import matrices
from bayesjax.special.definite import checked_vector


class _KnownMean(VectorModel[Any]):
    loc: Array = field(event_ndim=1)

    def __init__(self, belief: Any, loc: Data) -> None:
        self._require_family(belief)
        loc = checked_vector("loc", loc)
        if loc.shape[-1] != belief.event_shape[0]:
            raise ValueError(
                f"loc has shape {loc.shape}, but the belief's matrices have {belief.event_shape}."
            )
        self._assign_with(belief, loc=loc)

    def increment(self, stats: MultivariateNormalStatistics) -> Scatter:
        gap = stats.distance_from(jnp.broadcast_to(self.loc, stats.centre.shape))
        return Scatter(stats.count, stats.m2, gap, stats.count)

    def forecast(self) -> Elliptical:
        df, matrix = vars(self.belief).values()
        df = df - matrix.shape[-1] + 1
        return Elliptical.unchecked(df=df, loc=self.loc, scale=matrix / df[..., None, None])


class MultivariateNormalCovarianceModel(_KnownMean):
    """x ~ Normal(loc, covariance θ), with an inverse Wishart belief about θ.

    Examples:
        >>> model = MultivariateNormalCovarianceModel(InverseWishart(3.0, jnp.eye(2)), [0.0, 1.0])
        >>> model.condition([2.0, 2.0]).belief
        InverseWishart(df=4, scale=[[5, 2], [2, 2]])
    """

    family = InverseWishart

    def draw(self, key: Array, parameter: Array) -> Array:
        return self.loc + noise(key, parameter)


class MultivariateNormalPrecisionModel(_KnownMean):
    """x ~ Normal(loc, covariance θ⁻¹), with a Wishart belief about θ.

    Examples:
        >>> model = MultivariateNormalPrecisionModel(Wishart(3.0, jnp.eye(2)), [0.0, 1.0])
        >>> model.condition([2.0, 2.0]).belief
        Wishart(df=4, rate=[[5, 2], [2, 2]])
    """

    family = Wishart

    def draw(self, key: Array, parameter: Array) -> Array:
        return self.loc + noise(key, matrices.inverse(parameter))
