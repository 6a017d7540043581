"""Long-format tables: a header, then on each line a label for each mode and the value."""

import collections
import csv
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np

from ..._base.arrays import Array
from ..._base.labels import Labels
from .contents import MAX_ORDER, UNNAMED, Contents, Refusal, Shape, Variable, require_room
from .coordinates import first_repeat
from .csv_cells import MISSING, Values, as_coordinates
from .text import is_number, quoted

_BLOCK = 512  # rows: few enough to stay in cache and out of the garbage collector's older generations
_FEW = 20  # so few lines or labels can make any pattern by chance
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # pandas and R make these up for a column without a name
_LAYOUT = "a column for each mode's labels, then one for the value"


def read_csv(file: TextIO) -> Contents:
    header, delimiter, line = _header(file)
    dims = [name for name in header[:-1] if not _UNNAMED.fullmatch(name)]
    if is_number(header[-1].replace(",", ".")) or header[-1].lower() in MISSING:
        raise Refusal(
            f"has no header, or is a wide table: line {line} ends in {quoted(header[-1])}; it must name {_LAYOUT}"
        )
    if len(set(dims)) < len(dims) or not 2 <= len(dims) <= MAX_ORDER:
        raise Refusal(f"has a repeated name on line {line}, or not 2 to {MAX_ORDER} named columns before the value")

    texts: list[dict[str, int]] = [collections.defaultdict(itertools.count().__next__) for _ in header[:-1]]
    codes: list[list[Array]] = [[] for _ in texts]
    values, line_blocks = Values(header[-1], delimiter), []
    for numbers, columns in _blocks(file, delimiter, len(header), line):
        for known, blocks, column in zip(texts, codes, columns, strict=False):
            blocks.append(np.fromiter(map(known.__getitem__, column), np.int32, len(column)))
        values.add(columns[-1], numbers)
        line_blocks.append(np.asarray(numbers, np.uint32))
    if not line_blocks:
        raise Refusal("has a header but no entries")
    data, lines = values.finish(), np.concatenate(line_blocks)

    coords, indices = [], []
    for place, (dim, known, blocks) in enumerate(zip(header, texts, codes, strict=False)):
        if dim not in dims:
            holds_row_numbers = place == 0 and len(known) == len(data)
            if not holds_row_numbers and "".join(known).strip():
                raise Refusal(f"has no name for column {place + 1} in its header, on line {line}")
            continue
        labels = [unicodedata.normalize("NFC", label.strip()) for label in known]  # é has two encodings
        code = np.concatenate(blocks)
        if "" in labels:
            raise Refusal(f"has no label in column {dim!r} on line {lines[np.argmax(code == labels.index(''))]}")
        coordinates, positions = as_coordinates(labels, delimiter != "," or values.decimal_comma)
        coords.append(coordinates)
        indices.append(positions[code])
    tensor = _fill(dims, coords, indices, data, lines)
    return Contents({UNNAMED: Variable.of(tensor)}, labels=Labels(tuple(dims), tuple(coords), ("",) * len(dims)))


def _header(file: TextIO) -> tuple[list[str], str, int]:
    """The names, the delimiter and the number of the first line with three cells. A title may come before it."""
    for number, line in enumerate(itertools.islice(iter(file.readline, ""), 1000), 1):
        delimiter = _delimiter(line, file)
        names = [name.strip() for name in _cells(line, delimiter)]
        while names and not names[-1]:
            names.pop()
        if sum(map(bool, names)) >= 3 and not (line.startswith("#") and names[0] != "#"):
            return names, delimiter, number
    raise Refusal(f"has no header of 3 or more names between commas, semicolons or tabs; it needs {_LAYOUT}")


def _cells(line: str, mark: str) -> list[str]:
    return next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])


def _delimiter(line: str, file: TextIO) -> str:
    """The first mark that makes three cells of this line and the next. Commas come last, since cells may hold them."""
    position = file.tell()
    following = next(filter(str.strip, iter(file.readline, "")), "")
    file.seek(position)
    return max("\t;|,", key=lambda mark: (len(_cells(line, mark)) >= 3, len(_cells(following, mark)) >= 3))


def _blocks(file: TextIO, mark: str, width: int, line: int) -> Iterator[tuple[Sequence[int], list[tuple[str, ...]]]]:
    """Line numbers and columns, without the blank lines."""
    reader = csv.reader(file, delimiter=mark, skipinitialspace=True)
    while True:
        start = line + reader.line_num + 1
        try:
            rows = list(itertools.islice(reader, _BLOCK))
        except csv.Error as error:
            raise Refusal(f"cannot be split into cells near line {line + reader.line_num}: {error}") from None
        if not rows:
            return
        numbers: Sequence[int] = range(start, start + len(rows))
        if set(map(len, rows)) == {width}:
            columns = list(zip(*rows, strict=True))
            if "" not in columns[0]:
                yield numbers, columns
                continue
        kept = {number: row for number, row in zip(numbers, rows, strict=True) if "".join(row).strip()}
        for number, row in list(kept.items()):
            if len(row) < width and row[0].startswith("#"):
                del kept[number]
            elif len(row) < width or "".join(row[width:]).strip():
                raise Refusal(f"has {len(row)} cells on line {number}, but {width} names in its header, on line {line}")
        if kept:
            yield list(kept), list(zip(*(row[:width] for row in kept.values()), strict=True))


def _is_dense_table(shape: Shape, indices: list[Array], least_share: float) -> bool:
    """Whether these columns tell all lines apart, and the lines fill this share of a tensor."""
    count = len(indices[0])
    fills = least_share * math.prod(shape) <= count <= math.prod(shape)
    return fills and first_repeat(np.ravel_multi_index(indices, shape)) is None


def _refuse_extra_columns(dims: list[str], coords: list[Array], indices: list[Array], values: Array) -> None:
    """A column of values, of row numbers or of groups would become a mode that is mostly gaps."""
    count, shape = len(values), tuple(map(len, coords))
    if count <= _FEW or count == math.prod(shape):
        return
    needless = []
    for mode, (dim, size) in enumerate(zip(dims, shape, strict=True)):
        others, rest = shape[:mode] + shape[mode + 1 :], indices[:mode] + indices[mode + 1 :]
        if size == 1 or math.prod(others) == 1:
            continue
        if size == count:
            raise Refusal(f"has a different label on every line in column {dim!r}; it needs just {_LAYOUT}")
        if _is_dense_table(others, rest, 0.5 if size > _FEW else 0.8):
            needless.append((size, dim))
        elif coords[mode].dtype.kind in "if" and math.prod(others) < count:
            last, places = np.unique(values, return_inverse=True)
            if len(last) < size and _is_dense_table((*others, len(last)), [*rest, places], 0.8):
                raise Refusal(f"seems to have its values in column {dim!r}, and labels in the last; it needs {_LAYOUT}")
    # In a Latin square or a crossover design, either of two columns could go, and both are modes.
    if len(needless) == 1 or (needless and max(needless)[0] > _FEW):
        raise Refusal(f"has a column, {max(needless)[1]!r}, that tells no two lines apart; it needs just {_LAYOUT}")


def _refuse_misspellings(dims: list[str], coords: list[Array], indices: list[Array]) -> None:
    """Labels such as Ann and ann. are one if their lines just fill each other's gaps. Aa and aa may well be two."""
    shape = tuple(map(len, coords))
    for mode, labels in enumerate(coords):
        if labels.dtype.kind in "if" or len(indices[0]) == math.prod(shape):
            continue
        plain = [unicodedata.normalize("NFKC", label).casefold().rstrip(".") for label in labels]
        _, firsts, merged = np.unique(plain, return_index=True, return_inverse=True)
        fewer = (*shape[:mode], len(firsts), *shape[mode + 1 :])
        if fewer != shape and _is_dense_table(
            fewer, [*indices[:mode], merged[indices[mode]], *indices[mode + 1 :]], 0.8
        ):
            later = np.argmax(firsts[merged] != np.arange(len(labels)))
            one, other = (quoted(str(labels[i])) for i in (firsts[merged[later]], later))
            raise Refusal(
                f"has {one} and {other} in column {dims[mode]!r}, which seem to be one label; "
                "spell them alike, or make them differ by more"
            )


def _fill(dims: list[str], coords: list[Array], indices: list[Array], values: Array, lines: Array) -> Array:
    shape = tuple(map(len, coords))
    _refuse_misspellings(dims, coords, indices)
    _refuse_extra_columns(dims, coords, indices, values)
    require_room(shape)
    places = np.ravel_multi_index(indices, shape)
    if (repeat := first_repeat(places)) is not None:
        one, other = np.flatnonzero(places == repeat)[:2]
        entry = ", ".join(f"{dim}={axis[index[one]]}" for dim, axis, index in zip(dims, coords, indices, strict=True))
        raise Refusal(
            f"gives {entry} more than once, on lines {lines[one]} and {lines[other]}; "
            "average the repeats, or add a column that tells them apart"
        )
    tensor = np.full(math.prod(shape), np.nan)
    tensor[places] = values
    return tensor.reshape(shape)
