"""The names of a tensor's modes and the coordinates along them, as xarray holds them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from .arrays import Array


class Coordinate(NamedTuple):
    """A further coordinate along a mode, such as the class of each sample."""

    name: str
    mode: int
    values: Array
    unit: str


class Labels(NamedTuple):
    """For each mode: its name, its coordinates or None, and their unit or "". Then any further coordinates."""

    dims: tuple[str, ...]
    coords: tuple[Array | None, ...]
    units: tuple[str, ...]
    auxiliary: tuple[Coordinate, ...] = ()

    def without_first(self) -> Labels:
        """Those of one item of a stack."""
        auxiliary = tuple(other._replace(mode=other.mode - 1) for other in self.auxiliary if other.mode)
        return Labels(self.dims[1:], self.coords[1:], self.units[1:], auxiliary)


def dims_in(x: Any) -> tuple[str, ...]:
    """The dimension names of an xarray DataArray, which is recognised without importing xarray. Others have none."""
    if type(x) is np.ndarray or not (hasattr(x, "dims") and hasattr(x, "coords")):
        return ()
    return tuple(map(str, x.dims))


def labels_of(x: Any) -> Labels | None:
    """Those of a DataArray, or else None."""
    if not (dims := dims_in(x)):
        return None
    variables, places = x.coords.variables, list(x.dims)
    axes = [variables.get(dim) for dim in places]
    return Labels(
        dims,
        tuple(None if axis is None else _values(axis) for axis in axes),
        tuple("" if axis is None else _unit(axis) for axis in axes),
        tuple(
            Coordinate(str(name), places.index(other.dims[0]), _values(other), _unit(other))
            for name, other in variables.items()
            if other.ndim == 1 and name not in places
        ),
    )


def dims_of(labels: Labels | None) -> tuple[str, ...]:
    return labels.dims if labels else ()


def _values(variable: Any) -> Array:
    if getattr(variable.dtype, "tz", None):  # datetime64 would drop the time zone
        return np.array(variable.to_index().astype(object))
    return np.array(variable)


def _unit(variable: Any) -> str:
    return str(variable.attrs.get("units", ""))
