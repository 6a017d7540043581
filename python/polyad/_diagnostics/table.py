"""The result of a rank sweep: its rows, the rank they suggest, and how they print."""

import html
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.labels import dims_of
from .._models.cp import CPModel

_MIN_DECREASE = 0.01  # of the held-out error
_ROUNDING = 1e-5  # held-out errors nearer than this are equal
_MIN_VARIANCE, _MIN_CONSISTENCY = 0.1, 90  # percent
_MIN_SPLIT_HALF, _MIN_RESIDUAL_FRACTION = 0.95, 1 / 3
_MIN_HALF_SAMPLES, _MIN_HALF_SAMPLES_PER_COMPONENT = 20, 5


class Row(NamedTuple):
    rank: int
    error: float
    explained_variance: float
    held_out_error: float | None
    core_consistency: float
    split_half: float | None
    agreeing_starts: int
    starts: int
    degenerate: bool
    converged: bool
    half_sample_count: int = 0  # of the smaller half; 0 in pickles of 0.2.0

    def has_enough_samples(self) -> bool:
        """Whether `split_half` counts toward the suggestion."""
        return self.half_sample_count >= max(_MIN_HALF_SAMPLES, _MIN_HALF_SAMPLES_PER_COMPONENT * self.rank)

    def relies_on_split_half(self) -> bool:
        """Whether `split_half` passes the rule and the core consistency does not."""
        passes = self.has_enough_samples() and (self.split_half or 0) >= _MIN_SPLIT_HALF
        return passes and self.core_consistency < _MIN_CONSISTENCY

    def cells(self) -> dict[str, str]:
        plain = self.core_consistency > -1e4
        split_half_format = "{:.3f}" if self.has_enough_samples() else "({:.3f})"
        return {
            "rank": str(self.rank),
            "error": f"{self.error:#.4g}",
            "explained %": f"{self.explained_variance:.3f}",
            "held-out error": "-" if self.held_out_error is None else f"{self.held_out_error:#.4g}",
            "core consistency": format(self.core_consistency, ".1f" if plain else ".0e"),
            "split-half": "-" if self.split_half is None else split_half_format.format(self.split_half),
            "starts agree": f"{self.agreeing_starts}/{self.starts}",
            "note": "degenerate" if self.degenerate else "" if self.converged else "unconverged",
        }


def suggest(rows: Sequence[Row]) -> int:
    """The rule that `RankSweep.suggested` states, for rows of ascending rank."""
    choice = None
    for row in rows:
        if not row.degenerate and _predicts_better(row, 1) and (choice is None or _replaces(row, choice)):
            choice = row
    return (choice or rows[0]).rank


def _predicts_better(row: Row, error: float | None) -> bool:
    if row.held_out_error is None or error is None:
        return False
    return row.held_out_error < (1 - _MIN_DECREASE) * error - _ROUNDING


def _replaces(row: Row, choice: Row) -> bool:
    increase = row.explained_variance - choice.explained_variance
    is_supported = increase >= _MIN_VARIANCE
    if row.split_half is not None and row.has_enough_samples():
        is_large = is_supported or increase >= _MIN_RESIDUAL_FRACTION * (100 - choice.explained_variance)
        is_supported = is_large and row.split_half >= _MIN_SPLIT_HALF
    is_better = increase > 100 * _ROUNDING**2 and _predicts_better(row, choice.held_out_error)
    return is_better and (is_supported or row.core_consistency >= _MIN_CONSISTENCY)


class RankSweep(Mapping[int, CPModel]):
    """The best model found at each rank, as a mapping from rank to `CPModel`. It prints as a table of diagnostics.

    Attributes
    ----------
    split_mode : int or None
        The mode that split-half divided. None in a pickle of 0.2.0.
    holdout : int or str
        What was held out: "entries", "array" for a given boolean array, or the mode along which the fibers run.
    """

    # Class attributes, so that pickles of 0.2.0 have them too.
    split_mode: int | None = None
    holdout: int | str = "entries"

    def __init__(
        self,
        models: Sequence[CPModel],
        rows: Sequence[Row],
        split_mode: int | None = None,
        holdout: int | str = "entries",
    ) -> None:
        self._models, self._rows = {model.rank: model for model in models}, list(rows)
        self.split_mode, self.holdout = split_mode, holdout

    @property
    def suggested(self) -> int:
        """The rank that this rule chooses.

        Skip degenerate models and those whose held-out error is 0.99 or more. Begin with the lowest rank left, or the
        lowest of all if none is left. Going up, a rank replaces the choice so far if

        1. its held-out error is lower by more than 1%, and it fits better, both by more than rounding; and
        2. its core consistency is at least 90, or it explains at least 0.1 percentage points more variance.

        If each half has at least 20 samples and 5 per component, the variance counts only with a split-half of at
        least 0.95, and a third of the variance that the choice leaves unexplained is then also enough.
        """
        return suggest(self._rows)

    def rows(self) -> list[dict[str, Any]]:
        """The table as one dict a rank, of plain Python values that `json` takes.

        The keys are rank, error, explained_variance (percent), held_out_error, core_consistency, split_half,
        agreeing_starts, starts, degenerate and converged. A value that the tensor is too small for is None.
        """
        return [
            {key: value for key, value in row._asdict().items() if key != "half_sample_count"} for row in self._rows
        ]

    def plot(self, **options: Any) -> Any:
        """Draw the table's columns against the rank. The options and result are those of `polyad.plot.rank_sweep`."""
        from ..plot import rank_sweep

        return rank_sweep(self, **options)

    def __getitem__(self, rank: int) -> CPModel:
        if rank not in self._models:
            raise KeyError(f"rank is {rank!r}; this sweep has ranks {list(self)}")
        return self._models[rank]

    def __iter__(self) -> Iterator[int]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        lines = self._cells()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = ["  ".join(map(str.rjust, line, widths, strict=True)).rstrip() for line in lines]
        return "\n".join([*text, *self._format_summary()])

    def _repr_html_(self) -> str:
        header, *lines = self._cells()
        suggested = self.suggested
        head = "".join(f"<th>{html.escape(cell)}</th>" for cell in header)
        body = "".join(
            ('<tr style="font-weight: bold">' if rank == suggested else "<tr>")
            + "".join(f"<td>{cell}</td>" for cell in line)
            + "</tr>"
            for rank, line in zip(self, lines, strict=True)
        )
        caption = f"<caption>{'<br>'.join(self._format_summary())}</caption>"
        return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"

    def _format_summary(self) -> list[str]:
        lines = [f"suggested rank: {self.suggested}"]
        if all(row.held_out_error is not None and not _predicts_better(row, 1) for row in self._rows):
            lines.insert(0, "nothing predicts the held-out entries: every held-out error is 0.99 or more")
        return lines

    def _format_mode(self, mode: int) -> str:
        dims = next((dims_of(model.labels) for model in self._models.values()), ())
        return f"mode {dims[mode] if dims else mode}"

    def _cells(self) -> list[list[str]]:
        rows, suffixes = [row.cells() for row in self._rows], {}
        if self.split_mode is not None:
            suffixes["split-half"] = f" ({self._format_mode(self.split_mode)})"
        if isinstance(self.holdout, int):
            suffixes["held-out error"] = f" (fibers along {self._format_mode(self.holdout)})"
        return [[name + suffixes.get(name, "") for name in rows[0]], *(list(row.values()) for row in rows)]
