"""The inverse gamma family, over a variance."""

from typing import Self

from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import POSITIVE
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families.elicitation import known, known_interval
from bayesjax.families.gamma import Gamma, Increment
from bayesjax.families.reciprocal import ReciprocalFamily
from bayesjax.laws import Positive
from bayesjax.special import LogInverseGamma, digamma_minus_log, log_ratio, over_positive


class InverseGamma(ReciprocalFamily, Positive):
    """p(θ) ∝ θ^−(concentration + 1) · exp(−scale / θ). The increment is that of 1 / θ, a `Gamma`.

    The mean is ∞ where the concentration is at most 1, and the variance where it is at most 2.

    Examples:
        >>> print(InverseGamma(3.0, 8.0).mean)
        4.0
    """

    concentration: Array = field(POSITIVE)
    scale: Array = field(POSITIVE)

    inverse = Gamma

    def __init__(self, concentration: Data, scale: Data) -> None:
        self._assign(concentration=concentration, scale=scale)

    @classmethod
    def from_scaled_inverse_chi_squared(cls, df: Data, variance: Data) -> Self:
        """The belief θ = df · variance / χ²(df), which is worth `df` rows of that variance."""
        df, variance = known(df=(df, POSITIVE), variance=(variance, POSITIVE))
        return cls(df / 2, df * variance / 2)

    @classmethod
    def from_interval(cls, lower: Data, upper: Data, mass: Data = 0.95) -> Self:
        """The belief whose central `interval(mass)` is (lower, upper)."""
        lower, upper, _ = known_interval(lower, upper, mass, POSITIVE)
        return cls(*vars(Gamma.from_interval(1 / upper, 1 / lower, mass)).values())

    @property
    @jit
    def mean(self) -> Array:
        return over_positive(self.scale, self.concentration - 1)

    @property
    @jit
    def variance(self) -> Array:
        return over_positive(self.mean**2, self.concentration - 2)

    @property
    @jit
    def mode(self) -> Array:
        return self.scale / (self.concentration + 1)

    @jit
    def entropy(self) -> Array:
        return self._reciprocal.entropy() + 2 * self._mean_log

    @property
    def _mean_log(self) -> Array:
        return log_ratio(self.scale, self.concentration) - digamma_minus_log(self.concentration)

    @property
    def _unit(self) -> tuple[Array, Array]:
        return self.scale, self.concentration

    @property
    def _standard(self) -> LogInverseGamma:
        return LogInverseGamma(self.concentration)

    def peak(self, increment: Increment) -> Array:
        return 1 / self._reciprocal.peak(increment)
