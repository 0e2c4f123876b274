"""Angles of known concentration."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import NON_NEGATIVE, POSITIVE, REAL
from bayesjax._core.pytree import field
from bayesjax.families import VonMises
from bayesjax.laws import on_turn_of
from bayesjax.models.base import Model
from bayesjax.outcomes import VonMisesSum
from bayesjax.statistics import Schema, Statistics


class VonMisesStatistics(Statistics):
    """The number of angles, and the sums of their cosines and sines."""

    count: Array = field(NON_NEGATIVE)
    cosine: Array = field()
    sine: Array = field()


class VonMisesModel(Model[VonMises, VonMisesStatistics]):
    """x ~ VonMises(θ, concentration) in radians, with a von Mises belief about the direction θ.

    Examples:
        >>> model = VonMisesModel(VonMises(0.0, 1.0), concentration=2.0)
        >>> model.condition([0.1, 0.2, 0.3], axis=0).belief
        VonMises(loc=0.1714636, concentration=6.962918)
    """

    concentration: Array = field(POSITIVE)

    family = VonMises
    schema = Schema(
        VonMisesStatistics,
        {"x": REAL},
        lambda x: {"count": 1, "cosine": jnp.cos(x * 1.0), "sine": jnp.sin(x * 1.0)},
    )

    def __init__(self, belief: VonMises, concentration: Data) -> None:
        self._assign_with(belief, concentration=concentration)

    def increment(self, stats: VonMisesStatistics) -> tuple[Array, Array, Array]:
        return (
            stats.count * self.concentration,
            stats.cosine * self.concentration,
            stats.sine * self.concentration,
        )

    def log_base(self, stats: VonMisesStatistics) -> Array:
        return -stats.count * self._noise(jnp.zeros_like(self.concentration)).log_normalizer()

    def draw(self, key: Array, parameter: Array) -> Array:
        return on_turn_of(self.belief.mean, self._noise(parameter)._sample(key))

    def forecast(self) -> VonMisesSum:
        return VonMisesSum.unchecked(belief=self.belief, concentration=self.concentration)

    def _noise(self, loc: Array) -> VonMises:
        return VonMises.unchecked(loc=loc, concentration=self.concentration)
