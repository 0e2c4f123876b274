"""Builds a frame of the caller's kind."""

import importlib
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from bayesjax.frames.labels import Labels


def built_frame(
    library: str | None, labels: Mapping[str, Labels], numbers: Mapping[str, np.ndarray]
) -> Any:
    """Columns of labels, then of numbers. With no library it is a dict of arrays."""
    if library is None:
        return {name: _array(column) for name, column in labels.items()} | dict(numbers)
    module, build = importlib.import_module(library), _BUILDERS[library]
    columns = {}
    for name, column in labels.items():
        series = nw.from_native(build(module, column), series_only=True)
        if column.zone:
            series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(column.zone)
        columns[name] = series.to_native()
    return (module.table if library == "pyarrow" else module.DataFrame)(columns | dict(numbers))


def _array(labels: Labels) -> np.ndarray:
    if labels.codes is None or labels.codes.min(initial=0) >= 0:
        return labels.values.copy() if labels.codes is None else labels.values[labels.codes]
    return np.fromiter([*labels.to_list(), None], object)[labels.codes]


def _pandas(pd: Any, labels: Labels) -> Any:
    values, codes = labels.values, labels.codes
    if values.dtype == "datetime64[D]":
        values = values.astype(object)
    if codes is None or codes.min(initial=0) >= 0:
        return pd.Series(values if codes is None else values[codes], copy=True)
    # Only the nullable types keep large integers exact beside a null.
    held = pd.array(values) if values.dtype.kind in "biu" else pd.Series(values).array
    return pd.Series(held.take(codes, allow_fill=True))


def _polars(pl: Any, labels: Labels) -> Any:
    values = labels.values
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] in ("h", "m", "s"):
        values = values.astype(f"{values.dtype.kind}8[ms]")
    dtype = pl.Int128 if _are_wide_integers(labels) else None
    series = pl.Series(values.tolist() if values.dtype.kind == "O" else values.copy(), dtype=dtype)
    codes = labels.codes
    return (
        series if codes is None else series.gather(pl.Series(codes).set(pl.Series(codes < 0), None))
    )


def _arrow(pa: Any, labels: Labels) -> Any:
    array = pa.array(
        labels.values.copy(), pa.decimal128(38) if _are_wide_integers(labels) else None
    )
    codes = labels.codes
    return pa.chunked_array(
        [array if codes is None else array.take(pa.array(codes, mask=codes < 0))]
    )


def _are_wide_integers(labels: Labels) -> bool:
    return labels.values.dtype.kind == "O" and labels.kind == "numbers"


_BUILDERS = {"pandas": _pandas, "polars": _polars, "pyarrow": _arrow}
LIBRARIES = (None, *_BUILDERS)
