"""Fits at many ranks, with the diagnostics that choose among them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from .._base.arrays import as_list
from .._base.checks import check_count, check_mode
from .._base.labels import dims_of, labels_of
from .._base.warnings import warn_of_empty_slices
from .._fit.cp import CpProblem
from .._fit.driver import Callback
from .._fit.options import Options
from .._fit.problem import check_seed
from .._fit.progress import Progress
from .._models.cp import CPModel
from .consistency import consistency
from .folds import check_holdout, select_holdout
from .halves import Halves
from .held_out import compute_held_out_errors
from .inputs import as_data, as_unit_model, observed_slices
from .refits import check_options
from .table import RankSweep, Row, suggest

# At too high a rank the starts seldom agree, and a full search of both halves would take longer than all the rest.
_HALF_FITS = {"starts": 4, "tol": 1e-5}


def rank_sweep(
    x: ArrayLike,
    ranks: Iterable[int],
    *,
    mode: int | str | None = 0,
    holdout: int | str | ArrayLike = "auto",
    seed: int | None = 0,
    threads: int | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    **cp_options: Any,
) -> RankSweep:
    """Fit a CP model at each rank, judge them all, and suggest one.

    Parameters
    ----------
    x : array_like
        The tensor. NaN and masked entries are missing.
    ranks : sequence of int
        The ranks to try, such as ``range(1, 7)``. Go past the rank that you expect.
    mode : int or str
        The mode of the samples, which the split-half column divides. None means 0.
    holdout : {"auto", "entries"}, int, str or array_like of bool
        What the refits must predict: random single entries; random whole fibers along a mode, given by index or name;
        or the entries where an array of the shape of `x` is True. "auto" takes fibers along the mode in which
        neighbouring residuals are correlated, as after smoothing, and single entries if there is no such mode.
    seed : int or None
        Draws the starts, the held-out entries and the halves.
    threads, progress
        As for `cp`.
    callback : callable, optional
        As for `cp`. It sees the fits of the whole tensor.
    **cp_options
        As for `cp`, such as ``nonneg=True``. Limits apply to each fit.

    Returns
    -------
    RankSweep
        ``sweep[r]`` is the model that `cp` gives at rank r, and ``sweep.suggested`` is a rank. Print it for the table.

    Warns
    -----
    MissingDataWarning
        If a whole slice is missing.
    ConvergenceWarning
        Otherwise, if a limit ended the fit at the suggested rank. For the other ranks that is a note in the table.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = polyad.CPModel(None, [rng.normal(size=(12, 3)) for _ in range(3)]).to_tensor()
    >>> polyad.rank_sweep(x + 0.1 * rng.normal(size=x.shape), range(1, 5)).suggested
    3
    """
    labels, x = labels_of(x), as_data(x)
    dims = dims_of(labels)
    ranks = sorted({check_count(rank, f"ranks[{i}]") for i, rank in enumerate(as_list(ranks, "ranks"))})
    mode = check_mode(0 if mode is None else mode, x.ndim, dims=dims)
    selected, seed = check_holdout(holdout, x, dims), check_seed(seed)
    check_options(cp_options, refused=["fixed_modes"])
    problems = [CpProblem(x.shape, x.dtype, rank, dims, seed=seed, **cp_options) for rank in ranks]

    # One stage at a time, so that only one working copy of x exists.
    bar, steps = Progress(progress, "rank sweep"), 2 * len(ranks) + 1
    try:
        models: list[CPModel] = []
        cores = []
        for rank, problem in zip(ranks, problems, strict=True):
            bar.show(len(models), steps, f"fitting rank {rank}")
            models.append(problem.solve(x, threads, callback, progress=False))
            models[-1].labels = labels
            cores.append(consistency(x, as_unit_model(models[-1], "the model"), threads))
        bar.show(len(ranks), steps, "holding out entries")
        if selected is None:
            selected = select_holdout(x, models[-1], threads)
        held_out = compute_held_out_errors(x, dims, ranks, selected, cp_options | {"seed": seed}, threads)
        halves = Halves(x, dims, mode, seed) if observed_slices(x, mode).sum() > 1 else None
        rows: list[Row] = []
        for model, core, predicted in zip(models, cores, held_out, strict=True):
            bar.show(len(ranks) + 1 + len(rows), steps, f"splitting at rank {model.rank}")
            error = float(model.error or 0)
            rows.append(
                Row(
                    rank=model.rank,
                    error=error,
                    explained_variance=100 * (1 - error**2),
                    held_out_error=predicted,
                    core_consistency=core,
                    split_half=halves.compare(model.rank, _HALF_FITS | cp_options, threads)[0] if halves else None,
                    agreeing_starts=model.agreeing_starts,
                    starts=len(model.start_errors),
                    degenerate=bool(model.degenerate),
                    converged=model.converged,
                    half_sample_count=halves.sample_count if halves else 0,
                )
            )
        del halves
        _confirm_split_half(rows, partial(Halves, x, dims, mode, seed + 2), _HALF_FITS | cp_options, threads)
        bar.show(steps, steps, "")
    finally:
        bar.close()
    sweep = RankSweep(models, rows, mode, selected if isinstance(selected, int | str) else "array")
    if models[0].empty_slices:
        warn_of_empty_slices(models[0].empty_slices)
    else:
        problems[0].stopping.warn_if_cut_short(sweep[sweep.suggested])
    return sweep


def _confirm_split_half(rows: list[Row], split: Callable[[], Halves], options: Options, threads: int | None) -> None:
    """One split can match by chance, so a suggestion that relies on it takes the lower score of two, in `rows`."""
    unconfirmed = {row.rank: i for i, row in enumerate(rows) if row.relies_on_split_half()}
    while (i := unconfirmed.pop(suggest(rows), None)) is not None:
        score, _ = split().compare(rows[i].rank, options, threads)
        rows[i] = rows[i]._replace(split_half=min(rows[i].split_half or 0, score))
