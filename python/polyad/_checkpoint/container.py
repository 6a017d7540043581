"""The bytes of a checkpoint: a preamble, a JSON header, the body that the header describes, and a CRC-32."""

import json
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._base.arrays import Array
from . import version_1

VERSION = 2
_MAGIC = b"polyad checkpoint\n"
_PREAMBLE, _CHECKSUM = struct.Struct("<II"), struct.Struct("<I")  # the version and the header's length; CRC-32


class Snapshot(NamedTuple):
    """What a fit resumes from. `solver_cache` means something only to a solver of `solver_revision`."""

    state: dict[str, Array]
    solver_cache: bytes = b""
    solver_revision: int | None = None


def write_container(file: BinaryIO, options: dict[str, Any], snapshot: Snapshot) -> None:
    checksum = 0
    for part in _serialize_parts(options, snapshot):
        file.write(part)
        checksum = zlib.crc32(part, checksum)
    file.write(_CHECKSUM.pack(checksum))


def read_container(file: BinaryIO) -> tuple[dict[str, Any], Snapshot | version_1.Payload]:
    """The options and the contents. The message of a `ValueError` is to follow the file's name."""
    if file.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("is damaged or is not a checkpoint; give another path")
    content, checksum = (remainder := memoryview(file.read()))[:-4], remainder[-4:]
    if len(content) < _PREAMBLE.size or checksum != _CHECKSUM.pack(zlib.crc32(content, zlib.crc32(_MAGIC))):
        raise ValueError("is damaged; delete it or give another path")
    version, header_size = _PREAMBLE.unpack_from(content)
    if version > VERSION:
        raise ValueError(f"has format version {version}; upgrade polyad, which reads up to {VERSION}")
    offset = _PREAMBLE.size + header_size
    header = json.loads(bytes(content[_PREAMBLE.size : offset]))
    if version == 1:
        payload = version_1.parse_payload(header, content[offset:])
        return payload.options, payload
    state = {}
    for name, entry in header["state"].items():
        array = np.frombuffer(content, entry["dtype"], math.prod(entry["shape"]), offset)
        state[name] = array.reshape(entry["shape"]).astype(array.dtype.newbyteorder("="))  # an aligned copy
        offset += array.nbytes
    cache = header["solver_cache"]
    return header["options"], Snapshot(state, bytes(content[offset : offset + cache["size"]]), cache["revision"])


def _serialize_parts(options: dict[str, Any], snapshot: Snapshot) -> Iterator[bytes | memoryview]:
    """Strided arrays are copied one at a time."""
    entries = {name: {"dtype": array.dtype.str, "shape": array.shape} for name, array in snapshot.state.items()}
    cache = {"revision": snapshot.solver_revision, "size": len(snapshot.solver_cache)}
    header = json.dumps({"options": options, "state": entries, "solver_cache": cache}).encode()
    yield _MAGIC + _PREAMBLE.pack(VERSION, len(header)) + header
    for array in snapshot.state.values():
        yield array.ravel().view(np.uint8).data
    yield snapshot.solver_cache
