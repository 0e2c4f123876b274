"""The conjugate priors of four likelihoods, whose Ω has no closed form."""

import math
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from bayesjax.families import Beta, Gamma, VonMises
from bayesjax.general.prior import ConjugatePrior
from bayesjax.special import (
    LOG_TWO_PI,
    log_gamma_remainder,
    log_growth,
    log_ratio,
    log_scaled_i0,
    side_by_side,
)

_POSITIVE = (0, math.inf)
_REAL = (-math.inf, math.inf)


def _log(x: Array) -> Array:
    return jnp.where(x > 0, log_ratio(x, 1.0), jnp.nan)


class GammaShapeConjugate(ConjugatePrior):
    """The belief about the shape θ of gamma data with a known `rate=`. φ(x) is log(rate · x)."""

    domain = support = _POSITIVE
    columns: ClassVar = {"rate": _POSITIVE}

    @staticmethod
    def features(x: Array, rate: Array) -> Array:
        return _log(x) + _log(rate)

    @staticmethod
    def log_base(x: Array, rate: Array) -> Array:
        return -rate * x - _log(x)

    @staticmethod
    def log_partition(theta: Array) -> Array:
        return Gamma.unchecked(concentration=theta, rate=1.0).log_normalizer()

    @staticmethod
    def distribution(theta: Array, rate: Array) -> Gamma:
        return Gamma.unchecked(concentration=theta, rate=rate)


class GammaConjugate(ConjugatePrior):
    """The belief about θ = (shape, rate) of gamma data. φ(x) is (log x, −x)."""

    domain, support = (_POSITIVE, _POSITIVE), _POSITIVE
    finite_moments = 1

    @staticmethod
    def features(x: Array) -> Array:
        return side_by_side([_log(x), -x])

    @staticmethod
    def log_base(x: Array) -> Array:
        return -_log(x)

    @staticmethod
    def log_partition(theta: Array) -> Array:
        return GammaConjugate.distribution(theta).log_normalizer()

    @staticmethod
    def distribution(theta: Array) -> Gamma:
        return Gamma.unchecked(concentration=theta[0], rate=theta[1])


class BetaConjugate(ConjugatePrior):
    """The belief about θ = (alpha, beta) of data between 0 and 1. φ(x) is (log x, log(1 − x))."""

    domain, support = (_POSITIVE, _POSITIVE), (0, 1)

    @staticmethod
    def features(x: Array) -> Array:
        return side_by_side([_log(x), jnp.where(x < 1, log_growth(1.0, -x), jnp.nan)])

    @staticmethod
    def log_base(x: Array) -> Array:
        return -_log(x * (1 - x))

    @staticmethod
    def log_partition(theta: Array) -> Array:
        # Each formula is applied to a stack, as that is compiled only once.
        remainders = log_gamma_remainder(jnp.append(theta, theta[0] + theta[1]))
        parts = remainders[:2] - theta * log_growth(theta, theta[::-1])
        return parts[0] + parts[1] - remainders[2]

    @staticmethod
    def distribution(theta: Array) -> Beta:
        return Beta.unchecked(alpha=theta[0], beta=theta[1])


class VonMisesConjugate(ConjugatePrior):
    """The belief about the concentration θ of angles about a known `loc=`. φ(x) is cos(x − loc)."""

    domain = _POSITIVE
    columns: ClassVar = {"loc": _REAL}

    @staticmethod
    def features(x: Array, loc: Array) -> Array:
        return jnp.cos(x - loc)

    @staticmethod
    def log_base(x: Array, loc: Array) -> float:
        return -LOG_TWO_PI

    @staticmethod
    def log_partition(theta: Array) -> Array:
        return theta + log_scaled_i0(theta)

    @staticmethod
    def distribution(theta: Array, loc: Array) -> VonMises:
        return VonMises.unchecked(loc=loc, concentration=theta)

    @classmethod
    def _predictive_bounds(cls, loc: Array) -> tuple[Array, Array]:
        return loc - math.pi, loc + math.pi
