"""Results and errors as text."""

import json
from collections.abc import Mapping
from typing import Any


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple | list):
        return (" x " if isinstance(value, tuple) else ", ").join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def one_line(error: BaseException) -> str:
    """The message and notes of an exception."""
    parts = [str(error) or type(error).__name__, *(f"({note})" for note in getattr(error, "__notes__", ()))]
    return " ".join(" ".join(parts).splitlines())


def print_record(record: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(record))
        return
    width = max(map(len, record))
    for name, value in record.items():
        print(f"{name.replace('_', ' '):<{width}}  {_text(value)}")
