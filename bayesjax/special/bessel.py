"""What the von Mises distribution needs of Bessel's I₀ and I₁, for x ≥ 0."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import i0e, i1e

from bayesjax.special.arithmetic import polynomial
from bayesjax.special.logarithm import log_ratio

_SMALL, _LARGE = 0.01, 100.0
_NEAR_ZERO = (1, -1 / 2, 0, 1 / 16, 0, -1 / 96, 0, 11 / 6144)
_FAR_OUT = (0, 1 / 2, 1 / 8, 1 / 8, 25 / 128, 13 / 32, 1073 / 1024, 103 / 32, 375733 / 32768)


def circular_variance(x: Array) -> Array:
    """1 − I₁(x) / I₀(x). Series keep its digits far out, and its derivatives at 0."""
    small, large = x < _SMALL, x > _LARGE
    between = jnp.where(small | large, 1.0, x)
    near = polynomial(_NEAR_ZERO, jnp.where(small, x, 0.0))
    far = polynomial(_FAR_OUT, 1 / jnp.where(large, x, _LARGE))
    return jnp.where(small, near, jnp.where(large, far, 1 - i1e(between) / i0e(between)))


@jax.custom_jvp
def log_scaled_i0(x: Array) -> Array:
    """log I₀(x) − x."""
    return log_ratio(i0e(x), 1.0) + 0 * x


log_scaled_i0.defjvps(lambda tangent, _, x: -tangent * circular_variance(x))
