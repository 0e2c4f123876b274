"""Samples drawn without replacement."""

import dataclasses
from typing import Any, ClassVar, Self, cast

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import broadcast_shape, common_batch_shape, demanded
from bayesjax.models.base import Model
from bayesjax.models.binomial import BinomialModel, BinomialStatistics
from bayesjax.outcomes import BetaBinomial, FinitePopulation

_WHOLE = "each row takes whole items out of the population, so it counts exactly once"


class HypergeometricStatistics(BinomialStatistics):
    """The marked items drawn, as successes, and the others."""

    unsupported: ClassVar = dict.fromkeys(("weights=", "scale()", "expected_statistics()"), _WHOLE)


class HypergeometricModel(Model[FinitePopulation, HypergeometricStatistics]):
    """x of `trials=` items drawn are marked, from a population that holds θ marked ones.

    No item is put back, between rows or between updates.

    Examples:
        >>> posterior = HypergeometricModel(FinitePopulation(100)).condition(2, trials=5)
        >>> print(f"{posterior.belief.mean:.6f}")
        42.714286
    """

    family = FinitePopulation
    schema = dataclasses.replace(BinomialModel.schema, statistics=HypergeometricStatistics)

    def increment(self, stats: HypergeometricStatistics) -> tuple[Array, Array]:
        return stats.successes, stats.failures

    def log_base(self, stats: HypergeometricStatistics) -> Array | None:
        return stats.log_base

    def check_statistics(self, stats: HypergeometricStatistics) -> None:
        super().check_statistics(stats)
        common_batch_shape(prior=self.batch_shape, statistics=stats.batch_shape)
        self._available(stats.successes + stats.failures)

    def condition(self, x: Data, *, num_groups: int | None = None, **options: Any) -> Self:
        if options.get("groups") is not None and num_groups is None and self.batch_shape:
            num_groups = self.batch_shape[0]
        return self.update(self.statistics(x, num_groups=num_groups, **options))

    def _available(self, trials: Array) -> Array:
        """`trials`, which raises or is NaN where fewer items remain."""
        remaining = cast(FinitePopulation, self.belief.unmixed).remaining
        remaining = remaining.min(tuple(range(len(self.batch_shape), remaining.ndim)))
        broadcast_shape(model=remaining.shape, trials=trials.shape)
        trials, remaining = jnp.broadcast_arrays(trials, remaining)
        return demanded(
            ~(trials > remaining), "trials", trials, "in total at most the items not yet drawn"
        )

    def _checked_future(
        self, columns: dict[str, Data], rows: Shape | None = None
    ) -> dict[str, Array]:
        trials = super()._checked_future(columns, rows)["trials"]
        if rows is None:
            return {"trials": self._available(trials)}
        trials = jnp.broadcast_to(trials, rows)
        return {"trials": trials + 0 * self._available(trials.sum(0))[None]}

    def _simulate(self, key: Array, columns: dict[str, Array], *shapes: Shape) -> Array:
        # Items are exchangeable, so drawing their shared chance first gives the same rows.
        def chance(belief: Any) -> Any:
            return belief.chance if isinstance(belief, FinitePopulation) else belief

        belief = jax.tree.map(
            chance, self.belief, is_leaf=lambda x: isinstance(x, FinitePopulation)
        )
        return BinomialModel.unchecked(belief=belief)._simulate(key, columns, *shapes)

    def forecast(self, trials: Array) -> BetaBinomial:
        return BetaBinomial.unchecked(belief=self.belief.chance, trials=trials)
