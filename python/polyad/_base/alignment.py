"""Where two arguments both name their modes, the names must agree with how the modes are paired."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import Array
from .labels import Labels, dims_in, labels_of


def require_same_order(dims: Sequence[str], name: str, other_dims: Sequence[str], other_name: str) -> None:
    """For modes that are paired by position: a name that both have must be at the same place in each."""
    if any(dim in other_dims and dim not in other_dims[mode : mode + 1] for mode, dim in enumerate(dims)):
        raise ValueError(
            f"{name} has dimensions {tuple(dims)} and {other_name} has {tuple(other_dims)}; "
            "they must be in the same order, so transpose one"
        )


def require_along(operand: Any, axis: int, name: str, dims: Sequence[str], mode: int) -> None:
    """Refuses a labelled matrix or vector whose names say that `axis` does not run along this mode of x."""
    own = dims_in(operand)
    if own and own[axis] != dims[mode] and (own[axis] in dims or dims[mode] in own):
        place = "first" if axis == 0 else "last"
        raise ValueError(
            f"{name} has dimensions {own}; for mode {mode} of x its {place} must be {dims[mode]!r}. "
            "Transpose it, or pass .values to pair the modes by position"
        )


def aligned(x: Any, name: str, labels: Labels | None, free: int | None = None) -> Any:
    """A DataArray transposed to the order of the model that has these labels. Other input comes back as it is.

    Mode `free` may have any name and coordinates, or be absent.
    """
    if labels and free == 0 and isinstance(x, list | tuple):
        return [aligned(sample, f"a sample in {name}", labels.without_first()) for sample in x]
    if labels is None or (own := labels_of(x)) is None:
        return x
    shared = [dim for mode, dim in enumerate(labels.dims) if mode != free]
    rest = [axis for axis, dim in enumerate(own.dims) if dim not in shared]
    if sorted(dim for dim in own.dims if dim in shared) != sorted(shared) or len(rest) > (free is not None):
        samples = "" if free is None else " and at most one more, for the samples"
        raise ValueError(
            f"{name} has dimensions {own.dims}; for this model it must have {tuple(shared)}{samples}. "
            "Rename them, or pass .values to pair the modes by position"
        )
    for dim in shared:
        if coordinates_differ(own.coords[own.dims.index(dim)], labels.coords[labels.dims.index(dim)]):
            raise ValueError(
                f"{name} and the model have different coordinates along {dim!r}; select the model's with .sel, "
                "or pass .values to pair the entries by position"
            )
    if own.dims == labels.dims:
        return x
    axes = [own.dims.index(dim) for dim in shared]
    axes[free or 0 : free or 0] = rest
    return x.transpose(*(x.dims[axis] for axis in axes))


def coordinates_differ(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None or first.shape != second.shape:  # a check of the shapes reports the last
        return False
    kinds = {first.dtype.kind, second.dtype.kind}
    if "f" in kinds and kinds <= set("iuf"):
        rounding = max(float(np.finfo(axis.dtype).eps) for axis in (first, second) if axis.dtype.kind == "f")
        return not np.allclose(first, second, rtol=8 * rounding, atol=0, equal_nan=True)
    if "O" not in kinds and np.array_equal(first, second):
        return False
    return list(map(str, first)) != list(map(str, second))  # as text, a missing label equals itself
