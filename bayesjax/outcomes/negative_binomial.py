"""A Poisson count whose rate is uncertain."""

import math

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import NON_NEGATIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Gamma
from bayesjax.laws import Discrete
from bayesjax.special import LogF, log_cross_ratio


class NegativeBinomial(Discrete):
    """Poisson(exposure · θ), with θ drawn from `belief`."""

    belief: Gamma = field()
    exposure: Array = field(NON_NEGATIVE)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, math.inf

    @property
    @jit
    def mean(self) -> Array:
        return self.exposure * self.belief.mean

    @property
    @jit
    def variance(self) -> Array:
        return self.mean * (1 + self.exposure / self.belief.rate)

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        # A Gamma with the same mean and variance is within a few counts at any scale.
        rate = 1 / (1 + self.exposure / self.belief.rate)
        concentration = jnp.maximum(self.mean * rate, 1e-6)
        return Gamma.unchecked(concentration=concentration, rate=rate)._value_beyond(p, upper)

    def _count_tail(self, count: Array, upper: Array) -> Array:
        # The count is at most k when event k + 1 comes after the exposure ends.
        a, rate, idle = self.belief.concentration, self.belief.rate, self.exposure == 0
        offset = log_cross_ratio(count + 1, rate, a, jnp.where(idle, 1.0, self.exposure))
        return jnp.where(idle, ~upper, LogF(a, count + 1).tails(offset).probability(upper))
