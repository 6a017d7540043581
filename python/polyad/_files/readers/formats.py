"""Tell a file's format, by its first bytes where they say, and hand it to that format's reader."""

import contextlib
from pathlib import Path

from .contents import UNNAMED, Contents, Refusal, Shape, Variable
from .coordinates import read_frostt
from .hdf5 import read_hdf5
from .long_csv import read_csv
from .numpy_files import read_npy, read_npz
from .text import Lines, is_number, open_text
from .toolbox_objects import assemble_tensors
from .toolbox_text import KEYWORDS, read_toolbox_tensor

_HDF5 = b"\x89HDF\r\n\x1a\n"
_NOT_READ = {
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ"): "is compressed; unpack it first",
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): "is NetCDF-3; convert it to NetCDF-4, or open it with xarray",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "is a pickle, which is never loaded; use numpy.save",
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text; save it as UTF-8",
    (b"\xd0\xcf\x11\xe0",): "is a spreadsheet; save it as CSV",
    (b"# Created by Octave",): "is Octave's own text format; use save -v7",
}
_BINARY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".nc")
_COORDINATE_SUFFIXES = (".tns", ".coo", ".frostt")


def format_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8200)
    if not start:
        raise Refusal("is empty")
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "npz"
    if any(start.startswith(_HDF5, offset) for offset in (0, 512, 1024, 2048, 4096, 8192)):
        return "v7.3" if start.startswith(b"MATLAB 7.3") else "hdf5"
    if start[124:128] in (b"\x00\x01IM", b"\x01\x00MI"):
        return "v5"
    for signatures, problem in _NOT_READ.items():
        if start.startswith(signatures):
            raise Refusal(problem)
    if start[2:4] == b"\0\0" or start.startswith(b"\0\0\x03") or start.startswith(b"\0\0\x04"):
        return "v4"  # it has no signature, but opens with a small integer
    if b"\0" in start or path.suffix.lower() in _BINARY_SUFFIXES:
        raise Refusal("is damaged, or is not a NumPy, MATLAB, HDF5 or UTF-8 text file")
    with open_text(path) as text:
        words = Lines(text).words()
    suffix = path.suffix.lower()
    if not words:
        raise Refusal("holds only blank lines and comments")
    if words[0].lower() in KEYWORDS and len(words) < 3 and not {",", ";"} & set("".join(words)):  # not a table's header
        return "ktensor" if words[0].lower() == "ktensor" else "toolbox"
    if suffix in _COORDINATE_SUFFIXES or (suffix not in (".csv", ".tsv") and all(map(is_number, words))):
        return "frostt"
    return "csv"


def read_contents(path: Path, stack: contextlib.ExitStack, wanted: str | None, shape: Shape | None) -> Contents:
    """`stack` keeps the file open for the variables. `wanted` is the only one that will be read, if that is known."""
    kind = format_of(path)
    if kind == "npy":
        return read_npy(path)
    if kind == "npz":
        return read_npz(path, stack)
    if kind == "hdf5":
        return read_hdf5(path, stack, wanted)
    if kind in ("v4", "v5", "v7.3"):
        from . import matlab, matlab_hdf5  # SciPy is slow to import

        readers = {"v4": matlab.read_v4, "v5": matlab.read_v5, "v7.3": matlab_hdf5.read_v73}
        return assemble_tensors(readers[kind](path, stack))
    with open_text(path, newline="" if kind == "csv" else None) as file:
        if kind == "csv":
            return read_csv(file)
        if kind != "frostt":
            return Contents({UNNAMED: Variable.of(read_toolbox_tensor(Lines(file), shape))}, from_matlab=True)
        if shape is None and path.suffix.lower() not in _COORDINATE_SUFFIXES:
            raise Refusal(
                "holds numbers with no header, which may be a matrix or coordinates; "
                "for coordinates, name it .tns or give shape, and for a matrix use numpy.loadtxt"
            )
        return Contents({UNNAMED: Variable.of(read_frostt(Lines(file), shape))})
