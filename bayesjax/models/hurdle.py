"""Amounts that are often exactly zero, such as revenue for each visitor."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import Support, checked_shape, common_batch_shape, pad_axes
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Beta, Gamma, HurdleBelief, HurdleParameters
from bayesjax.models.base import Model, require_family
from bayesjax.models.bernoulli import BernoulliModel
from bayesjax.outcomes import ZeroOrAmount
from bayesjax.statistics import Relation, Schema, derived_statistics


@functools.cache
def _schema(inner: Schema) -> Schema:
    amounts = inner.columns["x"]

    def kept(terms: Any, x: Any, columns: dict[str, Any]) -> dict[str, Any]:
        found = terms(x=jnp.where(x == 0, amounts.example, x), **columns)
        return {k: term if k == "value" else _only(x != 0, term) for k, term in found.items()}

    return dataclasses.replace(
        inner,
        statistics=derived_statistics(
            cast(Any, inner.statistics), HurdleModel, "zeros", "positives"
        ),
        columns={k: v for k, v in inner.columns.items() if k not in inner.past_only}
        | {
            "x": Support(
                f"0, or {amounts.description}", lambda x: (x == 0) | amounts.contains(x), 0
            )
        },
        terms=lambda x, **columns: (
            kept(inner.terms, x, columns) | {"zeros": x == 0, "positives": x != 0}
        ),
        base_terms=lambda x, **columns: kept(inner.base_terms, x, columns),
        relations=tuple(map(_or_zero, inner.relations)),
        mean_support=None,
    )


def _or_zero(rule: Relation) -> Relation:
    return rule._replace(
        description=f"0, or {rule.description}",
        holds=lambda x, other: (x == 0) | rule.holds(x, other),
    )


def _only(kept: Any, term: Any) -> Array:
    return jnp.where(pad_axes(kept, max(kept.ndim, jnp.ndim(term))), term, 0)


class HurdleModel(Model[HurdleBelief, Any]):
    """x is positive with an unknown probability, and then follows another model. Otherwise it is 0.

    Args:
        probability: the Beta belief about the probability of a positive amount.
        amounts: a model of positive, continuous data, with its belief. Its columns are this
            model's too, but for `censored=`.

    Examples:
        >>> import bayesjax as bj
        >>> model = HurdleModel(bj.Beta(1.0, 1.0), bj.ExponentialModel(bj.Gamma(1.0, 1.0)))
        >>> model.condition([0, 0, 5.0], axis=0).belief
        HurdleBelief(probability=Beta(alpha=2, beta=3), amount=Gamma(concentration=2, rate=6))
    """

    constants: Model = field()

    family = HurdleBelief

    def __init__(self, probability: Beta, amounts: Model) -> None:
        require_family("probability", probability, Beta)
        support = amounts.schema.columns["x"] if isinstance(amounts, Model) else None
        if (
            isinstance(amounts, HurdleModel)
            or support is None
            or support.contains(np.array(-0.5))
            or not support.contains(np.array(0.5))
        ):
            raise TypeError(
                "amounts must be a model of positive, continuous data, such as LogNormalModel, "
                f"not {type(amounts).__name__}."
            )
        shape = common_batch_shape(probability=probability.batch_shape, amounts=amounts.batch_shape)
        belief = HurdleBelief.unchecked(probability=probability, amount=amounts.belief)
        whole = self.unchecked(belief=belief, constants=amounts._replace(belief=None))
        self.__dict__.update(vars(whole.expand(shape)))

    @property
    def amounts(self) -> Any:
        """The model of the positive amounts, with its belief."""
        return self.constants._replace(belief=self.belief.amount)

    @property
    def schema(self) -> Schema:
        return _schema(self.amounts.schema)

    def increment(self, stats: Any) -> tuple[Any, Any]:
        return (stats.positives, stats.zeros), self.amounts.increment(stats)

    def log_base(self, stats: Any) -> Array | None:
        return self.amounts.log_base(stats)

    def draw(self, key: Array, parameter: HurdleParameters, **columns: Array) -> Array:
        first, second = jax.random.split(key)
        positive = BernoulliModel.unchecked().draw(first, parameter.probability)
        return jnp.where(
            positive == 0, 0.0, positive * self.amounts.draw(second, parameter.amount, **columns)
        )

    def likelihood_mean(self, parameter: HurdleParameters, **columns: Array) -> Array:
        mean = self.amounts.likelihood_mean(parameter.amount, **columns)
        # A probability of 0 has only underflowed.
        return jnp.where(mean == jnp.inf, 1.0, parameter.probability) * mean

    def sample_mean(
        self, key: Array, sample_shape: int | Sequence[int] = (), **columns: Data
    ) -> Array:
        """Draws of the mean of x, zeros included: what an A/B test of revenue compares."""
        shape = checked_shape("sample_shape", sample_shape) + self.batch_shape
        known = self.schema.broadcast(self._checked_future(columns, self.batch_shape), shape)
        model, belief = self.expand(shape), self.belief
        if isinstance(belief.probability, Beta) and isinstance(belief.amount, Gamma):
            return _mean_of_logs(model, belief._drawn("_sample_log", key, sample_shape), known)
        return model.likelihood_mean(belief.sample(key, sample_shape), **known)

    def forecast(self, **columns: Array) -> ZeroOrAmount:
        return ZeroOrAmount.unchecked(
            probability=self.belief.probability, amount=self.amounts._forecast(columns)
        )


@jit
def _mean_of_logs(model: HurdleModel, logs: HurdleParameters, columns: dict[str, Array]) -> Array:
    """Vague beliefs draw a probability and a rate that both underflow, though their ratio may not.

    Near a rate of 0, the mean amount is a power of it.
    """
    floor = 0.3 * math.log(jnp.finfo(logs.amount.dtype).tiny)

    def log_mean(log_rate: Array) -> Array:
        return jnp.log(model.amounts.likelihood_mean(jnp.exp(log_rate), **columns))

    kept, below = jnp.maximum(logs.amount, floor), jnp.minimum(logs.amount - floor, 0)
    edge = jnp.full_like(kept, floor)
    power = jnp.nan_to_num(log_mean(edge + 1) - log_mean(edge), posinf=0, neginf=0)
    return jnp.exp(logs.probability + log_mean(kept) + jax.lax.stop_gradient(power) * below)
