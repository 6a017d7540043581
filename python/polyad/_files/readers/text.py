"""Numbers in a text file, parsed by NumPy a block at a time, with errors that name the line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..._base.arrays import Array
from .contents import Refusal

_BLOCK = 1 << 18  # characters
_COMMENT = re.compile("#.*")


def open_text(path: Path, newline: str | None = None) -> TextIO:
    return path.open(encoding="utf-8-sig", newline=newline)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return word.isascii() and "_" not in word


def parse(lines: list[str], dtype: Any = float) -> Array:
    return np.loadtxt(lines, dtype, comments=None, ndmin=1)


def find_fault(block: str, first_line: int, width: int | None = None) -> Refusal:
    """Why NumPy refused a block."""
    for number, line in enumerate(block.split("\n"), first_line):
        words = line.split()
        for word in words:
            if not is_number(word):
                hint = "; use spaces between numbers, and a decimal point" if "," in word or ";" in word else ""
                return Refusal(f"has {quoted(word)} on line {number}, where a number should be{hint}")
        if words and width is not None and len(words) != width:
            return Refusal(
                f"has {len(words)} numbers on line {number}; each entry needs {width}: indices, then a value"
            )
    return Refusal(f"has something other than numbers after line {first_line}")


class Lines:
    """A text file without its comments, which run from ``#`` to the end of the line."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.number = 0  # of the last line read

    def words(self) -> list[str]:
        """Those of the next line that has any; none at the end of the file."""
        for line in iter(self._file.readline, ""):
            self.number += 1
            if words := line.partition("#")[0].split():
                return words
        return []

    def blocks(self) -> Iterator[tuple[int, str]]:
        """The rest of the file in runs of whole lines, each with the number of its first line."""
        while block := self._file.read(_BLOCK):
            block += self._file.readline()
            first = self.number + 1
            self.number += block.count("\n")
            block = _COMMENT.sub("", block) if "#" in block else block
            if block and not block.isspace():
                yield first, block

    def numbers(self) -> Iterator[Array]:
        """The rest of the file, however many numbers there are on each line."""
        for first, block in self.blocks():
            try:
                yield parse([block.replace("\n", " ")])
            except ValueError:
                raise find_fault(block, first) from None
