"""Any exponential family, as its `ConjugatePrior` describes it, and four that are built in."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.checks import FINITE, NON_NEGATIVE, Support, pad_axes
from bayesjax._core.pytree import field
from bayesjax.general import (
    BetaConjugate,
    ConjugatePrior,
    GammaConjugate,
    GammaShapeConjugate,
    VonMisesConjugate,
    averaged_likelihood,
)
from bayesjax.general.predictive import likelihood_at
from bayesjax.laws import Law
from bayesjax.models.base import Model
from bayesjax.special import map_batch
from bayesjax.statistics import Schema, Statistics, derived_statistics


class ExponentialFamilyStatistics(Statistics):
    """The number of rows, Σ φ(x) as a vector, and Σ log ν(x)."""

    count: Array = field(NON_NEGATIVE)
    features: Array = field(FINITE, event_ndim=1)
    log_base: Array | None = field(FINITE)


def _by_row(
    kind: Any, function: Callable[..., Any], shape: tuple[int, ...]
) -> Callable[..., Array]:
    """A function of one row, for columns of any shape. `shape` is that of its result."""

    def one(x: Array, columns: dict[str, Array]) -> Array:
        value = jnp.asarray(function(x, **columns), float)
        if value.size != math.prod(shape):
            raise ValueError(
                f"In {kind.__name__}, features must give one value for each entry of the domain, "
                f"and log_base one. Here {math.prod(shape)} are needed, not shape {value.shape}."
            )
        return value.reshape(shape)

    def each(x: Any, **columns: Any) -> Array:
        rows = np.shape(x)[: np.ndim(x) - len(kind.data_shape)]
        rows = np.broadcast_shapes(rows, *map(np.shape, columns.values()))
        mapped = functools.reduce(lambda inner, _: jax.vmap(inner), rows, one)
        known = {
            name: jnp.broadcast_to(column, rows).astype(float) for name, column in columns.items()
        }
        return mapped(jnp.broadcast_to(x, rows + kind.data_shape).astype(float), known)

    return each


def _open_interval(low: float, high: float) -> Support:
    example = next(x for x in (1, 0, (low + high) / 2, low + 1, high - 1) if low < x < high)
    return Support(f"strictly between {low} and {high}", lambda x: (x > low) & (x < high), example)


@functools.cache
def _schema(kind: Any) -> Schema:
    features = _by_row(kind, kind.features, (math.prod(kind.theta_shape),))
    log_base = _by_row(kind, kind.log_base or (lambda x, **_: 0.0), ())
    columns = {name: _open_interval(*ends) for name, ends in kind.columns.items()}
    examples = {name: support.example for name, support in columns.items()}
    low, high = kind.support

    def contains(x: Any) -> Any:
        finite = jnp.isfinite(features(x, **examples)).all(-1) & jnp.isfinite(
            log_base(x, **examples)
        )
        inside = (x >= low) & (x <= high) & ((x == x.round()) if kind.discrete else (x == x))
        return inside & pad_axes(finite, x.ndim)

    with jax.core.eval_context():
        size = math.prod(kind.data_shape)
        tried = [
            x
            for x in (1, 0, (low + high) / 2, low + 1, high - 1, 1 / size, size**-0.5)
            if math.isfinite(x)
        ]
        allowed = contains(np.multiply.outer(tried, np.ones(kind.data_shape)))
        allowed = np.asarray(allowed).reshape(len(tried), -1).all(1)
    if not allowed.any():
        raise ValueError(
            f"The features or log_base of {kind.__name__} are not finite at any of "
            f"x = {tried}. Set its support."
        )
    form = "a whole number" if kind.discrete else "a number"
    data = Support(
        f"{form} from {low} to {high} whose features and log_base are finite",
        contains,
        tried[allowed.argmax()],
    )
    return Schema(
        derived_statistics(ExponentialFamilyStatistics, kind),
        {"x": data} | columns,
        lambda **row: {"count": 1, "features": features(**row)},
        lambda **row: {"log_base": log_base(**row)},
        event_shape=kind.data_shape,
    )


class ExponentialFamilyModel(Model[ConjugatePrior, ExponentialFamilyStatistics]):
    """p(x | θ) = ν(x) · exp(θ · φ(x) − Φ(θ)), as the belief's subclass of `ConjugatePrior` says."""

    family = ConjugatePrior

    @property
    def schema(self) -> Schema:
        return _schema(type(self.belief.unmixed))

    def increment(self, stats: ExponentialFamilyStatistics) -> tuple[Array, Array]:
        return stats.count, stats.features

    def log_base(self, stats: ExponentialFamilyStatistics) -> Array | None:
        return stats.log_base

    def _at(
        self,
        function: Callable[..., Array],
        parameter: Array,
        columns: dict[str, Array],
        *others: Any,
    ) -> Array:
        kind: Any = type(self.belief.unmixed)
        each = jax.vmap(
            lambda theta, known, *rest: function(likelihood_at(kind, theta, known), *rest) * 1.0
        )
        return map_batch(each, parameter.ndim - len(kind.theta_shape), parameter, columns, *others)

    def draw(self, key: Array, parameter: Array, **columns: Array) -> Array:
        rows = parameter.shape[: parameter.ndim - len(self.belief.event_shape)]
        return self._at(
            lambda law, own: law.sample(own), parameter, columns, jax.random.split(key, rows)
        )

    def likelihood_mean(self, parameter: Array, **columns: Array) -> Array:
        return self._at(lambda law: law.mean, parameter, columns)

    def forecast(self, **columns: Array) -> Law:
        return averaged_likelihood(self.belief, columns)


class GammaShapeModel(ExponentialFamilyModel):
    """x ~ Gamma(shape θ, rate). The column `rate=` is required.

    Examples:
        >>> model = GammaShapeModel(GammaShapeConjugate.from_mode(2.0, strength=1.0))
        >>> print(f"{model.condition([3.0, 5.0], rate=1.0, axis=0).belief.mode:.3f}")
        3.325
    """

    family = GammaShapeConjugate


class GammaModel(ExponentialFamilyModel):
    """x ~ Gamma(shape, rate), with θ = (shape, rate)."""

    family = GammaConjugate


class BetaModel(ExponentialFamilyModel):
    """x ~ Beta(alpha, beta), with θ = (alpha, beta). Each x is strictly between 0 and 1."""

    family = BetaConjugate


class VonMisesConcentrationModel(ExponentialFamilyModel):
    """x ~ VonMises(loc, concentration θ) in radians. The column `loc=` is required."""

    family = VonMisesConjugate
