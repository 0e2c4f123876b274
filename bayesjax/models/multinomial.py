"""Rows of counts over a fixed set of categories."""

import dataclasses
import functools

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import COUNT, NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.families import Dirichlet
from bayesjax.models.base import Model
from bayesjax.outcomes import DirichletMultinomial
from bayesjax.special import fenced, log_factorial
from bayesjax.special.random import multinomial
from bayesjax.statistics import Relation, Schema, Statistics


class MultinomialStatistics(Statistics):
    """The count of each category, and the sum of the log multinomial coefficients."""

    counts: Array = field(NON_NEGATIVE, event_ndim=1)
    log_base: Array | None = field()


def _log_coefficient(x: Array) -> dict[str, Array]:
    total = x.sum(-1, dtype=float)
    unit = jnp.maximum(total, 8)
    return {
        "log_base": log_factorial(total, unit) - fenced(log_factorial(x, unit[..., None])).sum(-1)
    }


@functools.cache
def _schema(size: int) -> Schema:
    return Schema(
        MultinomialStatistics,
        {"x": COUNT},
        lambda x: {"counts": x},
        _log_coefficient,
        event_shape=(size,),
        width=size,
        mean_support=NON_NEGATIVE,
        affine_base=False,
    )


class MultinomialModel(Model[Dirichlet, MultinomialStatistics]):
    """x ~ Multinomial(Σx, θ), with a Dirichlet belief about θ. The last axis of x holds counts.

    Predicting a row requires its total, as `trials=`.

    Examples:
        >>> MultinomialModel(Dirichlet([1.0, 1.0, 1.0])).condition([4, 0, 2]).belief
        Dirichlet(concentration=[5, 1, 3])
    """

    family = Dirichlet

    @property
    def schema(self) -> Schema:
        return _schema(*self.belief.event_shape)

    def increment(self, stats: MultinomialStatistics) -> Array:
        return stats.counts

    def log_base(self, stats: MultinomialStatistics) -> Array | None:
        return stats.log_base

    @property
    def future_schema(self) -> Schema:
        adds_up = Relation("trials", "counts that sum to trials", lambda x, n: x.sum(-1) == n)
        columns = {"x": COUNT, "trials": COUNT}
        return dataclasses.replace(self.schema, columns=columns, relations=(adds_up,))

    def draw(self, key: Array, parameter: Array, trials: Array) -> Array:
        return multinomial(key, trials, parameter)

    def forecast(self, trials: Array) -> DirichletMultinomial:
        return DirichletMultinomial.unchecked(belief=self.belief, trials=trials)
