"""Named columns, whichever library holds them."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import narwhals.stable.v2 as nw
import numpy as np

from bayesjax._core.arrays import as_array, is_traced, namespace
from bayesjax.frames.labels import Labels, array_labels
from bayesjax.frames.series import series_labels
from bayesjax.statistics.rows import MASK_REMEDY

type Source = str | Sequence[str | float] | float
"""Where an argument of a model comes from: a column, a number, or a list of those for a vector."""


class Frame:
    """A pandas, Polars or Arrow frame, or a dict of arrays.

    Attributes:
        library: "pandas", "polars" or "pyarrow", or None for a dict.
    """

    def __init__(self, data: Any) -> None:
        self._columns: Any
        self.library: str | None = None
        if isinstance(data, Mapping):
            self._columns = {name: _column(name, value) for name, value in data.items()}
            lengths = {name: len(column) for name, column in self._columns.items()}
            if len(set(lengths.values())) > 1:
                raise ValueError(f"The columns must have one length, but they have {lengths}.")
            self.names, self.rows = list(lengths), max(lengths.values(), default=0)
            return
        if not self.accepts(data):
            raise TypeError(
                "The data must be a pandas, Polars or Arrow frame, or a dict of arrays, not "
                f"{type(data).__name__}. Collect a lazy frame first."
            )
        if _is_record_batch(data):
            data = nw.dependencies.get_pyarrow().Table.from_batches([data])
        self._columns = nw.from_native(data, eager_only=True)
        self.names, self.rows = self._columns.columns, len(self._columns)
        self.library = self._columns.implementation.value

    @staticmethod
    def accepts(data: Any) -> bool:
        """Whether `data` is one frame."""
        found = nw.from_native(data, eager_only=True, pass_through=True)
        return isinstance(found, nw.DataFrame | Mapping) or _is_record_batch(data)

    def column(self, name: str) -> Any:
        """A narwhals series or an array."""
        if name not in self.names:
            raise ValueError(f"The data have no column {name!r}. They have {self.names[:50]}.")
        return self._columns.get_column(name) if self.library else self._columns[name]

    def labels(self, name: str, every_category: bool = False) -> Labels:
        """A column of keys or states. A long list of categories may lose those not in use."""
        column = self.column(name)
        if isinstance(column, nw.Series):
            return series_labels(column, every_category)
        if column.ndim != 1:
            raise ValueError(f"Column {name!r} must have one axis, but has shape {column.shape}.")
        return array_labels(name, np.asarray(column))

    def numbers(self, source: Source) -> Any:
        """The values of `source`, with NaN for nulls."""
        if isinstance(source, list | tuple):
            parts = [self.numbers(part) for part in source]
            xp = namespace(parts)
            parts = [part if part.ndim else xp.broadcast_to(part, self.rows) for part in parts]
            return xp.column_stack(parts)
        if not isinstance(source, str):
            if np.ndim(source):
                raise TypeError(
                    f"A column is given by its name, not as a {type(source).__name__}. "
                    "Add it to the frame first."
                )
            return as_array("A constant column", source)
        column = self.column(source)
        if isinstance(column, nw.Series):
            column = _series_numbers(column)
        return as_array(f"column {source!r}", column)

    def arguments(self, sources: Mapping[str, Source]) -> tuple[dict[str, Any], Any]:
        """The values of each source, and the rows in which any is null, or None if none is."""
        values = {name: self.numbers(source) for name, source in sources.items()}
        values["x"] = values["x"] if values["x"].ndim else np.broadcast_to(values["x"], self.rows)
        return values, null_rows(values.values())

    def with_columns(self, columns: dict[str, np.ndarray]) -> Any:
        """The caller's frame with further columns."""
        if not self.library:
            return {
                k: c.to_native() if isinstance(c, nw.Series) else c
                for k, c in self._columns.items()
            } | columns
        series = (
            nw.new_series(k, v, backend=self._columns.implementation) for k, v in columns.items()
        )
        return self._columns.with_columns(*series).to_native()


def null_rows(columns: Iterable[Any]) -> np.ndarray | None:
    """The rows in which any known column has a NaN, or None if there are none."""
    nulls = [
        np.isnan(column).any(tuple(range(1, column.ndim)))
        for column in columns
        if column.ndim and column.dtype.kind == "f" and not is_traced(column)
    ]
    missing = functools.reduce(np.logical_or, nulls, np.zeros((), bool))
    return missing if missing.any() else None


def column_names(sources: Iterable[Source]) -> list[str]:
    """The columns that these sources read."""
    lists = (source if isinstance(source, list | tuple) else [source] for source in sources)
    return [part for parts in lists for part in parts if isinstance(part, str)]


@contextlib.contextmanager
def naming_sources(sources: Mapping[str, Source], place: str = "") -> Iterator[None]:
    """Rewords a model's errors, which name its arguments, for a caller who named columns."""
    try:
        yield
    except ValueError as error:
        given = ", ".join(f"{name} is {source!r}" for name, source in sources.items())
        raise ValueError(
            f"{str(error).removesuffix(MASK_REMEDY).rstrip()} Here{place} {given}."
        ) from None


def _is_record_batch(data: Any) -> bool:
    arrow = nw.dependencies.get_pyarrow()
    return arrow is not None and isinstance(data, arrow.RecordBatch)


def _column(name: str, value: Any) -> Any:
    found = nw.from_native(value, series_only=True, pass_through=True)
    if isinstance(found, nw.Series):
        return found.alias(name)
    if np.ma.is_masked(value):
        return np.where(value.mask, None, value.data.astype(object))
    if isinstance(value, list | tuple) and not isinstance(next(iter(value), 0), list | np.ndarray):
        return np.fromiter(value, object, len(value))  # NumPy would turn 1 beside "a" into "1"
    array: Any = value if isinstance(value, jax.Array) else np.asarray(value)
    if not array.ndim:
        raise ValueError(f"Column {name!r} must have a value for each row, but it is {value!r}.")
    return array


def _series_numbers(series: nw.Series[Any]) -> np.ndarray:
    dtype, nulls = series.dtype, series.null_count()
    if nulls == len(series):
        return np.full(nulls, np.nan)
    if dtype.is_numeric() or dtype == nw.Boolean:
        wide = dtype in (nw.Decimal, nw.Int128, nw.UInt128)
        return (
            series.cast(nw.Float64) if wide or (nulls and not dtype.is_float()) else series
        ).to_numpy()
    present: Any = (series.drop_nulls() if nulls else series).to_numpy()
    if present.dtype == object and isinstance(present[0], list | tuple | np.ndarray):
        present = as_array(f"column {series.name!r}", present.tolist())
    if not nulls or present.dtype.kind in "Mm":  # dates and durations are refused as they are
        return present
    values = np.full((len(series), *present.shape[1:]), None)
    values[~series.is_null().to_numpy()] = present
    return values
