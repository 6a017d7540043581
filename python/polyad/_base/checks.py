"""Checks of scalar arguments. Each error names the argument, what it was and what would do."""

import math
import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any


def _as_integer(value: Any, name: str) -> int:
    if not isinstance(value, bool):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{name} is {value!r}; it must be an integer")


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    """An integer that is at least `minimum`."""
    count = value if type(value) is int else _as_integer(value, name)
    if count < minimum:
        raise ValueError(f"{name} is {count}; it must be at least {minimum}")
    return count


def check_mode(value: Any, order: int, name: str = "mode", dims: Sequence[str] = ()) -> int:
    """A mode of a tensor with `order` modes, counted from 0. If the modes have names, `dims`, it may be one of them."""
    if isinstance(value, str):
        if not dims:
            raise TypeError(f"{name} is {value!r}; it must be an integer, since only a DataArray's modes have names")
        return dims.index(check_choice(value, name, dims))
    mode = value if type(value) is int else _as_integer(value, name)
    if not -order <= mode < order:
        raise ValueError(f"{name} is {mode}; a tensor of order {order} has modes {-order} to {order - 1}")
    return mode % order


def check_modes(values: Any, order: int, name: str, dims: Sequence[str] = ()) -> tuple[int, ...]:
    """One mode, or a sequence of distinct modes, each counted from 0."""
    try:
        items = (values,) if isinstance(values, str) else tuple(values)
    except TypeError:
        items = (values,)
    modes = tuple(check_mode(item, order, name, dims) for item in items)
    if len(set(modes)) < len(modes):
        raise ValueError(f"{name} is {values!r}; it must not name a mode twice")
    return modes


def check_nonnegative(value: Any, name: str) -> float:
    """A finite real number that is at least 0."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name} is {value!r}; it must be a number")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} is {value!r}; it must be finite and at least 0")
    return float(value)


def check_flag(value: Any, name: str) -> bool:
    """True or False."""
    if not isinstance(value, numbers.Integral) and getattr(value, "dtype", None) != "bool":
        raise TypeError(f"{name} is {value!r}; it must be True or False")
    return bool(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """One of a few strings."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return value
