"""The score of a family, with that of every family one parent away."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.kernels import jit
from bayesjax._core.precision import float_type
from bayesjax.families import Dirichlet
from bayesjax.networks.crossings import Crossings
from bayesjax.networks.graph import require_room
from bayesjax.networks.priors import never

_STEPS = (16, 8), (512, 32), (math.inf, 256)
"""For a table of up to so many configurations, how many a kernel scores at once."""

type Family = tuple[int, frozenset[int]]
"""A node and its parents, as numbers of columns."""


class Neighbourhood(NamedTuple):
    """A family's log evidence, and what adding or removing each column as a parent would gain."""

    score: float
    gains: np.ndarray


class Scores:
    """A cache of neighbourhoods, for complete rows of positions."""

    def __init__(
        self,
        codes: Sequence[np.ndarray],
        sizes: Sequence[int],
        weights: Any,
        prior: Callable[[Any], Any],
    ) -> None:
        """`prior` gives the count of each entry, in a table of so many cells."""
        self._sizes, self._prior = np.array([*sizes, 1]), prior
        self._crossings = Crossings(codes, sizes, weights)
        self._known = dict[Family, Neighbourhood]()
        self._first_slot = np.unique(self._crossings.owners, return_index=True)[1].tolist()

    def __getitem__(self, family: Family) -> Neighbourhood:
        return self._known[family]

    def compute(self, families: Iterable[Family]) -> None:
        """Scores those of these families that are new."""
        new = [family for family in families if family not in self._known]
        # XLA counts the next family, and scores the last, while this one is arranged.
        counting = map(self._counted, new)
        ahead, pending = next(counting, None), []
        for family in new:
            counts, ahead = ahead, next(counting, None)
            pending.append(self._scored(family, np.asarray(counts)))
        self._known |= {family: finish() for family, finish in zip(new, pending, strict=True)}

    def _counted(self, family: Family) -> Any:
        columns = tuple(sorted({family[0], *family[1]}))
        cells = math.prod(self._sizes[list(columns)].tolist())
        if self._crossings.fits(cells):
            return self._crossings.crossed(columns)
        require_room("The table of a node and its parents", cells, "Require fewer arcs.")
        return self._crossings.alone(columns)

    def _scored(self, family: Family, counts: np.ndarray) -> Callable[[], Neighbourhood]:
        """Starts the kernels, and returns a function that waits for them.

        The slots of the family's own columns are reused, for its table and the smaller ones.
        """
        node, columns = family[0], sorted({family[0], *family[1]})
        shape, axis = self._sizes[columns].tolist(), columns.index(family[0])
        cells, states = math.prod(shape), shape[axis]
        crossed = counts.ndim == 2
        owners = self._crossings.owners if crossed else np.array(columns)
        firsts = [self._first_slot[i] for i in columns] if crossed else range(len(columns))
        own = counts[:cells, firsts[axis] : firsts[axis] + states].sum(1) if crossed else counts
        own = own.reshape(shape)

        # States that never occur pad the tables to a few common widths.
        width, rows = max(4, 1 << (states - 1).bit_length()), cells // states
        step = next(step for most, step in _STEPS if rows <= most)
        table = np.zeros((width + 1, -(-rows // step) * step, len(owners)), float_type())
        if crossed:
            by_state = counts[:cells].reshape(math.prod(shape[:axis]), states, -1).swapaxes(0, 1)
            table[:states, :rows] = by_state.reshape(states, rows, -1)
        sizes = cells * self._sizes
        for at, (column, first) in enumerate(zip(columns, firsts, strict=True)):
            part = own if column == node else own.sum(at, keepdims=True)
            table[..., first : first + (shape[at] if crossed else 1)] = 0
            table[:states, : part.size // states, first] = part.swapaxes(0, axis).reshape(
                states, -1
            )
            sizes[column] = part.size

        if rows > step:  # configurations without a count go last, and are left out
            empty = ~table[:states].any((0, 2))
            table, rows = table.take(empty.argsort(stable=True), 1), max(1, int((~empty).sum()))
        table[states:-1], table[-1] = -1, self._prior(sizes)[owners]
        parts = [_evidence(table[:, i : i + step]) for i in range(0, rows, step)]

        def finish() -> Neighbourhood:
            scores = np.bincount(owners, sum(map(np.asarray, parts)), len(sizes))[:-1]
            gains = scores - scores[node]
            gains[node] = -np.inf
            if not crossed:
                gains[np.setdiff1d(range(len(gains)), columns)] = -np.inf
            return Neighbourhood(float(scores[node]), gains)

        return finish


@jit
def _evidence(table: Array) -> Array:
    """Of each slot, from one array, as each argument costs more than the arithmetic.

    Its axes are states, configurations and slots. A state that pads holds −1, and the last holds
    the prior count.
    """
    counts, prior = jnp.moveaxis(table[:-1], 0, -1), table[-1, ..., None]
    belief = Dirichlet.unchecked(concentration=jnp.where(counts < 0, never(), prior))
    return belief.log_normalizer_change(jnp.maximum(counts, 0)).sum(0)
