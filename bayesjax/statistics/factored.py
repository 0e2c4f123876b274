"""Moments of vectors whose entries may be nearly collinear, as the rows of a regression are."""

from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.checks import FINITE
from bayesjax._core.pytree import field
from bayesjax.special import factors, map_batch, share
from bayesjax.special.matrices import diagonal, outer
from bayesjax.statistics.base import Sweep
from bayesjax.statistics.comoments import Comoments, as_moments, products_about

MAX_RESIDUAL_SWEEPS = 6
"""Each resolves at least one more faint direction, and mostly all of them."""


def _residuals(terms: dict[str, Any], rough: Any, by_row: Callable[..., Array]) -> Any:
    """Takes from each entry of a row what its earlier entries explain, going by the rough factors.

    A row's own `m2` lies in its last entry, so this leaves it as it is.
    """
    centre, rows = rough
    deviation = terms["value"] - by_row(centre)
    place = lax.broadcasted_iota(jnp.int32, deviation.shape, deviation.ndim - 1)

    def step(entry: Array, rest: Array) -> Array:
        explained = rest[..., entry, None] * by_row(rows, entry)
        return rest - jnp.where(place > entry, explained, 0.0)

    residuals = lax.fori_loop(0, centre.shape[-1] - 1, step, deviation)
    return {name: terms[name] for name in ("count", "m2") if name in terms} | {
        "value": residuals
    }, 0


def _is_weak(found: Array, m2: Array) -> Array:
    """Where D is so small a part of its sum of squares that it has lost a third of its digits."""
    return diagonal(found) < float(jnp.finfo(m2.dtype).eps) ** 0.375 * diagonal(m2)


def _sharpened(_: type, sums: dict[str, Array], rough: FactoredComoments) -> tuple[Any, Array]:
    """The moments, and where the residuals were themselves collinear, and need another sweep."""

    def sharpen(sums: dict[str, Array], rough: Array, floor: Array) -> tuple[Array, Array]:
        sums = as_moments(sums)
        count, deviation = sums["count"], sums["deviation"]
        m2 = sums["square"] - outer(share(deviation, count[:, None]), deviation)
        found = factors.of_matrix(m2, count, floor)
        may_hide = factors.summing_error(m2, count[:, None]) * diagonal(m2) > floor
        return factors.chained(found, rough), (_is_weak(found, m2) & may_hide).any(-1)

    parts, size = (sums, rough.factors, factors.faintest(diagonal(rough.m2))), rough.m2.shape[-1]
    sharp, weak = map_batch(sharpen, rough.count.ndim, *parts, cost=size**2, closed=True)
    return rough._replace(factors=sharp), weak


class FactoredComoments(Comoments):
    """`Comoments` that keep the directions of little spread, which rounding takes from `m2`.

    Attributes:
        factors: `m2` as Uᵀ·D·U, with the diagonal D on the diagonal and the unit triangular U above
            it. They are constants: derivatives pass through `m2`.
    """

    factors: Array = field(FINITE, event_ndim=2)

    residual_sweep = Sweep(
        products_about, _sharpened, lambda rough: (rough.centre, rough.factors), _residuals
    )
    """Products of residuals, which are not collinear, give the factors their lost digits."""

    def factorised(self, counts_rows: bool) -> tuple[Self, Array]:
        """With the factors of `m2`, and where they need the `residual_sweep`.

        If `count` is the number of rows, it bounds the rank, and so explains some zeros of D.
        """

        def factorise(count: Array, m2: Array) -> tuple[Array, Array]:
            rough = factors.of_matrix(m2, count)
            weak = _is_weak(rough, m2)
            sound = ~weak & (diagonal(rough) > 0)
            rank = (jnp.tri(size, k=-1, dtype=bool)[None] & sound[:, None]).sum(-1, dtype=jnp.int32)
            past_rank = counts_rows & (rank >= count[:, None] - 1)
            return jnp.where(past_rank[..., None], 0.0, rough), (weak & ~past_rank).any(-1)

        parts, size = lax.stop_gradient((self.count, self.m2)), self.m2.shape[-1]
        rough, weak = map_batch(factorise, self.count.ndim, *parts, cost=size**2, closed=True)
        return self._replace(factors=rough), weak

    def _merged(self, other: Self) -> Self:
        merged = super()._merged(other)
        weight = self.count * share(other.count, merged.count)
        floor = factors.faintest(diagonal(merged.m2))
        parts = self.factors, other.factors, self.gap_to(other), weight, floor
        return merged._replace(factors=factors.of_sum(*lax.stop_gradient(parts)))

    def _scaled(self, factor: Array) -> Self:
        scaled = factors.scaled(self.factors, lax.stop_gradient(factor))
        return super()._scaled(factor)._replace(factors=scaled)
