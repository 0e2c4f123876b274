"""The formulas for a normal belief whose spread scales with an unknown noise."""

import abc
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import pad_axes
from bayesjax._core.kernels import jit
from bayesjax.families.gamma import Gamma
from bayesjax.families.inverse_gamma import InverseGamma
from bayesjax.families.joint import JointFamily
from bayesjax.laws import StudentT
from bayesjax.special import times_exp


class UnknownVariance(JointFamily):
    """σ² ~ InverseGamma(concentration, scale), and given σ² a normal belief about `loc`."""

    loc: Array
    concentration: Array
    scale: Array

    @abc.abstractmethod
    def _given(self, variance: Array) -> Any:
        """The normal belief at this σ²."""

    @property
    def strength(self) -> Array:
        return self.concentration

    @property
    @jit
    def mean(self) -> Any:
        return self.parameters(*(marginal.mean for marginal in self._marginals()))

    @property
    @jit
    def variance(self) -> Any:
        noise = self._noise()
        factor = jnp.where(self.concentration > 0.5, noise.mean, jnp.nan)
        return self.parameters(self._by_loc(factor) * self._unit_variance(), noise.variance)

    @property
    @jit
    def mode(self) -> Any:
        return self.parameters(self.loc, self.scale / (self.concentration + 1 + self._size / 2))

    @jit
    def entropy(self) -> Array:
        noise = self._noise()
        return noise.entropy() + self._at_unit_noise().entropy() + self._size / 2 * noise._mean_log

    @jit
    def log_normalizer(self) -> Array:
        return self._precision().log_normalizer() + self._at_unit_noise().log_normalizer()

    @property
    def _size(self) -> int:
        return math.prod(self.event_shape)

    @property
    def _value_shapes(self) -> list[Shape]:
        return [self.event_shape, ()]

    def _by_loc(self, values: Array) -> Array:
        return jnp.broadcast_to(pad_axes(values, self.loc.ndim), self.loc.shape)

    def _noise(self) -> InverseGamma:
        return InverseGamma.unchecked(concentration=self.concentration, scale=self.scale)

    def _precision(self) -> Gamma:
        return self._noise()._reciprocal

    def _at_unit_noise(self) -> Any:
        """The normal belief at σ² = 1, moved to 0."""
        return self._given(jnp.ones_like(self.scale))._replace(loc=jnp.zeros_like(self.loc))

    def _unit_variance(self) -> Array:
        return self._at_unit_noise().variance

    def _marginals(self) -> Any:
        a, unit = self.concentration, self._at_unit_noise()._marginals().scale
        scale = self._by_loc(jnp.sqrt(self.scale / a)) * unit
        loc = StudentT.unchecked(df=self._by_loc(2 * a), loc=self.loc, scale=scale)
        return self.parameters(loc, self._noise())

    def _sample(self, key: Array) -> Any:
        (first, second), noise = jax.random.split(key), self._noise()
        offset = noise._standard.draw(first, self.batch_shape)
        typical = self._by_loc(jnp.sqrt(self.scale / self.concentration))
        error = times_exp(typical * self._at_unit_noise()._sample(second), self._by_loc(offset / 2))
        return self.parameters(self.loc + error, noise._value(offset))

    def _log_prob(self, value: Any) -> Array:
        outside = (value.variance <= 0) | (value.variance == jnp.inf)
        variance = jnp.where(outside, 1.0, value.variance)
        density = self._noise()._log_prob(variance) + self._given(variance)._log_prob(value[0])
        return jnp.where(outside, -jnp.inf, density)

    def _kl_divergence(self, other: Self) -> Array:
        # The conditional divergence is linear in the precision, so its mean stands in for it.
        variance = self.scale / self.concentration
        conditional = self._given(variance)._kl_divergence(other._given(variance))
        return self._precision()._kl_divergence(other._precision()) + conditional
