"""Label a tensor's modes with other variables of its file."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.extras import require
from .._base.labels import Labels
from .choosing import listing, resolve
from .readers.contents import UNNAMED, Contents, Refusal, Shape


class Axis(NamedTuple):
    """What was asked for one mode. If `name` is None and `variable` is not, that may be just a name."""

    name: str | None
    variable: str | None


def check_axes(axes: Any) -> list[Axis]:
    if isinstance(axes, Mapping):
        entries = [Axis(*item) for item in axes.items()]
    elif isinstance(axes, Iterable) and not isinstance(axes, str | bytes | set | frozenset):
        entries = [item if isinstance(item, Axis) else Axis(None, item) for item in axes]
    else:
        raise TypeError(f"axes is {axes!r}; it must be a list or a dict, with an entry for each mode")
    for item in (item for entry in entries for item in entry):
        if item is not None and not (isinstance(item, str) and item):
            raise TypeError(f"axes holds {item!r}; each entry must be a name or None")
    return entries


def labels_from(contents: Contents, axes: list[Axis], shape: Shape) -> Labels:
    if len(axes) != len(shape):
        raise Refusal(f"holds a tensor of shape {shape}, but axes has {len(axes)} entries; it needs one for each mode")
    order = len(shape)
    own = contents.labels or Labels(tuple(f"dim_{mode}" for mode in range(order)), (None,) * order, ("",) * order)
    dims, coords, units = list(own.dims), list(own.coords), list(own.units)
    for mode, axis in enumerate(axes):
        dims[mode] = axis.name or (axis.variable or "").rpartition("/")[2] or dims[mode]
        if dims[mode] in own.dims and own.dims.index(dims[mode]) != mode:
            raise Refusal(f"has {dims[mode]!r} as mode {own.dims.index(dims[mode])}; axes cannot reorder the modes")
        if axis.variable is not None and (name := _find(contents, axis, mode, shape[mode])):
            values = contents.variables[name].values().ravel()
            coords[mode] = np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values
            units[mode] = contents.variables[name].read_units()
    if len(set(dims)) < order:
        raise Refusal(f"would have modes named {dims}; give axes as a dict, {{name: variable}}, with distinct names")
    return Labels(tuple(dims), tuple(coords), tuple(units))


def _find(contents: Contents, axis: Axis, mode: int, size: int) -> str | None:
    """The variable that holds this mode's coordinates, or None if the entry is just a name."""
    name = resolve(contents, axis.variable or "")
    vectors = {key: array.size for key, array in contents.variables.items() if array.is_vector and key != UNNAMED}
    fitting = [key for key, length in vectors.items() if length == size]
    if name in fitting:
        return name
    advice = f"vectors of length {size}, for mode {mode}: {listing(fitting)}"
    if name in contents.unreadable:
        raise Refusal(f"cannot give {name!r} as an axis: that is {contents.unreadable[name]}")
    if name in contents.variables:
        raise Refusal(f"has {name!r} of shape {contents.variables[name].shape}, which cannot be that axis; {advice}")
    spellings = {key.rpartition("/")[2].rpartition(".")[2].lower(): key for key in vectors}
    close = difflib.get_close_matches(name.lower(), spellings, 1, 0.75)
    if axis.name is not None or name in contents.classes or "/" in name:
        raise Refusal(f"has no vector {name!r}; {advice}")
    if close:
        raise Refusal(
            f"has no variable {name!r}; did you mean {spellings[close[0]]!r}? "
            f"For a name without coordinates, give axes as a dict with {name!r}: None"
        )
    return None


def labelled(tensor: Array, labels: Labels) -> Any:
    coords = {
        dim: (dim, values, {"units": unit} if unit else {})
        for dim, values, unit in zip(*labels[:3], strict=True)
        if values is not None
    }
    return require("xarray", "labels").DataArray(tensor, dims=labels.dims, coords=coords)
