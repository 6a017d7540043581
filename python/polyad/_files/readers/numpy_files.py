"""NumPy's own formats. Nothing is ever unpickled."""

import contextlib
import functools
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from ..._base.arrays import Array, DType
from .contents import UNNAMED, Contents, Refusal, Shape, Variable


def read_header(file: IO[bytes]) -> tuple[Shape, bool, DType]:
    """The shape of an .npy member, whether it is in Fortran order, and its dtype."""
    first_version = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0)(file)


def read_npy(path: Path) -> Contents:
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise Refusal(f"is damaged or holds no numbers: {str(error).splitlines()[0]}") from None
    return Contents({UNNAMED: Variable.of(array)})


def read_npz(path: Path, stack: contextlib.ExitStack) -> Contents:
    """From the headers alone, so that other variables cost nothing and may hold anything."""
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = [member for member in archive.namelist() if member.endswith(".npy")]
    if not members:
        raise Refusal("is a zip archive without NumPy arrays; if it is a spreadsheet, save it as CSV")
    contents = Contents()
    for member in members:
        with archive.open(member) as file:
            shape, _, dtype = read_header(file)
        name = member.removesuffix(".npy")
        if dtype.hasobject:
            contents.unreadable[name] = "pickled objects, which are never loaded"
        else:
            contents.variables[name] = Variable.deferred(shape, dtype, functools.partial(_load, archive, member))
    return contents


def _load(archive: zipfile.ZipFile, member: str) -> Array:
    with archive.open(member) as file:
        array: Array = np.lib.format.read_array(file, allow_pickle=False)
        if file.read(1):  # the checksum is tested only at the end
            raise Refusal(f"is damaged: {member} is longer than its header says")
    return array
