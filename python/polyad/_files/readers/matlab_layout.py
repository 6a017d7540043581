"""The layout of a MATLAB v5 to v7 file, checked before SciPy reads the values.

SciPy's compiled reader trusts the type codes, counts and nesting that it finds, and a damaged one kills the process.
So it is given one variable at a time, and only one whose elements are all where it will look for them.
"""

import math
import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ..._base.memory import require_memory
from .contents import Refusal, Shape

HEADER_BYTES = 128
CELL, STRUCT, OBJECT, CHAR, SPARSE, FUNCTION, OPAQUE = 1, 2, 3, 4, 5, 16, 17
NUMBER_CLASSES = dict(zip(range(6, 16), ("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), strict=True))
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_MAX_DEPTH = 40


class Head(NamedTuple):
    """What a variable says of itself."""

    name: str
    kind: int
    shape: Shape
    is_complex: bool
    is_logical: bool
    class_name: str


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise Refusal(f"is damaged: {problem}")


class Layout:
    """Finds and checks the variables of an open file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._header = file, file.read(HEADER_BYTES)
        self._endian = "<" if self._header[-2:] == b"IM" else ">"

    def heads(self) -> Iterator[tuple[int, Head]]:
        """The position and head of each variable, from its first bytes."""
        position, end = HEADER_BYTES, os.fstat(self._file.fileno()).st_size
        while position < end:
            code, size = self._seek(position)
            _expect(position + 8 + size <= end, "it ends in the middle of a variable")
            start = self._file.read(min(size, 4096))
            start = zlib.decompressobj().decompress(start, 4096)[8:] if code == _COMPRESSED else start
            yield position, self._head(self._elements(memoryview(start)))
            position += 8 + size

    def checked(self, position: int) -> tuple[bytes, bool]:
        """A file that holds only this variable, uncompressed, and whether anything in it is complex."""
        code, size = self._seek(position)
        require_memory(2 * size, "a variable")
        body = memoryview(self._file.read(size))
        if code == _COMPRESSED:
            size = struct.unpack(self._endian + "II", zlib.decompressobj().decompress(body[:4096], 8))[1]
            require_memory(2 * size, "a variable")
            stream = zlib.decompressobj()
            body = memoryview(stream.decompress(body, size + 16))[8:]
            _expect(stream.eof, "a compressed variable does not end where it should")
        has_complex = self._check(body, 0)
        return b"".join([self._header, struct.pack(self._endian + "II", _MATRIX, len(body)), body]), has_complex

    def _seek(self, position: int) -> tuple[int, int]:
        self._file.seek(position)
        tag = self._file.read(8)
        _expect(len(tag) == 8, "it ends in the middle of a variable")
        code, size = struct.unpack(self._endian + "II", tag)
        _expect(code in (_MATRIX, _COMPRESSED), f"there is no variable at byte {position}")
        return code, size

    def _elements(self, body: memoryview) -> Iterator[tuple[int, memoryview]]:
        position = 0
        while position < len(body):
            _expect(position + 8 <= len(body), "a variable is cut short")
            code, size = struct.unpack_from(self._endian + "II", body, position)
            if code >> 16:  # up to four bytes share the tag
                _expect(code >> 16 <= 4 and code & 0xFFFF != _MATRIX, "an element has an impossible size")
                yield code & 0xFFFF, body[position + 4 : position + 4 + (code >> 16)]
                position += 8
            else:
                _expect(position + 8 + size <= len(body), "a variable is cut short")
                _expect(code != _MATRIX or size % 8 == 0, "an element has an impossible size")
                yield code, body[position + 8 : position + 8 + size]
                position += 8 + size + -size % 8

    def _head(self, elements: Iterator[tuple[int, memoryview]]) -> Head:
        def take() -> bytes:
            code, data = next(elements, (0, b""))
            _expect(code in _DATA_TYPES, "a variable has no proper header")
            return bytes(data)

        flags = struct.unpack(self._endian + "II", take())[0]
        kind = flags & 0xFF
        sizes = b"" if kind == OPAQUE else take()
        shape = struct.unpack(f"{self._endian}{len(sizes) // 4}i", sizes)
        _expect(kind == OPAQUE or (0 < len(shape) <= 32 and min(shape) >= 0), "a variable has an impossible shape")
        name = take().decode("latin-1")
        if kind == OPAQUE:
            take()  # the object system
        class_name = take().decode("latin-1") if kind in (OBJECT, OPAQUE) else ""
        return Head(name, kind, shape, bool(flags & 0x800), bool(flags & 0x200), class_name)

    def _check(self, body: memoryview, depth: int) -> bool:
        if not body:
            return False
        if depth > _MAX_DEPTH:
            raise Refusal(f"has cells or structs nested more than {_MAX_DEPTH} deep")
        elements = self._elements(body)
        head = self._head(elements)
        rest, count = list(elements), math.prod(head.shape)
        if head.kind in NUMBER_CLASSES or head.kind in (CHAR, SPARSE):
            wanted = 1 if head.kind == CHAR else 1 + head.is_complex + 2 * (head.kind == SPARSE)
            _expect(len(rest) == wanted and all(code in _DATA_TYPES for code, _ in rest), "an array has no proper data")
            _expect(head.kind == SPARSE or count <= max(len(rest[0][1]), 1), "an array is shorter than its shape")
            return head.is_complex
        _expect(head.kind in (CELL, STRUCT, OBJECT, FUNCTION, OPAQUE), f"a variable is of unknown class {head.kind}")
        if head.kind in (STRUCT, OBJECT):
            _expect(len(rest) >= 2 and len(rest[0][1]) == 4, "a struct has no field names")
            width, names = struct.unpack(self._endian + "i", rest[0][1])[0], rest[1][1]
            _expect(width > 0 and (names or count <= 1 << 20), "a struct has no field names")
            count, rest = count * (len(names) // width), rest[2:]
        wanted = 1 if head.kind == FUNCTION else count
        _expect(len(rest) == wanted and all(code == _MATRIX for code, _ in rest), "a cell or struct is incomplete")
        return sum(self._check(data, depth + 1) for _, data in rest) > 0
