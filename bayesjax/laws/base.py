"""Tail probabilities and quantiles, written once for every distribution."""

import abc
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import NUMBER, PROBABILITY, broadcast_shape, checked_argument, pad_axes
from bayesjax._core.kernels import jit_with
from bayesjax._core.pytree import Batched


class Law(Batched, abc.ABC):
    """A batch of distributions. A joint one answers for each of its marginals.

    Arguments broadcast against the batch by NumPy's rules, and against the categories too where
    there are any.
    """

    @property
    def event_shape(self) -> Shape:
        """The shape of one value."""
        return ()

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The least and the greatest value."""
        return -math.inf, math.inf

    @property
    def is_discrete(self) -> bool:
        """Whether the values are whole numbers."""
        return False

    def cdf(self, value: Data) -> Any:
        """P(X ≤ value)."""
        return ask(self._lightest(), "_tail", self._checked_value(value), False)

    def sf(self, value: Data) -> Any:
        """P(X > value), which keeps its digits where 1 − cdf would be 0."""
        return ask(self._lightest(), "_tail", self._checked_value(value), True)

    def quantile(self, p: Data) -> Any:
        """The least value whose cdf reaches `p`."""
        return ask(self._lightest(), "_quantile", checked_argument("p", p, PROBABILITY), False)

    def interval(self, mass: Data = 0.95) -> tuple[Any, Any]:
        """(lower, upper), with half of the remaining probability on each side."""
        tail = (1 - checked_argument("mass", mass, PROBABILITY)) / 2
        law = self._lightest()
        return ask(law, "_quantile", tail, False), ask(law, "_quantile", tail, True)

    def _lightest(self) -> Law:
        """The same law, in a type that compiles only the methods that its known values need."""
        return self

    def _checked_value(self, value: Data) -> Any:
        return checked_argument("value", value, NUMBER)

    def _marginals(self) -> Any:
        """A scalar `Law`, or named tuples of them."""
        return self

    def _beside(self, argument: Array) -> tuple[Self, Array]:
        """This law and an argument in one shape."""
        shape = jnp.broadcast_shapes(self.batch_shape, argument.shape)
        return self.expand(shape), jnp.broadcast_to(argument, shape)

    def _mixed_bounds(self, weights: Array) -> tuple[Any, Any]:
        """The `bounds` of a mixture over the last batch axis."""
        low, high = self.bounds
        return low.min(-1) if jnp.ndim(low) else low, high.max(-1) if jnp.ndim(high) else high

    def _mixed_marginals(self) -> Any:
        """`_marginals`, for the components of a mixture."""
        return self._marginals()

    def _mixed_moments(self: Any, weights: Array) -> tuple[Any, Any]:
        """The mean and variance of a mixture over the last batch axis."""
        axis = weights.ndim - 1

        def average(values: Array) -> Array:
            # A weight may underflow, but an infinite moment still counts.
            weighted = pad_axes(weights, values.ndim) * values
            return jnp.where(jnp.isinf(values), values, weighted).sum(axis)

        def spread(means: Array, variances: Array) -> Array:
            gaps = means - jnp.expand_dims(average(means), axis)
            return average(variances + jnp.where(jnp.isinf(means), 0, gaps) ** 2)

        return jax.tree.map(average, self.mean), jax.tree.map(spread, self.mean, self.variance)

    def _tail(self, value: Array, upper: Array) -> Array:
        """The sf if `upper`, else the cdf."""
        raise NotImplementedError(f"{type(self).__name__} has no cdf.")

    def _quantile(self, p: Array, upper: Array) -> Array:
        """The value with probability `p` above it if `upper`, else below it."""
        raise NotImplementedError(f"{type(self).__name__} has no quantiles.")

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        """Where a search for `_quantile` may start, for 0 < p < 1."""
        return self._quantile(p, upper)


@jit_with(static=(1,))
def ask(law: Law, method: str, argument: Any, *options: Any) -> Any:
    """Calls a method of each marginal. The answer is NaN where either side is invalid."""

    def answer(marginal: Law, argument: Array) -> Any:
        shape = broadcast_shape(distribution=marginal.batch_shape, argument=argument.shape)
        valid = jnp.broadcast_to(marginal.is_valid(), shape)
        valid &= jnp.broadcast_to(argument == argument, shape)
        result = getattr(marginal, method)(argument, *options)
        return jax.tree.map(lambda part: jnp.where(valid, part, jnp.nan), result)

    marginals, structure = jax.tree.flatten(
        law.spoiled(~law.is_valid())._marginals(), is_leaf=lambda part: isinstance(part, Law)
    )
    arguments = jax.tree.leaves(
        argument if isinstance(argument, tuple) else [argument] * len(marginals)
    )
    answers = list(map(answer, marginals, arguments, strict=True))
    return jax.tree.map(lambda *parts: jax.tree.unflatten(structure, parts), *answers)
