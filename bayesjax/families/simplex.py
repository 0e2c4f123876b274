"""The formulas that Beta and Dirichlet share, as sums over their categories."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.kernels import jit
from bayesjax.families.base import Family, typical_size
from bayesjax.families.gamma import Gamma
from bayesjax.special import digamma_minus_log, gamma_log_density, log_gamma_remainder, log_growth


class SimplexFamily(Family):
    """A belief about probabilities that sum to 1.

    Independent Gamma(αₖ, Σα) variables are such probabilities times their own Gamma(Σα, Σα) sum,
    so most formulas are Gamma's, summed over the categories, less that of the sum.
    """

    @property
    @abc.abstractmethod
    def _concentrations(self) -> Any:
        """A value for each category, in the form that `_sum` takes."""

    @abc.abstractmethod
    def _sum(self, term: Callable[..., Array], *further: Any) -> Array:
        """Σₖ term(αₖ, Σα − αₖ, …), with each further argument's value for category k."""

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def compresses(self) -> bool:
        return True

    @property
    def uninformative_size(self) -> float:
        return 1

    def sample_log(self, key: Array, sample_shape: int | Sequence[int] = ()) -> Array:
        """The logs of `sample`'s draws, which stay finite where a tiny concentration's are 0."""
        return self._drawn("_sample_log", key, sample_shape)

    @jit
    def entropy(self) -> Array:
        def term(a: Array, others: Array) -> Array:
            return _gamma(a, a + others).entropy()

        total = self.strength
        free = self.event_shape[0] - 1 if self.event_shape else 1
        return self._sum(term) - _gamma(total, total).entropy() - free * digamma_minus_log(total)

    @jit
    def log_normalizer(self) -> Array:
        parts = self._sum(lambda a, others: log_gamma_remainder(a) - a * log_growth(a, others))
        return parts - log_gamma_remainder(self.strength)

    @staticmethod
    def _around(counts: Array, sizes: Array) -> Array:
        """Rows of concentrations to start a fit from, given the total count of each category."""
        counts = jnp.where(counts > 0, counts, 1e-3 * counts.sum() / counts.size)
        typical = typical_size(sizes)
        return jnp.outer(jnp.array([1, 2 * typical, 100 * typical]), counts / counts.sum())

    def _log_prob_on_simplex(self, point: Any) -> Array:
        parts = self._sum(lambda a, others, x: gamma_log_density(a, a / (a + others), x), point)
        return parts + log_gamma_remainder(self.strength)

    def _kl_divergence(self, other: Self) -> Array:
        total, other_total = self.strength, other.strength

        def term(a: Array, others: Array, c: Array) -> Array:
            rate = jnp.expand_dims(other_total, -1) if self.event_shape else other_total
            return _gamma(a, a + others)._kl_divergence(_gamma(c, rate))

        whole = _gamma(total, total)._kl_divergence(_gamma(other_total, other_total))
        return self._sum(term, other._concentrations) - whole


def cancelling_unit(total: Array, count: Array) -> Array:
    """A unit for `log_rising` that keeps its terms small. The result does not depend on it."""
    return lax.stop_gradient(total + count + 8)


def _gamma(concentration: Array, rate: Array) -> Gamma:
    return Gamma.unchecked(concentration=concentration, rate=rate)
