"""Logarithms of gamma variables and of their ratios: the offsets of Gamma and Beta beliefs."""

import abc
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

from bayesjax.special.arithmetic import inverse_sqrt
from bayesjax.special.gamma import log_gamma_remainder
from bayesjax.special.incomplete import Point, tail_ratio
from bayesjax.special.logarithm import exp_minus_one, log_growth, log_ratio, log_shortfall
from bayesjax.special.random import log_gamma_ratio
from bayesjax.special.standard.base import Standard, Tails, reparameterised

_MAX_STEPS = 30


class _LogConcave(Standard):
    """The tails and quantiles of a distribution that `tail_ratio` covers."""

    @abc.abstractmethod
    def _centre(self) -> Point: ...

    @abc.abstractmethod
    def _point(self, offset: Array) -> Point: ...

    @abc.abstractmethod
    def _log_peak(self) -> Array:
        """The log density at 0."""

    @abc.abstractmethod
    def _bounds(self, log_cdf: Array, log_sf: Array, log_peak: Array) -> tuple[Any, Any]:
        """Where the asymptotes of the two log tails have these values. They enclose the answer."""

    @property
    def width(self) -> Array:
        return inverse_sqrt(1 + self._centre().size)

    def _tails(self, offset: Array) -> Tails:
        return _tails_at(self._point(offset), self._log_peak())

    def _start(self, p: Array, upper: Array) -> tuple[Array, Array, Array]:
        """A guess at the offset, and the bounds that enclose it."""
        log_p, log_rest, log_peak = log_ratio(p, 1.0), log_growth(1.0, -p), self._log_peak()
        log_tails = jnp.where(upper, log_rest, log_p), jnp.where(upper, log_p, log_rest)
        low, high = self._bounds(*log_tails, log_peak)
        guess = _guess(self._centre(), p, log_peak - log_p, jnp.where(upper, -1.0, 1.0))
        return jnp.clip(guess, low, high), low, high

    def rough_inverse(self, p: Array, upper: Array) -> Array:
        return self._start(p, upper)[0]

    def _inverse(self, p: Array, upper: Array) -> Array:
        sign, log_p, log_peak = jnp.where(upper, -1.0, 1.0), log_ratio(p, 1.0), self._log_peak()
        guess, low, high = self._start(p, upper)

        def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            offset, active, steps = state
            point = self._point(offset)
            step, unfinished = _step(point, _tails_at(point, log_peak), log_p, sign)
            offset = jnp.where(active, jnp.clip(offset + step, low, high), offset)
            return offset, active & unfinished, steps + 1

        offset, active, _ = lax.while_loop(
            lambda state: state[1].any() & (state[2] < _MAX_STEPS),
            improve,
            (guess, jnp.ones(guess.shape, bool), jnp.zeros((), int)),
        )
        return jnp.where(active, jnp.nan, offset)


class LogGamma(_LogConcave):
    """log(G / a), for G ~ Gamma(a, 1)."""

    a: Array

    def _centre(self) -> Point:
        return Point(0.0, 1.0, self.a)

    def _point(self, offset: Array) -> Point:
        offset = jnp.minimum(offset, math.log(jnp.finfo(offset.dtype).max) * 0.9)
        growth = exp_minus_one(offset)
        bend = 2 * log_shortfall(growth, offset)
        return Point(0.0, 1.0, self.a, jnp.exp(offset), 1.0, -growth, bend)

    def _log_peak(self) -> Array:
        return -log_gamma_remainder(self.a)

    def _bounds(self, log_cdf: Array, log_sf: Array, log_peak: Array) -> tuple[Array, float]:
        return (log_cdf - log_peak + log_ratio(self.a, 1.0)) / self.a - 1, jnp.inf

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return reparameterised(self, log_gamma_ratio(key, self.a))


class LogF(_LogConcave):
    """LogGamma(a) − LogGamma(b): the logit of a Beta(a, b) variable, less that of its mean."""

    a: Array
    b: Array

    def _centre(self) -> Point:
        inverse = 1 / (self.a + self.b)
        return Point(self.a * inverse, self.b * inverse, self.a * (self.b * inverse))

    def _point(self, offset: Array) -> Point:
        (p, q, size), below = self._centre()[:3], offset < 0
        falling = jnp.where(below, offset, -offset)
        odds_top = jnp.where(below, jnp.exp(falling), 1.0)
        odds_bottom = jnp.where(below, 1.0, jnp.exp(falling))
        total = p * odds_top + q * odds_bottom
        inverse, log_total = 1 / total, log_ratio(total, 1.0)
        gap = jnp.where(below, -inverse, inverse) * exp_minus_one(falling)
        bend = q * log_shortfall(-q * gap, jnp.where(below, falling, 0.0) - log_total)
        bend += p * log_shortfall(p * gap, jnp.where(below, 0.0, falling) - log_total)
        return Point(p, q, size, odds_top * inverse, odds_bottom * inverse, gap, 2 * bend)

    def _log_peak(self) -> Array:
        larger, smaller = jnp.maximum(self.a, self.b), jnp.minimum(self.a, self.b)
        excess = log_gamma_remainder(self.a + self.b) - log_gamma_remainder(larger)
        return excess - log_gamma_remainder(smaller)

    def _bounds(self, log_cdf: Array, log_sf: Array, log_peak: Array) -> tuple[Array, Array]:
        def lowest(a: Array, b: Array, log_tail: Array) -> Array:
            return (log_tail - log_peak + log_ratio(a, 1.0) - (a + b) * log_growth(b, a)) / a

        return lowest(self.a, self.b, log_cdf), -lowest(self.b, self.a, log_sf)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        first, second = jax.random.split(key)
        return LogGamma(self.a).draw(first, shape) - LogGamma(self.b).draw(second, shape)


class LogInverseGamma(Standard):
    """−LogGamma(a)."""

    a: Array

    @property
    def width(self) -> Array:
        return LogGamma(self.a).width

    def _tails(self, offset: Array) -> Tails:
        log_density, ratio = LogGamma(self.a)._tails(-offset)
        return Tails(log_density, -ratio)

    def rough_inverse(self, p: Array, upper: Array) -> Array:
        return -LogGamma(self.a).rough_inverse(p, ~upper)

    def _inverse(self, p: Array, upper: Array) -> Array:
        return -LogGamma(self.a)._inverse(p, ~upper)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return -LogGamma(self.a).draw(key, shape)


def _tails_at(point: Point, log_peak: Array) -> Tails:
    ratio, log_density = tail_ratio(point), log_peak - point.deviance
    # The fraction overflows only where the tail has long since underflowed.
    lost = ~(abs(ratio) > 0) & (log_density < -1000)
    return Tails(log_density, jnp.where(lost, jnp.sign(point.gap), ratio))


def _guess(centre: Point, p: Array, depth: Array, sign: Array) -> Array:
    """A first offset, for a tail of e^−depth times the peak density. ±∞ picks an asymptote.

    It is worked out for the upper tail, with the two parameters swapped for the lower.
    """
    share, inverse = jnp.where(sign > 0, centre.q, centre.p), 1 / centre.size
    # Paulson's approximation: the cube roots of both gamma variables are nearly normal.
    score, top, bottom = -ndtri(p), (1 - share) * inverse / 9, share * inverse / 9
    lead = (1 - bottom) ** 2 - score**2 * bottom
    spread = jnp.sqrt(top * lead + bottom * (1 - top) ** 2)
    change = ((1 - bottom) * (bottom - top) + score * (score * bottom + spread)) / lead
    smooth = (change > -1) & (lead > 0) & (centre.size > 0.2)

    # With a tiny concentration the density is flat, and then ends in a cliff.
    cliff = (share < 0.5) & (centre.size < 1) & (share < centre.size)
    growth = inverse * depth * (depth + 2.5) / (1.1 * depth + 4.5)
    log = log_growth(1.0, jnp.where(smooth, change, growth * (1 + growth * share)))
    rough = jnp.where(cliff, jnp.where(depth > 0, log, -jnp.inf), jnp.inf)
    return -sign * jnp.where(smooth, 3 * log, rough)


def _step(point: Point, tails: Tails, log_p: Array, sign: Array) -> tuple[Array, Array]:
    """A fourth-order step toward log tail = log p, and whether another is needed after it.

    It solves the model log tail = A + B·exp(rate · offset), which is exact far out in both kinds
    of tail, then corrects for the third derivative.
    """
    log_tail = tails.log_probability(sign < 0)
    miss, hazard = log_p - log_tail, sign * jnp.exp(tails.log_density - log_tail)
    newton, rate = miss / hazard, point.slope - hazard
    growth = jnp.maximum(rate * newton, -0.99)
    step = newton * (1 - growth * log_shortfall(growth, log_growth(1.0, growth)))
    curvature = point.size * point.rise * point.fall
    step *= 1 + jnp.clip((curvature + hazard * rate) * step * step / 6, -0.2, 0.2)
    eps = jnp.finfo(step.dtype).eps
    reach = abs(step) * (1 + abs(rate) + jnp.sqrt(curvature))
    # A tail that is a complement has an absolute rounding error.
    complement = tails.ratio * sign < 0
    noise = jnp.where(complement, (4 - tails.log_density) * jnp.exp(-log_p), -log_p)
    return step, (reach > 8 * eps**0.25) & (abs(miss) > 16 * eps * noise)
