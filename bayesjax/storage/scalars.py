"""Labels that JSON has no type for, as the text or parts that rebuild them exactly."""

import datetime
import decimal
import importlib
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple


class Codec(NamedTuple):
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _iso(kind: Any) -> Codec:
    return Codec(lambda value: [value.isoformat()], kind.fromisoformat)


def _pandas(name: str, parts: Callable[[Any], list[Any]]) -> Codec:
    return Codec(parts, lambda *values: getattr(importlib.import_module("pandas"), name)(*values))


CODECS = {
    "float": Codec(lambda value: [value.hex()], float.fromhex),
    "bytes": Codec(lambda value: [value.hex()], bytes.fromhex),
    "Decimal": Codec(lambda value: [str(value)], decimal.Decimal),
    "UUID": Codec(lambda value: [str(value)], uuid.UUID),
    "date": _iso(datetime.date),
    "datetime": _iso(datetime.datetime),
    "time": _iso(datetime.time),
    "timedelta": Codec(
        lambda value: [value.days, value.seconds, value.microseconds], datetime.timedelta
    ),
    "Timestamp": _pandas("Timestamp", lambda value: [value.isoformat()]),
    "Timedelta": _pandas("Timedelta", lambda value: [value.isoformat()]),
    "Interval": _pandas("Interval", lambda value: [value.left, value.right, value.closed]),
    "Period": _pandas("Period", lambda value: [value.start_time, value.freqstr]),
}
"""By the name of the type."""
