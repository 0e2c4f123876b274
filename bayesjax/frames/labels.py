"""A column of keys or states, in one form whatever library and type it came from."""

import datetime
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

KINDS = {"b": "booleans", "M": "dates", "m": "durations"} | dict.fromkeys("iuf", "numbers")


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
        kept, codes = renumbered(self.codes, len(self.values))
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
    if array.dtype.kind in KINDS:
        missing = np.isnan(array) if array.dtype.kind in "fMm" else np.zeros((), bool)
        return beside_nulls(Labels(array[~missing]), missing) if missing.any() else Labels(array)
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
        raise nested_error(name) from None
    values = np.fromiter((value for value in seen if not _is_null(value)), object)
    seen.update(zip(values, range(len(values)), strict=True))
    return typed_labels(name, values)._replace(codes=np.fromiter(map(seen.get, objects), np.int32))


def renumbered(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of `size` values the codes name, and the codes among those alone."""
    if size > len(codes):
        kept = np.unique(codes[codes >= 0])
        return kept, np.where(codes < 0, -1, kept.searchsorted(codes))
    present = np.zeros(size + 1, bool)
    present[codes] = True
    kept = np.flatnonzero(present[:-1])
    return kept, codes if len(kept) == size else np.append(present[:-1].cumsum() - 1, -1)[codes]


def beside_nulls(present: Labels, missing: np.ndarray) -> Labels:
    codes = np.full(len(missing), -1, np.int64)
    codes[~missing] = np.arange(len(present.values)) if present.codes is None else present.codes
    return present._replace(codes=codes)


def typed_labels(name: str, values: np.ndarray) -> Labels:
    """Distinct objects, in a NumPy type if there is one that holds them exactly."""
    types = set(map(type, values))
    if types == {str}:
        return Labels(values, distinct=True)
    kind = _kind_of_all(name, values)
    if kind == "dates with a time zone":
        utc = [time.astimezone(datetime.UTC).replace(tzinfo=None) for time in values]
        return typed_labels(name, np.array(utc, object))._replace(zone="UTC")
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
    if isinstance(value, np.generic) and value.dtype.kind in KINDS:
        return KINDS[value.dtype.kind]
    if _is_zoned(value):
        return "dates with a time zone"
    names = {str: "text", bool: "booleans", numbers.Real: "numbers"}
    names |= {datetime.date: "dates", datetime.timedelta: "durations"}
    own = f"{type(value).__name__} values"
    return next((name for kind, name in names.items() if isinstance(value, kind)), own)


def _is_zoned(value: Any) -> bool:
    return isinstance(value, datetime.datetime) and value.tzinfo is not None


def _is_null(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def nested_error(name: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds lists or records, which cannot be labels. Give each of their "
        "fields a column of its own."
    )
