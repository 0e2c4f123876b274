"""A joint observation of which only the marginals are known."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import checked_key, common_batch_shape
from bayesjax.laws import Density


class Marginals(dist.Distribution):
    """A vector whose components are independent, each with a scalar distribution of its own.

    Examples:
        >>> print(Marginals(dist.Bernoulli(0.25), dist.Normal(3.0, 1.0)).mean)
        [0.25 3.  ]
    """

    pytree_data_fields = ("components",)
    support = constraints.real_vector

    def __init__(self, *marginals: dist.Distribution | Density) -> None:
        components = [x.to_numpyro() if isinstance(x, Density) else x for x in marginals]
        for component in components or [None]:
            if not isinstance(component, dist.Distribution) or component.event_shape:
                raise TypeError(f"Each marginal must be a scalar distribution, not {component!r}.")
        shapes = {f"marginal {i}": part.batch_shape for i, part in enumerate(components)}
        shape = common_batch_shape(**shapes)
        self.components = tuple(part.expand(shape) for part in components)
        super().__init__(shape, (len(components),))

    @property
    def mean(self) -> Array:
        return jnp.stack([part.mean for part in self.components], -1)

    @property
    def variance(self) -> Array:
        return jnp.stack([part.variance for part in self.components], -1)

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        keys = jax.random.split(checked_key(key), len(self.components))
        draws = [
            part.sample(k, sample_shape) for part, k in zip(self.components, keys, strict=True)
        ]
        return jnp.stack(draws, -1, dtype=float)

    def log_prob(self, value: Data) -> Array:
        def log_prob(part: dist.Distribution, x: Array) -> Array:
            return part.log_prob(x.astype(int) if part.is_discrete else x)

        columns = jnp.unstack(jnp.asarray(value), axis=-1)
        return jnp.stack(list(map(log_prob, self.components, columns, strict=True))).sum(0)
