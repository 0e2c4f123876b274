"""Labels from a column of pandas, Polars or Arrow, through each one's own encoding."""

import functools
import zoneinfo
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from bayesjax._core.threads import in_threads
from bayesjax.frames.index import Index
from bayesjax.frames.labels import (
    KINDS,
    Labels,
    array_labels,
    beside_nulls,
    nested_error,
    renumbered,
    typed_labels,
)

_CHECKED_AT_ONCE = 2**17


def series_labels(series: nw.Series[Any], every_category: bool = False) -> Labels:
    """From a column of any frame library."""
    name, native = series.name, series.to_native()
    if series.implementation.is_pandas_like() and native.dtype == "category":
        return _dictionary(
            native.array.codes, native.array.categories, _pandas_values, name, every_category
        )
    if series.implementation.is_pyarrow() and native.type == "string_view":
        series = nw.from_native(native.cast("large_string"), series_only=True).alias(name)
    dtype = series.dtype
    if dtype.is_nested():
        raise nested_error(name)
    if dtype in (nw.Categorical, nw.Enum):
        return _categories(series, every_category)
    plain = dtype.is_numeric() or dtype in (nw.Boolean, nw.Date, nw.Datetime, nw.Duration)
    wide = dtype in (nw.Decimal, nw.Int128, nw.UInt128)
    if series.implementation.is_pandas_like() and (wide or not plain):
        if dtype == nw.Object or (native.dtype.kind == "O" and dtype != nw.String):
            return array_labels(name, native.to_numpy(object))
        codes, values = native.factorize()
        return _pandas_values(name, values)._replace(codes=codes)
    if series.null_count():
        missing = series.is_null().to_numpy()
        present = Labels(np.empty(0)) if missing.all() else series_labels(series.drop_nulls())
        return beside_nulls(present, missing)
    if dtype == nw.String:
        return _text(series)
    if wide or not plain:
        labels = array_labels(name, np.fromiter(series.to_list(), object, len(series)))
        if dtype == nw.Time and len(labels.values) < series.n_unique():
            raise ValueError(
                f"Column {name!r} holds times less than a microsecond apart. Cast it to integers."
            )
        return labels
    if zone := getattr(dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return array_labels(name, series.to_numpy())._replace(zone=_portable(zone))


def _text(series: nw.Series[Any]) -> Labels:
    native = series.to_native()
    if not series.implementation.is_polars():
        return _categories(nw.from_native(native.dictionary_encode(), series_only=True))._replace(
            declared=False
        )
    # Numbering hashes, and then checking the text, takes a third as long as Polars' own encoding.
    for seed in range(8):
        if labels := _by_hash(native, seed):
            return labels
    raise ValueError(f"The text in column {series.name!r} could not be told apart by its hashes.")


def _by_hash(text: Any, seed: int) -> Labels | None:
    """None if two different texts share a hash."""
    codes = Index().add(text.hash(seed).to_numpy().view(np.int64))
    highest = np.maximum.accumulate(np.append(np.int32(-1), codes))
    values = text.gather(np.flatnonzero(highest[1:] != highest[:-1]))

    def agrees(start: int) -> bool:
        rows = slice(start, start + _CHECKED_AT_ONCE)
        return bool((values.gather(codes[rows].view(np.uint32)) == text[rows]).all())

    agreed = all(in_threads(agrees, range(0, len(text), _CHECKED_AT_ONCE)))
    return Labels(values.to_numpy(), codes, distinct=True) if agreed else None


def _categories(series: nw.Series[Any], every: bool = False) -> Labels:
    native = series.to_native()
    if not series.implementation.is_polars():
        arrow = nw.dependencies.get_pyarrow()
        joined = arrow.chunked_array(series.to_arrow()).combine_chunks()
        indices = joined.indices
        codes = (indices.cast("int64").fill_null(-1) if joined.null_count else indices).to_numpy()
        values = arrow.chunked_array([joined.dictionary])
    elif series.dtype == nw.Enum:
        indices = native.to_physical()
        codes = (indices.cast(int).fill_null(-1) if native.has_nulls() else indices).to_numpy()
        values = native.dtype.categories
    else:
        # Polars shares a Categorical's categories between columns, so they declare nothing.
        rows = series_labels(nw.from_native(native.to_physical(), series_only=True))
        numbers = Index().add(rows.values.astype(np.int64))
        text = native.drop_nulls().unique(maintain_order=True).cast(str).to_numpy()
        return Labels(text, rows.by_row(numbers, -1), distinct=True)
    return _dictionary(
        codes, nw.from_native(values, series_only=True), _series_values, series.name, every
    )


def _pandas_values(name: str, values: Any) -> Labels:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in KINDS:
        return Labels(values.to_numpy(), distinct=True)
    if zone := getattr(values, "tz", None):
        return Labels(values.tz_convert(None).to_numpy(), zone=_portable(zone), distinct=True)
    return typed_labels(name, np.asarray(values, object))


def _series_values(name: str, values: nw.Series[Any]) -> Labels:
    if values.dtype == nw.String and not values.null_count():
        return Labels(values.to_numpy().astype(object, copy=False), distinct=True)
    return series_labels(values.alias(name))


def _dictionary(
    codes: np.ndarray, values: Any, read: Callable[[str, Any], Labels], name: str, every: bool
) -> Labels:
    """A small batch does not pay for converting a long list of categories."""
    if not every and len(values) > max(len(codes), 2**12):
        kept, codes = renumbered(codes, len(values))
        values = values[kept]
    found = read(name, values)
    if found.codes is not None:
        codes = found._replace(codes=codes).by_row(found.codes, -1)
    return found._replace(codes=codes, declared=True)


def _portable(zone: Any) -> str | None:
    """The zone's name if every library knows it, or else UTC."""
    return zone and (str(zone) if str(zone) in _zone_names() else "UTC")


_zone_names = functools.cache(zoneinfo.available_timezones)
