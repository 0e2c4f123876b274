"""Lifetimes whose hazard is a known power of time."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import BINARY, NON_NEGATIVE, POSITIVE
from bayesjax._core.precision import float_type
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
from bayesjax.models.base import Model
from bayesjax.models.exponential import waiting_time
from bayesjax.outcomes import Burr
from bayesjax.special import log_ratio, log_rising
from bayesjax.statistics import Relation, Schema, Statistics


class WeibullStatistics(Statistics):
    """The number of lifetimes that ended, the sum of x^shape, and Σ log ν."""

    count: Array = field(NON_NEGATIVE)
    total: Array = field(NON_NEGATIVE)
    log_base: Array | None = field()


def _log_time(x: Array) -> Array:
    return log_ratio(jnp.where(x > 0, x, 1), 1.0)


def _terms(x: Array, shape: Array, censored: Any = 0) -> dict[str, Any]:
    return {"count": 1 - censored, "total": jnp.where(x > 0, jnp.exp(shape * _log_time(x)), 0)}


def _base_terms(x: Array, shape: Array, censored: Any = 0) -> dict[str, Any]:
    return {"log_base": (1 - censored) * (log_ratio(shape, 1.0) + (shape - 1) * _log_time(x))}


def _has_finite_power(x: Array, shape: Array) -> Array:
    return ~(shape * _log_time(x) > 0.9 * math.log(jnp.finfo(float_type()).max))


class WeibullModel(Model[Gamma, WeibullStatistics]):
    """P(X > x) = exp(−θ · x^shape), with a Gamma belief about θ. The column `shape=` is required.

    `censored=` is True for a lifetime known only to exceed x. The usual scale is θ^(−1 / shape).

    Examples:
        >>> model = WeibullModel(Gamma(1.0, 1.0))
        >>> model.condition([1.0, 3.0], shape=2.0, censored=[False, True], axis=0).belief
        Gamma(concentration=2, rate=11)
    """

    family = Gamma
    schema = Schema(
        WeibullStatistics,
        {"x": NON_NEGATIVE, "shape": POSITIVE, "censored": BINARY},
        _terms,
        _base_terms,
        optional=("censored",),
        long_terms=True,
        past_only=("censored",),
        relations=(
            Relation(
                "censored", "positive unless censored", lambda x, c: (x > 0) | (c != 0), default=0
            ),
            Relation("shape", "small enough for x ** shape to be finite", _has_finite_power),
        ),
    )

    def increment(self, stats: WeibullStatistics) -> tuple[Array, Array]:
        return stats.count, stats.total

    def log_base(self, stats: WeibullStatistics) -> Array | None:
        return stats.log_base

    def draw(self, key: Array, parameter: Array, shape: Array) -> Array:
        return (jax.random.exponential(key, parameter.shape) / parameter) ** (1 / shape)

    def likelihood_mean(self, parameter: Array, shape: Array) -> Array:
        return jnp.exp(log_rising(1.0, 1 / shape)) * parameter ** (-1 / shape)

    def forecast(self, shape: Array) -> Burr:
        return Burr.unchecked(power=waiting_time(self.belief), shape=shape)
