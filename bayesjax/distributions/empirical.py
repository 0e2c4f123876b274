"""A distribution given by weighted samples."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from bayesjax._core.arrays import Data, Shape, as_array, is_traced
from bayesjax._core.checks import (
    NON_NEGATIVE,
    REAL,
    checked,
    checked_argument,
    checked_key,
    pad_axes,
    require,
)
from bayesjax._core.pytree import Batched, field


class _Positions(Batched):
    flat: Array = field()


class Empirical(dist.Distribution):
    """Each sample with a probability in proportion to its weight.

    Args:
        samples: the samples, on the first axis. Other axes are the batch, which indexes like an
            array, and then the event.
        weights: one for each sample, or for each sample of each distribution. Equal by default.
        event_dim: how many of the last axes make one observation.

    Examples:
        >>> print(Empirical([1.0, 5.0], weights=[3, 1]).mean)
        2.0
    """

    pytree_data_fields = ("samples", "weights")

    def __init__(self, samples: Data, weights: Data = None, *, event_dim: int = 0) -> None:
        samples = as_array("samples", samples)
        whole = samples.dtype.kind in "biu"  # labels stay usable as indices
        self.samples = jnp.array(samples, int) if whole else checked("samples", samples, REAL)
        full = self.samples.shape
        if not 0 <= event_dim < len(full) or not full[0]:
            raise ValueError(
                f"samples needs a non-empty first axis before its {event_dim} event axes, "
                f"but has shape {full}."
            )
        shape = full[: len(full) - event_dim]
        weights = np.ones(full[0]) if weights is None else weights
        weights = checked_argument("weights", weights, NON_NEGATIVE)
        if weights.shape not in (shape, shape[:1]):
            raise ValueError(
                f"weights must have shape {shape[:1]} or {shape}, not {weights.shape}."
            )
        total = weights.sum(0, keepdims=True)
        if not is_traced(total):
            require(total[0] > 0, "the sum of weights", total[0], "positive")
        self.weights = jnp.broadcast_to(pad_axes(weights / total, len(shape)), shape)
        super().__init__(shape[1:], full[len(shape) :])

    def __getitem__(self, index: Any) -> Self:
        size = int(np.prod(self.batch_shape))
        chosen = _Positions.unchecked(flat=jnp.arange(size).reshape(self.batch_shape))[index].flat

        def take(array: Array, event: Shape) -> Array:
            rows = array.reshape(len(array), size, *event)
            return rows.at[:, jnp.where(chosen < 0, size, chosen)].get(mode="fill")

        samples, weights = take(self.samples, self.event_shape), take(self.weights, ())
        return type(self)(samples, weights, event_dim=self.event_dim)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.independent(constraints.real, self.event_dim)

    @property
    def mean(self) -> Array:
        return self._average(self.samples)

    @property
    def variance(self) -> Array:
        return self._average((self.samples - self.mean[None]) ** 2)

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        count, ends = int(np.prod(sample_shape)), jnp.moveaxis(self.weights.cumsum(0), 0, -1)
        ranks = jax.random.uniform(checked_key(key), (*self.batch_shape, count)) * ends[..., -1:]
        find = jnp.vectorize(lambda a, v: jnp.searchsorted(a, v, "right"), signature="(n),(m)->(m)")
        chosen = pad_axes(jnp.moveaxis(find(ends, ranks), -1, 0), self.samples.ndim)
        return jnp.take_along_axis(self.samples, chosen, 0).reshape(self.shape(sample_shape))

    def log_prob(self, value: Data) -> Array:
        """The log of the total weight of the samples that equal `value`."""

        def weight(sample: Array, weight: Array) -> Array:
            equal = jnp.equal(*jnp.broadcast_arrays(sample, jnp.asarray(value)))
            return jnp.where(equal.all(tuple(range(-self.event_dim, 0))), weight, 0)

        return jnp.log(jax.vmap(weight)(self.samples, self.weights).sum(0))

    def _average(self, values: Array) -> Array:
        return (pad_axes(self.weights, values.ndim) * values).sum(0)
