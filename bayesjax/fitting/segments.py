"""A separate problem for each segment of the groups, however unequal their sizes.

Each segment's groups fill a few tiles of one length, so all are evaluated by one kernel.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayesjax._core.kernels import jit
from bayesjax.fitting.objective import Groups, Local, local_at
from bayesjax.fitting.survey import Totals, starts_of, totals_of
from bayesjax.statistics.pieces import pieces, roomy_length

_TILE = 16
_SAMPLE = 64
"""How many groups a segment's starts are computed from."""

_PIECE_VALUES = 2**17


class Segments(NamedTuple):
    """The tiles of every segment, which has at least one.

    Attributes:
        first: the first tile of each segment, and then the number of tiles in use.
        owner: the segment of each tile.
    """

    space: Any
    hyperprior: Any
    tiles: Groups
    first: Any
    owner: Any
    starts: int

    def evaluate(self, x: Any, probes: Any, which: Any) -> Local:
        count, leads = len(self.first) - 1, self.first[self.owner] == np.arange(len(self.owner))
        if not isinstance(x, np.ndarray):

            def from_start(search: tuple[Any, Any]) -> Any:
                own = [part[self.owner] for part in search]
                each = _locals(self.space, self.hyperprior, (*own, self.tiles, leads * 1.0))
                return jax.ops.segment_sum(each, self.owner, count)

            by_start = [
                a.reshape(count, self.starts, *a.shape[1:]).swapaxes(0, 1) for a in (x, probes)
            ]
            found = jax.lax.map(from_start, tuple(by_start))
            return Local.of(found.swapaxes(0, 1).reshape(len(x), -1), x.shape[1])

        segment = which // self.starts
        lengths = self.first[segment + 1] - self.first[segment]
        search, begins = np.repeat(np.arange(len(x)), lengths), lengths.cumsum() - lengths
        tile = (self.first[segment] - begins)[search] + np.arange(len(search))
        tiles = jax.tree.map(lambda part: part.take(tile, 0), self.tiles)
        rows = x.take(search, 0), probes.take(search, 0), tiles, leads[tile].astype(x.dtype)
        each = _in_pieces(
            _locals, (self.space, self.hyperprior), rows, len(self.owner) * self.starts
        )
        return Local.of(np.add.reduceat(each, begins), x.shape[1])


def segmented(
    space: Any, hyperprior: Any, groups: Groups, sizes: Any, ids: Any, count: int
) -> tuple[Segments, Totals, Any, Any]:
    """The problems, each one's totals and starts, and which coordinates are logarithms."""
    xp = np if isinstance(sizes, np.ndarray) else jnp
    # Empty groups sort last, and are left out.
    keys = xp.where(sizes != 0, ids, count)
    order = xp.argsort(keys, stable=True)
    ends = xp.searchsorted(keys[order], xp.arange(count + 1))
    members = xp.diff(ends)

    def gathered(segment: Any, ranks: Any) -> Groups:
        real = ranks < members[segment][:, None]
        chosen = order[xp.minimum(ends[segment][:, None] + ranks, len(order) - 1)]
        return jax.tree.map(
            lambda x: xp.where(real.reshape(real.shape + (1,) * (x.ndim - 1)), x[chosen], 0), groups
        )

    first = xp.append(0, xp.maximum(1, -(-members // _TILE)).cumsum())
    tile = xp.arange(first[-1] if xp is np else len(ids) // _TILE + count)
    owner = xp.minimum(xp.searchsorted(first, tile, side="right") - 1, count - 1)
    tiles = gathered(owner, (tile - first[owner])[:, None] * _TILE + xp.arange(_TILE)[None])
    sample = gathered(
        xp.arange(count),
        xp.arange(_SAMPLE)[None] * xp.maximum(members, _SAMPLE)[:, None] // _SAMPLE,
    )

    by_tile = _in_pieces(_totals, (space.model,), tiles, len(tile))
    free, is_log = _in_pieces(_starts, (space,), sample, count)
    if xp is np:
        sums = [np.add.reduceat(part, first[:-1]) for part in by_tile]
        totals = Totals(*sums)._replace(largest=np.maximum.reduceat(by_tile.largest, first[:-1]))
    else:
        totals = jax.tree.map(lambda part: jax.ops.segment_sum(part, owner, count), by_tile)
        totals = totals._replace(largest=jax.ops.segment_max(by_tile.largest, owner, count))
    return Segments(space, hyperprior, tiles, first, owner, free.shape[1]), totals, free, is_log[0]


def _in_pieces(kernel: Any, shared: tuple[Any, ...], rows: Any, most: int) -> Any:
    """`kernel(*shared, rows)`. Host rows go in pieces of a length that suits `most` of them."""
    leaves = jax.tree.leaves(rows)
    if not isinstance(leaves[0], np.ndarray):
        return kernel(*shared, rows)
    count, longest = len(leaves[0]), max(1, _PIECE_VALUES // sum(leaf[:1].size for leaf in leaves))
    longest = 1 << (longest.bit_length() - 1)
    length = min(longest, roomy_length(kernel, min(most, longest)))
    results = [kernel(*shared, piece) for piece in pieces(rows, count, length, "edge")]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


@jit
def _locals(space: Any, hyperprior: Any, rows: tuple[Any, ...]) -> Any:
    return jax.vmap(
        lambda x, probes, tile, share: local_at(x, probes, space, tile, hyperprior, share)
    )(*rows)


@jit
def _totals(model: Any, tiles: Groups) -> Totals:
    return Totals(*jax.vmap(totals_of, (None, 0), 1)(model, tiles))


@jit
def _starts(space: Any, samples: Groups) -> Any:
    return jax.vmap(starts_of, (None, 0))(space, samples)
