"""The Wishart and inverse Wishart families, over a precision or covariance matrix.

The formulas use Bartlett's decomposition: with R the root of the rate, R·Λ·Rᵀ = TᵀT for a
triangular T whose entries are independent, χ² when squared on the diagonal and normal above it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core import charts
from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import POSITIVE, checked, demanded, pad_axes, spoil
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.base import Family, typical_size
from bayesjax.families.gamma import Gamma
from bayesjax.families.inverse_gamma import InverseGamma
from bayesjax.families.reciprocal import ReciprocalFamily
from bayesjax.special import (
    LOG_TWO_PI,
    digamma_minus_log,
    fenced,
    log_ratio,
    log_rising,
    map_batch,
    matrices,
    over_positive,
)
from bayesjax.special.definite import DEFINITE, checked_matrix, examined
from bayesjax.special.elimination import determinant_growth
from bayesjax.special.matrices import diagonal, gram, inverse_of_root, root_of
from bayesjax.special.random import normal


class Scatter(NamedTuple):
    """For the likelihood |Λ|^(count / 2) · exp(−tr(Λ·S) / 2), S = m2 + weight · gap · gapᵀ."""

    count: Array  # type: ignore[assignment]
    m2: Array
    gap: Array
    weight: Array

    @property
    def total(self) -> Array:
        return self.m2 + self.weight[..., None, None] * matrices.outer(self.gap, self.gap)


def checked_df(df: Data, size: int) -> Array:
    """Degrees of freedom for matrices of this size."""
    df = checked("df", df, POSITIVE)
    reason = "With fewer degrees of freedom the belief is improper."
    return demanded(df > size - 1, "df", df, f"above {size - 1} in {size} dimensions", reason)


class Wishart(Family):
    """p(Λ) ∝ |Λ|^((df − d − 1) / 2) · exp(−tr(rate · Λ) / 2), for d-by-d precision matrices.

    Give either `scale`, which makes the mean df · scale, or its inverse `rate`. Tails and
    intervals describe each diagonal entry. The mode is NaN where df is below d + 1.

    Examples:
        >>> print(Wishart(4.0, [[1.0, 0.0], [0.0, 0.25]]).mean.diagonal())
        [4. 1.]
    """

    df: Array = field(POSITIVE)
    rate: Array = field(DEFINITE, event_ndim=2)

    def __init__(self, df: Data, scale: Data = None, *, rate: Data = None) -> None:
        if (scale is None) == (rate is None):
            raise TypeError("Give either scale or its inverse, rate=.")
        rate = (
            matrices.inverse(checked_matrix("scale", scale))
            if rate is None
            else checked_matrix("rate", rate)
        )
        self._assign(df=checked_df(df, rate.shape[-1]), rate=rate)

    @property
    def event_shape(self) -> Shape:
        return self.rate.shape[-2:]

    @property
    def strength(self) -> Array:
        return self.df * self._size / 2

    @property
    @jit
    def scale(self) -> Array:
        """The inverse of `rate`."""
        return matrices.inverse(self.rate)

    @property
    @jit
    def mean(self) -> Array:
        return self.df[..., None, None] * self.scale

    @property
    @jit
    def variance(self) -> Array:
        spread = diagonal(self.scale)
        return self.df[..., None, None] * (self.scale**2 + matrices.outer(spread, spread))

    @property
    @jit
    def mode(self) -> Array:
        excess = self.df - self._size - 1
        return spoil(excess[..., None, None] * self.scale, excess < 0)

    @jit
    def entropy(self) -> Array:
        squares, size = self._squares(), self._size
        stretch = self._by_pivot(size - 1 - jnp.arange(size)) / 2 * self._mean_log_squares()
        normals = size * (size - 1) / 4 * (LOG_TWO_PI + 1)
        return (squares.entropy() + stretch).sum(-1) + normals - (size + 1) * self._log_root()

    @jit
    def log_normalizer(self) -> Array:
        normals = self._size * (self._size - 1) / 4 * LOG_TWO_PI
        return self._squares().log_normalizer().sum(-1) + normals - self.df * self._log_root()

    def is_valid(self) -> Array:
        return super().is_valid() & (self.df > self._size - 1)

    def chart(self, name: str) -> charts.Chart | None:
        return charts.between(self._size - 1, math.inf) if name == "df" else super().chart(name)

    @property
    def _size(self) -> int:
        return self.rate.shape[-1]

    def _by_pivot(self, values: Array | float) -> Array:
        return jnp.broadcast_to(values, self.rate.shape[:-1])

    def _log_root(self) -> Array:
        return matrices.log_determinant_of_root(root_of(self.rate))

    def _squares(self) -> Gamma:
        """The squares of T's diagonal."""
        halves = (self.df[..., None] - self._by_pivot(jnp.arange(self._size))) / 2
        return Gamma.unchecked(concentration=halves, rate=self._by_pivot(0.5))

    def _mean_log_squares(self) -> Array:
        halves = self._squares().concentration
        return digamma_minus_log(halves) + log_ratio(halves, 0.5)

    def _marginals(self) -> Gamma:
        halves = self._by_pivot(self.df[..., None] / 2)
        return Gamma.unchecked(concentration=halves, rate=0.5 / diagonal(self.scale))

    def _bartlett(self, key: Array) -> Array:
        first, second = jax.random.split(key)
        lengths = jnp.exp(self._squares()._sample_log(first) / 2)
        identity = jnp.broadcast_to(jnp.eye(self._size), self.rate.shape)
        return jnp.triu(normal(second, self.rate.shape), 1) + lengths[..., None] * identity

    def _sample(self, key: Array) -> Array:
        return gram(self._bartlett(key) @ inverse_of_root(root_of(self.rate)).mT)

    def _log_prob(self, value: Array) -> Array:
        return on_definite(
            lambda value: self._log_prob_at_root(root_of(value[..., ::-1, ::-1])[..., ::-1, ::-1]),
            value,
        )

    def _log_prob_at_root(self, lower: Array) -> Array:
        """At Λ = LᵀL, for a lower-triangular L. T's entries then come in reverse order."""
        root, size = root_of(self.rate), self._size
        triangle = lower @ root.mT
        squares = diagonal(triangle)[..., ::-1] ** 2
        stretch = self._by_pivot(size - 1 - jnp.arange(size)) / 2 * jnp.log(squares)
        normals = (
            (jnp.tril(triangle, -1) ** 2).sum((-2, -1)) + size * (size - 1) / 2 * LOG_TWO_PI
        ) / 2
        pivots = (self._squares()._log_prob(squares) - stretch).sum(-1)
        return pivots - normals + (size + 1) * matrices.log_determinant_of_root(root)

    def _kl_divergence(self, other: Self) -> Array:
        relative = root_of(other.rate) @ inverse_of_root(root_of(self.rate))
        ratios = diagonal(relative) ** 2
        pivots = self._squares()._kl_divergence(other._squares()._replace(rate=ratios / 2))
        stretch = self._by_pivot(jnp.arange(self._size)) / 2 * (ratios - 1 - jnp.log(ratios))
        return (pivots + stretch).sum(-1) + self.df / 2 * (jnp.triu(relative, 1) ** 2).sum((-2, -1))

    def absorb(self, increment: Scatter) -> Self:
        return self.unchecked(df=self.df + increment.count, rate=self.rate + increment.total)

    def log_normalizer_change(self, increment: Scatter) -> Array:
        def change(belief: Wishart, increment: Scatter) -> Array:
            half, size = increment.count / 2, belief._size
            log_pivots, growth = determinant_growth(belief.rate, *increment[1:])
            halves = belief._squares().concentration.T
            unit = jax.lax.stop_gradient(belief.df / 2 + half)
            rising = fenced(log_rising(halves, half[None], unit[None])).sum(0)
            value = rising + half * (size * log_ratio(unit, 0.5) - log_pivots)
            return jnp.where(half == 0, 0.0, value - (belief.df / 2 + half) * growth)

        return map_batch(
            change, increment.count.ndim, self, increment, cost=self._size**2, closed=True
        )

    def peak(self, increment: Scatter) -> Array:
        return matrices.inverse(covariance_of(increment))

    def starting_points(self, increment: Scatter) -> Self:
        pooled = increment.total.sum(0) / increment.count.sum()
        # A ridge keeps the start definite when the data are not.
        pooled += jnp.diag(jnp.where(diagonal(pooled) > 0, 1e-6 * diagonal(pooled), 1))
        df = self._size + jnp.array(
            [1, 2 * typical_size(increment.count), 100 * typical_size(increment.count)]
        )
        return self.unchecked(df=df, rate=df[:, None, None] * pooled[None])

    def data_size(self, increment: Scatter) -> Array:
        return increment.count * self._size / 2


class InverseWishart(ReciprocalFamily):
    """p(Σ) ∝ |Σ|^−(df + d + 1)/2 · exp(−tr(scale · Σ⁻¹) / 2), for d-by-d covariance matrices.

    Tails and intervals describe each variance on the diagonal. Where df is at most d + 1 the mean
    is ∞ on the diagonal and NaN off it, and where df is at most d + 3 the variance is ∞.

    Examples:
        >>> print(InverseWishart(5.0, [[4.0, 1.0], [1.0, 2.0]]).mean[0])
        [2.  0.5]
    """

    df: Array = field(POSITIVE)
    scale: Array = field(DEFINITE, event_ndim=2)

    inverse = Wishart

    def __init__(self, df: Data, scale: Data) -> None:
        scale = checked_matrix("scale", scale)
        self._assign(df=checked_df(df, scale.shape[-1]), scale=scale)

    @property
    def event_shape(self) -> Shape:
        return self.scale.shape[-2:]

    @property
    @jit
    def mean(self) -> Array:
        off_diagonal = jnp.broadcast_to(~jnp.eye(self.event_shape[0], dtype=bool), self.scale.shape)
        mean = over_positive(self.scale, self._spare - 1)
        return jnp.where(off_diagonal & (self._spare <= 1), jnp.nan, mean)

    @property
    @jit
    def variance(self) -> Array:
        k, spread = self._spare, diagonal(self.scale)
        top = (k + 1) * self.scale**2 + (k - 1) * matrices.outer(spread, spread)
        return over_positive(top, jnp.where(k > 3, k * (k - 1) ** 2 * (k - 3), 0))

    @property
    @jit
    def mode(self) -> Array:
        return self.scale / (self.df[..., None, None] + self.event_shape[0] + 1)

    @jit
    def entropy(self) -> Array:
        return self._reciprocal.entropy() + (self.event_shape[0] + 1) * self._mean_log_determinant

    def is_valid(self) -> Array:
        return self._reciprocal.is_valid()

    @property
    def _spare(self) -> Array:
        return pad_axes(self.df - self.event_shape[0], self.scale.ndim)

    @property
    def _mean_log_determinant(self) -> Array:
        return 2 * self._reciprocal._log_root() - self._reciprocal._mean_log_squares().sum(-1)

    def _marginals(self) -> InverseGamma:
        concentration, scale = jnp.broadcast_arrays(self._spare[..., 0] + 1, diagonal(self.scale))
        return InverseGamma.unchecked(concentration=concentration / 2, scale=scale / 2)

    def _sample_factor(self, key: Array) -> Array:
        """F, with FᵀF a draw."""
        return inverse_of_root(self._reciprocal._bartlett(key)).mT @ root_of(self.scale)

    def _sample(self, key: Array) -> Array:
        return gram(self._sample_factor(key))

    def _log_prob(self, value: Array) -> Array:
        def density(value: Array) -> Array:
            root = root_of(value)
            jacobian = 2 * (self.event_shape[0] + 1) * matrices.log_determinant_of_root(root)
            return self._reciprocal._log_prob_at_root(inverse_of_root(root).mT) - jacobian

        return on_definite(density, value)

    def peak(self, increment: Scatter) -> Array:
        return covariance_of(increment)


def covariance_of(increment: Scatter) -> Array:
    """The mean scatter; NaN for an empty group."""
    return increment.total / increment.count[..., None, None]


def on_definite(log_density: Callable[[Array], Array], matrix: Array) -> Array:
    """`log_density` of a symmetric, positive-definite matrix, and −∞ for any other."""
    _, symmetric, definite = examined(matrix)
    inside = symmetric & definite
    identity = jnp.broadcast_to(jnp.eye(matrix.shape[-1]), matrix.shape)
    density = log_density(jnp.where(inside[..., None, None], matrix, identity))
    return spoil(jnp.where(inside, density, -jnp.inf), jnp.isnan(matrix).any((-2, -1)))
