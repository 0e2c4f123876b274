"""Finite mixtures of distributions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core import charts
from bayesjax._core.arrays import Shape
from bayesjax._core.checks import REAL, pad_axes
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.laws.base import Law
from bayesjax.laws.discrete import Discrete
from bayesjax.laws.inverted import Inverted
from bayesjax.special import softmax


class Mixed(Law):
    """One of `components`, whose last batch axis lists them, chosen by its weight."""

    log_weights: Array = field(REAL._replace(chart=charts.LOG_SIMPLEX), event_ndim=1)
    components: Any = field(event_ndim=1)

    @property
    @jit
    def weights(self) -> Array:
        """The probability of each component."""
        return softmax(self.log_weights)

    @property
    def event_shape(self) -> Shape:
        return self.components.event_shape

    @property
    def is_discrete(self) -> bool:
        return self.components.is_discrete

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.components._mixed_bounds(self.weights)

    @property
    def mean(self) -> Any:
        return self._moments()[0]

    @property
    def variance(self) -> Any:
        return self._moments()[1]

    @property
    @jit
    def covariance(self) -> Array:
        """The covariance matrix, for components that have one."""
        gaps = self.components.mean - self.mean[..., None, :]
        each = self.components.covariance + gaps[..., None] * gaps[..., None, :]
        return (self.weights[..., None, None] * each).sum(-3)

    @jit
    def _moments(self) -> tuple[Any, Any]:
        return self.components._mixed_moments(self.weights)

    def _lightest(self) -> Law:
        return self._replace(components=self.components._lightest())

    def _of_each(self, function: Callable[[Any], Any], axis: int = 0) -> Any:
        """`function` of each component, stacked on `axis`."""
        return jax.vmap(function, len(self.batch_shape), axis)(self.components)

    def _marginals(self) -> Any:
        axis = len(self.batch_shape)

        def mixed(marginal: Law) -> Law:
            last = len(marginal.batch_shape) - 1
            weights = jnp.broadcast_to(pad_axes(self.log_weights, last + 1), marginal.batch_shape)
            parts = weights, marginal.expand(marginal.batch_shape)
            weights, marginal = jax.tree.map(lambda x: jnp.moveaxis(x, axis, last), parts)
            kind = _MixedCounts if marginal.is_discrete else _MixedReals
            return kind.unchecked(log_weights=weights, components=marginal)

        marginals = self.components._mixed_marginals()
        return jax.tree.map(mixed, marginals, is_leaf=lambda part: isinstance(part, Law))

    def _mixed_tail(self, value: Array, upper: Array) -> Array:
        law, value = self._beside(value)
        return (law.weights * law._of_each(lambda part: part._tail(value, upper), -1)).sum(-1)


class _MixedReals(Mixed, Inverted):
    _tail = Mixed._mixed_tail

    def _centre_and_spread(self) -> tuple[Array, Array]:
        # Moments may be infinite, and even a vague component's quantiles may overflow.
        heaviest = self.log_weights.argmax(-1, keepdims=True)
        axis = len(self.batch_shape)
        leader = self.components._map(
            lambda x, _: jnp.take_along_axis(x, pad_axes(heaviest, x.ndim), axis).squeeze(axis)
        )
        info, levels = jnp.finfo(self.log_weights.dtype), jnp.array([0.15, 0.85])
        ends = jax.lax.map(lambda p: leader._rough_quantile(p, jnp.asarray(False)), levels)
        low, high = jnp.clip(ends, -(info.max**0.45), info.max**0.45)
        return (low + high) / 2, (high - low) / 2 + info.tiny


class _MixedCounts(Mixed, Discrete):
    def _count_tail(self, count: Array, upper: Array) -> Array:
        return self._mixed_tail(count, upper)

    def _each(self, function: Callable[[Any, Array], Array], argument: Array) -> Array:
        return function(*self._beside(argument))
