"""The Normal family, over a mean."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtri

from bayesjax._core.arrays import Data
from bayesjax._core.checks import POSITIVE, REAL, SCALE, checked, spoil
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.base import Family
from bayesjax.families.elicitation import known, known_interval
from bayesjax.laws import Located
from bayesjax.special import LOG_TWO_PI, Gaussian, inverse_sqrt, log_growth, log_ratio
from bayesjax.statistics import Moments, Nodes


class Normal(Family, Located):
    """p(θ) ∝ exp(−(θ − loc)² / (2·scale²)).

    The increment is `Moments` whose count is a precision, for the likelihood
    exp(−count · (θ − mean)² / 2). Centring it moves count · mean² / 2 out of log ν and into the
    change of Ω, where it cancels in the algebra instead of in floating point.

    Examples:
        >>> belief = Normal(1.0, 2.0)
        >>> print(belief.mean, belief.variance)
        1.0 4.0
    """

    loc: Array = field(REAL)
    scale: Array = field(SCALE)

    def __init__(self, loc: Data, scale: Data) -> None:
        self._assign(loc=loc, scale=scale)

    @classmethod
    def from_mean(cls, mean: Data, strength: Data, scale: Data) -> Self:
        """The belief with this mean that is worth `strength` rows of standard deviation `scale`."""
        mean, strength, scale = known(
            mean=(mean, REAL), strength=(strength, POSITIVE), scale=(scale, SCALE)
        )
        return cls(mean, scale / jnp.sqrt(strength))

    @classmethod
    def from_interval(cls, lower: Data, upper: Data, mass: Data = 0.95) -> Self:
        """The belief whose central `interval(mass)` is (lower, upper)."""
        lower, upper, tail = known_interval(lower, upper, mass, REAL)
        return cls((lower + upper) / 2, (lower - upper) / (2 * ndtri(tail)))

    @classmethod
    def from_canonical(cls, strength: Data, moments: Data, scale: Data) -> Self:
        """From (λ₀, λ₁), for data of standard deviation `scale` and θ = mean / scale²."""
        return cls.from_mean(moments, strength, scale)

    def to_canonical(self, scale: Data) -> tuple[Array, Array]:
        """The (λ₀, λ₁) of `from_canonical`."""
        return jnp.square(checked("scale", scale, SCALE) / self.scale), self.loc

    @property
    def mean(self) -> Array:
        return self.loc

    @property
    def variance(self) -> Array:
        return jnp.square(self.scale)

    @property
    def mode(self) -> Array:
        return self.loc

    @jit
    def entropy(self) -> Array:
        return jnp.log(self.scale) + (LOG_TWO_PI + 1) / 2

    @jit
    def log_normalizer(self) -> Array:
        return -self._log_prob(jnp.zeros_like(self.loc))

    @property
    def _standard(self) -> Gaussian:
        return Gaussian()

    def _log_prob(self, value: Array) -> Array:
        return -(jnp.square((value - self.loc) / self.scale) + LOG_TWO_PI) / 2 - jnp.log(self.scale)

    def _kl_divergence(self, other: Self) -> Array:
        shift = (self.loc - other.loc) / other.scale
        stretch = (self.scale - other.scale) / other.scale
        return (shift**2 + stretch**2) / 2 + (stretch - log_ratio(self.scale, other.scale))

    def absorb(self, increment: Moments) -> Self:
        relative = increment._replace(count=increment.count * self.scale * self.scale)
        loc, _ = relative.pooled_with(jnp.ones_like(self.loc), self.loc)
        scale = self.scale * inverse_sqrt(1 + relative.count)
        return self.unchecked(loc=loc, scale=spoil(scale, relative.count == jnp.inf))

    def log_normalizer_change(self, increment: Moments) -> Array:
        relative = increment.count * self.scale * self.scale
        gap = increment.distance_from(self.loc)
        return -(log_growth(1.0, relative) + increment.count * gap * gap / (1 + relative)) / 2

    def peak(self, increment: Moments) -> Array:
        return increment.mean

    def starting_points(self, increment: Moments) -> Self:
        loc, between = spread_of_groups(increment)
        noise = self.data_size(increment).sum() / increment.count.sum()
        variance = jnp.array([between + noise, noise / 4, 0.01 / increment.count.max()])
        return self.unchecked(loc=jnp.full(3, loc), scale=jnp.sqrt(variance))

    @property
    def compresses(self) -> bool:
        return True

    def compress(self, increment: Moments, weights: Any) -> tuple[Nodes, np.ndarray]:
        """Sums of the powers of each mean's distance from a common origin, by precision."""
        count, centre, offset = map(
            np.asarray, (increment.count, increment.centre, increment.offset)
        )
        pull = count if weights is None else count * np.asarray(weights)
        anchor = centre[pull.argmax()]
        gap = centre - anchor
        origin = anchor + (pull @ gap) / (pull.sum() or 1)
        gap -= origin - anchor
        gap += offset
        return Nodes.of(count, gap, np.square(gap), weights=weights), np.array([origin])

    def total_change(self, compressed: tuple[Nodes, Array]) -> Array:
        (precision, groups, (gaps, squares)), origin = compressed
        relative, shift = precision * self.scale * self.scale, self.loc - origin[0]
        distances = squares - shift * (2 * gaps - shift * groups)
        return (
            -(groups * log_growth(1.0, relative) + precision * distances / (1 + relative)).sum() / 2
        )

    def data_size(self, increment: Moments) -> Array:
        return jnp.sign(increment.count)


def spread_of_groups(moments: Moments) -> tuple[Array, Array]:
    """The pooled mean, and the mean squared distance of the non-empty groups' means from it."""
    loc = (moments.count @ moments.centre) / moments.count.sum()
    return loc, jnp.mean(moments.distance_from(loc) ** 2, where=moments.count > 0)
