"""The static half of a network: its arcs, its states, and where each node's posteriors lie."""

import collections
import dataclasses
import functools
import graphlib
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np

from bayesjax._core.arrays import Shape, is_traced, namespace
from bayesjax.frames import Labels, Source

MAX_CELLS = 2**27
"""How many numbers the tables of a network, or one step of a query, may hold."""


@dataclasses.dataclass(frozen=True)
class Node:
    """One variable.

    Attributes:
        states: empty unless the node is discrete.
        given: the parents that are discrete.
        shape: how many states each of them has.
        sources: for a node with a model of its own, the column behind each argument.
        bank: which of the network's models holds this node.
        start: its first element there.
        state_types: they keep `jit` from taking the states (0, 1) for (False, True).
    """

    name: str
    parents: tuple[str, ...]
    states: tuple[Hashable, ...]
    given: tuple[str, ...]
    shape: Shape
    sources: tuple[tuple[str, Any], ...]
    bank: int
    start: int
    state_types: tuple[type, ...]

    @property
    def configurations(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.configurations)

    @property
    def family(self) -> tuple[str, ...]:
        """The axes of a discrete node's table."""
        return (*self.given, self.name)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Graph:
    """The nodes, in the order in which they were given.

    The tables of all discrete nodes with one number of states lie end to end in one *bank*, so a
    network takes a few kernels however many nodes it has. Any other node has a bank to itself.
    """

    nodes: tuple[Node, ...]

    @classmethod
    def of(
        cls,
        parents: Mapping[str, Sequence[str]],
        states: Mapping[str, Sequence[Hashable]],
        sources: Mapping[str, Mapping[str, Source]],
    ) -> Self:
        """Checks a description. The nodes in `sources` have models, and the others have states."""
        arcs = checked_parents(parents, [*states, *sources])
        known = {name: _checked_states(name, states) for name in arcs if name not in sources}
        banks: dict[Hashable, int] = {}
        lengths: dict[int, int] = collections.Counter()
        nodes = []
        for name, own in arcs.items():
            given = tuple(parent for parent in own if parent in known)
            if name in known and given != own:
                raise ValueError(
                    f"{name!r} is discrete, so its parents must be too, but "
                    f"{next(p for p in own if p not in known)!r} has a model instead of states."
                )
            bank = banks.setdefault(len(known[name]) if name in known else name, len(banks))
            shape = tuple(len(known[parent]) for parent in given)
            columns = tuple(
                (argument, tuple(source) if isinstance(source, list) else source)
                for argument, source in sources.get(name, {}).items()
            )
            labels, start = known.get(name, ()), lengths[bank]
            types = tuple(map(type, labels))
            nodes.append(Node(name, own, labels, given, shape, columns, bank, start, types))
            lengths[bank] += math.prod(shape)
        return cls(tuple(nodes))

    @functools.cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    def __getitem__(self, name: str) -> Node:
        if name not in self._by_name:
            raise ValueError(
                f"There is no node {name!r}. The nodes are {list(self._by_name)[:50]}."
            )
        return self._by_name[name]

    @functools.cached_property
    def discrete(self) -> list[Node]:
        return [node for node in self.nodes if node.states]

    @functools.cached_property
    def banks(self) -> list[list[Node]]:
        """The nodes of each bank, in their order there."""
        members = collections.defaultdict(list)
        for node in self.nodes:
            members[node.bank].append(node)
        return list(members.values())

    @functools.cached_property
    def tabled(self) -> list[int]:
        """The banks that hold discrete nodes."""
        return list(dict.fromkeys(node.bank for node in self.discrete))

    @functools.cached_property
    def order(self) -> list[Node]:
        """The nodes, each after its parents."""
        sorter = graphlib.TopologicalSorter({node.name: node.parents for node in self.nodes})
        return [self[name] for name in sorter.static_order()]

    def ancestry(self, names: Iterable[str]) -> list[Node]:
        """These nodes and all of their ancestors."""
        wanted = set(names)
        for node in reversed(self.order):
            if node.name in wanted:
                wanted.update(node.parents)
        return [node for node in self.nodes if node.name in wanted]

    def unbatched(self, banks: tuple[Any, ...]) -> tuple[Any, ...]:
        """`banks`, unless `vmap` has returned several networks in them."""
        if extra := banks[0].batch_shape[:-1]:
            raise ValueError(
                f"This holds a batch of shape {extra}, as vmap returns. Use it inside vmap, or "
                "take one with jax.tree.map(lambda x: x[i], value)."
            )
        return banks

    def part(self, banks: Sequence[Any], name: str) -> Any:
        """One node's share of arrays, or of pytrees of them, that are laid out as the banks are."""
        return jax.device_put(self._share(banks, self[name]))

    def by_node(self, banks: Sequence[Any]) -> dict[str, Any]:
        parts = jax.device_put([self._share(banks, node) for node in self.nodes])
        return dict(zip(self._by_name, parts, strict=True))

    @staticmethod
    def _share(banks: Sequence[Any], node: Node) -> Any:
        def share(array: Any) -> Any:
            # NumPy cuts known arrays, since JAX would compile a kernel for each node.
            array = array if is_traced(array) else np.asarray(array)
            return array[node.span].reshape(node.shape + array.shape[1:])

        return jax.tree.map(share, banks[node.bank])

    def joined(self, tables: Mapping[str, Any], bank: int) -> Any:
        """The tables of one bank's discrete nodes, end to end."""
        rows = [tables[node.name].reshape(-1, len(node.states)) for node in self.banks[bank]]
        return namespace(rows).concatenate(rows)

    def require_same(self, other: Graph) -> None:
        """Raises a `ValueError` that names a node in which two graphs differ."""
        if other is self or other == self:
            return
        own, others = (
            [(n.name, n.parents, n.states, n.sources) for n in g.nodes] for g in (self, other)
        )
        if own == others:
            return
        name = next((node[0] for node in own + others if (node in own) != (node in others)), None)
        difference = f"node {name!r} differs" if name else "the nodes are in another order"
        raise ValueError(
            f"The statistics come from another network: {difference}. Nodes, parents and states "
            "must be the same, and in the same order."
        )


def require_room(what: str, cells: int, remedy: str) -> None:
    """Refuses a table before it is allocated."""
    if cells > MAX_CELLS:
        size = (
            f"{cells:,} numbers ({cells / 2**27:,.1f} GiB)"
            if cells < 1e24
            else f"over 1e{len(str(cells)) - 1} numbers"
        )
        raise ValueError(f"{what} would hold {size}, past the limit of {MAX_CELLS:,}. {remedy}")


def checked_parents(
    parents: Mapping[str, Sequence[str]], described: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """The parents of every node. A parent that is `described`, but not listed, has none."""
    if not isinstance(parents, Mapping) or not parents:
        raise TypeError(
            f"parents must map each node's name to a list of its parents, not be {parents!r}."
        )
    arcs, known = {}, {*parents, *described}
    for name, own in parents.items():
        if not isinstance(name, str):
            raise TypeError(f"A node's name must be text, not {name!r}.")
        arcs[name] = _listed(f"The parents of {name!r}", own)
        for parent in arcs[name]:
            if parent not in known:
                raise ValueError(
                    f"{name!r} has the unknown parent {parent!r}, which is not a node."
                )
    arcs |= {parent: () for own in arcs.values() for parent in own if parent not in arcs}
    try:
        graphlib.TopologicalSorter(arcs).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"The arcs form a cycle: {' -> '.join(error.args[1])}.") from None
    return arcs


def _checked_states(name: str, states: Mapping[str, Sequence[Hashable]]) -> tuple[Hashable, ...]:
    own = _listed(f"The states of {name!r}", states.get(name, ()))
    if not own:
        raise ValueError(f"Node {name!r} has no states. List them, or give it one of the models=.")
    if any(state is None or state != state for state in own):
        raise ValueError(f"The states of {name!r} include a null. Give that state a name.")
    return own


def _listed(what: str, items: Any) -> tuple[Any, ...]:
    if isinstance(items, str | bytes | set | frozenset) or not isinstance(items, Iterable):
        raise TypeError(f"{what} must be a list, whose order the tables follow, not {items!r}.")
    listed = tuple(
        Labels(np.atleast_1d(item)).to_list()[0]
        if isinstance(item, np.generic | jax.Array)
        else item
        for item in items
    )
    for item, count in collections.Counter(listed).items():
        if count > 1:
            raise ValueError(f"{what} list {item!r} twice.")
    return listed
