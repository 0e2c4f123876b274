"""Beliefs about a variance or covariance, which update as those about its inverse do."""

from typing import Any, ClassVar, Self

from jax import Array

from bayesjax._core.charts import Chart
from bayesjax.families.base import Family


class ReciprocalFamily(Family):
    """The belief about 1 / θ, where `inverse` with the same fields in order is that about θ."""

    inverse: ClassVar[type[Family]]

    @property
    def _reciprocal(self) -> Any:
        return self.inverse.unchecked(
            **dict(zip(self.inverse.fields, vars(self).values(), strict=True))
        )

    def _from_reciprocal(self, belief: Family) -> Self:
        return self.unchecked(**dict(zip(self.fields, vars(belief).values(), strict=True)))

    @property
    def strength(self) -> Array:
        return self._reciprocal.strength

    def chart(self, name: str) -> Chart | None:
        return self._reciprocal.chart(
            dict(zip(self.fields, self.inverse.fields, strict=True))[name]
        )

    def log_normalizer(self) -> Array:
        return self._reciprocal.log_normalizer()

    def _kl_divergence(self, other: Self) -> Array:
        return self._reciprocal._kl_divergence(other._reciprocal)

    def absorb(self, increment: Any) -> Self:
        return self._from_reciprocal(self._reciprocal.absorb(increment))

    def log_normalizer_change(self, increment: Any) -> Array:
        return self._reciprocal.log_normalizer_change(increment)

    def starting_points(self, increment: Any) -> Self:
        return self._from_reciprocal(self._reciprocal.starting_points(increment))

    @property
    def compresses(self) -> bool:
        return self._reciprocal.compresses

    def compress(self, increment: Any, weights: Any) -> Any:
        return self._reciprocal.compress(increment, weights)

    def total_change(self, compressed: Any) -> Array:
        return self._reciprocal.total_change(compressed)

    def data_size(self, increment: Any) -> Array:
        return self._reciprocal.data_size(increment)
