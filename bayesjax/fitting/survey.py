"""A first look at the groups: their totals, and where to start the search."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.devices import fetched
from bayesjax._core.kernels import jit
from bayesjax.fitting.objective import Groups
from bayesjax.models.base import aligned, known_log_base
from bayesjax.special import fenced
from bayesjax.statistics.pieces import pieces, roomy_length

_PIECE_VALUES = 2**19


class Totals(NamedTuple):
    """Weighted sums over groups, and the size of the largest."""

    log_base: Any
    groups: Any
    size: Any
    largest: Any


def in_pieces(groups: Groups, purpose: Any, whole: bool = False) -> list[Groups]:
    """Host arrays in pieces of one length, or `whole`, padded with empty groups."""
    rows = len(groups.stats)
    width = sum(math.prod(leaf.shape[1:]) for leaf in jax.tree.leaves(groups.stats))
    longest = 1 << max(5, (_PIECE_VALUES // width).bit_length() - 1)
    length = (
        roomy_length(purpose, rows)
        if whole
        else min(longest, roomy_length(purpose, min(rows, longest)))
    )
    counted = pieces(groups[:2], rows, length)
    known = pieces(groups.covariates, rows, length, "edge")
    return [
        Groups(own[0], own[1], covariates) for own, covariates in zip(counted, known, strict=True)
    ]


@jit
def sizes_of(model: Any, groups: Groups) -> Array:
    """The size of each group, or 0 if it has no weight."""
    model, stats = aligned(model, groups.stats)
    sizes = model.belief.data_size(model.increment(stats))
    return sizes if groups.weights is None else sizes * jnp.sign(groups.weights)


@jit
def totals_of(model: Any, groups: Groups) -> Array:
    """The `Totals`, in one array."""
    sizes, weights = sizes_of(model, groups), 1.0 if groups.weights is None else groups.weights
    model, stats = aligned(model, groups.stats)
    # A bad row makes every statistic of its group NaN, and so its size.
    sums = (
        fenced(weights * part).sum() for part in (known_log_base(model, stats), sizes != 0, sizes)
    )
    return jnp.stack([*sums, sizes.max()])


def added(totals: Iterable[Any]) -> Totals:
    log_base, groups, size, largest = np.array(fetched(list(totals))).T
    return Totals(log_base.sum(), groups.sum(), size.sum(), largest.max())


@jit
def starts_of(space: Any, groups: Groups) -> tuple[Array, Array]:
    """The free numbers of each start, and which are logarithms."""
    model = space.model
    own = (
        space.model_for(model, groups.covariates)
        if isinstance(groups.covariates, type(model))
        else model
    )
    own, stats = aligned(own, groups.stats)
    if groups.weights is not None:
        stats = stats._map(
            lambda x, event: x * jnp.sign(groups.weights).reshape(-1, *[1] * len(event))
        )
    if free := [path for path in getattr(space, "searched", ()) if not path.startswith("belief.")]:
        rough = model.rough_constants(stats)
        model = model._replace(**{name: rough[name] for name in free if name in rough})
        own, _ = aligned(model, stats)
    beliefs = model.belief.starting_points(own.increment(stats))
    free, is_log = jax.vmap(lambda belief: space.free_of(model._replace(belief=belief)))(beliefs)
    return free, is_log[0]


def spread_sample(length: int, count: int) -> np.ndarray:
    """At most `count` positions, on a golden-ratio stride that no period aligns with."""
    if length <= count:
        return np.arange(length)
    return np.unique((np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * length).astype(int))
