"""The members of an .npz file, written without pickling and checked as they are read."""

import contextlib
import math
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..._base.arrays import Array
from ..._base.memory import require_memory
from ..readers.numpy_files import read_header
from .members import Reader, Writer, check_member

_BLOCK = 1 << 22  # bytes
_MOST_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
# What damage makes zipfile and NumPy raise, and what JSON of the wrong structure makes us raise.
_DAMAGE = (
    *(ValueError, EOFError, OSError, RuntimeError, SyntaxError, struct.error, tokenize.TokenError),
    *(zipfile.BadZipFile, zlib.error, TypeError, LookupError, ArithmeticError, AttributeError),
)


class ZipWriter(Writer):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def put(self, name: str, value: Any) -> None:
        array = np.asarray(value)
        entry = zipfile.ZipInfo(f"{name}.npy")  # it has no date, so equal models give equal files
        entry.file_size = array.nbytes  # by which zipfile chooses 64-bit sizes
        with self._archive.open(entry, "w") as member:
            np.lib.format.write_array(member, array, allow_pickle=False)


class ZipReader(Reader):
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        super().__init__({e.filename[:-4]: e for e in archive.infolist() if e.filename.endswith(".npy")})
        self._archive, self._size = archive, size

    def _load_member(self, name: str, kinds: str, shape: Sequence[int | None]) -> Array:
        entry = self._members[name]
        if entry.file_size > self._size * _MOST_EXPANSION.get(entry.compress_type, 0):
            raise ValueError(f"{name} claims {entry.file_size:,} bytes, which the file cannot hold")
        with self._archive.open(entry) as member:
            found, fortran, dtype = read_header(member)
            check_member(name, dtype, found, kinds, shape)
            size = entry.file_size - member.tell()
            if math.prod(found) * dtype.itemsize != size:
                raise ValueError(f"{name} claims shape {found} and holds {size:,} bytes")
            require_memory(size, "{} of shape {}", name, found)
            data = np.empty(size, np.uint8)
            for first in range(0, size, _BLOCK):  # reaching the end is what tests the checksum
                if len(block := member.read(_BLOCK)) != min(_BLOCK, size - first):
                    raise ValueError(f"{name} is cut short")
                data[first : first + _BLOCK] = np.frombuffer(block, np.uint8)
        array = data.view(dtype).reshape(found, order="F" if fortran else "C")
        return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


@contextlib.contextmanager
def writing(file: BinaryIO) -> Iterator[Writer]:
    with zipfile.ZipFile(file, "w") as archive:
        yield ZipWriter(archive)


@contextlib.contextmanager
def reading(file: BinaryIO, path: Path) -> Iterator[Reader]:
    """What goes wrong in the block is reported as damage to the file."""
    try:
        with zipfile.ZipFile(file) as archive:
            yield ZipReader(archive, file.seek(0, os.SEEK_END))
    except _DAMAGE as error:
        cause = str(error) if isinstance(error, ValueError | zipfile.BadZipFile) else repr(error)
        raise ValueError(f"{path} is damaged: {cause}") from None
