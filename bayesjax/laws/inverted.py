"""Quantiles, and the derivatives of draws, for a distribution known by its tails."""

import abc
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

from bayesjax._core import charts
from bayesjax._core.precision import full_products
from bayesjax.laws.base import Law
from bayesjax.special import find_root


class Inverted(Law):
    """A scalar distribution whose quantiles are roots of its tails."""

    @abc.abstractmethod
    def _centre_and_spread(self) -> tuple[Array, Array]:
        """A central value inside the support, and roughly a standard deviation."""

    @property
    def _search_chart(self) -> charts.Chart:
        """The scale of the search, which opens out bounds that are plain numbers."""
        fixed = all(isinstance(bound, int | float) for bound in self.bounds)
        return charts.between(*self.bounds) if fixed else charts.LINE

    def _quantile(self, p: Array, upper: Array) -> Array:
        law, p = self._beside(p)
        return law._value_beyond(p, upper)

    def _value_beyond(self, p: Array, upper: Array) -> Array:
        inside, info, chart = (p > 0) & (p < 1), jnp.finfo(p.dtype), self._search_chart
        side = upper != (p > 0.5)
        target = ndtri(jnp.where(inside, jnp.minimum(p, 1 - p), 0.5))
        sign = jnp.where(side, -1.0, 1.0)
        centre, spread = jnp.broadcast_arrays(*lax.stop_gradient(self)._centre_and_spread())
        origin, unit = jax.jvp(chart.free, (centre,), (spread,))
        unit = jnp.minimum(unit, 2) if chart is not charts.LINE else unit

        def miss(value: Array) -> Array:
            tail = jnp.clip(self._tail(value, side), info.tiny, 1 - info.eps)
            return sign * (ndtri(tail) - target)

        # Nearly linear for a normal distribution, yet a heavy tail is a few steps away.
        def straighten(value: Array) -> Array:
            score = (jnp.nan_to_num(chart.free(value), posinf=800, neginf=-800) - origin) / unit
            return 4 * jnp.arcsinh(jnp.clip(score / 4, -info.max, info.max))

        def restore(score: Array) -> Array:
            return chart.bound(origin + 4 * unit * jnp.sinh(score / 4))

        (low, high), far = self.bounds, float(info.max) ** 0.97
        limits = lax.stop_gradient((jnp.maximum(low, -far), jnp.minimum(high, far)))
        start = restore(lax.stop_gradient(sign * target))
        start = jnp.clip(start, (centre + 9 * limits[0]) / 10, (centre + 9 * limits[1]) / 10)
        start = jnp.broadcast_to(start, jnp.broadcast_shapes(self.batch_shape, p.shape))
        value = find_root(miss, start, limits, info.eps**0.55, (straighten, restore))
        value = jnp.where(abs(value) > far / 2, jnp.sign(value) * jnp.inf, value)
        value = jnp.where(abs(value) < float(info.tiny) ** 0.99, 0.0, value)
        return jnp.where(inside, value, jnp.where(side, high, low))


@jax.custom_jvp
def keeping_rank(law: Law, draw: Array) -> Array:
    """`draw`, with the derivative that the quantile has there. The law has the draws' shape."""
    return draw


@keeping_rank.defjvp
@full_products()
def _(primals: tuple[Any, Array], tangents: tuple[Any, Array]) -> tuple[Array, Array]:
    law, draw = primals[0], keeping_rank(*primals)
    # A draw that has rounded onto an end of the support, or all but underflowed, stays there.
    at = jnp.where(abs(draw) < float(jnp.finfo(draw.dtype).tiny) ** 0.9, 0.0, draw)
    upper = jnp.asarray(False)
    density = jax.jvp(lambda x: law._tail(x, upper), (at,), (jnp.ones_like(at),))[1]
    change = jax.jvp(lambda moved: moved._tail(at, upper), (law,), (tangents[0],))[1]
    return draw, -change / jnp.where(density == 0, jnp.inf, density)
