"""One of a few labels, from 0."""

import math
from collections.abc import Callable
from typing import Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Shape
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Beta, Dirichlet
from bayesjax.laws import Discrete
from bayesjax.special import log_growth


class Bernoulli(Discrete):
    """1 with the mean of `belief` as its probability, else 0."""

    belief: Beta = field()

    @property
    def bounds(self) -> tuple[int, int]:
        return 0, 1

    @property
    def mean(self) -> Array:
        return self.belief.mean

    @property
    @jit
    def variance(self) -> Array:
        return self.mean * (self.belief.beta / self.belief.strength)

    def _count_tail(self, count: Array, upper: Array) -> Array:
        return jnp.where(upper, self.belief.alpha, self.belief.beta) / self.belief.strength


class Categorical(Discrete):
    """A label, with the mean of `belief` as its probabilities. Moments treat it as a number."""

    belief: Dirichlet = field()

    @property
    def bounds(self) -> tuple[int, int]:
        return 0, self.belief.event_shape[0] - 1

    @property
    @jit
    def mean(self) -> Array:
        return (self.belief.mean * self._labels).sum(-1)

    @property
    @jit
    def variance(self) -> Array:
        return (self.belief.mean * (self._labels - self.mean[..., None]) ** 2).sum(-1)

    @property
    def _labels(self) -> Array:
        shape = self.belief.concentration.shape
        return jnp.broadcast_to(jnp.arange(shape[-1], dtype=float), shape)

    def _each(self, function: Callable[[Self, Array], Array], argument: Array) -> Array:
        shape = jnp.broadcast_shapes(self.batch_shape, argument.shape)
        law = self.reshape((1,) * (len(shape) - len(self.batch_shape)) + self.batch_shape)
        return function(law, jnp.broadcast_to(argument, shape))

    def _log_prob_in(self, shape: Shape, value: Array) -> Array:
        # Growth by the other labels keeps the digits of one that is nearly certain.
        parts = self.belief.concentration, self.belief._others()
        return -log_growth(*(_at(part, value) for part in parts))

    def _count_tail(self, count: Array, upper: Array) -> Array:
        a = self.belief.concentration
        if count.size == math.prod(self.batch_shape):  # one sum each is quicker than running ones
            wanted = (self._labels > count[..., None]) == upper
            return jnp.where(wanted, a, 0).sum(-1) / self.belief.strength
        # Each tail is summed from its own end, so a small one keeps its digits.
        sums = jnp.where(upper, jnp.flip(a, -1), a).cumsum(-1)
        last = jnp.where(upper, self.bounds[1] - 1 - count, count)
        return _at(sums / sums[..., -1:], last)


def _at(table: Array, labels: Array) -> Array:
    """Each label's entry on the last axis. Rows that labels share are not copied."""
    table = jnp.expand_dims(table, range(labels.ndim + 1 - table.ndim))
    return jnp.take_along_axis(table, labels[..., None].astype(int), -1, mode="clip")[..., 0]
