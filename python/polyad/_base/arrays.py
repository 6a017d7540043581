"""Turn what users pass into arrays that the kernels can read in place."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._native import core
from .foreign import from_foreign
from .memory import require_memory

type Array = np.ndarray[Any, np.dtype[Any]]
type DType = np.dtype[Any]

_FLOATING = {"e": "f", "f": "f", "d": "d", "F": "F", "D": "D"}
_WORKING_DTYPE = {
    code: np.dtype(working)
    for code, working in (dict.fromkeys("?" + np.typecodes["AllInteger"], "d") | _FLOATING).items()
}
_WORKING_DTYPES = frozenset(_WORKING_DTYPE.values())
_FEWEST_COPIED_ON_THREADS = 1 << 18


def as_numbers(value: ArrayLike, name: str, min_order: int = 1) -> Array:
    """`value` as a non-empty numeric array of its own dtype and layout. An array is not copied."""
    if type(value) is not np.ndarray:
        value = _to_ndarray(value, name)
    if value.dtype.char not in _WORKING_DTYPE:
        raise TypeError(
            f"{name} has dtype {value.dtype}; it must hold booleans, integers, or real or complex floats "
            "of at most double precision"
        )
    if value.ndim < min_order:
        raise ValueError(
            f"{name} has shape {value.shape}; it must have at least {min_order} mode{'s' * (min_order > 1)}"
        )
    if value.size == 0:
        raise ValueError(f"{name} has shape {value.shape}, so mode {value.shape.index(0)} is empty; no size may be 0")
    return value


def as_observed(value: ArrayLike, name: str, min_order: int = 1) -> Array:
    """Like `as_numbers`, for a call that handles missing data: masked entries become NaN, in a copy."""
    if type(value) is np.ndarray or not _hides_entries(value):
        return as_numbers(value, name, min_order)
    if isinstance(value, list | tuple):
        return as_numbers([as_observed(item, name, 0) for item in value], name, min_order)
    data = as_numbers(np.ma.getdata(value), name, min_order)
    filled = _dense_copy(data, working_dtype(data))
    np.copyto(filled, np.nan, where=np.ma.getmask(value))
    return filled


def _to_ndarray(value: Any, name: str) -> Array:
    if _hides_entries(value):
        raise ValueError(
            f"{name} has masked entries, and this call cannot handle missing data; polyad.cp and polyad.tucker can"
        )
    value = from_foreign(value, name)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def _hides_entries(value: Any) -> bool:
    """Whether `np.asarray` would drop a mask: of a masked array, or of the masked slices in a list."""
    if isinstance(value, list | tuple):
        return len(value) > 0 and not np.isscalar(value[0]) and any(map(_hides_entries, value))
    return isinstance(value, np.ndarray) and hasattr(value, "mask") and bool(np.any(value.mask))


def working_dtype_of(stored: DType) -> DType:
    return _WORKING_DTYPE[stored.char]


def working_dtype(*arrays: Array) -> DType:
    """The one of float32, float64, complex64 and complex128 in which these arrays are computed together."""
    dtype = _WORKING_DTYPE[arrays[0].dtype.char]
    for array in arrays[1:]:
        if array.dtype is not dtype:
            dtype = np.promote_types(dtype, _WORKING_DTYPE[array.dtype.char])
    return dtype


def as_dense(array: Array, dtype: DType, threads: int = 1) -> Array:
    """`array` as aligned C- or Fortran-contiguous data of `dtype`: itself if it is that already, or one copy."""
    flags = array.flags
    if (array.dtype is dtype or array.dtype == dtype) and flags.forc and flags.aligned:
        return array
    return _dense_copy(array, dtype, threads)


def as_operand(x: Array, dtype: DType) -> tuple[Array, list[int] | None]:
    """x as a product in `dtype` reads it, and the modes of x that it has in turn, if they had to be sorted by stride.

    It is a copy only if x needs another working dtype, or is broadcast and may be far larger than it looks.
    """
    if x.dtype is not dtype and _WORKING_DTYPE[x.dtype.char] != dtype:
        return _dense_copy(x, dtype), None
    if x.flags.forc:
        return x, None
    strides = _strides(x)
    if 0 in strides:
        return _dense_copy(x, dtype), None
    modes = sorted(range(x.ndim), key=strides.__getitem__, reverse=True)
    return x.transpose(modes), modes


def is_nearer_fortran(x: Array) -> bool:
    strides = [stride for stride in _strides(x) if stride >= 0]
    return len(strides) > 1 and strides[0] < strides[-1]


def _strides(x: Array) -> list[int]:
    """Their sizes. The stride of a mode of size 1 can be anything, and counts as -1."""
    return [abs(stride) if size > 1 else -1 for stride, size in zip(x.strides, x.shape, strict=True)]


def _dense_copy(array: Array, dtype: DType, threads: int = 1) -> Array:
    require_memory(array.size * dtype.itemsize, "a contiguous {} copy of an array of shape {}", dtype, array.shape)
    fortran = is_nearer_fortran(array)
    if threads > 1 and array.size >= _FEWEST_COPIED_ON_THREADS and _WORKING_DTYPE[array.dtype.char] == dtype:
        copy = core.mode_products(array.T if fortran else array, dtype, [], [], threads)
        return copy.T if fortran else copy
    return np.array(array, dtype=dtype, order="F" if fortran else "C")


def as_tensor(value: ArrayLike, name: str = "x", min_order: int = 1) -> Array:
    """`value` as dense data in its working dtype."""
    array = as_numbers(value, name, min_order)
    return as_dense(array, working_dtype(array))


def as_matrix(value: ArrayLike, name: str, index: int | None = None) -> Array:
    """`value`, which may be item `index` of argument `name`, as a numeric matrix of its own dtype and layout."""
    if type(value) is np.ndarray and value.ndim == 2 and value.size and value.dtype in _WORKING_DTYPES:
        return value  # a tiny product takes less time than the checks below
    name = name if index is None else f"{name}[{index}]"
    matrix = as_numbers(value, name, 0)
    if matrix.ndim != 2:
        raise ValueError(f"{name} has shape {matrix.shape}; it must be a matrix")
    return matrix


def as_list(values: Iterable[Any], name: str) -> list[Any]:
    """The items of a non-empty sequence."""
    try:
        items = list(values)
    except TypeError:
        raise TypeError(f"{name} is {type(values).__name__}; it must be a sequence") from None
    if not items:
        raise ValueError(f"{name} is empty; it must have at least one item")
    return items


def as_matrices(values: Iterable[ArrayLike], name: str) -> list[Array]:
    """A non-empty sequence of matrices, each of its own dtype and layout."""
    return [as_matrix(value, name, i) for i, value in enumerate(as_list(values, name))]


def require_finite(array: Array, name: str) -> None:
    """Refuse NaN and infinity in a small array. Fits find them in the tensor while they take its norm."""
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds {'NaN' if np.isnan(array).any() else 'infinity'}; every entry must be finite")
