"""``polyad batch``: a line for each item, and exit status 1 if any failed."""

import argparse
import functools
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._base.warnings import ConvergenceWarning, DegeneracyWarning, MissingDataWarning, warn
from .._batch.calls import fit_cp_batch, fit_tucker_batch
from .._files.tensors import load_tensor
from .._fit.group import ALONE, Group
from .._models.batch import Batch
from . import batch_outputs
from .batch_files import READ_ERRORS, FileRun, read_item
from .batch_report import Outcome, outcomes_of, report
from .inputs import options_of, reading_of, refuse
from .output import one_line
from .targets import check_dtype
from .values import tucker_ranks

_CP_ONLY = ("method", "nonneg", "l2", "fixed_modes")


def run(arguments: argparse.Namespace, group: Group) -> int:
    paths, stacked, tucker = arguments.file, getattr(arguments, "stacked", None), "rank" not in arguments
    if stacked and len(paths) > 1:
        raise argparse.ArgumentError(None, f"--stacked takes one file, and there are {len(paths)}")
    if tucker:
        refuse(arguments, _CP_ONLY, "applies to CP, and not to Tucker models")
    options = options_of(arguments, tucker)
    size = tucker_ranks(options.pop("ranks")) if "ranks" in options else options.pop("rank", None)
    stack = None
    if len(paths) == 1:
        stack = load_tensor(paths[0], **reading_of(arguments))
        check_dtype(arguments, stack.dtype.kind)
        stacked = stack.ndim > 3 if stacked is None else stacked
        stack = stack if stacked else None
    outputs = group.from_first(batch_outputs.plan_outputs(arguments, bool(stacked), tucker) if group.rank == 0 else [])
    fit = functools.partial(_fit, fit_tucker_batch if tucker else fit_cp_batch, size)

    if stack is not None:
        outcomes = _fit_stack(arguments, outputs[0], lambda: fit(options, group, stack), group)
        names = [f"{paths[0]}[{index}]" for index in range(len(outcomes))]
    elif "checkpoint" in options and "output" not in arguments:
        modes = [
            mode
            for given in (options.get("nonneg"), options.get("fixed_modes"), size)
            if isinstance(given, list | dict)
            for mode in given
        ]
        if any(isinstance(mode, str) for mode in modes):
            raise argparse.ArgumentError(None, "--checkpoint with files takes modes by number; for names, use -o")
        names, outcomes = paths, _fit_with_checkpoint(arguments, functools.partial(fit, options, group), group)
    else:
        if options.pop("checkpoint", None):
            warn("--checkpoint is not used: a rerun resumes from the models that -o has saved", UserWarning)
        alone = functools.partial(fit, options | {"progress": False}, ALONE)
        names, outcomes = paths, FileRun(arguments, outputs, alone, group).run()
    written = [
        str(output) if output and (stacked or outcomes[index].failure is None) else None
        for index, output in enumerate(outputs)
    ]
    report(arguments, names, outcomes, written)
    return int(any(outcome.failure is not None for outcome in outcomes))


def _fit(call: Callable[..., Batch[Any]], size: Any, options: dict[str, Any], group: Group, xs: Any) -> Batch[Any]:
    with warnings.catch_warnings():  # the report counts these over all the items
        for category in (ConvergenceWarning, DegeneracyWarning, MissingDataWarning):
            warnings.simplefilter("ignore", category)
        return call(xs, size, options, group)


def _fit_stack(
    arguments: argparse.Namespace, output: Path | None, fit: Callable[[], Batch[Any]], group: Group
) -> list[Outcome]:
    receipt, earlier = "", None
    if output and group.rank == 0:
        receipts = batch_outputs.Receipts(arguments, stacked=True)
        receipt = receipts.of(arguments.file[0], output)
        earlier = receipts.finished(output, receipt)
    if outcomes := group.from_first(outcomes_of(earlier, skipped=True) if isinstance(earlier, Batch) else None):
        return outcomes
    batch = fit()
    if output and group.rank == 0:
        batch_outputs.save(batch, output, receipt)
    return outcomes_of(batch)


def _fit_with_checkpoint(
    arguments: argparse.Namespace, fit: Callable[[Any], Batch[Any]], group: Group
) -> list[Outcome]:
    """All the files as one batch, which is what a checkpoint holds."""
    files = _Files(arguments)
    outcomes = outcomes_of(fit(files))
    for unreadable in group.gather(files.unreadable):
        for index, failure in unreadable.items():
            outcomes[index] = Outcome(failure=failure)
    return outcomes


class _Files(Sequence[Any]):
    """Reads each file when the batch comes to it. One that cannot be read stands as an item that will fail."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self.unreadable: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._arguments.file)

    def __getitem__(self, index: Any) -> Any:
        try:
            return read_item(self._arguments.file[index], self._arguments)
        except READ_ERRORS as error:
            self.unreadable[index] = one_line(error)
            return None
