"""The Dirichlet family, over the probabilities of several categories."""

from typing import Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import POSITIVE
from bayesjax._core.pytree import field, jit
from bayesjax.families.base import Family
from bayesjax.families.gamma import Gamma
from bayesjax.special import (
    digamma_minus_log,
    gamma_log_density,
    log_gamma_remainder,
    log_growth,
    log_rising,
)
from bayesjax.statistics import Tally

_SIMPLEX_TOLERANCE = 1e-5
"""How far from 1 the sum of a point may be: enough for one computed in float32."""


class Dirichlet(Family):
    """p(θ) ∝ Π θₖ^(concentrationₖ − 1), for θ on the simplex. Categories are the last axis.

    The increment is an array of counts, for the likelihood Π θₖ^countₖ.

    The mode is 0 in each category whose concentration is at most 1. It is NaN where the density
    has no single highest point: where no concentration is above 1, unless one equals 1 and all the
    others are below it, which makes that corner the mode.

    Example:
        >>> belief = Dirichlet([1.0, 2.0, 5.0])
        >>> print(belief.mean, belief.mode)
        [0.125 0.25  0.625] [0.  0.2 0.8]
    """

    concentration: Array = field(POSITIVE, event_ndim=1)

    def __init__(self, concentration: Data) -> None:
        self._assign(concentration=concentration)

    @property
    def event_shape(self) -> Shape:
        return self.concentration.shape[-1:]

    @property
    def strength(self) -> Array:
        return self.concentration.sum(-1)

    @property
    @jit
    def mean(self) -> Array:
        return self.concentration / self.strength[..., None]

    @property
    @jit
    def variance(self) -> Array:
        total = self.strength[..., None]
        return self.mean * (self._others() / total) / (total + 1)

    @property
    @jit
    def mode(self) -> Array:
        excess = jnp.maximum(self.concentration - 1, 0)
        candidates = self.concentration >= 1
        lone = (candidates.sum(-1, keepdims=True) == 1) & ~jnp.isnan(excess)
        excess = jnp.where(lone, candidates, excess)
        return excess / excess.sum(-1, keepdims=True)

    @jit
    def entropy(self) -> Array:
        # Independent Gamma(αₖ, Σα) variables are this Dirichlet times their Gamma(Σα, Σα) sum.
        parts, whole = self._as_gammas()
        stretch = (self.event_shape[0] - 1) * digamma_minus_log(self.strength)
        return parts.entropy().sum(-1) - whole.entropy() - stretch

    @jit
    def log_normalizer(self) -> Array:
        a = self.concentration
        terms = log_gamma_remainder(a) - a * log_growth(a, self._others())
        return terms.sum(-1) - log_gamma_remainder(self.strength)

    def _log_prob(self, value: Array) -> Array:
        outside = (value < 0).any(-1) | (abs(value.sum(-1) - 1) > _SIMPLEX_TOLERANCE)
        value = jnp.where(outside[..., None], self.mean, value)
        parts = gamma_log_density(self.concentration, self.mean, value).sum(-1)
        return jnp.where(outside, -jnp.inf, parts + log_gamma_remainder(self.strength))

    def _kl_divergence(self, other: Self) -> Array:
        (parts, whole), (other_parts, other_whole) = self._as_gammas(), other._as_gammas()
        return parts._kl_divergence(other_parts).sum(-1) - whole._kl_divergence(other_whole)

    def _as_gammas(self) -> tuple[Gamma, Gamma]:
        total = self.strength
        rate = jnp.broadcast_to(total[..., None], self.concentration.shape)
        return (
            Gamma.unchecked(concentration=self.concentration, rate=rate),
            Gamma.unchecked(concentration=total, rate=total),
        )

    def _others(self) -> Array:
        """Σα − αₖ, summed afresh for a category so dominant that subtracting would cancel."""
        a, total = self.concentration, self.strength[..., None]
        dominant = a > 0.75 * total
        return jnp.where(dominant, jnp.where(dominant, 0, a).sum(-1, keepdims=True), total - a)

    def absorb(self, increment: Array) -> Self:
        return self.unchecked(concentration=self.concentration + increment)

    def log_normalizer_change(self, increment: Array) -> Array:
        total, count = self.strength, increment.sum(-1)
        unit = cancelling_unit(total, count)
        by_category = log_rising(self.concentration, increment, unit[..., None])
        return by_category.sum(-1) - log_rising(total, count, unit)

    @staticmethod
    def peak(increment: Array) -> Array:
        return increment / increment.sum(-1, keepdims=True)

    @classmethod
    def starting_points(cls, increment: Array) -> Self:
        counts = increment.sum(0)
        typical = jnp.maximum(counts.sum() / len(increment), 1)
        pooled = cls.peak(jnp.where(counts > 0, counts, 1e-3 * counts.sum() / counts.size))
        return cls.unchecked(
            concentration=jnp.outer(jnp.array([1, 2 * typical, 100 * typical]), pooled)
        )

    @staticmethod
    def compress(increment: Array) -> Tally:
        return Tally.of(increment, increment.sum(-1))

    def total_change(self, compressed: Tally) -> Array:
        column, count, weight = compressed
        bases = jnp.append(self.concentration, self.strength)
        signed = jnp.where(column == self.event_shape[0], -weight, weight)
        unit = cancelling_unit(self.strength, (weight @ count) / weight.sum())
        return signed @ log_rising(bases[column], count, unit)

    @staticmethod
    def data_size(increment: Array) -> Array:
        return increment.sum(-1)


def cancelling_unit(total: Array, count: Array) -> Array:
    """A unit for `log_rising` that keeps its terms small. The result does not depend on it."""
    return lax.stop_gradient(total + count + 8)
