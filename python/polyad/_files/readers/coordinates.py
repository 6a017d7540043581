"""Sparse tensors as lists of indices and values, and FROSTT's files of them."""

import math
from collections.abc import Sequence

import numpy as np

from ..._base.arrays import Array
from .contents import MAX_ORDER, Refusal, Shape, require_room
from .text import Lines, find_fault, parse


def as_indices(numbers: Array) -> Array:
    with np.errstate(invalid="ignore"):
        indices = numbers.astype(np.int64)
    if (wrong := indices != numbers).any():
        raise Refusal(f"has {numbers[wrong][0]:g} as an index; indices must be whole numbers, and the value comes last")
    return indices


def _parse_entries(block: str, first_line: int, order: int) -> tuple[Array, Array]:
    lines = block.split("\n")
    for index_type in (np.int64, float):  # integers parse several times faster than floats
        try:
            entries = parse(lines, [("index", index_type, (order,)), ("value", float)])
        except ValueError:
            continue
        return as_indices(entries["index"]) if index_type is float else entries["index"], entries["value"]
    raise find_fault(block, first_line, order + 1)


def read_entries(lines: Lines, order: int | None) -> tuple[Array, Array]:
    """A row of indices for each mode, and the values. With no `order`, the first line and the indices set the size."""
    indices, values = [], []
    largest = None
    for first_line, block in lines.blocks():
        if order is None:
            order = len(block.lstrip().partition("\n")[0].split()) - 1
            if not 2 <= order <= MAX_ORDER:
                raise Refusal(
                    f"has {order + 1} columns; coordinates need an index for each of 2 to 64 modes, and a value"
                )
            largest = np.ones(order, np.int64)
        index, value = _parse_entries(block, first_line, order)
        indices.append(np.ascontiguousarray(index.T))
        values.append(value.copy())
        if largest is not None:  # a huge file is refused as soon as that shows
            largest = np.maximum(largest, indices[-1].max(axis=1))
            require_room(tuple(largest.tolist()))
    if not values:
        return np.empty((order or 0, 0), np.int64), np.empty(0)
    return np.concatenate(indices, axis=1), np.concatenate(values)


def first_repeat(places: Array) -> int | None:
    """The smallest number that occurs twice."""
    if (places[1:] > places[:-1]).all():
        return None
    ordered = np.sort(places)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    return int(repeats[0]) if repeats.size else None


def scatter(indices: Sequence[Array], values: Array, shape: Shape, bases: Sequence[int]) -> Array:
    """The dense tensor, with zeros elsewhere. Each mode's indices count from its base."""
    dtype = np.result_type(values, float)
    require_room(shape, dtype)
    places = np.zeros(len(values), np.int64)
    for mode, (index, size, base) in enumerate(zip(indices, shape, bases, strict=True)):
        for extreme in (int(index.min()), int(index.max())) if index.size else ():
            if not base <= extreme < size + base:
                raise Refusal(f"has index {extreme} in mode {mode}, whose indices run from {base} to {size + base - 1}")
        places *= size
        places += index
        places -= base
    if (repeat := first_repeat(places)) is not None:  # some programs add repeats, some average, some keep the last
        entry = " ".join(str(i + base) for i, base in zip(np.unravel_index(repeat, shape), bases, strict=True))
        raise Refusal(f"gives the entry at {entry} more than once; add up or remove the repeats")
    dense = np.zeros(math.prod(shape), dtype)
    dense[places] = values
    return dense.reshape(shape)


def read_frostt(lines: Lines, shape: Shape | None) -> Array:
    """As in SPLATT, a mode counts from 0 if it has an index 0, and from 1 otherwise."""
    if shape is not None:
        require_room(shape)
    indices, values = read_entries(lines, None if shape is None else len(shape))
    bases = [int(index.min() > 0) for index in indices]
    if shape is None:
        shape = tuple(max(int(index.max()) + 1 - base, 1) for index, base in zip(indices, bases, strict=True))
    return scatter(list(indices), values, shape, bases)
