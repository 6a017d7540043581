"""The names and coordinates of modes: a model's labels, overridden by the caller's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.checks import check_mode
from .._base.labels import Labels, dims_of

type PerMode = Sequence[Any] | Mapping[Any, Any] | None


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def as_items(values: Any, name: str, count: int, what: str) -> list[Any]:
    """A sequence with one item for each `what`."""
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise TypeError(f"{name} is {values!r}; it must be a sequence with one item for each {what}")
    items = list(values)
    if len(items) != count:
        raise ValueError(f"{name} has length {len(items)}; it must have one item for each {what}, which makes {count}")
    return items


def as_axis(values: Any, name: str, size: int) -> Array:
    """One coordinate for each of `size` indices."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} is not a flat sequence; it must have one item for each index") from None
    if array.shape != (size,):
        raise ValueError(f"{name} has shape {array.shape}; it must have one item for each index, so shape ({size},)")
    return array


def per_mode(values: PerMode, name: str, order: int, dims: Sequence[str]) -> list[Any]:
    """An item or None for each mode, from a sequence of them or a mapping from modes."""
    if values is None:
        return [None] * order
    if not isinstance(values, Mapping):
        return as_items(values, name, order, "mode")
    given = {check_mode(key, order, f"a key of {name}", dims): value for key, value in values.items()}
    return [given.get(mode) for mode in range(order)]


def merge_labels(
    own: Labels | None, shape: Sequence[int], dims: PerMode, coords: PerMode = None, units: PerMode = None
) -> Labels:
    order = len(shape)
    own = own or Labels(tuple(f"Mode {mode}" for mode in range(order)), (None,) * order, ("",) * order)
    names = tuple(
        old if new is None else as_text(new)
        for old, new in zip(own.dims, per_mode(dims, "dims", order, dims_of(own)), strict=True)
    )
    axes, symbols = list(own.coords), list(own.units)
    for mode, axis in enumerate(per_mode(coords, "coords", order, names)):
        if axis is not None:  # the model's unit is that of the old coordinates
            axes[mode], symbols[mode] = as_axis(axis, f"coords for mode {mode}", shape[mode]), ""
    for mode, unit in enumerate(per_mode(units, "units", order, names)):
        if unit is not None:
            symbols[mode] = as_text(unit)
    return Labels(names, tuple(axes), tuple(symbols))
