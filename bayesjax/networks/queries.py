"""Exact P(target | evidence), by contracting the tables in the order that opt_einsum finds."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import opt_einsum
from jax import Array

from bayesjax._core.arrays import Data, Shape, is_traced, namespace
from bayesjax._core.checks import PROBABILITY, checked_argument, checked_key, checked_shape
from bayesjax.families import Dirichlet
from bayesjax.networks.graph import Graph, Node, require_room
from bayesjax.networks.priors import mean_table, safe_log
from bayesjax.networks.tables import Tables
from bayesjax.statistics.pieces import padded, roomy_length

_CELLS_AT_ONCE = 2**22
_EINSUM_AXES = 52

type Axes = tuple[str, ...]


class Contraction(NamedTuple):
    """An einsum, planned. Each step joins some factors, and appends the result with these axes."""

    inputs: tuple[Axes, ...]
    steps: tuple[tuple[tuple[int, ...], Axes], ...]
    largest: int
    plain: Callable[..., Any] | None

    def in_logs(self, log_factors: Sequence[Any]) -> Any:
        """The einsum in logarithms: much evidence, or a draw of a rare row, would underflow.

        Every factor has one more axis, its last, for the draws.
        """
        factors = list(zip(self.inputs, log_factors, strict=True))
        for positions, kept in self.steps:
            joined = [factors.pop(position) for position in positions]
            summed = tuple(dict.fromkeys(a for axes, _ in joined for a in axes if a not in kept))
            total = sum(_along(summed + kept, *factor) for factor in joined)
            factors.append((kept, _log_sum(total, tuple(range(len(summed))))))
        return factors[0][1]


def _along(order: Axes, axes: Axes, values: Any) -> Any:
    values = values.transpose([*(axes.index(axis) for axis in order if axis in axes), len(axes)])
    return values[tuple(slice(None) if axis in axes else None for axis in order)]


def _log_sum(logs: Any, axes: tuple[int, ...]) -> Any:
    """Known arrays stay in NumPy, which ends long before XLA would have compiled a new query."""
    if not axes:
        return logs
    xp, top = namespace(logs), logs.max(axes, keepdims=True)
    top = xp.where(top == -np.inf, 0, top)
    return safe_log(xp.exp(logs - top).sum(axes)) + top.squeeze(axes)


@functools.lru_cache(maxsize=256)
def _planned(inputs: tuple[Axes, ...], shapes: tuple[Shape, ...], output: Axes) -> Contraction:
    sizes = {
        axis: size
        for pair in zip(inputs, shapes, strict=True)
        for axis, size in zip(*pair, strict=True)
    }
    symbols = {axis: opt_einsum.get_symbol(number) for number, axis in enumerate(sizes)}
    spelled = [frozenset(map(symbols.__getitem__, axes)) for axes in (*inputs, output)]
    path = opt_einsum.paths.greedy(
        spelled[:-1], spelled[-1], {symbols[a]: n for a, n in sizes.items()}
    )
    waiting, steps, largest, widest = list(inputs), [], 1, 0
    for step in path:
        positions = tuple(sorted(step, reverse=True))
        joined = dict.fromkeys(axis for position in positions for axis in waiting.pop(position))
        needed = set(output).union(*waiting)
        waiting.append(tuple(axis for axis in joined if axis in needed) if waiting else output)
        steps.append((positions, waiting[-1]))
        largest = max(largest, math.prod(sizes[axis] for axis in joined))
        widest = max(widest, len(joined))
    require_room("One step of this query", largest, "Observe more nodes, or use fewer arcs.")
    *terms, result = ("".join(map(symbols.__getitem__, axes)) for axes in (*inputs, output))
    plain = opt_einsum.contract_expression(f"{','.join(terms)}->{result}", *shapes, optimize=path)
    return Contraction(inputs, tuple(steps), largest, plain if widest <= _EINSUM_AXES else None)


class Query:
    """What a network says of some nodes, given the states of others.

    `query[state]` is one probability. With several targets, the states are a tuple.

    Attributes:
        states: those of the target, or a list of them for each of several.
        probability: the posterior predictive P(target | evidence), with an axis for each target.
        log_evidence: the log of the predictive probability of the evidence.
    """

    def __init__(
        self,
        graph: Graph,
        tables: Tables,
        target: str | Sequence[str],
        evidence: Mapping[str, Hashable],
    ) -> None:
        names = (target,) if isinstance(target, str) else tuple(target)
        self._targets = [_discrete(graph, name) for name in names]
        observed = {
            name: _position(_discrete(graph, name), state) for name, state in evidence.items()
        }
        for name in names:
            if name in observed or names.count(name) > 1:
                raise ValueError(f"{name!r} can be only one of the targets and the evidence.")
        if not names and not observed:
            raise ValueError("A query needs a target, or evidence.")
        states = [list(node.states) for node in self._targets]
        self.states = states[0] if isinstance(target, str) else states

        # Nodes that are not ancestors sum to 1, and observed parents select rows of a table.
        self._nodes = graph.ancestry([*names, *observed])
        self._observed = observed
        self._counts = [tables.counts(node)[self._chosen(node.given)] for node in self._nodes]
        axes = [(node.name, *node.given) for node in self._nodes]
        factors = [
            tables.means(node)[self._chosen(own)]
            for node, own in zip(self._nodes, axes, strict=True)
        ]
        inputs = tuple(tuple(a for a in own if a not in observed) for own in axes)
        self._contraction = _planned(inputs, tuple(factor.shape for factor in factors), names)

        plain = self._contraction.plain
        joint = plain(*factors) if plain and tables.xp is np else None
        if joint is not None and joint.min() > np.finfo(joint.dtype).tiny ** 0.8:
            # No factor exceeds 1, so whatever underflowed on the way was too small to matter.
            answer = [joint / joint.sum(), np.log(joint.sum())]
        else:
            with np.errstate(invalid="ignore"):
                logs = [safe_log(factor)[..., None] for factor in factors]
                answer = [part[..., 0] for part in self._answer(logs)]
        if tables.xp is np and answer[1] == -np.inf:
            raise ValueError(f"The evidence {dict(evidence)} is impossible in this network.")
        self.probability, self.log_evidence = jax.device_put(answer)

    def _chosen(self, axes: Axes) -> tuple[Any, ...]:
        return tuple(self._observed.get(name, slice(None)) for name in axes)

    def _answer(self, log_factors: list[Any]) -> tuple[Any, Any]:
        """The distribution of the targets, and the log probability of the evidence."""
        joint = self._contraction.in_logs(log_factors)
        evidence = _log_sum(joint, tuple(range(joint.ndim - 1)))
        return namespace(joint).exp(
            joint - evidence.reshape((1,) * (joint.ndim - 1) + (-1,))
        ), evidence

    def sample(self, key: Array, draws: int = 2000) -> Array:
        """The answer under each of so many posterior draws of all the tables, on a first axis."""
        (draws,), key = checked_shape("draws", [draws]), checked_key(key)
        require_room("These draws", draws * self.probability.size, "Take fewer.")
        cells = namespace(*self._counts).concatenate([counts.ravel() for counts in self._counts])
        if not is_traced(cells):
            cells = padded(cells, roomy_length(Query, len(cells)), "edge")
        ends = np.cumsum([counts.size for counts in self._counts])
        most = max(1, _CELLS_AT_ONCE // max(len(cells), self._contraction.largest))
        size, answers = min(512, 1 << most.bit_length() - 1), []
        for own in jax.random.split(key, max(1, -(-draws // size))):
            # Each row of one Dirichlet over every cell, once rescaled, is an independent Dirichlet.
            logs = Dirichlet.unchecked(concentration=cells).sample_log(own, size)
            xp = namespace(logs)
            parts = xp.split(xp.asarray(logs).T.copy(), ends)[:-1]  # the last is padding
            drawn = zip(self._nodes, map(_log_table, self._counts, parts, strict=True), strict=True)
            factors = [table[self._chosen((node.name,))] for node, table in drawn]
            answers.append(self._answer(factors)[0])
        return jax.device_put(xp.moveaxis(xp.concatenate(answers, -1), -1, 0)[:draws])

    def interval(self, key: Array, mass: Data = 0.95, draws: int = 2000) -> tuple[Array, Array]:
        """(lower, upper) of each probability's central credible interval, from posterior draws."""
        tail = (1 - checked_argument("mass", mass, PROBABILITY)) / 2
        if draws < 2:
            raise ValueError(f"draws must be at least 2, but is {draws}.")
        answers = self.sample(key, draws)
        xp = namespace(answers, tail)
        lower, upper = xp.quantile(xp.asarray(answers), xp.stack([tail, 1 - tail]), axis=0)
        return jax.device_put((lower, upper))

    def __getitem__(self, state: Any) -> Array:
        states = [state] if len(self._targets) == 1 else state
        return self.probability[
            tuple(_position(*pair) for pair in zip(self._targets, states, strict=True))
        ]

    def __repr__(self) -> str:
        names = ", ".join(node.name for node in self._targets)
        if len(self._targets) != 1 or is_traced(self.probability) or len(self.states) > 20:
            return f"Query({names}: shape {self.probability.shape})"
        pairs = zip(self.states, np.asarray(self.probability), strict=True)
        return f"Query({names}: {', '.join(f'{state!r} {p:.4g}' for state, p in pairs)})"


def _log_table(counts: Any, logs: Any) -> Any:
    """Draws of one table, from its cells' share of the draws of all. Its own states come first."""
    possible = (mean_table(counts) > 0)[..., None]
    logs = namespace(logs).where(possible, logs.reshape(*counts.shape, -1), -np.inf)
    logs = namespace(logs).moveaxis(logs, -2, 0)
    return logs - _log_sum(logs, (0,))[None]


def _discrete(graph: Graph, name: str) -> Node:
    if not graph[name].states:
        raise ValueError(
            f"A query takes discrete nodes, but {name!r} has a model instead of states."
        )
    return graph[name]


def _position(node: Node, state: Hashable) -> int:
    if is_traced(state):
        raise TypeError(
            f"The state of {node.name!r} must be known, not traced. Make it a further target."
        )
    if state not in node.states:
        raise ValueError(
            f"{state!r} is not a state of {node.name!r}, which has {list(node.states)[:20]}."
        )
    return node.states.index(state)
