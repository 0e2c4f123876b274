"""Normal data whose standard deviation is known."""

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import NON_NEGATIVE, REAL
from bayesjax._core.pytree import field
from bayesjax.families import Normal
from bayesjax.models.known_noise import KnownNoiseModel, with_row_scales
from bayesjax.special.random import normal
from bayesjax.statistics import Moments, Schema


class NormalMeanStatistics(Moments):
    """The moments of a `KnownNoiseModel`."""

    rows: Array | None = field(NON_NEGATIVE)
    log_scale: Array | None = field()


_SCHEMAS = with_row_scales(
    Schema(NormalMeanStatistics, {"x": REAL}, lambda x: {"value": x}, mean_support=REAL)
)


class NormalMeanModel(KnownNoiseModel[Normal, NormalMeanStatistics]):
    """x ~ Normal(θ, scale), with a Normal belief about θ.

    The standard deviation is the model's `scale` times the column `scale=`. At least one of the
    two is required.

    Examples:
        >>> NormalMeanModel(Normal(0.0, 3.0)).condition(10.0, scale=4.0).belief
        Normal(loc=3.6, scale=2.4)
    """

    family = Normal

    @property
    def schema(self) -> Schema:
        return _SCHEMAS[self.scale is not None]

    def increment(self, stats: NormalMeanStatistics) -> Moments:
        return stats if self.scale is None else stats._scaled(1 / self.scale**2)

    def log_base(self, stats: NormalMeanStatistics) -> Array:
        return self._log_noise_constant(stats) - self.increment(stats).m2 / 2

    def draw(self, key: Array, parameter: Array, scale: Array | float = 1.0) -> Array:
        return parameter + self._noise(scale) * normal(key, parameter.shape)

    def forecast(self, scale: Array | float = 1.0) -> Normal:
        spread = jnp.hypot(self.belief.scale, self._noise(scale))
        return Normal.unchecked(loc=self.belief.loc, scale=spread)
