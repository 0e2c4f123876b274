"""The counts of many families, from the joint counts of a few overlapping sets of columns."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from bayesjax.models.categorical import counter
from bayesjax.networks.graph import Graph

_CLIQUE_CELLS = 2**12
"""A joint table of this size stays in the cache, and is as quick to fill as one of two cells."""

_BLOCK_ROWS = 2**18

type Clique = tuple[str, ...]


def joint_code(codes: Sequence[Any], sizes: Sequence[int], out: np.ndarray) -> np.ndarray:
    """Writes each row's place in a table with these axes."""
    out[...] = codes[0] if len(codes) else 0
    for column, size in zip(codes[1:], sizes[1:], strict=True):
        out *= size
        np.add(out, column, out, casting="unsafe", dtype=out.dtype)
    return out


def family_counts(
    graph: Graph, codes: Mapping[str, np.ndarray], nulls: Mapping[str, np.ndarray], weights: Any
) -> dict[str, np.ndarray]:
    """Each discrete node's table of counts, over the rows in which its family is complete."""
    # A null is one more state, which a family drops and any other column sums over.
    sizes = {node.name: len(node.states) + (node.name in nulls) for node in graph.discrete}
    codes = dict(codes) | {
        k: np.where(rows, np.int32(sizes[k] - 1), codes[k]) for k, rows in nulls.items()
    }
    homes = _cliques(graph, tuple(sizes.items()))
    cliques = list(dict.fromkeys(homes.values()))
    joint = dict(zip(cliques, _joint_counts(cliques, codes, sizes, weights), strict=True))
    counts = {}
    for node in graph.discrete:
        clique = homes[node.name]
        axes = [clique.index(name) for name in node.family]
        table = joint[clique].transpose(axes + [i for i in range(len(clique)) if i not in axes])
        table = table.reshape(*table.shape[: len(axes)], -1).sum(-1)
        counts[node.name] = table[tuple(map(slice, (*node.shape, len(node.states))))]
    return counts


@functools.lru_cache(maxsize=64)
def _cliques(graph: Graph, named_sizes: tuple[tuple[str, int], ...]) -> dict[str, Clique]:
    """For each node, a set of columns that holds its family. Each grows by the cheapest family."""
    sizes, waiting = dict(named_sizes), list(graph.discrete)

    def cells(names: Any) -> int:
        return math.prod(max(sizes[name], 2) for name in names)

    homes: dict[str, Clique] = {}
    waiting.sort(key=lambda node: cells(node.family))
    while waiting:
        members = [waiting.pop()]
        columns = dict.fromkeys(members[0].family)
        while waiting:
            nearest = min(waiting, key=lambda node: cells(set(node.family) - columns.keys()))
            if cells({*columns, *nearest.family}) > _CLIQUE_CELLS:
                break
            waiting.remove(nearest)
            members.append(nearest)
            columns |= dict.fromkeys(nearest.family)
        homes |= {node.name: tuple(columns) for node in members}
    return homes


def _joint_counts(
    cliques: list[Clique], codes: Mapping[str, np.ndarray], sizes: dict[str, int], weights: Any
) -> list[np.ndarray]:
    """All the tables lie end to end, so one reduction fills them."""
    shapes = [[sizes[name] for name in clique] for clique in cliques]
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    cells = 2**15 if ends[-1] <= 2**15 else -(-ends[-1] // 2**18) * 2**18
    rows, total = len(next(iter(codes.values()))), np.zeros(cells)
    step = max(2**10, min(_BLOCK_ROWS, 2**22 // len(cliques)), cells // len(cliques))
    for start in range(0, rows, step):
        block = slice(start, start + step)
        places = np.empty(
            (len(cliques), min(step, rows - start)), np.int16 if cells == 2**15 else np.int32
        )
        for place, clique, shape, offset in zip(places, cliques, shapes, ends, strict=False):
            joint_code([codes[name][block] for name in clique], shape, place)
            place += offset
        each = None if weights is None else np.tile(weights[block], len(cliques))
        with jax.core.eval_context():
            total += np.asarray(
                counter(cells).statistics(places.ravel(), axis=0, weights=each).counts
            )
    return [
        total[low:high].reshape(shape)
        for low, high, shape in zip(ends, ends[1:], shapes, strict=False)
    ]
