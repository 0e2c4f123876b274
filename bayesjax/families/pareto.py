"""The Pareto family, over the upper end of uniform data."""

import math
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.base import Family, typical_size
from bayesjax.families.elicitation import known_interval
from bayesjax.special import log_growth, log_ratio, over_positive, times_exp

type Increment = tuple[Array, Array]
"""(count, maximum), for the likelihood θ^−count where θ ≥ maximum, and 0 below."""


class Pareto(Family):
    """P(θ > x) = (scale / x)^concentration, for x ≥ scale.

    The mean is ∞ where the concentration is at most 1, and the variance where it is at most 2.

    Examples:
        >>> print(Pareto(3.0, 2.0).mean)
        3.0
    """

    concentration: Array = field(POSITIVE)
    scale: Array = field(POSITIVE)

    def __init__(self, concentration: Data, scale: Data) -> None:
        self._assign(concentration=concentration, scale=scale)

    @classmethod
    def from_interval(cls, lower: Data, upper: Data, mass: Data = 0.95) -> Self:
        """The belief whose central `interval(mass)` is (lower, upper)."""
        lower, upper, tail = known_interval(lower, upper, mass, POSITIVE)
        concentration = log_ratio(1 - tail, tail) / log_ratio(upper, lower)
        return cls(concentration, lower * (1 - tail) ** (1 / concentration))

    @property
    def bounds(self) -> tuple[Array, float]:
        return self.scale, math.inf

    @property
    def strength(self) -> Array:
        return self.concentration

    @property
    @jit
    def mean(self) -> Array:
        return over_positive(self.scale * self.concentration, self.concentration - 1)

    @property
    @jit
    def variance(self) -> Array:
        return over_positive(self.mean**2 / self.concentration, self.concentration - 2)

    @property
    def mode(self) -> Array:
        return self.scale

    @jit
    def entropy(self) -> Array:
        return log_ratio(self.scale, self.concentration) + 1 / self.concentration + 1

    @jit
    def log_normalizer(self) -> Array:
        return -jnp.log(self.concentration) - self.concentration * jnp.log(self.scale)

    def _excess(self, value: Array) -> Array:
        """log(value / scale), or 0 below the scale."""
        finite = jnp.where((value < self.scale) | (value == jnp.inf), self.scale, value)
        return jnp.where(value == jnp.inf, jnp.inf, log_ratio(finite, self.scale))

    def _log_prob(self, value: Array) -> Array:
        a = self.concentration
        density = log_ratio(a, self.scale) - (a + 1) * self._excess(value) + 0 * jnp.sign(value)
        return jnp.where(value < self.scale, -jnp.inf, density)

    def _tail(self, value: Array, upper: Array) -> Array:
        law, value = self._beside(value)
        log_sf = -law.concentration * law._excess(value)
        return jnp.where(upper, jnp.exp(log_sf), 0 - jnp.expm1(log_sf))

    def _quantile(self, p: Array, upper: Array) -> Array:
        a, scale, p = jnp.broadcast_arrays(self.concentration, self.scale, p)
        return times_exp(
            scale, -jnp.log1p(jnp.where(upper, 0, -p)) / a - jnp.log(jnp.where(upper, p, 1)) / a
        )

    def _hdi(self, mass: Array) -> tuple[Array, Array]:
        upper = self._quantile(mass, jnp.asarray(False))
        return jnp.broadcast_to(self.scale, upper.shape), upper

    def _sample(self, key: Array) -> Array:
        return times_exp(
            self.scale, jax.random.exponential(key, self.batch_shape) / self.concentration
        )

    def _kl_divergence(self, other: Self) -> Array:
        a, c = self.concentration, other.concentration
        divergence = log_ratio(a, c) + (c - a) / a + c * log_ratio(self.scale, other.scale)
        return jnp.where(self.scale < other.scale, jnp.inf, divergence)

    def absorb(self, increment: Increment) -> Self:
        count, maximum = increment
        return self.unchecked(
            concentration=self.concentration + count, scale=jnp.maximum(self.scale, maximum)
        )

    def log_normalizer_change(self, increment: Increment) -> Array:
        a, count, scale = self.concentration, increment[0], self.absorb(increment).scale
        return (
            -log_growth(a, count) - a * log_ratio(scale, self.scale) - count * log_ratio(scale, 1.0)
        )

    def peak(self, increment: Increment) -> Array:
        return jnp.where(increment[0] > 0, increment[1], jnp.nan)

    def starting_points(self, increment: Increment) -> Self:
        typical = typical_size(increment[0])
        concentration = jnp.array([0.1, 1, 2 * typical, 100 * typical])
        return self.unchecked(concentration=concentration, scale=jnp.full(4, increment[1].max()))

    @property
    def compresses(self) -> bool:
        return True

    def compress(self, increment: Increment, weights: Array | None) -> tuple[Increment, Array]:
        """The groups in order of their maxima, for `profiled`."""
        count, maximum = increment
        order = maximum.argsort()
        return (count[order], maximum[order]), (count[order] > 0) * 1.0 * (
            1 if weights is None else weights[order]
        )

    def total_change(self, compressed: tuple[Increment, Array]) -> Array:
        return compressed[1] @ self.log_normalizer_change(compressed[0])

    @property
    def profiled_fields(self) -> tuple[str, ...]:
        return ("scale",)

    def profiled(self, compressed: tuple[Increment, Array]) -> Self:
        """The evidence has a corner at each group's maximum, and the best scale is one of them."""
        (count, maximum), weights = compressed
        slope = self.concentration * (weights.sum() - weights.cumsum()) - (weights * count).cumsum()
        return self._replace(scale=maximum[(slope < 0).argmax()])

    def data_size(self, increment: Increment) -> Array:
        return increment[0]
