"""The CP decomposition."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.alignment import require_same_order
from .._base.arrays import DType, working_dtype_of
from .._base.atomic import FilePath
from .._base.checks import check_choice, check_count, check_modes, check_nonnegative
from .._base.labels import dims_of
from .._base.memory import require_memory
from .._base.warnings import DegeneracyWarning, warn, warn_of_empty_slices
from .._models.cp import CPModel
from .._models.model import labels_of_model
from .._models.readers import CpReader
from .._native import core
from .checkpoint import open_checkpoint
from .driver import Callback
from .given_start import GivenStart
from .options import Options, defaults_of
from .policy import check_starts, choose_core_sizes, choose_start_kinds, make_search_options
from .problem import Problem, check_seed, shared_seed
from .source import Source
from .stopping import MAX_ITER, Stopping

METHODS = {"auto": core.CpMethod.auto, "als": core.CpMethod.als, "gauss_newton": core.CpMethod.gauss_newton}


def cp(
    x: ArrayLike,
    rank: int,
    *,
    method: str = "auto",
    init: Any = "auto",
    starts: int | str = "auto",
    nonneg: bool | Iterable[int | str] = False,
    l2: float = 0.0,
    fixed_modes: int | Iterable[int | str] = (),
    tol: float | None = None,
    factor_tol: float | None = None,
    max_iter: int = MAX_ITER,
    time_limit: float | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: FilePath | None = None,
) -> CPModel:
    """Fit a sum of `rank` rank-1 tensors to `x` by least squares.

    Parameters
    ----------
    x : array_like
        A real or complex tensor of order 2 or more. NaN and masked entries are missing, and the fit leaves them out.
    rank : int
        The number of components.
    method : {"auto", "als", "gauss_newton"}
        "als" takes textbook sweeps and nothing else. "auto" changes to damped Gauss-Newton steps when sweeps slow
        down, and "gauss_newton" does so after three sweeps. With gaps or `nonneg`, "auto" extrapolates the sweeps.
    init : {"auto", "random", "svd", "gevd"}, CPModel or (weights, factors)
        The kind of start, or the start itself. "auto" mixes the kinds.
    starts : int or "auto"
        How many starts to try. "auto" tests the residual, and exchanges components and adds starts where that shows a
        need. A count is followed by the exchanges, unless it is 1. "auto" means 1 if `init` is "svd", "gevd" or a
        model, or if `tol` is 0.
    nonneg : bool or sequence of int
        The modes whose factors must be nonnegative, or True for all. A fixed factor is exempt.
    l2 : float
        Adds ``l2`` times the squared norms of the free factors to the squared error, as if `x` had unit norm.
    fixed_modes : int or sequence of int
        Modes whose factors stay as `init` gives them.
    tol : float, optional
        Stop when an iteration lowers the error by less than ``tol * error``. The default is 1e-8, or 1e-6 in single
        precision. 0 runs exactly `max_iter` iterations.
    factor_tol : float, optional
        Also stop when no unit column of a factor moves further than this.
    max_iter : int
        The most iterations of one run: a start, or the continuation of an exchange.
    time_limit : float, optional
        Stop after the iteration in which this many seconds have passed, all starts together.
    seed : int or None
        The same seed gives the same bits, on any number of threads. None draws one.
    threads : int, optional
        The most threads to use.
    callback : callable, optional
        Called as ``callback(iteration, error)``, counting from 1 in each run. Returning True stops the fit.
    progress : bool, optional
        Whether to draw a bar. By default one appears after a second, on a terminal or in a notebook.
    checkpoint : path, optional
        Save the fit here at intervals, on SIGTERM and at its end. The same call resumes from the file.

    Returns
    -------
    CPModel
        The best model found.

    Warns
    -----
    ConvergenceWarning
        If `max_iter` or `time_limit` ended a fit that had a tolerance.
    DegeneracyWarning
        If components diverge and cancel.
    MissingDataWarning
        If a slice has fewer observed entries than `rank`, or the observed entries form disconnected groups.

    Examples
    --------
    >>> x = polyad.outer([[1, 2], [1, 0, 1], [3, 4]]) + polyad.outer([[1, 0], [0, 1, 0], [1, 1]])
    >>> model = polyad.cp(x, 2)
    >>> model.weights.round(3), model.error < 1e-12
    (array([15.811,  1.414]), True)
    """
    options = {name: value for name, value in locals().items() if name in _DEFAULTS}
    return fit_cp(Source.whole(x), rank, options)


_DEFAULTS = defaults_of(cp)


def fit_cp(source: Source, rank: int, chosen: Options) -> CPModel:
    options = _DEFAULTS | dict(chosen)
    checkpoint = open_checkpoint(options["checkpoint"], source.group)
    options["seed"] = shared_seed(options["seed"], checkpoint, source.group)
    problem = CpProblem(source.shape, source.stored, rank, dims_of(source.labels), **options)
    model = problem.solve(source, options["threads"], options["callback"], options["progress"], checkpoint)
    warn_of_empty_slices(model.empty_slices)
    problem.warn_if_undetermined(model, source, options["threads"])
    warn_if_degenerate(model)
    problem.stopping.warn_if_cut_short(model)
    return model


def suggest_remedies(options: Options, dtype: DType) -> str:
    """For a degenerate model: the changes to these checked options that can apply."""
    can_constrain = dtype.kind != "c" and options["method"] != "gauss_newton" and not options["nonneg"]
    return f"try a lower rank{', nonneg=True' * can_constrain} or a {'larger' if options['l2'] else 'small'} l2"


def warn_if_degenerate(model: CPModel) -> None:
    if model.degenerate:
        growth = (
            "grow without bound, cancelling each other or hiding in the missing entries"
            if model.missing
            else "grow and cancel each other"
        )
        warn(
            f"components of this rank-{model.rank} model {growth}, so they should not be interpreted and a best fit "
            f"may not exist; {suggest_remedies(model.options, model.factors[0].dtype)}",
            DegeneracyWarning,
        )


class CpProblem(Problem[CPModel]):
    """The options of `cp`, checked for one shape and dtype, as plain data for C++."""

    call = "cp"

    def __init__(
        self, shape: tuple[int, ...], stored: DType, rank: int, dims: Sequence[str] = (), /, **chosen: Any
    ) -> None:
        options, dtype = _DEFAULTS | chosen, working_dtype_of(stored)
        init, method, starts = options["init"], check_choice(options["method"], "method", METHODS), options["starts"]
        self.stopping = stopping = Stopping.check(dtype, options)
        order, rank = len(shape), check_count(rank, "rank")
        entries = (order**2 + 6 * order + 12) * rank**2 + 14 * sum(shape) * rank
        require_memory(entries * (16 if dtype.kind == "c" else 8), "a rank-{} fit of shape {}", rank, shape)
        fixed = check_modes(options["fixed_modes"], order, "fixed_modes", dims)
        free_modes = [mode for mode in range(order) if mode not in fixed]
        if not free_modes:
            raise ValueError(f"fixed_modes is {options['fixed_modes']!r}; it must leave at least one mode free")
        named = isinstance(init, str)
        if fixed and named:
            raise ValueError(f"init is {init!r}; with fixed_modes it must be a model or a (weights, factors) pair")
        require_same_order(dims_of(labels_of_model(init)), "init", dims, "x")
        given = None if named else GivenStart(init, shape, dtype, rank, free_modes)
        seed, l2 = check_seed(options["seed"]), check_nonnegative(options["l2"], "l2")
        nonneg = [mode for mode in _check_nonneg(options["nonneg"], order, dims, dtype, method) if mode not in fixed]
        starts, is_plain = check_starts(starts, not named), method == "als"
        first_kinds, repeated_kinds = choose_start_kinds(shape, rank, init if named else "random")
        defaults_to_one = not named or init in ("svd", "gevd")
        self.plan = core.plan_cp(
            dtype,
            core.CpOptions(
                rank=rank,
                method=METHODS[method],
                objective=core.CpObjective(free_modes, l2, nonneg),
                first_kinds=first_kinds,
                repeated_kinds=repeated_kinds,
                grows=named and init == "auto" and not is_plain,
                core_sizes=choose_core_sizes(shape, rank, stopping) if named and not is_plain else [],
                seed=seed,
            ),
            make_search_options(starts, seed, stopping, defaults_to_one=defaults_to_one, is_plain=is_plain, l2=l2),
            stopping.rule(),
            given.weights.tolist() if given else [],
            given.factors if given else [],
        )
        checked = {
            "rank": rank,
            "method": method,
            "init": init if named else "given",
            "starts": starts,
            "nonneg": nonneg,
            "l2": l2,
            "fixed_modes": list(fixed),
            **stopping._asdict(),
            "seed": seed,
        }
        self.reader = CpReader(shape, dtype, rank, checked, *((given.fixed, given.fixed_lengths) if given else ({}, 1)))
        self.start = given.given if given else []


def _check_nonneg(nonneg: Any, order: int, dims: Sequence[str], dtype: DType, method: str) -> tuple[int, ...]:
    if isinstance(nonneg, bool | np.bool_):
        nonneg_modes: Any = range(order if nonneg else 0)
    elif isinstance(nonneg, Iterable):
        nonneg_modes = nonneg
    else:  # 0 and 1 could be modes or truth values
        raise TypeError(f"nonneg is {nonneg!r}; it must be True, False or a sequence of modes, such as [0, 2]")
    modes = check_modes(nonneg_modes, order, "a mode in nonneg", dims)
    if modes and dtype.kind == "c":
        raise ValueError(f"nonneg is {nonneg!r} and x is complex; only a real model can be nonnegative")
    if modes and method == "gauss_newton":
        raise ValueError(f"method is 'gauss_newton' and nonneg is {nonneg!r}; with nonneg it must be 'auto' or 'als'")
    return tuple(sorted(modes))
