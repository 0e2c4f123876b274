"""Normal data whose mean is known."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import REAL
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
from bayesjax.laws import StudentT
from bayesjax.models.base import Model
from bayesjax.special import LOG_TWO_PI, inverse_sqrt
from bayesjax.special.random import normal
from bayesjax.statistics import Moments, Schema


class NormalPrecisionStatistics(Moments):
    """The count, mean and M2 of the data, which do not depend on the model's `loc`."""


class NormalPrecisionModel(Model[Any, NormalPrecisionStatistics]):
    """x ~ Normal(loc, variance 1 / θ), with a Gamma belief about the precision θ.

    Examples:
        >>> NormalPrecisionModel(Gamma(1.0, 1.0), loc=1.0).condition([2.0, 4.0], axis=0).belief
        Gamma(concentration=2, rate=6)
    """

    loc: Array = field(REAL)

    family: ClassVar[Any] = Gamma
    schema = Schema(
        NormalPrecisionStatistics,
        {"x": REAL},
        lambda x: {"count": 1, "value": x},
        mean_support=REAL,
    )

    def __init__(self, belief: Any, loc: Data) -> None:
        self._assign_with(belief, loc=loc)

    def increment(self, stats: NormalPrecisionStatistics) -> tuple[Array, Array]:
        gap = stats.distance_from(self.loc)
        return stats.count / 2, (stats.m2 + stats.count * gap * gap) / 2

    def log_base(self, stats: NormalPrecisionStatistics) -> Array:
        return -stats.count * LOG_TWO_PI / 2

    def rough_constants(self, stats: NormalPrecisionStatistics) -> dict[str, Array]:
        return {"loc": stats.overall()[0]}

    def draw(self, key: Array, parameter: Array) -> Array:
        return self.loc + normal(key, parameter.shape) * inverse_sqrt(parameter)

    def forecast(self) -> StudentT:
        a, rate = self.belief.concentration, self.belief.rate
        return StudentT.unchecked(df=2 * a, loc=self.loc, scale=jnp.sqrt(rate / a))
