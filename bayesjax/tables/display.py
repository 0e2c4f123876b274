"""How a table looks in a terminal and in a notebook."""

import html
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesjax.frames import Labels

_EDGE_ROWS, _MAX_COLUMNS, _MAX_WIDTH = 5, 10, 32


def shown_positions(size: int) -> np.ndarray:
    """The first few keys and the last few."""
    return np.r_[:size] if size <= 2 * _EDGE_ROWS else np.r_[:_EDGE_ROWS, size - _EDGE_ROWS : size]


def label_texts(labels: Labels) -> list[str]:
    """Each row's label, with control characters spelt out."""
    texts = [*map(printable, labels.to_list()), "null"]
    return texts[:-1] if labels.codes is None else [texts[code] for code in labels.codes]


def printable(value: Any) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


class Preview(NamedTuple):
    """A title, and rows of cells under a row of names."""

    title: str
    rows: list[list[str]]

    @classmethod
    def of(
        cls, title: str, size: int, keys: Mapping[str, Labels], numbers: Mapping[str, np.ndarray]
    ) -> Preview:
        columns = [[printable(name), *label_texts(labels.used())] for name, labels in keys.items()]
        columns += [[name, *map(_number, values.tolist())] for name, values in numbers.items()]
        if len(columns) > _MAX_COLUMNS:
            columns[_MAX_COLUMNS - 1 : -1] = [["…"] * len(columns[0])]
        rows = [[_clipped(cell) for cell in row] for row in zip(*columns, strict=True)]
        if size > 2 * _EDGE_ROWS:
            rows.insert(1 + _EDGE_ROWS, ["…"] * len(columns))
        return cls(title, rows)

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        return "\n".join(
            [
                self.title,
                *("  ".join(map(str.rjust, row, widths, strict=True)) for row in self.rows),
            ]
        )

    def html(self) -> str:
        def line(row: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"

        head, body = line(self.rows[0], "th"), "".join(line(row, "td") for row in self.rows[1:])
        # The classes stop a notebook from typesetting text between dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{html.escape(self.title)}</pre>'
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table></div>"
        )


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def _clipped(cell: str) -> str:
    return cell if len(cell) <= _MAX_WIDTH else f"{cell[: _MAX_WIDTH - 1]}…"
