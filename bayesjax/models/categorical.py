"""Labels from a fixed set of categories."""

import functools
from typing import Self

import jax
from jax import Array

from bayesjax._core.checks import NON_NEGATIVE, whole_numbers_below
from bayesjax._core.pytree import field
from bayesjax.families import Dirichlet, Mixture
from bayesjax.models.base import Model
from bayesjax.outcomes import Categorical
from bayesjax.special.random import categorical
from bayesjax.statistics import OneHot, Schema, Statistics


class CategoricalStatistics(Statistics):
    """How often each label occurs."""

    counts: Array = field(NON_NEGATIVE, event_ndim=1)


@functools.cache
def _schema(size: int) -> Schema:
    labels = whole_numbers_below(size, f"a label from 0 to {size - 1}")
    return Schema(
        CategoricalStatistics, {"x": labels}, lambda x: {"counts": OneHot(x, size)}, width=size
    )


class CategoricalModel(Model[Dirichlet, CategoricalStatistics]):
    """x ~ Categorical(θ), with a Dirichlet belief about θ. Each x is an integer label from 0.

    Examples:
        >>> CategoricalModel(Dirichlet([1.0, 1.0, 1.0])).condition([2, 0, 2], axis=0).belief
        Dirichlet(concentration=[2, 1, 3])
    """

    family = Dirichlet
    has_own_density = True

    @property
    def schema(self) -> Schema:
        return _schema(*self.belief.event_shape)

    def increment(self, stats: CategoricalStatistics) -> Array:
        return stats.counts

    def draw(self, key: Array, parameter: Array) -> Array:
        return categorical(key, parameter, parameter.shape[:-1])

    def forecast(self) -> Categorical:
        return Categorical.unchecked(belief=self.belief)

    def _for_one_row(self) -> Self:
        if not isinstance(self.belief, Mixture):
            return self
        # One label depends on the belief only through its mean.
        merged = Dirichlet.unchecked(concentration=self.belief.mean)
        return self._replace(belief=merged.spoiled(~self.belief.is_valid()))


@functools.cache
def counter(cells: int) -> CategoricalModel:
    """A model whose statistics count labels below `cells`, which is all that it is for."""
    shape = jax.ShapeDtypeStruct((cells,), float)
    return CategoricalModel.unchecked(belief=Dirichlet.unchecked(concentration=shape))
