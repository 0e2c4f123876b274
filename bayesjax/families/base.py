"""The contract of a conjugate family."""

import abc
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import common_batch_shape
from bayesjax._core.kernels import jit
from bayesjax.laws import Density
from bayesjax.special import map_evenly


class Family(Density):
    """A batch of distributions over a parameter θ, closed under multiplying by a likelihood.

    An *increment* describes such a likelihood by the terms that involve θ. Each family says what
    its increment is, and each model maps its statistics to one. The methods that take an
    increment run inside a model's kernels, which have checked it. The belief then has the
    increment's batch shape, or axes of length 1 in its place.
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

    @property
    def unmixed(self) -> Family:
        """This belief, or the components of a mixture, whose type tells what models it serves."""
        return self

    def kl_divergence(self, other: Self) -> Array:
        """KL(self ‖ other) in nats: for a posterior and its prior, the information gained."""
        kinds = {jax.tree.structure(belief) for belief in (self, other)}
        if len(kinds) > 1 or other.event_shape != self.event_shape:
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

    @abc.abstractmethod
    def peak(self, increment: Any) -> Any:
        """The parameter at which the increment's likelihood is largest; NaN if there is none."""

    @abc.abstractmethod
    def starting_points(self, increment: Any) -> Self:
        """For `fit`: a few priors around the pooled estimate, from weak to strong.

        Here and below the belief has no batch shape. The increment has one batch axis, of groups,
        and some of them may be empty.
        """

    @property
    def compresses(self) -> bool:
        """Whether this family has `compress` and `total_change`."""
        return False

    def compress(self, increment: Any, weights: Any) -> Any:
        """For `fit`: what `total_change` needs to know of the groups, as briefly as possible.

        `weights` has one for each group, or is None. Appending zeros to the result changes nothing.
        """
        raise NotImplementedError

    def total_change(self, compressed: Any) -> Array:
        """For `fit`: `log_normalizer_change` of this one prior, summed over the groups."""
        raise NotImplementedError

    @property
    def uninformative_size(self) -> float:
        """For `fit`: groups of at most this size cannot tell the spread between them from noise."""
        return 0

    @property
    def profiled_fields(self) -> tuple[str, ...]:
        """For `fit`: the fields in which the evidence has corners, which `profiled` sets."""
        return ()

    def profiled(self, compressed: Any) -> Self:
        """For `fit`: this belief with its `profiled_fields` at their best."""
        return self

    @abc.abstractmethod
    def data_size(self, increment: Any) -> Array:
        """For `fit`: each group's size, in the unit of `strength`. It is 0 only when empty."""

    def cancelling(self, groups: Array, size: Array) -> Array:
        """For `fit`: the size of the terms that cancel in the gradient of `total_change`."""
        strength = groups * self.strength
        return groups + strength * jnp.log1p(size / strength)

    @property
    def strength(self) -> Array:
        """How much data this belief is worth."""
        return jnp.ones(self.batch_shape)

    @abc.abstractmethod
    def _kl_divergence(self, other: Self) -> Array: ...


def typical_size(sizes: Array) -> Array:
    """The mean size of the groups that are not empty, and at least 1."""
    return jnp.maximum(sizes.sum() / jnp.maximum((sizes > 0).sum(), 1), 1)


@jit
def _kl_divergence(left: Family, right: Family) -> Array:
    def of_part(left: Family, right: Family) -> Array:
        shape = left.batch_shape or right.batch_shape
        divergence = left.expand(shape)._kl_divergence(right.expand(shape))
        return jnp.where(divergence < 0, 0.0, divergence)

    return map_evenly(of_part, left.batch_shape or right.batch_shape, left, right)
