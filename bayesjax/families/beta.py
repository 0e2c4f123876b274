"""The Beta family, over a probability."""

from typing import Self, TypeAlias

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import POSITIVE
from bayesjax._core.pytree import field, jit
from bayesjax.families.base import Family
from bayesjax.families.dirichlet import Dirichlet, cancelling_unit
from bayesjax.special import log_rising
from bayesjax.statistics import Tally

Increment: TypeAlias = tuple[Array, Array]
"""(successes, failures), for the likelihood θ^successes · (1 − θ)^failures."""


class Beta(Family):
    """p(θ) ∝ θ^(alpha − 1) · (1 − θ)^(beta − 1), for 0 ≤ θ ≤ 1.

    The mode is 0 or 1 where the density falls or rises throughout. It is NaN for the uniform
    Beta(1, 1) and for the U shapes, which have both hyperparameters below 1.

    Example:
        >>> belief = Beta([3.0, 1.0, 1.0], [2.0, 4.0, 1.0])
        >>> print(belief.mean, belief.mode.round(2))
        [0.6 0.2 0.5] [0.67 0.    nan]
    """

    alpha: Array = field(POSITIVE)
    beta: Array = field(POSITIVE)

    def __init__(self, alpha: Data, beta: Data) -> None:
        self._assign(alpha=alpha, beta=beta)

    @property
    def strength(self) -> Array:
        return self.alpha + self.beta

    @property
    @jit
    def mean(self) -> Array:
        return self.alpha / self.strength

    @property
    @jit
    def variance(self) -> Array:
        return self.mean * (self.beta / self.strength) / (self.strength + 1)

    @property
    @jit
    def mode(self) -> Array:
        return self._as_dirichlet().mode[..., 0]

    @jit
    def entropy(self) -> Array:
        return self._as_dirichlet().entropy()

    @jit
    def log_normalizer(self) -> Array:
        return self._as_dirichlet().log_normalizer()

    def _log_prob(self, value: Array) -> Array:
        return self._as_dirichlet()._log_prob(jnp.stack([value, 1 - value], axis=-1))

    def _kl_divergence(self, other: Self) -> Array:
        return self._as_dirichlet()._kl_divergence(other._as_dirichlet())

    def _as_dirichlet(self) -> Dirichlet:
        return Dirichlet.unchecked(concentration=jnp.stack([self.alpha, self.beta], axis=-1))

    def absorb(self, increment: Increment) -> Self:
        successes, failures = increment
        return self.unchecked(alpha=self.alpha + successes, beta=self.beta + failures)

    def log_normalizer_change(self, increment: Increment) -> Array:
        successes, failures = increment
        unit = cancelling_unit(self.strength, successes + failures)
        return (
            log_rising(self.alpha, successes, unit)
            + log_rising(self.beta, failures, unit)
            - log_rising(self.strength, successes + failures, unit)
        )

    @staticmethod
    def peak(increment: Increment) -> Array:
        return increment[0] / Beta.data_size(increment)

    @classmethod
    def starting_points(cls, increment: Increment) -> Self:
        average = jnp.array([[part.mean() for part in increment]])
        alpha, beta = Dirichlet.starting_points(average).concentration.T
        return cls.unchecked(alpha=alpha, beta=beta)

    @staticmethod
    def compress(increment: Increment) -> Tally:
        return Tally.of(*increment, Beta.data_size(increment))

    def total_change(self, compressed: Tally) -> Array:
        return self._as_dirichlet().total_change(compressed)

    @staticmethod
    def data_size(increment: Increment) -> Array:
        successes, failures = increment
        return successes + failures
