"""HDF5, and NetCDF-4, which is HDF5 with attributes that say how the numbers are coded."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.arrays import Array, DType
from ..._base.extras import require
from ..._base.memory import require_memory
from .contents import Contents, Part, Refusal, Variable, require_room

_CODING = ("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max", "scale_factor", "add_offset")


def read_hdf5(path: Path, stack: contextlib.ExitStack, wanted: str | None) -> Contents:
    """Every dataset, or just the `wanted` one if it is there: a file may hold thousands."""
    h5py = require("h5py", "io")
    file = stack.enter_context(h5py.File(path, "r"))
    datasets = {wanted: file.get(wanted)} if wanted else {}
    if "X" in datasets and isinstance(sizes := file.get("DimX"), h5py.Dataset):
        datasets["DimX"] = sizes
    if not datasets or not all(isinstance(item, h5py.Dataset) for item in datasets.values()):
        file.visititems(lambda name, item: datasets.update({str(name): item}))
    contents = Contents()
    for name, item in datasets.items():
        if not isinstance(item, h5py.Dataset) or item.shape is None:
            continue
        if number_type(item.dtype) is not None:
            contents.variables[name] = _numbers(item)
        elif h5py.check_string_dtype(item.dtype):
            contents.variables[name] = _text(item)
        else:
            contents.unreadable[name] = f"a dataset of type {item.dtype}"
    return contents


def text_attribute(item: Any, name: str) -> str:
    """Some writers store text as an array of one string, and empty text as an attribute without a value."""
    values = np.ravel(item.attrs.get(name, "")).tolist()
    text = next((value for value in values if isinstance(value, str | bytes)), "")
    return text.decode(errors="replace") if isinstance(text, bytes) else text


def number_type(stored: DType) -> DType | None:
    """HDF5 had no complex type until version 2, so writers store pairs."""
    if stored.names in (("real", "imag"), ("re", "im"), ("r", "i")) and stored[0].kind in "iuf":
        return np.result_type(stored[0], np.complex64)
    return stored if stored.kind in "biufc" else None


def read_numbers(dataset: Any, part: Part) -> Array:
    shape, dtype = dataset.shape, dataset.dtype
    require_room(tuple(len(range(size)[cut]) for size, cut in zip(shape, part, strict=True)) if part else shape, dtype)
    stored = np.asarray(dataset[part])
    if stored.dtype.names is None:
        return stored
    values: Array = stored[stored.dtype.names[0]].astype(number_type(stored.dtype))
    values.imag = stored[stored.dtype.names[1]]
    return values


def _text(dataset: Any) -> Variable:
    return Variable.deferred(dataset.shape, str, lambda: np.array(dataset.asstr("utf-8")[()], str))


def _numbers(dataset: Any) -> Variable:
    """Decoded by the CF conventions. Missing values are given in stored units, so they are found before scaling."""
    stored, names = np.dtype(number_type(dataset.dtype)), set(dataset.attrs)
    units = functools.partial(text_attribute, dataset, "units")
    coding = {name: np.ravel(dataset.attrs[name]) for name in _CODING if name in names}
    if "DIMENSION_LIST" in names and "_FillValue" not in names and stored.itemsize > 1 and dataset.fillvalue:
        coding["_FillValue"] = np.ravel(dataset.fillvalue)  # NetCDF's default, in the entries that were never written
    if stored.kind == "f":
        coding = {name: value for name, value in coding.items() if value.dtype.kind != "f" or (value == value).any()}
    unsigned = stored.kind == "i" and "_Unsigned" in names and text_attribute(dataset, "_Unsigned").lower() == "true"
    if not coding and not unsigned:
        return Variable(dataset.shape, stored, lambda part: read_numbers(dataset, part), units)
    dtype = stored if stored.kind in "fc" else np.dtype(float)

    def as_stored(values: Array) -> Array:
        if unsigned and values.dtype.kind == "i":
            return np.where(values < 0, values + 2.0 ** (8 * stored.itemsize), values)
        with np.errstate(over="ignore"):
            return values.astype(dtype, copy=False)  # a float64 attribute must match float32 data

    def read(part: Part) -> Array:
        for name, value in coding.items():
            count = {"valid_range": 2, "missing_value": value.size}.get(name, 1)
            if value.dtype.kind not in "iufc" or value.size != count:
                raise Refusal(f"has {name} = {value.tolist()} on {dataset.name}, which cannot be applied to numbers")
        raw = read_numbers(dataset, part)
        require_memory(raw.nbytes + raw.size * dtype.itemsize, "decoding an array of shape {}", raw.shape)
        values = as_stored(raw)
        for name in _CODING[:5]:
            for place, limit in enumerate(as_stored(coding[name]) if name in coding else ()):
                if name.startswith("valid"):
                    values[values > limit if place or name == "valid_max" else values < limit] = np.nan
                else:
                    values[values == limit] = np.nan
        if "scale_factor" in coding:
            values *= coding["scale_factor"][0]
        if "add_offset" in coding:
            values += coding["add_offset"][0]
        return values

    return Variable(dataset.shape, dtype, read, units)
