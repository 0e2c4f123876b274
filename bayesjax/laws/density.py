"""What every belief about a parameter offers, conjugate or not."""

import abc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import PROBABILITY, checked_argument, checked_key, checked_shape, spoil
from bayesjax._core.kernels import jit_with
from bayesjax.laws.base import Law, ask
from bayesjax.special import map_evenly

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


class Density(Law):
    """A batch of distributions, with moments, a density and draws."""

    @property
    @abc.abstractmethod
    def mean(self) -> Any:
        """The mean of the parameter."""

    @property
    @abc.abstractmethod
    def variance(self) -> Any:
        """The variance of the parameter, or of each of its components."""

    def log_prob(self, value: Data) -> Array:
        """The log density at `value`, which broadcasts against the batch; −∞ off the support."""
        value = self._checked_value(value)
        shape = self.batch_shape
        for part, event in zip(jax.tree.leaves(value), self._value_shapes, strict=True):
            batch = part.shape[: part.ndim - len(event)]
            if batch + event != part.shape:
                raise ValueError(f"value must end in shape {event}, not {part.shape}.")
            shape = np.broadcast_shapes(shape, batch)
        return _log_prob(self, value, shape)

    def hdi(self, mass: Data = 0.95) -> tuple[Any, Any]:
        """(lower, upper) of the shortest interval that holds `mass`.

        Where the density only falls or only rises, the interval touches the end of the support.
        For a U shape the region of highest density is two pieces; this is still the shortest
        single interval, which touches the heavier end (the lower one in a tie). For a uniform
        density it is the central interval.
        """
        return ask(self, "_hdi", checked_argument("mass", mass, PROBABILITY))

    def sample(self, key: Array, sample_shape: int | Sequence[int] = ()) -> Any:
        """Independent draws, of shape `sample_shape + batch_shape + event_shape`.

        They are reparameterised: gradients pass through them to the hyperparameters.
        """
        return self._drawn("_sample", key, sample_shape)

    def to_numpyro(self) -> "Distribution":
        """This distribution for `numpyro.sample`, keeping its own density, cdf and sampler."""
        from bayesjax.distributions import to_numpyro

        return to_numpyro(self)

    @property
    def _value_shapes(self) -> list[Shape]:
        """The shape of each array in one value."""
        return [self.event_shape]

    def _drawn(self, method: str, key: Array, sample_shape: int | Sequence[int]) -> Any:
        key, sample_shape = checked_key(key), checked_shape("sample_shape", sample_shape)
        return _draw(self, method, key, sample_shape)

    @abc.abstractmethod
    def _log_prob(self, value: Any) -> Array: ...

    def _sample(self, key: Array) -> Any:
        """One draw for each element of the batch."""
        raise NotImplementedError(f"{type(self).__name__} has no sampler.")

    # A belief that is costly to prepare replaces these two, to prepare each element only once.
    def _log_prob_in(self, shape: Shape, value: Any) -> Array:
        return self.expand(shape)._log_prob(value)

    def _sample_many(self, method: str, key: Array, sample_shape: Shape) -> Any:
        return getattr(self.expand(sample_shape + self.batch_shape), method)(key)


@jit_with(static=(2,))
def _log_prob(density: Density, value: Any, shape: Shape) -> Array:
    def of_part(density: Density, value: Any) -> Array:
        own = jax.tree.leaves(value)[0].shape[: len(shape)]
        return spoil(density._log_prob_in(own, value), ~density.expand(own).is_valid())

    parts, structure = jax.tree.flatten(value)
    shapes = [shape + event for event in density._value_shapes]
    value = jax.tree.unflatten(structure, map(jnp.broadcast_to, parts, shapes, strict=True))
    return map_evenly(of_part, shape, density, value)


@jit_with(static=(1, 3))
def _draw(density: Density, method: str, key: Array, sample_shape: Shape) -> Any:
    invalid = jnp.broadcast_to(~density.is_valid(), sample_shape + density.batch_shape)
    draws = density._sample_many(method, key, sample_shape)
    return jax.tree.map(lambda part: spoil(part, invalid), draws)
