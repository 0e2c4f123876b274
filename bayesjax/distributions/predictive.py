"""The distribution of one new observation."""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import checked_key, checked_shape
from bayesjax.distributions.joint import constraint_of


class Predictive(dist.Distribution):
    """One new observation from a model, with the parameter integrated out.

    A model's `predictive()` builds it. Each draw uses a fresh draw of the parameter. For rows of
    several values, `cdf`, `sf`, `icdf` and `interval` describe each one alone.

    Attributes:
        model: the model.
        columns: what is known of the new observation, such as `trials`.
    """

    pytree_data_fields = ("model", "columns")

    def __init__(self, model: Any, columns: dict[str, Array]) -> None:
        self.model, self.columns = model, columns
        super().__init__(model._shape_with(columns), model.schema.event_shape)

    @property
    def _law(self) -> Any:
        return self.model._forecast(self.columns)

    @property
    def support(self) -> constraints.Constraint:
        law = self._law
        if law.event_shape and "trials" in self.columns:
            return constraints.multinomial(law.bounds[1])
        each = constraint_of(law.bounds, law.is_discrete)
        return constraints.independent(each, len(law.event_shape)) if law.event_shape else each

    @property
    def has_rsample(self) -> bool:
        return not self.is_discrete

    @property
    def has_enumerate_support(self) -> bool:
        return (
            self._law.is_discrete and isinstance(self._law.bounds[1], int) and not self.event_shape
        )

    def enumerate_support(self, expand: bool = True) -> Array:
        if not self.has_enumerate_support:
            raise NotImplementedError("Only a predictive of labels can be enumerated.")
        labels = jnp.arange(self._law.bounds[1] + 1).reshape(-1, *[1] * len(self.batch_shape))
        return jnp.broadcast_to(labels, (len(labels), *self.batch_shape)) if expand else labels

    def log_prob(self, value: Data) -> Array:
        """The model's log evidence for `value`; −∞ if the value is impossible."""
        return self.model._log_predictive(value, self.columns)

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        """Independent draws. Counts and labels are integers, and −1 where the belief is NaN."""
        shape = checked_shape("sample_shape", sample_shape) + self.model._shape_with(self.columns)
        return self.model._simulate(checked_key(key), self.columns, shape, shape)

    @property
    def mean(self) -> Array:
        return self._law.mean

    @property
    def variance(self) -> Array:
        return self._law.variance

    @property
    def covariance_matrix(self) -> Array:
        """For a model of normal vectors, the covariance of a new one."""
        return self._law.covariance

    def cdf(self, value: Data) -> Array:
        """P(X ≤ value)."""
        return self._law.cdf(value)

    def sf(self, value: Data) -> Array:
        """P(X > value), which keeps its digits where 1 − cdf would be 0."""
        return self._law.sf(value)

    def icdf(self, q: Data) -> Array:
        """The least value whose cdf reaches `q`, as a float."""
        return self._law.quantile(q)

    def interval(self, mass: Data = 0.95) -> tuple[Array, Array]:
        """The central interval. For counts it includes both ends, and holds at least `mass`."""
        return self._law.interval(mass)

    def __repr__(self) -> str:
        return f"Predictive({', '.join([repr(self.model), *(f'{k}=…' for k in self.columns)])})"
