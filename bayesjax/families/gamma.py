"""The Gamma family, over a rate or a precision."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.arrays import Data
from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.base import Family
from bayesjax.families.elicitation import concentration_for, known, known_interval
from bayesjax.laws import Positive
from bayesjax.special import (
    LogGamma,
    deviance,
    digamma_minus_log,
    gamma_log_density,
    log_gamma_remainder,
    log_growth,
    log_ratio,
    log_rising,
)
from bayesjax.statistics import Nodes, Tally

type Increment = tuple[Array, Array]
"""(events, exposure), for the likelihood θ^events · exp(−exposure · θ)."""


class Gamma(Family, Positive):
    """p(θ) ∝ θ^(concentration − 1) · exp(−rate · θ), for θ ≥ 0.

    The mode is 0 where the concentration is at most 1.

    Examples:
        >>> belief = Gamma(10.0, 2.0)
        >>> print(belief.mean, belief.variance, belief.mode)
        5.0 2.5 4.5
    """

    concentration: Array = field(POSITIVE)
    rate: Array = field(POSITIVE)

    def __init__(self, concentration: Data, rate: Data) -> None:
        self._assign(concentration=concentration, rate=rate)

    @classmethod
    def from_mean(cls, mean: Data, strength: Data) -> Self:
        """The belief with this mean that is worth `strength` events."""
        mean, strength = known(mean=(mean, POSITIVE), strength=(strength, POSITIVE))
        return cls(strength, strength / mean)

    @classmethod
    def from_interval(cls, lower: Data, upper: Data, mass: Data = 0.95) -> Self:
        """The belief whose central `interval(mass)` is (lower, upper)."""
        return cls(*_matching(*known_interval(lower, upper, mass, POSITIVE)))

    @classmethod
    def from_canonical(cls, strength: Data, moments: Data) -> Self:
        """From (λ₀, λ₁), for Poisson data and θ = log rate. λ₀ is an exposure."""
        strength, moments = known(strength=(strength, POSITIVE), moments=(moments, POSITIVE))
        return cls(strength * moments, strength)

    def to_canonical(self) -> tuple[Array, Array]:
        """The (λ₀, λ₁) of `from_canonical`."""
        return self.rate, self.mean

    @property
    @jit
    def mean(self) -> Array:
        return self.concentration / self.rate

    @property
    @jit
    def variance(self) -> Array:
        return self.mean / self.rate

    @property
    @jit
    def mode(self) -> Array:
        return jnp.maximum(self.concentration - 1, 0) / self.rate

    @jit
    def entropy(self) -> Array:
        a = self.concentration
        return log_gamma_remainder(a) + log_ratio(a, self.rate) + (1 - a) * digamma_minus_log(a)

    @jit
    def log_normalizer(self) -> Array:
        a = self.concentration
        return log_gamma_remainder(a) + a * (log_ratio(a, self.rate) - 1)

    @property
    def _standard(self) -> LogGamma:
        return LogGamma(self.concentration)

    @property
    def _unit(self) -> tuple[Array, Array]:
        return self.concentration, self.rate

    @property
    def _hdi_rule(self) -> tuple[Array, float]:
        return self.concentration > 1, -1.0

    def _log_prob(self, value: Array) -> Array:
        outside = (value < 0) | (value == jnp.inf)
        density = gamma_log_density(self.concentration, self.mean, jnp.where(outside, 1.0, value))
        return jnp.where(outside, -jnp.inf, density)

    def _kl_divergence(self, other: Self) -> Array:
        a, c = self.concentration, other.concentration
        return (
            (a - c) * digamma_minus_log(a)
            + (log_gamma_remainder(c) - log_gamma_remainder(a))
            + deviance(c, a * (other.rate / self.rate))
        )

    def absorb(self, increment: Increment) -> Self:
        events, exposure = increment
        return self.unchecked(concentration=self.concentration + events, rate=self.rate + exposure)

    def log_normalizer_change(self, increment: Increment) -> Array:
        (events, exposure), a, b = increment, self.concentration, self.rate
        return log_rising(a, events, unit=b + exposure) - a * log_growth(b, exposure)

    def peak(self, increment: Increment) -> Array:
        events, exposure = increment
        return events / exposure

    def starting_points(self, increment: Increment) -> Self:
        events, exposure = (part.sum() for part in increment)
        typical = jnp.maximum(events / jnp.maximum((increment[1] > 0).sum(), 1), 1)
        concentration = jnp.array([0.5, 2 * typical, 100 * typical])
        pooled = jnp.where(events > 0, events, 0.01) / jnp.where(exposure > 0, exposure, 1)
        return self.unchecked(concentration=concentration, rate=concentration / pooled)

    @property
    def compresses(self) -> bool:
        return True

    def compress(self, increment: Increment, weights: Any) -> tuple[Tally, Nodes]:
        events, exposure = increment
        return Tally.of(events, weights=weights), Nodes.of(exposure, events, weights=weights)

    def total_change(self, compressed: tuple[Tally, Nodes]) -> Array:
        tally, (exposure, groups, (events,)) = compressed
        a, b = self.concentration, self.rate
        unit = lax.stop_gradient(b + exposure.max())
        by_exposure = events * log_ratio(b + exposure, unit) + a * groups * log_growth(b, exposure)
        return tally.weight @ log_rising(a, tally.value, unit) - by_exposure.sum()

    def data_size(self, increment: Increment) -> Array:
        events, exposure = increment
        return events + (exposure > 0)

    @property
    def strength(self) -> Array:
        return self.concentration


@jit
def _matching(lower: Array, upper: Array, tail: Array) -> tuple[Array, Array]:
    a = concentration_for(LogGamma, log_ratio(upper, lower), tail)
    return a, a * jnp.exp(LogGamma(a).inverse(tail, True)) / upper
