"""MATLAB v7.3, through h5py. It stores every array with its modes reversed."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._base.extras import require
from .contents import Contents, Part, Refusal, Variable
from .hdf5 import number_type, read_numbers, text_attribute
from .matlab import SPARSE_MATRIX, opaque


def read_v73(path: Path, stack: contextlib.ExitStack) -> Contents:
    file = stack.enter_context(require("h5py", "io").File(path, "r"))
    contents = Contents(from_matlab=True)
    seen: set[Any] = set()
    for name in file:
        if not name.startswith("#"):  # where the items of cells and objects are kept
            _add(contents, name, file[name], seen)
    return contents


def _add(contents: Contents, name: str, item: Any, seen: set[Any]) -> None:
    kind, is_group = text_attribute(item, "MATLAB_class"), hasattr(item, "keys")
    if is_group or item.dtype.kind == "O":
        if item.id in seen:
            raise Refusal(f"is damaged: {name} leads back to another variable")
        seen.add(item.id)
    if "MATLAB_sparse" in item.attrs:
        contents.unreadable[name] = SPARSE_MATRIX
    elif kind == "function_handle":
        contents.unreadable[name] = "a function"
    elif is_group:
        if kind not in ("struct", ""):
            contents.classes[name] = kind
        for field in item:
            _add(contents, f"{name}.{field}", item[field], seen)
    elif "MATLAB_object_decode" in item.attrs:  # the numbers are only a reference
        contents.unreadable[name] = opaque(kind)
    elif item.attrs.get("MATLAB_empty", 0):  # the numbers are the shape
        contents.variables[name] = Variable.of(np.empty((0, 0)))
    elif kind == "char":
        contents.variables[name] = Variable.deferred(item.shape[-1:], str, lambda: _lines(item))
    elif item.dtype.kind == "O":
        _add_cell(contents, name, [item.file[reference] for reference in item[()].flat], seen)
    elif number_type(item.dtype) is None:
        contents.unreadable[name] = f"a dataset of type {item.dtype}"
    else:
        contents.variables[name] = _numbers(item, kind == "logical")


def _add_cell(contents: Contents, name: str, items: list[Any], seen: set[Any]) -> None:
    if all(text_attribute(item, "MATLAB_class") == "char" for item in items):
        contents.variables[name] = Variable.deferred(
            (len(items),), str, lambda: np.array(["".join(_lines(item)) for item in items])
        )
        return
    contents.classes[name] = "cell"
    for place, item in enumerate(items, 1):
        _add(contents, f"{name}{{{place}}}", item, seen)


def _lines(dataset: Any) -> Array:
    if dataset.attrs.get("MATLAB_empty", 0):
        return np.array([""])
    rows = read_numbers(dataset, ()).T
    encoding = "utf-32-le" if rows.itemsize == 4 else "utf-16-le"
    rows = rows.astype("<u4" if rows.itemsize == 4 else "<u2")
    return np.array([row.tobytes().decode(encoding).rstrip(" \0") for row in rows])


def _numbers(dataset: Any, is_logical: bool) -> Variable:
    dtype = np.dtype(bool if is_logical else number_type(dataset.dtype))

    def read(part: Part) -> Array:
        return read_numbers(dataset, part[::-1]).T.astype(dtype, copy=False)

    return Variable(dataset.shape[::-1], dtype, read)
