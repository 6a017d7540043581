"""The Python objects that occur as coordinates, as JSON: a plain value, or a list that begins with a type's name."""

import datetime
import decimal
import importlib
import zoneinfo
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base.extras import require
from ..._base.foreign import is_instance


def encode(value: Any) -> Any:
    """Raises a `TypeError` that holds the name of a type for which there is no form."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return ["numpy_time", value.dtype.name, int(value.astype(np.int64))]
    if isinstance(value, np.bool_ | np.number):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple):
        return ["tuple", *map(encode, value)]
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    if isinstance(value, complex):
        return ["complex", value.real, value.imag]
    if isinstance(value, decimal.Decimal):
        return ["decimal", str(value)]
    if type(value).__module__.startswith("pandas"):
        return _encode_pandas(value)
    if isinstance(value, datetime.datetime):
        return ["datetime", value.isoformat(), _zone(value)]
    if isinstance(value, datetime.date | datetime.time):
        return ["date" if isinstance(value, datetime.date) else "time", value.isoformat()]
    if isinstance(value, datetime.timedelta):
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if is_instance(value, "cftime", "datetime"):
        fields = ("year", "month", "day", "hour", "minute", "second", "microsecond")
        return ["cftime", value.calendar, value.has_year_zero, *(getattr(value, field) for field in fields)]
    raise TypeError(type(value).__name__)


def decode(value: Any) -> Any:
    return _DECODERS[value[0]](*value[1:]) if isinstance(value, list) else value


def _encode_pandas(value: Any) -> list[Any]:
    match type(value).__name__:
        case "Timestamp":
            return ["Timestamp", value.isoformat(), _zone(value), value.unit]
        case "Timedelta":
            return ["Timedelta", encode(value.to_timedelta64())]
        case "Period":
            return ["Period", value.ordinal, value.freqstr]
        case "Interval":
            return ["Interval", encode(value.left), encode(value.right), value.closed]
        case "NAType":
            return ["NA"]
        case "NaTType":
            return ["NaT"]
    raise TypeError(type(value).__name__)


def _zone(moment: datetime.datetime) -> str | None:
    """The name that zoneinfo or pytz has for it. The offset alone would lose the rules of summer time."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _in_zone(moment: Any, zone: str | None) -> Any:
    try:
        return moment.astimezone(zoneinfo.ZoneInfo(zone)) if zone else moment
    except zoneinfo.ZoneInfoNotFoundError:  # the offset still gives the instant
        return moment


def _pandas() -> Any:
    return require("pandas", "labels")


def _cftime(calendar: str, has_year_zero: bool, *fields: int) -> Any:
    # No extra has it, but whoever saved such dates uses it.
    return importlib.import_module("cftime").datetime(*fields, calendar=calendar, has_year_zero=has_year_zero)


_DECODERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: tuple(map(decode, items)),
    "bytes": bytes.fromhex,
    "complex": complex,
    "decimal": decimal.Decimal,
    "numpy_time": lambda dtype, ticks: np.int64(ticks).view(dtype),
    "datetime": lambda text, zone: _in_zone(datetime.datetime.fromisoformat(text), zone),
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": datetime.timedelta,
    "cftime": _cftime,
    "Timestamp": lambda text, zone, unit: _in_zone(_pandas().Timestamp(text), zone).as_unit(unit),
    "Timedelta": lambda length: _pandas().Timedelta(decode(length)),
    "Period": lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    "Interval": lambda left, right, closed: _pandas().Interval(decode(left), decode(right), closed),
    "NA": lambda: _pandas().NA,
    "NaT": lambda: _pandas().NaT,
}
