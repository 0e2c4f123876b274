"""The offsets of beliefs about a location."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri

from bayesjax.special.gamma import LOG_TWO_PI, log_rising
from bayesjax.special.incomplete import mills_ratio
from bayesjax.special.logarithm import exp_minus_one, log_growth, log_ratio
from bayesjax.special.random import normal
from bayesjax.special.standard.base import Standard, Tails
from bayesjax.special.standard.log_f import LogF, LogGamma


class Gaussian(Standard):
    """The standard normal distribution."""

    def _tails(self, offset: Array) -> Tails:
        sign = jnp.where(offset < 0, 1.0, -1.0)
        return Tails(-(offset * offset + LOG_TWO_PI) / 2, sign * mills_ratio(-sign * offset))

    def _inverse(self, p: Array, upper: Array) -> Array:
        return jnp.where(upper, -1.0, 1.0) * ndtri(p)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return normal(key, shape)


class AsinhT(Standard):
    """asinh(T), for T ~ Student t. Its tails decay exponentially, and log T² is LogF(½, df / 2)."""

    df: Array

    @property
    def width(self) -> Array:
        return jnp.sqrt(self.df / (1 + self.df))

    def _log_square(self) -> LogF:
        return LogF(jnp.asarray(0.5), self.df / 2)

    def _tails(self, offset: Array) -> Tails:
        sign = jnp.where(offset < 0, 1.0, -1.0)
        distance = -sign * offset
        fade = -exp_minus_one(-2 * distance)
        tanh = fade / (2 - fade)
        square = self._log_square()._tails(2 * (distance + log_ratio(fade, 2.0)))

        # log T² has no derivative at 0, so the middle is written out.
        t_squared = (fade / 2) ** 2 / (1 - fade)
        middle = log_rising(self.df / 2, 0.5, self.df / 2) - LOG_TWO_PI / 2
        middle += (log_growth(1.0, t_squared) - (self.df + 1) * log_growth(self.df, t_squared)) / 2
        log_density = jnp.where(distance < 1, middle, square.log_density - log_ratio(tanh, 1.0))
        linear = distance < jnp.finfo(offset.dtype).eps ** (1 / 3) * self.width
        inverse_density = jnp.exp(-log_density)
        ratio = inverse_density / 2 - jnp.where(linear, distance, square.ratio * tanh / 2)
        ratio = jnp.where(~linear & (square.ratio < 0), -square.ratio * tanh / 2, ratio)
        return Tails(log_density, sign * ratio)

    def _inverse(self, p: Array, upper: Array) -> Array:
        beyond = jnp.where(p == 0.5, 0.5, 2 * p)
        log_square = self._log_square().inverse(beyond, True)
        return _asinh_of_product(jnp.sign(0.5 - p) * jnp.where(upper, 1, -1), log_square / 2)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        first, second = jax.random.split(key)
        log_precision = LogGamma(self.df / 2).draw(first, shape)
        return _asinh_of_product(normal(second, shape), -log_precision / 2)


def _asinh_of_product(factor: Array, exponent: Array) -> Array:
    """asinh(factor · exp(exponent)). Far from 0, asinh is a logarithm."""
    near = jnp.minimum(exponent, 40)
    return jnp.arcsinh(factor * jnp.exp(near)) + jnp.sign(factor) * (exponent - near)
