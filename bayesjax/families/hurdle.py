"""Independent beliefs about whether an amount is positive, and about its size if so."""

import itertools
from typing import Any, NamedTuple, Self

import jax
from jax import Array

from bayesjax._core.arrays import Shape
from bayesjax._core.pytree import field
from bayesjax.families.base import Family
from bayesjax.families.joint import JointFamily


class HurdleParameters(NamedTuple):
    """One value for the probability of a positive amount, and one for the amounts' parameter."""

    probability: Any
    amount: Any


class HurdleBelief(JointFamily):
    """The belief of a `HurdleModel`. Its increment is a pair, with one for each part."""

    probability: Family = field()
    amount: Family = field()

    parameters = HurdleParameters

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError(
            "A HurdleBelief is not built directly: call HurdleModel(probability, amounts)."
        )

    def _each(self, method: str, *arguments: Any) -> HurdleParameters:
        """A method of each part, given its own half of every argument."""
        halves = zip((self.probability, self.amount), *arguments, strict=True)
        return HurdleParameters(*(getattr(part, method)(*own) for part, *own in halves))

    def _sum(self, method: str, *arguments: Any) -> Array:
        first, second = self._each(method, *arguments)
        return first + second

    @property
    def mean(self) -> HurdleParameters:
        return HurdleParameters(self.probability.mean, self.amount.mean)

    @property
    def variance(self) -> HurdleParameters:
        return HurdleParameters(self.probability.variance, self.amount.variance)

    @property
    def mode(self) -> HurdleParameters:
        return HurdleParameters(self.probability.mode, self.amount.mode)

    @property
    def strength(self) -> Array:
        return self.probability.strength

    def entropy(self) -> Array:
        return self._sum("entropy")

    def log_normalizer(self) -> Array:
        return self._sum("log_normalizer")

    @property
    def _value_shapes(self) -> list[Shape]:
        return [(), *self.amount._value_shapes]

    def _checked_part(self, name: str, value: Any) -> Any:
        return getattr(self, name)._checked_value(value)

    def _marginals(self) -> HurdleParameters:
        return self._each("_marginals")

    def _sample(self, key: Array) -> HurdleParameters:
        return self._sample_many("_sample", key, ())

    def _sample_many(self, method: str, key: Array, sample_shape: Shape) -> HurdleParameters:
        return self._each("_sample_many", [method] * 2, jax.random.split(key), [sample_shape] * 2)

    def _log_prob(self, value: HurdleParameters) -> Array:
        return self._sum("_log_prob", value)

    def _kl_divergence(self, other: Self) -> Array:
        return self._sum("_kl_divergence", (other.probability, other.amount))

    def absorb(self, increment: Any) -> Self:
        return self.unchecked(**self._each("absorb", increment)._asdict())

    def log_normalizer_change(self, increment: Any) -> Array:
        return self._sum("log_normalizer_change", increment)

    def peak(self, increment: Any) -> HurdleParameters:
        return self._each("peak", increment)

    def starting_points(self, increment: Any) -> Self:
        first, second = self._each("starting_points", increment)
        rows, columns = zip(*itertools.product(range(len(first)), range(len(second))), strict=True)
        return self.unchecked(probability=first[list(rows)], amount=second[list(columns)])

    @property
    def compresses(self) -> bool:
        return self.probability.compresses and self.amount.compresses

    def compress(self, increment: Any, weights: Any) -> HurdleParameters:
        return self._each("compress", increment, [weights] * 2)

    def total_change(self, compressed: HurdleParameters) -> Array:
        return self._sum("total_change", compressed)

    @property
    def profiled_fields(self) -> tuple[str, ...]:
        return tuple(f"amount.{name}" for name in self.amount.profiled_fields)

    def profiled(self, compressed: HurdleParameters) -> Self:
        return self._replace(amount=self.amount.profiled(compressed.amount))

    @property
    def uninformative_size(self) -> float:
        return 1

    def data_size(self, increment: Any) -> Array:
        return self.probability.data_size(increment[0])

    def cancelling(self, groups: Array, size: Array) -> Array:
        return self._sum("cancelling", [groups] * 2, [size] * 2)
