"""What became of each item of ``polyad batch``, and how that is shown."""

import argparse
import json
import statistics
from typing import Any, NamedTuple

from .._base.warnings import ConvergenceWarning, DegeneracyWarning, MissingDataWarning, warn
from .._fit.stopping import LIMITS, has_tolerance
from .._models import record
from .._models.batch import Batch
from .._models.model import Model
from .._models.undetermined import BATCH_MESSAGE


class Outcome(NamedTuple):
    error: float | None = None
    converged: bool = False
    degenerate: bool = False
    cut_short: bool = False
    lacks_slices: bool = False
    failure: str | None = None
    skipped: bool = False
    undetermined: bool = False

    @classmethod
    def of(cls, model: Model, skipped: bool = False) -> Outcome:
        flags = model.converged, model.degenerate, model.stop_reason in LIMITS, model.empty_slices
        converged, degenerate, cut_short, lacks_slices = map(bool, flags)
        return cls(model.error, converged, degenerate, cut_short, lacks_slices, None, skipped)

    def __str__(self) -> str:
        if self.failure is not None:
            return f"failed: {self.failure}"
        note = "  degenerate" if self.degenerate else "" if self.converged else "  unconverged"
        return f"error {self.error:.6g}{note}{'  skipped' * self.skipped}"


def outcomes_of(batch: Batch[Any], skipped: bool = False) -> list[Outcome]:
    lacking = batch._records.field(record.EMPTY_SLICES) > 0
    columns = batch.errors, batch.converged, batch.degenerate, batch._stopped_by(LIMITS), lacking
    undetermined = set(batch._records.undetermined)
    return [
        Outcome(failure=batch.failures[index])
        if index in batch.failures
        else Outcome(*row)._replace(skipped=skipped, undetermined=index in undetermined)
        for index, row in enumerate(zip(*(column.tolist() for column in columns), strict=True))
    ]


def report(arguments: argparse.Namespace, names: list[str], outcomes: list[Outcome], outputs: list[str | None]) -> None:
    failures = {index: outcome.failure for index, outcome in enumerate(outcomes) if outcome.failure is not None}
    columns = dict(zip(Outcome._fields, zip(*outcomes, strict=True), strict=True))
    if arguments.json:
        flags = {name: columns[name] for name in ("converged", "degenerate", "skipped")}
        printed = {"files": arguments.file, "errors": columns["error"], **flags, "failures": failures}
        print(json.dumps(printed | {"outputs": outputs}))
    else:
        for name, outcome in zip(names, outcomes, strict=True):
            print(f"{name}  {outcome}")
        parts = [f"{len(outcomes)} items", f"{sum(columns['converged'])} converged", f"{len(failures)} failed"]
        if any(columns["skipped"]):
            parts.append(f"{sum(columns['skipped'])} skipped")
        if errors := [error for error in columns["error"] if error is not None]:
            parts.append(f"median error={statistics.median(errors):.6g}")
        print(f"{'CP' if 'rank' in arguments else 'Tucker'}Batch({', '.join(parts)})")
    for count, category, text in (
        (
            sum(columns["cut_short"]) * has_tolerance(vars(arguments)),
            ConvergenceWarning,
            "reached --max-iter or --time-limit",
        ),
        (
            sum(columns["degenerate"]),
            DegeneracyWarning,
            "are degenerate; try a lower rank or, for CP, --nonneg or --l2",
        ),
        (sum(columns["lacks_slices"]), MissingDataWarning, "lack a whole slice, in which the model is zero"),
        (sum(columns["undetermined"]), MissingDataWarning, BATCH_MESSAGE),
    ):
        if count:
            warn(f"{count} of {len(outcomes)} fits {text}", category)
