"""A column of keys or states, in one form whatever library and type it came from."""

import datetime
import functools
import numbers
import zoneinfo
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from bayesjax.frames.index import Index

_KINDS = {"b": "booleans", "M": "dates", "m": "durations"} | dict.fromkeys("iuf", "numbers")


class Labels(NamedTuple):
    """Row i holds `values[codes[i]]`, or a null where its code is −1.

    Attributes:
        values: none of them null. Those that NumPy has no type for, and text, are objects.
        codes: None if every row has its own value.
        zone: the time zone of dates, which are held in UTC.
        distinct: whether the values are known not to repeat.
        declared: whether the column's type lists them, so that some may be in no row.
    """

    values: np.ndarray
    codes: np.ndarray | None = None
    zone: str | None = None
    distinct: bool = False
    declared: bool = False

    @property
    def kind(self) -> str | None:
        """What the values are, in a word. Only values of one kind can be equal."""
        if not len(self.values):
            return None
        return "dates with a time zone" if self.zone else _kind(self.values[0])

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows."""
        if self.codes is None:
            return self._replace(values=self.values[rows], distinct=False)
        return self._replace(codes=self.codes[rows], declared=True)

    def used(self) -> Self:
        """The same rows, without the values that none of them holds."""
        if not self.declared or self.codes is None:
            return self
        kept, codes = _renumbered(self.codes, len(self.values))
        return self._replace(values=self.values[kept], codes=codes, declared=False)

    def by_row(self, results: np.ndarray, null: int) -> np.ndarray:
        """From a result for each value, that for each row."""
        if self.codes is None:
            return results
        return np.append(results, results.dtype.type(null)).take(self.codes)

    def to_list(self) -> list[Any]:
        """The values as Python objects."""
        values = self.values
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] == "ns":
            values = values.astype(f"{values.dtype.kind}8[us]")
        if self.zone:
            return [time.replace(tzinfo=datetime.UTC) for time in values.tolist()]
        return values.tolist()


def array_labels(name: str, array: np.ndarray) -> Labels:
    """From a NumPy array, in which None, NaN and NaT are nulls."""
    if array.dtype.kind in "US":
        values, codes = np.unique(array, return_inverse=True)
        return Labels(values.astype(object), codes, distinct=True)
    if array.dtype.kind in _KINDS:
        missing = np.isnan(array) if array.dtype.kind in "fMm" else np.zeros((), bool)
        return _beside_nulls(Labels(array[~missing]), missing) if missing.any() else Labels(array)
    objects = array.tolist()
    types = set(map(type, objects))
    # Python takes True for 1, and the hour that a clock change repeats for one hour.
    if len(types) > 1 and types & {bool, np.bool_}:
        _kind_of_all(name, (value for value in objects if not _is_null(value)))
    if any(issubclass(kind, datetime.datetime) for kind in types):
        objects = [v.astimezone(datetime.UTC) if _is_zoned(v) else v for v in objects]
    try:
        seen = dict.fromkeys(objects, -1)
    except TypeError:
        raise _nested(name) from None
    values = np.fromiter((value for value in seen if not _is_null(value)), object)
    seen.update(zip(values, range(len(values)), strict=True))
    return _typed(name, values)._replace(codes=np.fromiter(map(seen.get, objects), np.int32))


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
        raise _nested(name)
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
        return _beside_nulls(present, missing)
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
        codes = Index().add(native.hash(seed).to_numpy().view(np.int64))
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=np.int32(-1)))
        values = native.gather(firsts)
        if (values.gather(codes.view(np.uint32)) == native).all():
            return Labels(values.to_numpy(), codes, distinct=True)
    raise ValueError(f"The text in column {series.name!r} could not be told apart by its hashes.")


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
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in _KINDS:
        return Labels(values.to_numpy(), distinct=True)
    if zone := getattr(values, "tz", None):
        return Labels(values.tz_convert(None).to_numpy(), zone=_portable(zone), distinct=True)
    return _typed(name, np.asarray(values, object))


def _series_values(name: str, values: nw.Series[Any]) -> Labels:
    if values.dtype == nw.String and not values.null_count():
        return Labels(values.to_numpy().astype(object, copy=False), distinct=True)
    return series_labels(values.alias(name))


def _dictionary(
    codes: np.ndarray, values: Any, read: Callable[[str, Any], Labels], name: str, every: bool
) -> Labels:
    """A small batch does not pay for converting a long list of categories."""
    if not every and len(values) > max(len(codes), 2**12):
        kept, codes = _renumbered(codes, len(values))
        values = values[kept]
    found = read(name, values)
    if found.codes is not None:
        codes = found._replace(codes=codes).by_row(found.codes, -1)
    return found._replace(codes=codes, declared=True)


def _renumbered(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of `size` values the codes name, and the codes among those alone."""
    if size > len(codes):
        kept = np.unique(codes[codes >= 0])
        return kept, np.where(codes < 0, -1, kept.searchsorted(codes))
    present = np.zeros(size + 1, bool)
    present[codes] = True
    kept = np.flatnonzero(present[:-1])
    return kept, codes if len(kept) == size else np.append(present[:-1].cumsum() - 1, -1)[codes]


def _beside_nulls(present: Labels, missing: np.ndarray) -> Labels:
    codes = np.full(len(missing), -1, np.int64)
    codes[~missing] = np.arange(len(present.values)) if present.codes is None else present.codes
    return present._replace(codes=codes)


def _typed(name: str, values: np.ndarray) -> Labels:
    """Distinct objects, in a NumPy type if there is one that holds them exactly."""
    types = set(map(type, values))
    if types == {str}:
        return Labels(values, distinct=True)
    kind = _kind_of_all(name, values)
    if kind == "dates with a time zone":
        utc = [time.astimezone(datetime.UTC).replace(tzinfo=None) for time in values]
        return _typed(name, np.array(utc, object))._replace(zone="UTC")
    if kind in ("dates", "durations"):
        scalar = np.datetime64 if kind == "dates" else np.timedelta64
        values = np.array([v.to_numpy() if hasattr(v, "to_numpy") else scalar(v) for v in values])
    elif kind in ("numbers", "booleans"):
        values = np.array([v.item() if isinstance(v, np.generic) else v for v in values], object)
        typed = np.array(values.tolist())
        values = typed if (typed.astype(object) == values).all() else values
    return Labels(values, distinct=True)


def _kind_of_all(name: str, values: Iterable[Any]) -> str | None:
    examples = {_kind(value): value for value in values}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise TypeError(
            f"Column {name!r} mixes {first!r} with {second!r}, which are of different kinds. "
            "Convert it to one type."
        )
    return next(iter(examples), None)


def _kind(value: Any) -> str:
    if isinstance(value, np.generic) and value.dtype.kind in _KINDS:
        return _KINDS[value.dtype.kind]
    if _is_zoned(value):
        return "dates with a time zone"
    names = {str: "text", bool: "booleans", numbers.Real: "numbers"}
    names |= {datetime.date: "dates", datetime.timedelta: "durations"}
    own = f"{type(value).__name__} values"
    return next((name for kind, name in names.items() if isinstance(value, kind)), own)


def _is_zoned(value: Any) -> bool:
    return isinstance(value, datetime.datetime) and value.tzinfo is not None


def _portable(zone: Any) -> str | None:
    """The zone's name if every library knows it, or else UTC."""
    return zone and (str(zone) if str(zone) in _zone_names() else "UTC")


_zone_names = functools.cache(zoneinfo.available_timezones)


def _is_null(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _nested(name: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds lists or records, which cannot be labels. Give each of their "
        "fields a column of its own."
    )
