"""The Beta family, over a probability."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

from bayesjax._core.arrays import Data
from bayesjax._core.checks import OPEN_PROBABILITY, POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.dirichlet import Dirichlet
from bayesjax.families.elicitation import concentration_where, known, known_interval
from bayesjax.families.simplex import SimplexFamily, cancelling_unit
from bayesjax.laws import Continuous
from bayesjax.special import (
    LogF,
    find_root,
    inverse_sqrt,
    log_cross_ratio,
    log_factor,
    log_ratio,
    log_rising,
    times_exp,
    within_exp_range,
)
from bayesjax.statistics import Tally

type Increment = tuple[Array, Array]
"""(successes, failures), for the likelihood θ^successes · (1 − θ)^failures."""


class Beta(SimplexFamily, Continuous):
    """p(θ) ∝ θ^(alpha − 1) · (1 − θ)^(beta − 1), for 0 ≤ θ ≤ 1.

    The mode is 0 or 1 where the density falls or rises throughout. It is NaN for the uniform
    Beta(1, 1) and for the U shapes, which have both hyperparameters below 1.

    Examples:
        >>> belief = Beta([3.0, 1.0, 1.0], [2.0, 4.0, 1.0])
        >>> print(belief.mean, belief.mode.round(2))
        [0.6 0.2 0.5] [0.67 0.    nan]
    """

    alpha: Array = field(POSITIVE)
    beta: Array = field(POSITIVE)

    def __init__(self, alpha: Data, beta: Data) -> None:
        self._assign(alpha=alpha, beta=beta)

    @classmethod
    def from_mean(cls, mean: Data, strength: Data) -> Self:
        """The belief with this mean that is worth `strength` trials."""
        mean, strength = known(mean=(mean, OPEN_PROBABILITY), strength=(strength, POSITIVE))
        return cls(mean * strength, (1 - mean) * strength)

    @classmethod
    def from_interval(cls, lower: Data, upper: Data, mass: Data = 0.95) -> Self:
        """The belief whose central `interval(mass)` is (lower, upper).

        Examples:
            >>> print(Beta.from_interval(0.025, 0.975).mean.round(6))
            0.5
        """
        return cls(*_matching(*known_interval(lower, upper, mass, OPEN_PROBABILITY)))

    @classmethod
    def from_canonical(cls, strength: Data, moments: Data) -> Self:
        """From (λ₀, λ₁), for Bernoulli data and θ = logit p."""
        return cls.from_mean(known(moments=(moments, OPEN_PROBABILITY))[0], strength)

    def to_canonical(self) -> tuple[Array, Array]:
        """The (λ₀, λ₁) of `from_canonical`."""
        return self.strength, self.mean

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
        above, below = (jnp.maximum(count - 1, 0) for count in self._concentrations)
        # Beta(1, ½) only rises, though neither hyperparameter is above 1.
        lone = ((self.alpha >= 1) != (self.beta >= 1)) & (above + below == 0)
        return jnp.where(lone, self.alpha >= 1, above / jnp.where(lone, 1, above + below))

    def sample_logit(self, key: Array, sample_shape: int | Sequence[int] = ()) -> Array:
        """log(θ / (1 − θ)) for `sample`'s draws, which keeps its digits near both 0 and 1."""
        return self._drawn("_sample_logit", key, sample_shape)

    def _sample_logit(self, key: Array) -> Array:
        return self._logit(self._standard.draw(key, self.batch_shape))

    def _sample_log(self, key: Array) -> Array:
        return jax.nn.log_sigmoid(self._sample_logit(key))

    @property
    def _standard(self) -> LogF:
        return LogF(self.alpha, self.beta)

    def _logit(self, offset: Array) -> Array:
        return offset + log_ratio(self.alpha, self.beta)

    def _value(self, offset: Array) -> Array:
        odds = times_exp(self.alpha / self.beta, jnp.minimum(offset, within_exp_range(offset)))
        return odds / (1 + odds)

    def _offset(self, value: Array) -> Array:
        rest = 1 - value
        # `abs` stops XLA from simplifying what the subtraction rounded away to 0.
        rounding = lax.stop_gradient(((1 - abs(rest)) - value) / rest)
        return log_cross_ratio(self.beta, value, self.alpha, rest) - rounding

    def _log_slope(self, offset: Array) -> Array:
        logit = self._logit(offset)
        return -2 * jnp.logaddexp(logit / 2, -logit / 2)

    def _rebased(self, offset: Array, source: Self) -> Array:
        return offset + log_cross_ratio(source.alpha, self.beta, self.alpha, source.beta)

    def _lifted(self, offset: Array, source: Self, gain: Any, shift: Any) -> Array:
        odds = source.alpha / source.beta
        rise = log_factor(gain + shift, shift / odds, -offset)
        fall = log_factor(-shift, -(gain + shift) * odds, offset)
        return self._rebased(offset + rise - fall, source)

    @property
    def _hdi_rule(self) -> tuple[Array, Array]:
        side = jnp.where(self.alpha > self.beta, 1.0, -1.0)
        uniform = (self.alpha == 1) & (self.beta == 1)
        return (self.alpha > 1) & (self.beta > 1), jnp.where(uniform, 0.0, side)

    def _log_prob(self, value: Array) -> Array:
        outside = (value < 0) | (value > 1)
        value = jnp.where(outside, 0.5, value)
        return jnp.where(outside, -jnp.inf, self._log_prob_on_simplex((value, 1 - value)))

    @property
    def _concentrations(self) -> tuple[Array, Array]:
        return self.alpha, self.beta

    def _sum(self, term: Callable[..., Array], *further: tuple[Array, Array]) -> Array:
        first, second = zip(self._concentrations, self._concentrations[::-1], *further, strict=True)
        return term(*first) + term(*second)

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

    def peak(self, increment: Increment) -> Array:
        return increment[0] / self.data_size(increment)

    def starting_points(self, increment: Increment) -> Self:
        totals = jnp.array([part.sum() for part in increment])
        alpha, beta = self._around(totals, self.data_size(increment)).T
        return self.unchecked(alpha=alpha, beta=beta)

    def compress(self, increment: Increment, weights: Any) -> Tally:
        return Tally.of(*increment, self.data_size(increment), weights=weights)

    def total_change(self, compressed: Tally) -> Array:
        return self._as_dirichlet().total_change(compressed)

    def data_size(self, increment: Increment) -> Array:
        successes, failures = increment
        return successes + failures


@jit
def _matching(lower: Array, upper: Array, tail: Array) -> tuple[Array, Array]:
    """For each size ab / (a + b), the mean follows from the tail at the end nearer to ½."""
    low, high = log_ratio(lower, 1 - lower), log_ratio(upper, 1 - upper)
    from_above, score = low + high < 0, -ndtri(tail)
    end, sign = jnp.where(from_above, high, low), jnp.where(from_above, 1.0, -1.0)

    other_end, info = jnp.where(from_above, low, high), jnp.finfo(tail.dtype)

    def shaped(size: Array, logit: Array) -> LogF:
        return LogF(size * (1 + jnp.exp(logit)), size * (1 + jnp.exp(-logit)))

    def placed(size: Array) -> Array:
        def miss(logit: Array) -> Array:
            log_tail = shaped(size, logit).tails(end - logit).log_probability(from_above)
            return sign * (log_tail - log_ratio(tail, 1.0)) * inverse_sqrt(1 + size) / (score + 0.5)

        limit = 0.4 * math.log(info.max)
        return find_root(miss, (low + high) / 2, (-limit, limit), info.eps**0.8)

    # By the other tail, as a U shape's quantiles are ill-conditioned where its density is flat.
    def excess(size: Array) -> Array:
        logit = placed(size)
        beyond = shaped(size, logit).tails(other_end - logit).probability(~from_above)
        return (1 - ndtri(jnp.clip(beyond, info.tiny, 1 - info.epsneg)) / score) / 2

    size = concentration_where(excess, high - low, tail)
    standard = shaped(size, placed(size))
    return standard.a, standard.b
