"""Collects the chunks of a batch, and keeps its progress bar and its checkpoint up to date."""

import contextlib
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .._base.arrays import as_numbers
from .._base.foreign import from_foreign
from .._base.labels import labels_of
from .._base.threads import thread_count
from .._checkpoint.container import Snapshot
from .._fit.checkpoint import Checkpoint
from .._fit.group import Group
from .._fit.progress import Progress
from .._fit.source import Source
from .._models import record
from .._models.batch import Records
from .._models.readers import CpReader
from .._models.stacks import drop_fixed_factors, expand_fixed_factors
from . import state
from .chunks import ITEM_ERRORS, Chunk, Items, Kind, Prepared, ProblemMaker, Problems, cut
from .sharing import by_executor, by_group

if TYPE_CHECKING:
    from concurrent.futures import Executor


class BatchRun:
    def __init__(self, xs: Any, make: ProblemMaker, group: Group, checkpoint: Checkpoint | None, bar: Progress) -> None:
        self._group, self._checkpoint, self._bar = group, checkpoint, bar
        self._records, self._problems = Records(), Problems(make)
        self._places: dict[Kind, int] = {}  # in the records' readers
        self._chunk_start = 0  # the index of the first item of the chunk under way
        self._records.stack_labels = labels_of(xs)
        self._items = _as_items(np.asarray(xs) if self._records.stack_labels else xs)
        _check_options(self._items, self._problems)

    def run(self, executor: Executor | None, threads: int | None) -> Records:
        if executor is not None and not callable(getattr(executor, "submit", None)):
            raise TypeError(f"executor is {type(executor).__name__}; it must be a concurrent.futures.Executor")
        count = thread_count(1 if threads is None and executor is not None else threads)
        group, items, problems, checkpoint = self._group, self._items, self._problems, self._checkpoint
        if group.size > 1:
            group.require_same(state.describe_options(items, problems))
            ends = [state.survey_items(items, range(i, i + 1), problems, count)[0] for i in (0, len(items) - 1)]
            group.require_same({"the checksum of the first and last items of xs": ends})
        if checkpoint:
            self._resume(checkpoint, count)
            self._flag_restored_items(count)
        span = range(len(self._records), len(items))
        chunks: Generator[Chunk]
        if executor is not None:
            chunks = by_executor(executor, items, span, problems.make, count, self._watch)
        elif group.size > 1:
            chunks = by_group(group, items, span, problems, count, short_rounds=checkpoint is not None)
        else:
            chunks = (Prepared(part, problems).fit(count, self._watch) for part in cut(items, span, 2 * count))
        with checkpoint.sigterm if checkpoint else contextlib.nullcontext():
            try:
                for chunk in chunks:
                    self._add(chunk)
                    self._chunk_start = len(self._records)
                    self._watch()
            finally:
                chunks.close()
                self._bar.close()
                if checkpoint and len(self._records) > span.start:
                    checkpoint.save(self._take_snapshot)
            group.anyone(False)  # a launcher kills the writer as soon as any process ends
        return self._records

    def _resume(self, checkpoint: Checkpoint, threads: int) -> None:
        if finished := state.resume_batch(checkpoint, self._items, self._problems, threads):
            self._append_records(finished)
            self._chunk_start = len(self._records)

    def _add(self, chunk: Chunk) -> None:
        """Adds the items of the chunk under way that a snapshot has not added already."""
        first = len(self._records)
        self._records.undetermined += [self._chunk_start + index for index in chunk.undetermined]
        chunk = chunk.drop_first(first - self._chunk_start)
        self._append_records(chunk)
        for index, kind in enumerate(chunk.kinds):
            if isinstance(reader := self._problems[kind].reader, CpReader) and reader.fixed:
                expand_fixed_factors(self._records, first + np.flatnonzero(chunk.kind_of_item == index), reader)

    def _append_records(self, chunk: Chunk) -> None:
        records, places = self._records, self._places
        for kind in chunk.kinds:
            if places.setdefault(kind, len(places)) == len(records.readers):
                records.readers.append(drop_fixed_factors(self._problems[kind].reader))
        kinds = np.array([*(places[kind] for kind in chunk.kinds), -1])[chunk.kind_of_item]
        records.add(chunk.packed, chunk.numbers, chunk.ends, kinds, chunk.errors, chunk.labels)

    def _flag_restored_items(self, threads: int) -> None:
        """Finds the undetermined items again, because a checkpoint does not list them."""
        missing, first = self._records.field(record.MISSING), 0
        for part in cut(self._items, range(len(missing)), 1) if (missing > 0).any() else ():
            found = Prepared(part, self._problems).find_undetermined(missing[first : first + len(part)], threads)
            self._records.undetermined += [first + index for index in found]
            first += len(part)

    def _watch(self, done: int = 0, so_far: Callable[[], Chunk] | None = None) -> None:
        self._bar.show(self._chunk_start + done, len(self._items), f"{len(self._records.errors)} failed")
        if self._checkpoint:
            self._checkpoint.tick(lambda: self._take_snapshot(so_far))

    def _take_snapshot(self, so_far: Callable[[], Chunk] | None = None) -> Snapshot:
        if so_far:
            self._add(so_far())
        return state.take_snapshot(self._records, self._problems)


def _as_items(xs: Any) -> Items:
    xs = xs if isinstance(xs, list | tuple) else from_foreign(xs, "xs")
    if isinstance(xs, np.ndarray) and xs.dtype != object:
        as_numbers(np.asarray(xs), "xs", 3)
        return xs if hasattr(xs, "mask") else np.asarray(xs)
    if isinstance(xs, str | bytes | dict) or not isinstance(xs, Iterable):
        raise TypeError(f"xs is {type(xs).__name__}; it must be a stacked array or a sequence of tensors")
    # What can be indexed, such as an HDF5 dataset, is read as it is needed.
    indexed = isinstance(xs, Sequence) or (hasattr(xs, "ndim") and not isinstance(xs, np.ndarray))
    items = cast("Sequence[Any]", xs) if indexed else list(xs)
    if len(items) == 0:
        raise ValueError("xs is empty; it must hold at least one tensor")
    return items


def _check_options(items: Items, problems: Problems) -> None:
    """Options that suit no item are the caller's mistake, and not a failure of each item."""
    mistake: Exception | None = None
    for index in range(1 if isinstance(items, np.ndarray) else len(items)):
        item = items[index]
        try:
            x = Source.whole(item)
        except ITEM_ERRORS:
            continue
        try:
            problems[x.shape, x.stored]
            return
        except ITEM_ERRORS as error:
            mistake = mistake or error
    if mistake:
        raise mistake
