"""How a model describes its data to the reduction."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from jax import Array

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import Support
from bayesjax.statistics.base import Statistics


class OneHot(NamedTuple):
    """A term that is 1 at position `label` of `size`, counted without being written out."""

    label: Array
    size: int


class Relation(NamedTuple):
    """A rule `holds(x, column)` between the data and another column.

    `description` completes "x must be …".
    """

    column: str
    description: str
    holds: Callable[[Any, Any], Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model reads, and what each row adds to its statistics.

    Attributes:
        statistics: the type of the result.
        columns: the support of the data, named "x", and of each further column.
        terms: from the columns, as keywords, to each row's contribution by field name.
        base_terms: likewise for the fields that only log ν needs, which `condition` skips.
        optional: the columns that may be left out.
        relations: rules that tie the data to another column.
        event_shape: the shape of one observation.
        mean_support: the values that a mean of x can take, given only if `terms` are affine in
            x. Expected statistics then have a closed form.
        affine_base: whether `base_terms` are affine too, so that the closed form includes log ν.
    """

    statistics: type[Statistics]
    columns: dict[str, Support]
    terms: Callable[..., dict[str, Any]]
    base_terms: Callable[..., dict[str, Any]] = lambda **_: {}
    optional: tuple[str, ...] = ()
    relations: tuple[Relation, ...] = ()
    event_shape: Shape = ()
    mean_support: Support | None = None
    affine_base: bool = True

    def allows(self, x: Any, columns: dict[str, Any], support: Support | None = None) -> Any:
        """For each row, whether x lies in its support, or in `support`, and keeps the relations."""
        event_axes = tuple(range(-len(self.event_shape), 0))
        allowed = (support or self.columns["x"]).contains(x).all(event_axes)
        for column, _, holds in self.relations:
            if column in columns:
                allowed = allowed & holds(x, columns[column])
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
