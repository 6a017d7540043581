"""What the cells of a table mean: values, gaps and labels."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np

from ..._base.arrays import Array
from .contents import Refusal
from .text import is_number, quoted

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[+-]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][+-][0-9]{1,2})?")  # 1E3 may be a well
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")

_POINTED_THOUSANDS = re.compile(r"\s*[+-]?[1-9][0-9]{0,2}\.[0-9]{3}\s*")


class Values:
    """The column of values, gathered in blocks. Only the whole column can tell what a mark in a number means."""

    def __init__(self, name: str, delimiter: str) -> None:
        self._name = name
        self._blocks: list[Array] = []
        self._has_point = False
        self._decimal_point = delimiter == ","  # whether some point cannot be a thousands separator
        self._has_whole_number = False
        self._comma = ""  # where the first one is
        self.decimal_comma = False  # whether some comma cannot be a thousands separator

    def add(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        joined = "".join(cells)
        self._has_point |= "." in joined
        if not self._decimal_point and (pointed := [cell for cell in cells if "." in cell]):
            self._decimal_point = not all(map(_POINTED_THOUSANDS.fullmatch, pointed))
        if not (self._decimal_point or self._has_whole_number):
            self._has_whole_number = any(_INTEGER.fullmatch(cell.strip()) for cell in cells)
        if "_" not in joined:  # Python would read 1_2 as 12
            with contextlib.suppress(ValueError):
                self._blocks.append(np.fromiter(map(float, cells), float, len(cells)))
                return
        self._blocks.append(np.fromiter(map(self._value, cells, lines, strict=True), float, len(cells)))

    def _value(self, cell: str, line: int) -> float:
        cell = cell.strip().replace("−", "-")
        if cell.lower() in MISSING:
            return np.nan
        number = cell.replace(",", ".")
        if not is_number(number):
            raise Refusal(
                f"has {quoted(cell)} on line {line}, in its last column, {self._name!r}; "
                "a value must be a plain real number, or empty or NA if it is missing"
            )
        if number != cell:
            self._comma = self._comma or f"{quoted(cell)} on line {line}"
            self.decimal_comma |= not _THOUSANDS.fullmatch(cell)
        return float(number)

    def finish(self) -> Array:
        if self._comma and (self._has_point or not self.decimal_comma):
            raise Refusal(
                f"has {self._comma}, where the comma may mark decimals or thousands; "
                "write every value with a decimal point and no separators"
            )
        if self._has_point and self._has_whole_number and not self._decimal_point:
            raise Refusal(
                f"has whole numbers in {self._name!r}, and others such as 1.500, where the point may mark decimals or "
                "thousands; remove thousands separators, or give the whole numbers a decimal point"
            )
        return np.concatenate(self._blocks)


def as_coordinates(labels: list[str], decimal_comma: bool) -> tuple[Array, Array]:
    """The distinct coordinates and the position of each label: numbers ascending, text in order of appearance."""
    if all(map(_INTEGER.fullmatch, labels)):
        return np.unique([int(label) for label in labels], return_inverse=True)
    numbers = labels
    commas = [label for label in labels if "," in label]
    if decimal_comma and not all(map(_THOUSANDS.fullmatch, commas)):
        numbers = [label.replace(",", ".") for label in labels]
    if all(map(_DECIMAL.fullmatch, numbers)):
        _refuse_numbering(set(numbers))
        return np.unique([float(number) for number in numbers], return_inverse=True)
    positions = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    return np.array(list(positions)), np.array([positions[label] for label in labels])


def _refuse_numbering(labels: set[str]) -> None:
    """Samples that are numbered 1.1, …, 1.9, 1.10 would lose one to another."""
    for label in labels:
        if label.endswith(".10") and {label[:-1], f"{label[:-2]}9"} <= labels:
            raise Refusal(
                f"has the labels {label[:-1]}, {label[:-2]}9 and {label}, which may be numbers or a numbering; "
                "write each number in one way, or number with another mark, as in 1-10"
            )
