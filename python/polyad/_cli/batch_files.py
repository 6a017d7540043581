"""``polyad batch`` over many files: in short rounds, each of which ends with its models saved."""

import argparse
import collections
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.labels import dims_in
from .._base.threads import thread_count
from .._batch.chunks import ITEM_ERRORS
from .._files.tensors import load_tensor
from .._fit.group import Group
from .._fit.progress import Progress
from .._models.batch import Batch
from .._models.model import Model
from . import batch_outputs
from .batch_report import Outcome
from .inputs import reading_of
from .output import one_line

READ_ERRORS = (OSError, *ITEM_ERRORS)
_ROUND_SECONDS = 1.0
_MOST_FILES, _MOST_BYTES = 256, 64 << 20  # that one process holds at a time


def read_item(path: str, arguments: argparse.Namespace) -> Any:
    """In memory, since a mapping would hold its file open."""
    x = load_tensor(path, **reading_of(arguments))
    return np.array(x) if isinstance(x, np.ndarray) else x.copy()


class _Result(NamedTuple):
    outcome: Outcome
    model: Model | None = None  # if it is to be saved
    receipt: str = ""
    unsuited: bool = False  # the options were at fault


class FileRun:
    def __init__(
        self, arguments: argparse.Namespace, outputs: list[Path | None], fit: Callable[[Any], Batch[Any]], group: Group
    ) -> None:
        self._arguments, self._outputs, self._fit, self._group = arguments, outputs, fit, group
        self._receipts = batch_outputs.Receipts(arguments, stacked=False)
        self._threads = thread_count(getattr(arguments, "threads", None))

    def run(self) -> list[Outcome]:
        group, total = self._group, len(self._outputs)
        outcomes: list[Outcome] = []
        unsuited: dict[int, str | None] = {}
        share = fewest = max(group.gather(self._threads))
        bar = Progress(None if group.rank == 0 else False, "batch")
        try:
            while len(outcomes) < total:
                dealt, began = range(len(outcomes), total)[: share * group.size], time.monotonic()
                own = self._fit_share(dealt[group.rank :: group.size])
                seconds, parts = zip(*group.gather((time.monotonic() - began, own)), strict=True)
                results: dict[int, _Result] = {index: result for part in parts for index, result in part.items()}
                for index in dealt:
                    result = results[index]
                    if result.unsuited:
                        unsuited[index] = result.outcome.failure
                    outcomes.append(self._keep(index, result) if group.rank == 0 else result.outcome)
                growth = min(2, _ROUND_SECONDS / max(*seconds, 1e-3))
                if any(result.outcome.error is None or result.outcome.skipped for result in results.values()):
                    growth = min(growth, 1)  # those took no time, and say nothing of what a fit costs
                share = max(fewest, min(int(share * growth), _MOST_FILES))
                bar.show(len(outcomes), total, "")
        finally:
            bar.close()
        outcomes = group.from_first(outcomes)
        if unsuited and all(outcome.error is None for outcome in outcomes):
            raise ValueError(next(iter(unsuited.values())))  # options that suit no file are the user's mistake
        for index in unsuited if group.rank == 0 else ():
            outcomes[index] = self._failed(index, unsuited[index])
        return outcomes

    def _keep(self, index: int, result: _Result) -> Outcome:
        outcome, output = result.outcome, self._outputs[index]
        if output is None or result.unsuited:
            return outcome
        if result.model is not None:
            try:
                batch_outputs.save(result.model, output, result.receipt)
            except READ_ERRORS as error:
                return self._failed(index, one_line(error))
        return outcome if outcome.failure is None else self._failed(index, outcome.failure)

    def _failed(self, index: int, failure: str | None) -> Outcome:
        path, output = self._arguments.file[index], self._outputs[index]
        return Outcome(failure=f"{failure}{batch_outputs.set_aside(path, output) if output else ''}")

    def _fit_share(self, indices: range) -> dict[int, _Result]:
        results: dict[int, _Result] = {}
        waiting: dict[int, tuple[Any, str]] = {}
        for index in indices:
            path, output = self._arguments.file[index], self._outputs[index]
            try:
                receipt = self._receipts.of(path, output) if output else ""
                if output and isinstance(model := self._receipts.finished(output, receipt), Model):
                    results[index] = _Result(Outcome.of(model, skipped=True))
                else:
                    waiting[index] = read_item(path, self._arguments), receipt
            except READ_ERRORS as error:
                results[index] = _Result(Outcome(failure=one_line(error)))
            if sum(x.nbytes for x, _ in waiting.values()) >= _MOST_BYTES:
                results |= self._fit_items(waiting)
                waiting = {}
        return results | self._fit_items(waiting)

    def _fit_items(self, items: dict[int, tuple[Any, str]]) -> dict[int, _Result]:
        by_dims = collections.defaultdict(list)  # a batch takes modes by name only if its items share their names
        for index, (x, _) in items.items():
            by_dims[dims_in(x)].append(index)
        results: dict[int, _Result] = {}
        for indices in by_dims.values():
            try:
                batch = self._fit([items[index][0] for index in indices])
            except ITEM_ERRORS as error:
                results |= dict.fromkeys(indices, _Result(Outcome(failure=one_line(error)), unsuited=True))
                continue
            undetermined = set(batch._records.undetermined)
            for place, index in enumerate(indices):
                if place in batch.failures:
                    results[index] = _Result(Outcome(failure=batch.failures[place]))
                else:
                    model = batch[place]
                    outcome = Outcome.of(model)._replace(undetermined=place in undetermined)
                    results[index] = _Result(outcome, model if self._outputs[index] else None, items[index][1])
        return results
