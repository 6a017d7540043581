"""The options of `cp`, as the diagnostics pass them to their own fits."""

import warnings
from collections.abc import Collection, Sequence

from .._base.arrays import Array
from .._base.warnings import ConvergenceWarning
from .._fit.cp import CpProblem, cp
from .._fit.options import RUNNING, Options, passed_on
from .._models.cp import CPModel


def check_options(options: Options, refused: Collection[str]) -> None:
    """Refuses names that the call does not pass on, and a start of one shape and rank."""
    passed_on(options, cp, [*refused, *RUNNING])
    if not isinstance(init := options.get("init", "auto"), str):
        raise TypeError(
            f"init is {type(init).__name__}; these fits differ in shape or rank, so it must name a kind of start"
        )


def refit(x: Array, dims: Sequence[str], start: CPModel, options: Options, threads: int | None) -> CPModel:
    """One fit that begins at `start`, without warnings."""
    return CpProblem(x.shape, x.dtype, start.rank, dims, **{**options, "init": start, "starts": 1}).solve(
        x, threads, progress=False
    )


def warn_of_limits(cut_short: int, fits: int) -> None:
    if cut_short:
        warnings.warn(
            f"{cut_short} of {fits} fits reached max_iter or time_limit before they converged; raise that limit",
            ConvergenceWarning,
            stacklevel=3,
        )
