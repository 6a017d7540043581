"""The text files of Tensor Toolbox's and pyttb's ``export_data``: a keyword, the order, the sizes, the numbers."""

import math
from collections.abc import Iterable

import numpy as np

from ..._base.arrays import Array
from .contents import MAX_ORDER, Refusal, Shape, require_room
from .coordinates import read_entries, scatter
from .text import Lines, find_fault, parse, quoted
from .toolbox_objects import A_MODEL

KEYWORDS = ("tensor", "sptensor", "matrix", "ktensor")


def _counts(lines: Lines, length: int, meaning: str, least: int = 1) -> Shape:
    words = lines.words()
    if not words:
        raise Refusal(f"is cut short: it ends before {meaning}")
    if len(words) != length or not all(word.isdecimal() and len(word) < 19 and int(word) >= least for word in words):
        raise Refusal(f"has {quoted(' '.join(words))} on line {lines.number}, where {meaning} should be")
    return tuple(map(int, words))


def _shape(lines: Lines) -> Shape:
    (order,) = _counts(lines, 1, "the number of modes")
    if order > MAX_ORDER:
        raise Refusal(f"has {order} modes on line {lines.number}; there may be at most {MAX_ORDER}")
    return _counts(lines, order, f"the sizes of its {order} modes")


def read_toolbox_tensor(lines: Lines, shape: Shape | None) -> Array:
    """`shape` stands in for that of a sparse tensor."""
    keyword, *remarks = (word.lower() for word in lines.words())
    if keyword == "ktensor":
        raise Refusal(f"holds {A_MODEL}")
    declared = _shape(lines)
    if keyword != "sptensor":
        require_room(declared)
        return _gather(lines.numbers(), declared).reshape(declared, order="F" if keyword == "tensor" else "C")
    if shape is not None and len(shape) != len(declared):
        raise Refusal(f"holds a tensor of shape {declared}, but shape is {shape}")
    require_room(shape or declared)
    (count,) = _counts(lines, 1, "the number of entries", least=0)
    indices, values = read_entries(lines, len(declared))
    if len(values) != count:
        raise Refusal(f"has {len(values):,} entries, but its header says {count:,}")
    base = int("indices-start-at-zero" not in remarks and indices.all())
    return scatter(list(indices), values, shape or declared, [base] * len(declared))


def _gather(blocks: Iterable[Array], shape: Shape) -> Array:
    values, count = np.empty(math.prod(shape)), 0
    for block in blocks:
        if count + len(block) <= len(values):
            values[count : count + len(block)] = block
        count += len(block)
    if count != len(values):
        raise Refusal(f"has {count:,} values, but the shape in its header, {shape}, needs {len(values):,}")
    return values


def read_ktensor(lines: Lines) -> tuple[Array, list[Array]]:
    """The weights and the factors."""
    lines.words()
    shape = _shape(lines)
    (rank,) = _counts(lines, 1, "the rank")
    weights, factors = _rows(lines, (rank,)), []
    for mode, size in enumerate(shape):
        if [word.lower() for word in lines.words()[:1]] != ["matrix"] or _shape(lines) != (size, rank):
            raise Refusal(f"does not have factor {mode}, a 'matrix' of sizes {size} and {rank}, at line {lines.number}")
        factors.append(_rows(lines, (size, rank)))
    if lines.words():
        raise Refusal(f"goes on after its last factor, on line {lines.number}")
    return weights, factors


def _rows(lines: Lines, shape: Shape) -> Array:
    """Just enough lines to fill `shape`, row by row."""
    require_room(shape)
    blocks, count = [], 0
    while count < math.prod(shape) and (words := lines.words()):
        line = " ".join(words)
        try:
            blocks.append(parse([line]))
        except ValueError:
            raise find_fault(line, lines.number) from None
        count += len(words)
    return _gather(blocks, shape).reshape(shape)
