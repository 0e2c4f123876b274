"""Distributions of a positive number, whose offset is its logarithm."""

import abc
import math
from collections.abc import Sequence
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.laws.continuous import Continuous
from bayesjax.special import (
    LogF,
    log_cross_ratio,
    log_factor,
    log_ratio,
    over_positive,
    times_exp,
)


class Positive(Continuous):
    """The distribution of unit · exp(offset)."""

    @property
    @abc.abstractmethod
    def _unit(self) -> tuple[Array, Array]:
        """The value at offset 0, as a numerator and a denominator, so that it is not rounded."""

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf

    def sample_log(self, key: Array, sample_shape: int | Sequence[int] = ()) -> Array:
        """The logs of `sample`'s draws, which stay finite where a tiny concentration's do not."""
        return self._drawn("_sample_log", key, sample_shape)

    def _sample_log(self, key: Array) -> Array:
        return self._standard.draw(key, self.batch_shape) + log_ratio(*self._unit)

    def _value(self, offset: Array) -> Array:
        return times_exp(jnp.divide(*self._unit), offset)

    def _offset(self, value: Array) -> Array:
        top, bottom = self._unit
        return log_cross_ratio(bottom, value, top, 1.0)

    def _log_slope(self, offset: Array) -> Array:
        return offset + log_ratio(*self._unit)

    def _rebased(self, offset: Array, source: Self) -> Array:
        (top, bottom), (source_top, source_bottom) = self._unit, source._unit
        return offset + log_cross_ratio(source_top, bottom, top, source_bottom)

    def _lifted(self, offset: Array, source: Self, gain: Any, shift: Any) -> Array:
        rise = log_factor(gain, shift / jnp.divide(*source._unit), -offset)
        return self._rebased(offset + rise, source)


class BetaPrime(Positive):
    """scale · Gamma(shape, 1) / Gamma(concentration, 1): a gamma variable of uncertain rate."""

    shape: Array = field(POSITIVE)
    concentration: Array = field(POSITIVE)
    scale: Array = field(POSITIVE)

    @property
    @jit
    def mean(self) -> Array:
        return over_positive(self.scale * self.shape, self.concentration - 1)

    @property
    @jit
    def variance(self) -> Array:
        excess = (self.shape + self.concentration - 1) / self.shape
        return over_positive(self.mean**2 * excess, self.concentration - 2)

    @property
    def _unit(self) -> tuple[Array, Array]:
        return self.scale * self.shape, self.concentration

    @property
    def _standard(self) -> LogF:
        return LogF(self.shape, self.concentration)
