"""One of a few labels, from 0."""

from collections.abc import Callable
from typing import Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Beta, Dirichlet
from bayesjax.laws import Discrete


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
        return function(*self._beside(argument))

    def _count_tail(self, count: Array, upper: Array) -> Array:
        wanted = (self._labels > count[..., None]) == upper
        return jnp.where(wanted, self.belief.concentration, 0).sum(-1) / self.belief.strength
