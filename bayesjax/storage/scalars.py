"""Labels that JSON has no type for, as the text or parts that rebuild them exactly."""

import datetime
import decimal
import importlib
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple


class Codec(NamedTuple):
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _iso(kind: Any) -> Codec:
    return Codec(lambda value: [value.isoformat()], kind.fromisoformat)


def _pandas(name: str, parts: Callable[[Any], list[Any]]) -> Codec:
    return Codec(parts, lambda *values: getattr(importlib.import_module("pandas"), name)(*values))


def _time_parts(value: datetime.datetime) -> list[Any]:
    """The text gives only an offset, so the name of the zone goes with it."""
    return [value.isoformat(), getattr(value.tzinfo, "key", None)]


def _datetime(text: str, zone: str | None) -> datetime.datetime:
    value = datetime.datetime.fromisoformat(text)
    return value.astimezone(zoneinfo.ZoneInfo(zone)) if zone else value


def _timestamp(text: str, zone: str | None, unit: str) -> Any:
    value = importlib.import_module("pandas").Timestamp(text).as_unit(unit)
    return value.tz_convert(zoneinfo.ZoneInfo(zone)) if zone else value


CODECS = {
    "float": Codec(lambda value: [value.hex()], float.fromhex),
    "bytes": Codec(lambda value: [value.hex()], bytes.fromhex),
    "Decimal": Codec(lambda value: [str(value)], decimal.Decimal),
    "UUID": Codec(lambda value: [str(value)], uuid.UUID),
    "date": _iso(datetime.date),
    "datetime": Codec(_time_parts, _datetime),
    "time": _iso(datetime.time),
    "timedelta": Codec(
        lambda value: [value.days, value.seconds, value.microseconds], datetime.timedelta
    ),
    "Timestamp": Codec(lambda value: [*_time_parts(value), value.unit], _timestamp),
    "Timedelta": _pandas("Timedelta", lambda value: [value.isoformat()]),
    "Interval": _pandas("Interval", lambda value: [value.left, value.right, value.closed]),
    "Period": _pandas("Period", lambda value: [value.start_time, value.freqstr]),
}
"""By the name of the type."""
