"""Cuts a batch into chunks, and fits one chunk in one C++ call."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Array, DType, as_observed, is_nearer_fortran, working_dtype
from .._base.labels import Labels
from .._base.memory import spare_bytes
from .._fit.problem import Problem
from .._fit.source import Source, is_read_as_stored, readable
from .._models import record
from .._native import core

type Items = Sequence[Any] | Array
type Kind = tuple[tuple[int, ...], DType]  # the shape and the stored dtype of an item
type ProblemMaker = Callable[[tuple[int, ...], DType], Problem[Any]]

ITEM_ERRORS = (ValueError, TypeError, MemoryError)
_MOST_ITEMS = 8192  # records wait for the end of their chunk
_MOST_BYTES = 16 << 20  # of input that has to be converted, or sent


class Chunk(NamedTuple):
    """The records of consecutive items."""

    packed: Array
    numbers: Array
    ends: Array
    kind_of_item: Array  # an index into `kinds`, or -1
    kinds: list[Kind]
    errors: dict[int, Exception]
    labels: dict[int, Labels]
    undetermined: Sequence[int] = ()  # indices of items

    def drop_first(self, count: int) -> Chunk:
        if not count:
            return self
        offsets = self.ends[count - 1]
        return Chunk(
            self.packed[offsets[0] :],
            self.numbers[offsets[1] :],
            self.ends[count:] - offsets,
            self.kind_of_item[count:],
            self.kinds,
            {index - count: error for index, error in self.errors.items() if index >= count},
            {index - count: labels for index, labels in self.labels.items() if index >= count},
        )


# Is told how many items of the chunk under way are done, and can ask for their records.
type Watcher = Callable[[int, Callable[[], Chunk]], None]


class Problems(dict[Kind, Problem[Any]]):
    """Makes the problem of each kind of item once."""

    def __init__(self, make: ProblemMaker) -> None:
        self.make = make

    def __missing__(self, kind: Kind) -> Problem[Any]:
        self[kind] = problem = self.make(*kind)
        return problem


def cut(xs: Items, span: range, fewest_items: int, most_items: int = _MOST_ITEMS, sent: bool = False) -> Iterator[Any]:
    """Slices of a stack, or lists of a sequence's items, which are read one at a time."""
    most_items = min(most_items, _MOST_ITEMS)
    if isinstance(xs, np.ndarray):
        if sent or not _is_read_in_place(xs):
            most_items = min(most_items, max(fewest_items, _MOST_BYTES // (8 * xs[0].size)))
        yield from (xs[first : min(first + most_items, span.stop)] for first in span[::most_items])
        return
    items, size = [], 0
    for index in span:
        items.append(item := xs[index])
        if sent or not (isinstance(xs, list | tuple) and _is_read_in_place(item)):
            size += 8 * item.size if isinstance(item, np.ndarray) else _MOST_BYTES // 64
        if len(items) >= most_items or (size >= _MOST_BYTES and len(items) >= fewest_items):
            yield items
            items, size = [], 0
    if items:
        yield items


class Prepared:
    """The items of a chunk as C++ takes them, and what Python knows of each."""

    def __init__(self, items: Any, problems: Problems) -> None:
        self._problems = problems
        self.stacks: list[Array] = []
        self.plans: list[core.Plan | None] = []
        self.kinds: dict[Kind, int] = {}
        self.errors: dict[int, Exception] = {}
        self.labels: dict[int, Labels] = {}
        self.kind_of_item = np.full(len(items), -1)
        if isinstance(items, np.ndarray):
            self._add(slice(None), _dense_stack(items), items.dtype, problems)
            return
        for index, item in enumerate(items):
            try:
                x = Source.whole(item)
                self._add(index, readable(x.array, x.array.size)[None], x.stored, problems)
                if x.labels:
                    self.labels[index] = x.labels
            except ITEM_ERRORS as error:
                self.errors[index] = error.with_traceback(None)
                self.stacks.append(np.empty((1, 0)))
                self.plans.append(None)

    def fit(self, threads: int, watch: Watcher | None = None) -> Chunk:
        def relay(done: int, records: Callable[[], core.BatchRecords]) -> None:
            if watch:
                watch(done, lambda: self._chunk(*records()))

        chunk = self._chunk(*core.run_batch(self.stacks, self.plans, threads, spare_bytes(), relay if watch else None))
        missing = chunk.numbers[np.append(0, chunk.ends[:-1, 1]) + record.MISSING]
        return chunk._replace(undetermined=self.find_undetermined(missing, threads))

    def find_undetermined(self, missing: Array, threads: int) -> list[int]:
        """The indices of the items whose observed entries cannot determine a model, given their `missing` fractions."""
        if not (has_missing := missing > 0).any():
            return []
        readers = [self._problems[kind].reader for kind in self.kinds]
        kinds = [(reader.dtype, reader.count_unknowns()) for reader in readers]
        selected = np.where(has_missing, self.kind_of_item, -1)
        return core.find_undetermined_items(self.stacks, selected, kinds, spare_bytes(), threads)

    def _add(self, place: int | slice, stack: Array, stored: DType, problems: Problems) -> None:
        kind = stack.shape[1:], stored
        self.plans.append(problems[kind].plan)
        self.stacks.append(stack)
        self.kind_of_item[place] = self.kinds.setdefault(kind, len(self.kinds))

    def _chunk(self, packed: Array, numbers: Array, ends: Array, failures: dict[int, tuple[bool, str]]) -> Chunk:
        """From the records of the first items, or of all."""
        errors = {index: error for index, error in self.errors.items() if index < len(ends)}
        errors |= {index: (MemoryError if memory else ValueError)(text) for index, (memory, text) in failures.items()}
        return Chunk(packed, numbers, ends, self.kind_of_item[: len(ends)], list(self.kinds), errors, self.labels)


def _is_read_in_place(x: Any) -> bool:
    plain = isinstance(x, np.ndarray) and not hasattr(x, "mask")
    return plain and x.dtype.char in "fdFD" and x.dtype.isnative and x.flags.c_contiguous and x.flags.aligned


def _dense_stack(items: Array) -> Array:
    """Each item contiguous, and in the order and dtype in which a single call would take it."""
    stack = as_observed(items, "xs")
    axes = (0, *range(stack.ndim - 1, 0, -1)) if is_nearer_fortran(items[0]) else range(stack.ndim)
    if is_read_as_stored(stack[0].size):
        return np.ascontiguousarray(stack.transpose(axes)).transpose(axes)
    return np.require(stack.transpose(axes), working_dtype(stack), ["C", "A"]).transpose(axes)
