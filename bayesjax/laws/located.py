"""Symmetric distributions with a location and a scale."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import POSITIVE, REAL, SCALE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.laws.continuous import Continuous
from bayesjax.special import (
    LOG_TWO_PI,
    AsinhT,
    log_growth,
    log_ratio,
    log_rising,
    over_positive,
    within_exp_range,
)


class Located(Continuous):
    """The distribution of loc + scale · score. The offset is the score unless a subclass says."""

    loc: Array
    scale: Array

    def _score(self, offset: Array) -> Array:
        return offset

    def _of_score(self, score: Array) -> Array:
        return score

    def _stretched(self, offset: Array, factor: Any, shift: Any) -> Array:
        """The offset whose score is factor · score + shift."""
        return factor * offset + shift

    def _value(self, offset: Array) -> Array:
        return self.loc + self.scale * self._score(offset)

    def _offset(self, value: Array) -> Array:
        return self._of_score((value - self.loc) / self.scale)

    def _log_slope(self, offset: Array) -> Array:
        return jnp.log(self.scale)

    def _rebased(self, offset: Array, source: Self) -> Array:
        shift = (source.loc - self.loc) / self.scale
        return self._stretched(offset, source.scale / self.scale, shift)

    def _lifted(self, offset: Array, source: Self, gain: Any, shift: Any) -> Array:
        gain = jnp.where(source._value(offset) < 0, -gain, gain)
        # Near 0, 1 + gain would round the gain away. Near −1 it is exact, and the sum would cancel.
        small = (source.loc - self.loc) + (gain * source.loc + shift)
        gap = jnp.where(abs(gain) < 0.5, small, (1 + gain) * source.loc - self.loc + shift)
        return self._stretched(offset, (1 + gain) * (source.scale / self.scale), gap / self.scale)

    def interval(self, mass: Data = 0.95) -> tuple[Any, Any]:
        """(lower, upper), with half of the remaining probability on each side."""
        return self.hdi(mass)

    def _quantile(self, p: Array, upper: Array) -> Array:
        return self._at_score(self._score_beyond(p, upper))

    def _hdi(self, mass: Array) -> tuple[Array, Array]:
        score = self._score_beyond((1 - mass) / 2, jnp.asarray(True))
        return self._at_score(-score), self._at_score(score)

    def _score_beyond(self, p: Array, upper: Array) -> Array:
        """A batch of normals shares its scores, so it finds each only once."""
        unit = self._replace(loc=jnp.zeros(()), scale=jnp.ones(()))
        return Continuous._quantile(unit, p, upper)

    def _at_score(self, score: Array) -> Array:
        loc, scale, score = jnp.broadcast_arrays(self.loc, self.scale, score)
        finite = ~jnp.isinf(score)
        return jnp.where(finite, loc + scale * jnp.where(finite, score, 0), score)


class StudentT(Located):
    """p(x) ∝ (1 + ((x − loc) / scale)² / df)^−(df + 1)/2: a normal whose variance is uncertain.

    The mean and variance are NaN where df is at most 1. The variance is ∞ up to df = 2.

    Examples:
        >>> print(f"{StudentT(df=10.0, loc=0.0, scale=1.0).quantile(0.975):.6f}")
        2.228139
    """

    df: Array = field(POSITIVE)
    loc: Array = field(REAL)
    scale: Array = field(SCALE)

    def __init__(self, df: Data, loc: Data, scale: Data) -> None:
        self._assign(df=df, loc=loc, scale=scale)

    @property
    @jit
    def mean(self) -> Array:
        return jnp.where(self.df > 1, self.loc, jnp.nan)

    @property
    @jit
    def variance(self) -> Array:
        return jnp.where(self.df > 1, over_positive(self.scale**2 * self.df, self.df - 2), jnp.nan)

    @property
    def _standard(self) -> AsinhT:
        return AsinhT(self.df)

    def _log_prob(self, value: Array) -> Array:
        infinite, half = jnp.isinf(value), self.df / 2
        score = abs((jnp.where(infinite, self.loc, value) - self.loc) / self.scale)
        # Past this, the square could overflow, and the density falls as a power.
        near = jnp.minimum(score, float(jnp.finfo(score.dtype).max) ** 0.45)
        beyond = log_ratio(jnp.where(score > near, score, 1), jnp.where(score > near, near, 1))
        fall = log_growth(self.df, near**2) + 2 * beyond
        peak = log_rising(half, 0.5, half) - LOG_TWO_PI / 2 - log_ratio(self.scale, 1.0)
        return jnp.where(infinite, -jnp.inf, peak - (half + 0.5) * fall)

    def _score(self, offset: Array) -> Array:
        return jnp.sinh(offset)

    def _of_score(self, score: Array) -> Array:
        return jnp.arcsinh(score)

    def _stretched(self, offset: Array, factor: Any, shift: Any) -> Array:
        # Far out, a score is an exponential, and offsets simply add.
        bounded = within_exp_range(offset)
        moved = jnp.arcsinh(factor * jnp.sinh(bounded) + shift)
        return moved + jnp.sign(factor) * (offset - bounded)

    def _log_slope(self, offset: Array) -> Array:
        return jnp.logaddexp(offset, -offset) + jnp.log(self.scale / 2)
