"""MATLAB files up to v7, through SciPy. Fields and cells are named as in MATLAB: ``s.field``, ``c{1}``."""

import contextlib
import functools
import io
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.io
import scipy.sparse

from ..._base.arrays import Array
from .contents import Contents, Refusal, Variable
from .matlab_layout import CELL, CHAR, NUMBER_CLASSES, OBJECT, OPAQUE, SPARSE, STRUCT, Head, Layout

SPARSE_MATRIX = "a sparse matrix; save full() of it"


def opaque(class_name: str) -> str:
    return f"a MATLAB {class_name} object, which only MATLAB can read; save double() or cellstr() of it"


def read_v4(path: Path, stack: contextlib.ExitStack) -> Contents:
    file = stack.enter_context(path.open("rb"))
    _check_v4(file)
    contents = Contents(from_matlab=True)
    for name, _, kind in scipy.io.whosmat(file):
        if kind == "sparse":
            contents.unreadable[name] = SPARSE_MATRIX
        else:  # the listing does not tell complex from real, and the format is for small files
            _add(contents, name, scipy.io.loadmat(file, variable_names=[name])[name])
    return contents


def _check_v4(file: BinaryIO) -> None:
    """SciPy follows a negative size backwards for ever, and reads VAX and Cray numbers as if they were IEEE."""
    end = os.fstat(file.fileno()).st_size
    endian = "<" if int.from_bytes(file.read(4), "little") < 1000 else ">"
    position = 0
    while position < end:
        file.seek(position)
        code, rows, columns, imaginary, name_bytes = struct.unpack(endian + "5I", file.read(20))
        if code // 100 != (0 if endian == "<" else 10) or code // 10 % 10 > 5 or imaginary > 1:
            raise Refusal(f"is damaged: there is no variable of IEEE numbers at byte {position}")
        parts = 2 if imaginary and code % 10 != 2 else 1
        position += 20 + name_bytes + rows * columns * parts * (8, 4, 4, 2, 2, 1)[code // 10 % 10]
    if position > end:
        raise Refusal("is damaged: it ends in the middle of a variable")
    file.seek(0)


def read_v5(path: Path, stack: contextlib.ExitStack) -> Contents:
    layout = Layout(stack.enter_context(path.open("rb")))
    contents = Contents(from_matlab=True)
    for position, head in layout.heads():
        if not head.name:  # MATLAB's private store
            continue
        if head.kind in NUMBER_CLASSES:
            dtype = np.dtype(bool if head.is_logical else NUMBER_CLASSES[head.kind])
            dtype = np.result_type(dtype, np.complex64) if head.is_complex else dtype
            load = functools.partial(_load_numbers, layout, position, head, dtype)
            contents.variables[head.name] = Variable.deferred(head.shape, dtype, load)
        elif head.kind in (CELL, STRUCT, OBJECT, CHAR):
            _add(contents, head.name, _load(layout, position, head))
        elif head.kind == OPAQUE:
            contents.unreadable[head.name] = opaque(head.class_name)
        else:
            contents.unreadable[head.name] = SPARSE_MATRIX if head.kind == SPARSE else "a function"
    return contents


def _load(layout: Layout, position: int, head: Head) -> Any:
    data, has_complex = layout.checked(position)
    # MATLAB stores whole numbers in small types. `mat_dtype` undoes that, but would drop imaginary parts.
    with np.errstate(invalid="ignore", over="ignore"):
        return scipy.io.loadmat(io.BytesIO(data), mat_dtype=not has_complex)[head.name]


def _load_numbers(layout: Layout, position: int, head: Head, dtype: Any) -> Array:
    return np.asarray(_load(layout, position, head), dtype)


def _is_line(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind == "U" and value.size <= 1


def _add(contents: Contents, name: str, value: Any) -> None:
    if scipy.sparse.issparse(value):
        contents.unreadable[name] = SPARSE_MATRIX
    elif not isinstance(value, np.ndarray) or isinstance(value, scipy.io.matlab.MatlabFunction):
        return
    elif isinstance(value, scipy.io.matlab.MatlabOpaque):
        contents.unreadable[name] = opaque("class")
    elif value.dtype.names:
        for place, item in enumerate(np.asarray(value).ravel(order="F"), 1):
            prefix = name if value.size == 1 else f"{name}({place})"
            if isinstance(value, scipy.io.matlab.MatlabObject):
                contents.classes[prefix] = value.classname
            for field in value.dtype.names:
                _add(contents, f"{prefix}.{field}", item[field])
    elif value.dtype.kind == "U":
        contents.variables[name] = Variable.of(np.strings.rstrip(value))  # rows are padded to one length
    elif value.dtype.kind != "O":
        contents.variables[name] = Variable.of(value)
    elif value.size and all(map(_is_line, value.flat)):
        contents.variables[name] = Variable.of(np.array(["".join(line.flat) for line in value.ravel(order="F")]))
    else:
        contents.classes[name] = "cell"
        for place, item in enumerate(value.ravel(order="F"), 1):
            _add(contents, f"{name}{{{place}}}", item)
