"""The Bayesian Interchange Format, in the dialect that pgmpy and pyAgrum share."""

import itertools
import math
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bayesjax.networks.graph import Graph, require_room

_KEYWORDS = {
    "network",
    "variable",
    "probability",
    "property",
    "type",
    "discrete",
    "table",
    "default",
}
_PORTABLE = re.compile(r"([A-Za-z_]|[0-9]+(?![eE][-0-9])[A-Za-z_])[A-Za-z0-9_.%?-]*")
_KEYWORD_THEN_NUMBER = re.compile(r"(table|default)[0-9eE.+-]")
_INTEGER = re.compile(r"-?[0-9]+")
_TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | (?<![^\s{};])property\s(?:"[^"]*"|[^;"{}])*;
    | (?P<token> "[^"]*" | [{}()\[\];,|] | (?:(?!//|/\*)[^\s{}()\[\];,|"])+ | \S )""",
    re.VERBOSE | re.DOTALL,
)
_ROW_SUM_TOLERANCE = 0.02
"""Published tables are rounded, some to two decimals."""


class Parsed(NamedTuple):
    parents: dict[str, list[str]]
    states: dict[str, list[str]]
    tables: dict[str, np.ndarray]


class _Entry(NamedTuple):
    """A line of a table. Its place is "table", "default", or the tokens that name a row."""

    place: list[str] | str
    numbers: list[str]
    line: int


def bif_text(graph: Graph, tables: Mapping[str, np.ndarray]) -> str:
    """Raises a `ValueError` for a name that one of the two readers would refuse or change."""
    _require_portable("node", [node.name for node in graph.nodes], str.lower)
    lines = ["network unnamed {", "}"]
    for node in graph.nodes:
        if not node.states:
            raise ValueError(f"BIF holds only discrete nodes, but {node.name!r} has a model.")
        if len(node.states) < 2:
            raise ValueError(f"BIF needs two states for each node, but {node.name!r} has one.")
        states = list(map(str, node.states))
        _require_portable(f"{node.name!r} state", states, str, integers=True)
        lines += [
            f"variable {node.name} {{",
            f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};",
            "}",
        ]
    for node in graph.nodes:
        given = f" | {', '.join(node.parents)}" if node.parents else ""
        lines.append(f"probability ( {node.name}{given} ) {{")
        rows = np.asarray(tables[node.name]).reshape(-1, len(node.states)).tolist()
        for place, row in zip(
            itertools.product(*(graph[p].states for p in node.parents)), rows, strict=True
        ):
            start = f"({', '.join(map(str, place))})" if place else "table"
            lines.append(f"  {start} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _require_portable(
    what: str, names: list[str], fold: Callable[[str], str], integers: bool = False
) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (
            name in _KEYWORDS
            or (not integers and _KEYWORD_THEN_NUMBER.search(name))
            or not (_PORTABLE.fullmatch(name) or (integers and _INTEGER.fullmatch(name)))
        ):
            raise ValueError(
                f"The {what} {name!r} cannot be written to BIF, as other readers would fail on it. "
                "Use ASCII letters, digits and _ . - % ?, with a letter before any punctuation, "
                "and no keyword such as table or default. bayesjax.save keeps any name."
            )
        if (folded := fold(name)) in seen:
            raise ValueError(f"In BIF, the {what} {name!r} would be taken for {seen[folded]!r}.")
        seen[folded] = name


def parse_bif(text: str) -> Parsed:
    """The network in a file. Each table has its parents' axes first, and rows that sum to 1."""
    tokens = _Tokens(text)
    found = Parsed({}, {}, {})
    bodies: dict[str, list[_Entry]] = {}
    while not tokens.finished:
        block = tokens.expect("network", "variable", "probability")
        if block == "network":
            tokens.until("{")
            tokens.expect("}")
        elif block == "variable":
            name = " ".join(tokens.until("{")).replace('"', "")
            if name in found.states:
                raise tokens.error(f"{name!r} is declared twice")
            found.states[name] = _states(tokens, name)
        else:
            tokens.expect("(")
            header = tokens.until(")")
            name, *parents = _names(
                ["," if token == "|" else token for token in header], found.states
            ) or [""]
            if name in bodies:
                raise tokens.error(f"{name!r} has two tables")
            found.parents[name], bodies[name] = parents, list(_entries(tokens))
    for name in [*found.states, *found.parents, *itertools.chain(*found.parents.values())]:
        if name not in found.states or name not in bodies:
            lack = "probability" if name in found.states else "variable"
            raise ValueError(f"The BIF file has no {lack} block for {name!r}.")
    if not found.states:
        raise ValueError("The BIF file declares no variable.")
    tables = {name: _table(name, found, bodies[name]) for name in found.states}
    return Parsed({name: found.parents[name] for name in found.states}, found.states, tables)


class _Tokens:
    def __init__(self, text: str) -> None:
        self._tokens, self._next, line, done = [], 0, 1, 0
        for match in _TOKEN.finditer(text):
            if match["token"]:
                line, done = line + text.count("\n", done, match.start()), match.start()
                self._tokens.append((match["token"], line))

    @property
    def finished(self) -> bool:
        return self._next == len(self._tokens)

    @property
    def line(self) -> int:
        return self._tokens[self._next - 1][1]

    def error(self, problem: str) -> ValueError:
        return ValueError(f"Line {self.line} of the BIF file: {problem}.")

    def _take(self) -> str:
        if self.finished:
            raise self.error("the file ends inside a block")
        self._next += 1
        return self._tokens[self._next - 1][0]

    def expect(self, *allowed: str) -> str:
        if (token := self._take()) not in allowed:
            raise self.error(f"expected {' or '.join(allowed)}, but found {token!r}")
        return token

    def until(self, end: str) -> list[str]:
        return list(iter(self._take, end))


def _names(tokens: list[str], single: Container[str] = ()) -> list[str]:
    """Names are set apart by commas if there are any, and may then hold spaces."""
    groups = [list(group) for comma, group in itertools.groupby(tokens, ",".__eq__) if not comma]
    joined = [" ".join(part.strip('"') for part in group) for group in groups]
    if "," in tokens or (joined and joined[0] in single):
        return joined
    return [token.strip('"') for token in tokens]


def _states(tokens: _Tokens, name: str) -> list[str]:
    for word in ("type", "discrete", "["):
        tokens.expect(word)
    count = "".join(tokens.until("]"))
    tokens.expect("{")
    states = _names(tokens.until("}"))
    if count != str(len(states)):
        raise tokens.error(f"{name!r} declares {count} states, but lists {len(states)}")
    tokens.expect(";")
    tokens.expect("}")
    return states


def _entries(tokens: _Tokens) -> Iterator[_Entry]:
    tokens.expect("{")
    while (start := tokens.expect("(", "table", "default", "}")) != "}":
        place = tokens.until(")") if start == "(" else start
        yield _Entry(place, [token for token in tokens.until(";") if token != ","], tokens.line)


def _table(name: str, found: Parsed, entries: list[_Entry]) -> np.ndarray:
    axes = [found.states[parent] for parent in found.parents[name]]
    shape, size = tuple(map(len, axes)), len(found.states[name])
    require_room(f"The table of {name!r}", math.prod(shape) * size, "")
    table, given = np.full((*shape, size), np.nan), set[str]()
    for place, numbers, line in sorted(entries, key=lambda entry: entry.place != "default"):
        spelt = (place if isinstance(place, str) else f"({' '.join(place)})").replace('"', "")
        try:
            if given & {spelt, "table"}:
                raise ValueError("that row has been given already")
            _fill(table, place, np.array(numbers, float), found.parents[name], axes)
        except ValueError as error:
            raise ValueError(
                f"Line {line} of the BIF file, in the table of {name!r}: {error}."
            ) from None
        given.add(spelt)
    sums = table.sum(-1, keepdims=True)
    if len(bad := np.argwhere(~((abs(sums - 1) <= _ROW_SUM_TOLERANCE) & (table >= 0)))):
        index = tuple(bad[0][:-1])
        states = [axis[at] for axis, at in zip(axes, index, strict=True)]
        row = "absent" if np.isnan(table[index]).all() else table[index].tolist()
        raise ValueError(
            f"In the BIF file, the row of {name!r} for the parents' states {states} must be "
            f"probabilities that sum to 1, but it is {row}."
        )
    return table / sums


def _fill(
    table: np.ndarray,
    place: list[str] | str,
    values: np.ndarray,
    parents: list[str],
    axes: list[list[str]],
) -> None:
    *shape, size = table.shape
    if len(values) != (expected := table.size if place == "table" else size):
        raise ValueError(f"it needs {expected} numbers, but has {len(values)}")
    if place == "table":  # here the node's own state changes most slowly
        table[...] = np.moveaxis(values.reshape(size, *shape), 0, -1)
    elif isinstance(place, str):
        table[...] = values
    else:
        states = _names(place, axes[0] if len(axes) == 1 else ())
        if len(states) != len(axes) or not all(map(list.__contains__, axes, states, strict=True)):
            raise ValueError(f"{states} are not states of {parents}")
        table[tuple(map(list.index, axes, states, strict=True))] = values
