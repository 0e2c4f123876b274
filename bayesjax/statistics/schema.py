"""How a model describes its data to the reduction."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import Support
from bayesjax.statistics.base import Statistics


class Relation(NamedTuple):
    """A rule `holds(x, column)` between the data and another column.

    `description` completes "x must be …". Given a `default`, the rule also applies without the
    column.
    """

    column: str
    description: str
    holds: Callable[[Any, Any], Any]
    default: float | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model reads, and what each row adds to its statistics.

    Attributes:
        statistics: the type of the result.
        columns: the support of the data, named "x", and of each further column.
        terms: from the columns, as keywords, to each row's contribution by field name.
        base_terms: likewise for the fields that only log ν needs, which `condition` skips.
        optional: the columns that may be left out.
        past_only: those of them that describe how a row was observed, and so no new row.
        relations: rules that tie the data to another column.
        event_shape: the shape of one observation.
        column_shapes: the shape of one row's value, for each column that is not a scalar.
        width: the length of the statistics' vectors, where it differs between models of one type.
        mean_support: the values that a mean of x can take, given only if `terms` are affine in
            x. Expected statistics then have a closed form.
        affine_base: whether `base_terms` are affine too, so that the closed form includes log ν.
        long_terms: whether `terms` take logarithms, which are quicker summed one at a time.
    """

    statistics: type[Statistics]
    columns: dict[str, Support]
    terms: Callable[..., dict[str, Any]]
    base_terms: Callable[..., dict[str, Any]] = lambda **_: {}
    optional: tuple[str, ...] = ()
    past_only: tuple[str, ...] = ()
    relations: tuple[Relation, ...] = ()
    event_shape: Shape = ()
    column_shapes: dict[str, Shape] = dataclasses.field(default_factory=dict)
    width: int | None = None
    mean_support: Support | None = None
    affine_base: bool = True
    long_terms: bool = False

    @property
    def measure(self) -> str:
        """What the evidence is, judged by whether x may be a fraction."""
        support = self.columns["x"]
        fractions = np.full(self.event_shape, support.example) + np.array([1e-3, -1e-3]).reshape(
            2, *[1] * len(self.event_shape)
        )
        if "zeros" in self.statistics.fields:
            return "a probability at 0 and a density elsewhere"
        return "a density" if support.contains(fractions).any() else "a probability"

    def shape_of(self, column: str) -> Shape:
        """The shape of one row's value in a column."""
        return self.event_shape if column == "x" else self.column_shapes.get(column, ())

    def rows_of(self, column: str, shape: Shape) -> Shape:
        """The shape of a column, less that of one row's value."""
        event = self.shape_of(column)
        rows = shape[: len(shape) - len(event)]
        if rows + event != shape:
            raise ValueError(
                f"Each row of {column} must have shape {event}, but {column} has shape {shape}."
            )
        return rows

    def broadcast(self, columns: dict[str, Any], rows: Shape) -> dict[str, Any]:
        """Every column with a value for each of `rows`."""
        return {k: jnp.broadcast_to(v, rows + self.shape_of(k)) for k, v in columns.items()}

    def related(self, columns: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Each relation that applies to these columns: (requirement, where it holds)."""
        for column, description, holds, default in self.relations:
            if "x" in columns and (other := columns.get(column, default)) is not None:
                yield description, holds(columns["x"], other)

    def allows(self, x: Any, columns: dict[str, Any], support: Support | None = None) -> Any:
        """For each row, whether x lies in its support, or in `support`, and keeps the relations."""
        event_axes = tuple(range(-len(self.event_shape), 0))
        allowed = (support or self.columns["x"]).contains(x).all(event_axes)
        for _, holds in self.related(columns | {"x": x}):
            allowed = allowed & holds
        return allowed

    def require_columns(self, names: list[str]) -> None:
        """Raises a `TypeError` for a column that is unknown, or required and absent."""
        for name in names:
            if name not in self.columns:
                known = ", ".join(self.columns)
                raise TypeError(f"This model has no column {name}=. Its columns are: {known}.")
        for name in self.columns:
            if name not in names and name not in self.optional:
                raise TypeError(f"This model needs {name}=, as a scalar or one value for each row.")
