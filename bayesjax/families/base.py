"""The contract of a conjugate family."""

import abc
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import common_batch_shape
from bayesjax._core.pytree import jit
from bayesjax.laws import Density


class Family(Density):
    """A batch of distributions over a parameter θ, closed under multiplying by a likelihood.

    An *increment* describes such a likelihood by the terms that involve θ. Each family says what
    its increment is, and each model maps its statistics to one. The methods that take an
    increment run inside a model's kernels, which have checked it and matched its batch shape.
    """

    @property
    @abc.abstractmethod
    def mode(self) -> Any:
        """The most probable parameter, boundary included; NaN where no single one is."""

    @abc.abstractmethod
    def entropy(self) -> Array:
        """The differential entropy, in nats."""

    @abc.abstractmethod
    def log_normalizer(self) -> Array:
        """Ω, the log of the integral of the unnormalised density."""

    def kl_divergence(self, other: Self) -> Array:
        """KL(self ‖ other) in nats: for a posterior and its prior, the information gained."""
        if type(other) is not type(self) or other.event_shape != self.event_shape:
            raise TypeError(
                f"other must be a {type(self).__name__} of event shape {self.event_shape}, "
                f"but it is {other!r}."
            )
        common_batch_shape(self=self.batch_shape, other=other.batch_shape)
        return _kl_divergence(self, other)

    @abc.abstractmethod
    def absorb(self, increment: Any) -> Self:
        """The posterior after an increment."""

    def log_normalizer_change(self, increment: Any) -> Array:
        """Ω(after) − Ω(before): the log of the increment's likelihood, averaged over this belief.

        The built-in families replace this subtraction with forms that do not cancel.
        """
        return self.absorb(increment).log_normalizer() - self.log_normalizer()

    @staticmethod
    @abc.abstractmethod
    def peak(increment: Any) -> Any:
        """The parameter at which the increment's likelihood is largest; NaN if there is none."""

    @classmethod
    @abc.abstractmethod
    def starting_points(cls, increment: Any) -> Self:
        """For `fit`: a few priors around the pooled estimate, from weak to strong.

        Here and in `compress`, the increment has one batch axis, of groups.
        """

    @staticmethod
    def compress(increment: Any) -> Any:
        """For `fit`: what `total_change` needs to know of the groups, as briefly as possible."""
        return increment

    def total_change(self, compressed: Any) -> Array:
        """For `fit`: `log_normalizer_change` of this one prior, summed over the groups."""
        return self.log_normalizer_change(compressed).sum()

    @staticmethod
    @abc.abstractmethod
    def data_size(increment: Any) -> Array:
        """For `fit`: each group's size, in the unit of `strength`. It is 0 only when empty."""

    @property
    def strength(self) -> Array:
        """How much data this belief is worth. With `data_size`, it sets `fit`'s rounding error."""
        return jnp.ones(self.batch_shape)

    @abc.abstractmethod
    def _kl_divergence(self, other: Self) -> Array: ...


@jit
def _kl_divergence(left: Family, right: Family) -> Array:
    shape = left.batch_shape or right.batch_shape
    divergence = left.expand(shape)._kl_divergence(right.expand(shape))
    return jnp.where(divergence < 0, 0.0, divergence)
