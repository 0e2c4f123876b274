"""Linear regression of x on the column `features=`, with unknown or with known noise."""

import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import NON_NEGATIVE, REAL
from bayesjax._core.pytree import field
from bayesjax.families import (
    Equations,
    MultivariateNormal,
    MultivariateNormalInverseGamma,
    Normal,
    RegressionParameters,
)
from bayesjax.laws import StudentT
from bayesjax.models.base import Model
from bayesjax.models.known_noise import KnownNoiseModel, with_row_scales
from bayesjax.special import LOG_TWO_PI
from bayesjax.special.random import normal
from bayesjax.statistics import FactoredComoments, Schema


class RegressionStatistics(FactoredComoments):
    """The count, mean and M2 of the vectors (features, x)."""


class KnownNoiseRegressionStatistics(FactoredComoments):
    """Those moments, as a `KnownNoiseModel` weighs them."""

    rows: Array | None = field(NON_NEGATIVE)
    log_scale: Array | None = field()


def _terms(x: Any, features: Any) -> dict[str, Any]:
    xp = x.__array_namespace__()
    return {"count": 1, "value": xp.concatenate([features * 1.0, x[..., None] * 1.0], axis=-1)}


@functools.cache
def _schema(size: int) -> Schema:
    return Schema(
        RegressionStatistics,
        {"x": REAL, "features": REAL},
        _terms,
        column_shapes={"features": (size,)},
        width=size + 1,
        mean_support=REAL,
    )


@functools.cache
def _known_noise_schemas(size: int) -> tuple[Schema, Schema]:
    return with_row_scales(
        dataclasses.replace(_schema(size), statistics=KnownNoiseRegressionStatistics)
    )


class RegressionModel(Model[MultivariateNormalInverseGamma, RegressionStatistics]):
    """x ~ Normal(features · β, variance σ²), with a belief about (β, σ²).

    The last axis of `features=` holds one row's features. For an intercept, include a 1.

    Examples:
        >>> model = RegressionModel(MultivariateNormalInverseGamma([0.0, 0.0], 1e-12, 1.0, 1.0))
        >>> posterior = model.condition([1, 3, 5], features=[[1, 0], [1, 1], [1, 2]], axis=0)
        >>> print(posterior.belief.mean.coefficients.round(6))
        [1. 2.]
    """

    family = MultivariateNormalInverseGamma
    has_own_density = True

    @property
    def schema(self) -> Schema:
        return _schema(*self.belief.event_shape)

    def increment(self, stats: RegressionStatistics) -> Equations:
        return Equations.of_regression(stats)

    def log_base(self, stats: RegressionStatistics) -> Array:
        return -stats.count * LOG_TWO_PI / 2

    def draw(self, key: Array, parameter: RegressionParameters, features: Array) -> Array:
        coefficients, variance = parameter
        return (features * coefficients).sum(-1) + jnp.sqrt(variance) * normal(key, variance.shape)

    def forecast(self, features: Array) -> StudentT:
        belief = self.belief
        variance = (
            belief.scale
            / belief.concentration
            * (1 + belief._at_unit_noise()._variance_along(features))
        )
        return StudentT.unchecked(
            df=2 * belief.concentration,
            loc=(features * belief.loc).sum(-1),
            scale=jnp.sqrt(variance),
        )


class KnownNoiseRegressionModel(
    KnownNoiseModel[MultivariateNormal, KnownNoiseRegressionStatistics]
):
    """x ~ Normal(features · θ, scale), with a multivariate normal belief about θ.

    The standard deviation is the model's `scale` times the column `scale=`. At least one of the
    two is required.

    Examples:
        >>> model = KnownNoiseRegressionModel(MultivariateNormal([0.0], 9.0), scale=4.0)
        >>> print(model.condition(10.0, features=[1.0]).belief.mean.round(6))
        [3.6]
    """

    family = MultivariateNormal
    has_own_density = True

    @property
    def schema(self) -> Schema:
        return _known_noise_schemas(*self.belief.event_shape)[self.scale is not None]

    def increment(self, stats: KnownNoiseRegressionStatistics) -> Equations:
        equations = Equations.of_regression(stats)._replace(count=self._rows(stats))
        return equations if self.scale is None else equations.weighted(1 / self.scale**2)

    def log_base(self, stats: KnownNoiseRegressionStatistics) -> Array:
        return self._log_noise_constant(stats)

    def draw(
        self, key: Array, parameter: Array, features: Array, scale: Array | float = 1.0
    ) -> Array:
        return (features * parameter).sum(-1) + self._noise(scale) * normal(
            key, parameter.shape[:-1]
        )

    def forecast(self, features: Array, scale: Array | float = 1.0) -> Normal:
        variance = self.belief._variance_along(features) + self._noise(scale) ** 2
        return Normal.unchecked(loc=(features * self.belief.loc).sum(-1), scale=jnp.sqrt(variance))
