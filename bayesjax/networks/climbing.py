"""Hill climbing over directed acyclic graphs, by adding, removing and reversing arcs."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesjax._core.precision import float_type
from bayesjax.networks.scores import Scores

type Parents = list[frozenset[int]]

_PATIENCE = 4
"""For each entry of the tabu list, how many moves may pass without a better graph."""


class Rules(NamedTuple):
    """`locked[child, parent]` is true where an arc must stay as it is in `required`."""

    required: Parents
    locked: np.ndarray
    max_parents: int


class Climber:
    """Searches from graphs that follow the rules."""

    def __init__(self, scores: Scores, rules: Rules, seed: int) -> None:
        self._scores, self._rules, self._random = scores, rules, np.random.default_rng(seed)
        self._moves: dict[tuple[int, frozenset[int]], tuple[float, np.ndarray]] = {}
        self._nodes = len(rules.required)
        self._order = list(range(self._nodes))
        # Equivalent graphs differ by rounding alone, so a smaller gain than this is a tie.
        total, _ = self._gains(rules.required)
        self.tolerance = max(abs(sum(total)) * np.finfo(float_type()).eps * 16, 1e-9)

    def climb(self, start: Parents, tabu: int = 0) -> tuple[float, Parents]:
        """The best graph on a walk that always takes the best move that is allowed.

        With a tabu list it walks on past a peak, and leaves its last `tabu` pairs of nodes alone.
        """
        parents, nodes = list(start), self._nodes
        scores, gains = self._gains(parents)
        arcs = np.zeros((nodes, nodes), bool)
        arcs.flat[[i * nodes + j for i, own in enumerate(parents) for j in own]] = True
        ties = self._random.random((nodes, nodes)) * (self.tolerance / 2)
        score, above = math.fsum(scores), self._ancestors(parents)
        best, recent, idle = (score, list(parents)), list[tuple[int, int]](), 0
        while True:
            # Entry [i, j] changes whether j is a parent of i, and removes any arc the other way.
            options = np.where(arcs.T, gains + gains.T, np.where(above.T, -math.inf, gains)) + ties
            record = best[0] + 2 * self.tolerance - score
            for pair in recent:
                for tried in (pair, pair[::-1]):
                    if options[tried] < record:
                        options[tried] = -math.inf
            least = record if idle >= _PATIENCE * tabu else -math.inf
            if (move := _best_acyclic(options, parents, above, least)) is None:
                return best
            child, parent = move
            changed = [(child, parent)] + [(parent, child)] * (child in parents[parent])
            for node, other in changed:
                parents[node] ^= {other}
                arcs[node, other] ^= True
            self._scores.compute((node, parents[node]) for node, _ in changed)
            for node, _ in changed:
                scores[node], gains[node] = self._allowed(node, parents[node])
            if len(changed) == 1 and parent in parents[child]:
                above[child] |= above[parent]
                above[child, parent] = True
                above[above[:, child]] |= above[child]
            else:
                above = self._ancestors(parents)
            score, recent, idle = math.fsum(scores), [move, *recent][:tabu], idle + 1
            if score > best[0] + self.tolerance:
                best, idle = (score, list(parents)), 0

    def sweep(self, score: float, parents: Parents) -> Iterator[tuple[float, Parents]]:
        """For each node in turn, takes the parents of it and its neighbours away, and climbs again.

        That mends arcs which point the wrong way together, as no single move can.
        """
        for node in range(self._nodes):
            near = {node, *parents[node], *(i for i, own in enumerate(parents) if node in own)}
            start = [self._rules.required[i] if i in near else own for i, own in enumerate(parents)]
            found = self.climb(start)
            if found[0] > score - self.tolerance:
                score, parents = found
            yield score, parents

    def _ancestors(self, parents: Parents) -> np.ndarray:
        """Entry [i, j] says whether j is an ancestor of i. The last order is a head start."""
        masks, before = [0] * self._nodes, None
        while masks != before:
            before = list(masks)
            for node in self._order:
                for parent in parents[node]:
                    masks[node] |= masks[parent] | 1 << parent
        self._order.sort(key=lambda node: masks[node].bit_count())
        rows = b"".join(mask.to_bytes(self._nodes // 8 + 1, "little") for mask in masks)
        packed = np.frombuffer(rows, np.uint8).reshape(self._nodes, -1)
        return np.unpackbits(packed, 1, self._nodes, "little").view(bool)

    def _gains(self, parents: Parents) -> tuple[list[float], np.ndarray]:
        self._scores.compute(enumerate(parents))
        scores, gains = zip(
            *map(self._allowed, range(self._nodes), parents, strict=True), strict=True
        )
        return list(scores), np.array(gains)

    def _allowed(self, node: int, parents: frozenset[int]) -> tuple[float, np.ndarray]:
        """A family's score, and its gains with −∞ for the changes that the rules forbid."""
        if (node, parents) not in self._moves:
            score, gains = self._scores[node, parents]
            closed = np.full(self._nodes, len(parents) >= self._rules.max_parents)
            closed[list(parents)] = False
            self._moves[node, parents] = (
                score,
                np.where(closed | self._rules.locked[node], -math.inf, gains),
            )
        return self._moves[node, parents]


def _best_acyclic(
    options: np.ndarray, parents: Parents, above: np.ndarray, least: float
) -> tuple[int, int] | None:
    """A reversal closes a cycle if a longer path runs beside the arc."""
    while options.flat[place := int(options.argmax())] > least:
        child, parent = divmod(place, len(parents))
        if not any(above[other, child] for other in parents[parent]) or parent in parents[child]:
            return child, parent
        options[child, parent] = -math.inf
    return None
