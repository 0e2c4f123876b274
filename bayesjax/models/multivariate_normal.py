"""Normal vectors whose mean and covariance are both unknown."""

import functools

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import REAL
from bayesjax.families import Family, MultivariateParameters, NormalInverseWishart
from bayesjax.models.base import Model
from bayesjax.outcomes import Elliptical
from bayesjax.special import LOG_TWO_PI, factors, matrices
from bayesjax.special.random import normal
from bayesjax.statistics import Comoments, Schema


class MultivariateNormalStatistics(Comoments):
    """The count, mean and M2 of the vectors, which serve every model of normal vectors."""


@functools.cache
def _schema(size: int) -> Schema:
    return Schema(
        MultivariateNormalStatistics,
        {"x": REAL},
        lambda x: {"count": 1, "value": x},
        event_shape=(size,),
        width=size,
        mean_support=REAL,
    )


class VectorModel[Belief: Family](Model[Belief, MultivariateNormalStatistics]):
    """What the models of normal vectors share. The last axis of x holds one vector."""

    has_own_density = True

    @property
    def schema(self) -> Schema:
        return _schema(self.belief.event_shape[0])

    def rough_constants(self, stats: MultivariateNormalStatistics) -> dict[str, Array]:
        mean, variance = stats.overall()
        return {"loc": mean, "noise_root": jnp.diag(jnp.sqrt(2 / variance))}

    def log_base(self, stats: MultivariateNormalStatistics) -> Array:
        return -stats.count * stats.centre.shape[-1] * LOG_TWO_PI / 2


def noise(key: Array, covariance: Array) -> Array:
    """Normal vectors about 0. A drawn covariance may be singular to rounding."""
    found = factors.of_matrix(covariance)
    rows, weights = factors.unit_rows(found), matrices.diagonal(found)
    return matrices.applied(
        rows.mT, jnp.sqrt(weights + (weights == 0)) * (weights != 0) * normal(key, weights.shape)
    )


class MultivariateNormalModel(VectorModel[NormalInverseWishart]):
    """x ~ Normal(μ, covariance Σ), with a normal-inverse-Wishart belief about (μ, Σ).

    Examples:
        >>> model = MultivariateNormalModel(NormalInverseWishart([0.0, 0.0], 1.0, 4.0, 1.0))
        >>> model.condition([[2.0, 0.0], [4.0, 3.0]], axis=0).belief
        NormalInverseWishart(loc=[2, 1], kappa=3, df=6, scale=[[9, 6], [6, 7]])
    """

    family = NormalInverseWishart

    def increment(self, stats: MultivariateNormalStatistics) -> Comoments:
        return stats

    def draw(self, key: Array, parameter: MultivariateParameters) -> Array:
        return parameter.loc + noise(key, parameter.covariance)

    def forecast(self) -> Elliptical:
        belief = self.belief
        df = belief.df - belief.event_shape[0] + 1
        scale = belief.scale * ((1 + 1 / belief.kappa) / df)[..., None, None]
        return Elliptical.unchecked(df=df, loc=belief.loc, scale=scale)
