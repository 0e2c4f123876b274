"""The Dirichlet family, over the probabilities of several categories."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import POSITIVE, checked, demanded
from bayesjax._core.kernels import jit
from bayesjax._core.precision import full_products
from bayesjax._core.pytree import field
from bayesjax.families.simplex import SimplexFamily, cancelling_unit
from bayesjax.special import LogGamma, fenced, log_ratio, log_rising, map_batch, softmax
from bayesjax.statistics import Tally

if TYPE_CHECKING:
    from bayesjax.families.beta import Beta

_SIMPLEX_TOLERANCE = 1e-5
"""How far from 1 the sum of a point may be: enough for one computed in float32."""


class Dirichlet(SimplexFamily):
    """p(θ) ∝ Π θₖ^(concentrationₖ − 1), for θ on the simplex. Categories are the last axis.

    The increment is an array of counts, for the likelihood Π θₖ^countₖ.

    The mode is 0 in each category whose concentration is at most 1. It is NaN where the density
    has no single highest point: where no concentration is above 1, unless one equals 1 and all the
    others are below it, which makes that corner the mode.

    Examples:
        >>> belief = Dirichlet([1.0, 2.0, 5.0])
        >>> print(belief.mean, belief.mode)
        [0.125 0.25  0.625] [0.  0.2 0.8]
    """

    concentration: Array = field(POSITIVE, event_ndim=1)

    def __init__(self, concentration: Data) -> None:
        self._assign(concentration=concentration)

    @classmethod
    @full_products()
    def from_mean(cls, mean: Data, strength: Data) -> Self:
        """The belief with these mean probabilities that is worth `strength` trials."""
        mean = cls(checked("mean", mean, POSITIVE)).concentration
        mean = demanded(abs(mean.sum(-1) - 1) <= _SIMPLEX_TOLERANCE, "mean", mean, "of sum 1")
        strength = checked("strength", strength, POSITIVE)
        return cls(jnp.einsum("...k,...->...k", mean, strength))

    @classmethod
    def from_canonical(cls, strength: Data, moments: Data) -> Self:
        """From (λ₀, λ), for labels and θₖ = log(pₖ / p_last). λ leaves out the last category."""
        moments = jnp.atleast_1d(checked("moments", moments, POSITIVE))
        moments = demanded(moments.sum(-1) < 1, "moments", moments, "of sum below 1")
        return cls.from_mean(jnp.append(moments, 1 - moments.sum(-1, keepdims=True), -1), strength)

    def to_canonical(self) -> tuple[Array, Array]:
        """The (λ₀, λ) of `from_canonical`."""
        return self.strength, self.mean[..., :-1]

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

    def marginal(self, category: int) -> "Beta":
        """The belief about one category's probability, for each element of the batch."""
        size = self.event_shape[0]
        if not -size <= operator.index(category) < size:
            raise IndexError(f"category = {category} is out of range for {size} categories.")
        return self._marginals()[..., category]

    def _marginals(self) -> "Beta":
        from bayesjax.families.beta import Beta  # which imports this module

        if self.event_shape == (1,):
            raise ValueError("A Dirichlet with one category is certain, so it has no marginal.")
        return Beta.unchecked(alpha=self.concentration, beta=self._others())

    def _normalised_draws(self, key: Array, normalise: Callable[[Array], Array]) -> Array:
        def of_rows(a: Array, offsets: Array) -> Array:
            return normalise(offsets + log_ratio(a, a.sum(-1, keepdims=True)))

        a = self.concentration
        return map_batch(
            of_rows, a.ndim - 1, a, LogGamma(a).draw(key, a.shape), cost=a.shape[-1], closed=True
        )

    def _sample(self, key: Array) -> Array:
        return self._normalised_draws(key, softmax)

    def _sample_log(self, key: Array) -> Array:
        return self._normalised_draws(key, jax.nn.log_softmax)

    def _log_prob(self, value: Array) -> Array:
        outside = (value < 0).any(-1) | (abs(value.sum(-1) - 1) > _SIMPLEX_TOLERANCE)
        value = jnp.where(outside[..., None], self.mean, value)
        return jnp.where(outside, -jnp.inf, self._log_prob_on_simplex(value))

    @property
    def _concentrations(self) -> Array:
        return self.concentration

    def _sum(self, term: Callable[..., Array], *further: Array) -> Array:
        return fenced(term(self.concentration, self._others(), *further)).sum(-1)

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

    def peak(self, increment: Array) -> Array:
        return increment / increment.sum(-1, keepdims=True)

    def starting_points(self, increment: Array) -> Self:
        return self.unchecked(concentration=self._around(increment.sum(0), increment.sum(-1)))

    def compress(self, increment: Array, weights: Any) -> Tally:
        return Tally.of(increment, increment.sum(-1), weights=weights)

    def total_change(self, compressed: Tally) -> Array:
        column, count, weight = compressed
        bases = jnp.append(self.concentration, self.strength)
        signed = jnp.where(column == self.event_shape[0], -weight, weight)
        unit = cancelling_unit(self.strength, (weight @ count) / weight.sum())
        return signed @ log_rising(bases[column], count, unit)

    def data_size(self, increment: Array) -> Array:
        return increment.sum(-1)
