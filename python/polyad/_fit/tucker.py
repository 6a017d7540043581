"""The Tucker decomposition."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._base.alignment import require_same_order
from .._base.arrays import Array, DType, working_dtype_of
from .._base.atomic import FilePath
from .._base.checks import check_count, check_flag, check_modes, check_nonnegative
from .._base.labels import dims_of
from .._base.memory import require_memory
from .._base.warnings import DegeneracyWarning, warn, warn_of_empty_slices
from .._models.model import labels_of_model
from .._models.readers import TuckerReader
from .._models.tucker import TuckerModel
from .._native import core
from .checkpoint import open_checkpoint
from .driver import Callback
from .options import Options, defaults_of
from .policy import check_starts, make_search_options
from .problem import Problem, check_seed, shared_seed
from .source import Source
from .stopping import MAX_ITER, Stopping, is_single
from .tucker_start import given_factors, start_bases

type Ranks = int | Iterable[int | None] | Mapping[Any, int | None] | None

# By what share the energy that a basis leaves out may exceed the least possible: as a result, and as the start of
# HOOI on a tensor so large that this saves time.
_FINAL_SLACK, _START_SLACK = 1e-14, 1e-2
_LARGE = 200_000
_SINGLE_PRECISION_LIMIT = 1e-4  # smaller bounds on single-precision data are met in double precision
NO_SWEEPS = Stopping(0.0, None, 0, None)


def hosvd(
    x: ArrayLike,
    ranks: Ranks = None,
    *,
    max_error: float | None = None,
    sequential: bool = False,
    threads: int | None = None,
) -> TuckerModel:
    """The higher-order SVD: each factor holds the leading left singular vectors of an unfolding.

    With neither `ranks` nor `max_error` it is exact, and its ranks are the multilinear rank of `x`.

    Parameters
    ----------
    x : array_like
        A real or complex tensor of order 2 or more.
    ranks : int, sequence or dict, optional
        One rank for all modes, or one for each. A rank above a mode's size is cut to it. None keeps the identity in
        that mode. A dict gives ranks by the modes' numbers or names, and keeps the other modes whole.
    max_error : float, optional
        Choose the ranks so that the relative error is at most this: 1e-13 or more, or 1e-6 in single precision.
    sequential : bool
        Project on each factor before finding the next. This is faster, and usually as accurate.
    threads : int, optional
        The most threads to use.

    Examples
    --------
    >>> polyad.hosvd(np.arange(60).reshape(3, 4, 5)).ranks
    (2, 2, 2)
    >>> polyad.hosvd(np.arange(60).reshape(3, 4, 5), max_error=0.2).ranks
    (1, 1, 1)
    """
    return fit_hosvd(Source.whole(x), ranks, {"max_error": max_error, "sequential": sequential, "threads": threads})


def tucker(
    x: ArrayLike,
    ranks: Ranks = None,
    *,
    max_error: float | None = None,
    init: Any = "auto",
    starts: int | str = "auto",
    tol: float | None = None,
    factor_tol: float | None = None,
    max_iter: int = MAX_ITER,
    time_limit: float | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: FilePath | None = None,
) -> TuckerModel:
    """Fit a Tucker model by higher-order orthogonal iteration (HOOI), starting from the sequential HOSVD.

    Parameters
    ----------
    x, ranks, max_error, threads
        As for `hosvd`. With `max_error`, the HOSVD chooses the ranks and HOOI then lowers the error.
        With `ranks`, NaN and masked entries of `x` are missing, and the fit leaves them out.
    init : "auto", TuckerModel or (core, factors)
        Start from these factors, and not from the HOSVD. `ranks` defaults to theirs.
    starts : int or "auto"
        As for `cp`. The first start is the HOSVD, and later ones are random. "auto" means 1 without `ranks`, with a
        model as `init`, or if `tol` is 0.
    tol, factor_tol, max_iter, time_limit, seed, callback, progress, checkpoint
        As for `cp`. `factor_tol` measures how far a column moves out of its factor's previous subspace.

    Warns
    -----
    ConvergenceWarning
        If `max_iter` or `time_limit` ended a fit that had a tolerance.
    DegeneracyWarning
        If the model grows without bound in the missing entries.
    MissingDataWarning
        If a slice has fewer observed entries than its mode's rank, or the observed entries form disconnected groups.

    Examples
    --------
    >>> model = polyad.tucker(np.arange(60).reshape(3, 4, 5), (2, None, 2))
    >>> model.ranks, model.error < 1e-12
    ((2, 4, 2), True)
    """
    options = {name: value for name, value in locals().items() if name in _DEFAULTS}
    return fit_tucker(Source.whole(x), ranks, options)


_DEFAULTS = defaults_of(tucker)


def fit_hosvd(source: Source, ranks: Ranks, chosen: Options) -> TuckerModel:
    options = defaults_of(hosvd) | dict(chosen)
    sequential = check_flag(options["sequential"], "sequential")
    problem = TuckerProblem(source.shape, source.stored, ranks, dims_of(source.labels), sequential, **options)
    return problem.solve(source, options["threads"], progress=False)


def fit_tucker(source: Source, ranks: Ranks, chosen: Options) -> TuckerModel:
    options = _DEFAULTS | dict(chosen)
    checkpoint = open_checkpoint(options["checkpoint"], source.group)
    options["seed"] = shared_seed(options["seed"], checkpoint, source.group)
    problem = TuckerProblem(source.shape, source.stored, ranks, dims_of(source.labels), **options)
    model = problem.solve(source, options["threads"], options["callback"], options["progress"], checkpoint)
    warn_of_empty_slices(model.empty_slices)
    problem.warn_if_undetermined(model, source, options["threads"])
    if model.degenerate:
        message = (
            "this model grows without bound in the missing entries, so its values there mean nothing; try lower ranks"
        )
        warn(message, DegeneracyWarning)
    problem.stopping.warn_if_cut_short(model)
    return model


class TuckerProblem(Problem[TuckerModel]):
    """The options of `tucker`, checked for one shape and dtype, as plain data for C++.

    If `sequential` is given, it is that kind of HOSVD and no sweep follows.
    """

    call = "tucker"

    def __init__(
        self,
        shape: tuple[int, ...],
        stored: DType,
        ranks: Ranks,
        dims: Sequence[str] = (),
        sequential: bool | None = None,
        /,
        **chosen: Any,
    ) -> None:
        options, dtype = _DEFAULTS | chosen, working_dtype_of(stored)
        max_error = options["max_error"]
        self.stopping = stopping = Stopping.check(dtype, options) if sequential is None else NO_SWEEPS
        if ranks is not None and max_error is not None:
            raise ValueError(f"ranks is {ranks!r} and max_error is {max_error!r}; give one of them at most")
        bases: list[Array] = []
        asked = None if ranks is None else _check_ranks(ranks, shape, dims)
        if not (isinstance(init := options["init"], str) and init == "auto"):
            if max_error is not None:
                raise ValueError(
                    f"max_error is {max_error!r}; with a model as init, which sets the ranks, it must be None"
                )
            require_same_order(dims_of(labels_of_model(init)), "init", dims, "x")
            factors, implied = given_factors(init, shape, dtype)
            asked = asked or implied
            bases = start_bases(factors, asked, dtype)
            self.start = [factor for factor, basis in zip(factors, bases, strict=True) if basis.size]
        sizes = [core.KEEP_MODE if rank is None else rank for rank in asked or [core.CHOOSE_RANK] * len(shape)]
        bound = 0.0 if max_error is None else check_max_error(max_error, dtype)
        kept = [length if size == core.KEEP_MODE else max(size, 1) for size, length in zip(sizes, shape, strict=True)]
        entries = 2 * math.prod(kept) + 4 * sum(max(s, 0) * length for s, length in zip(sizes, shape, strict=True))
        require_memory(entries * dtype.itemsize, "a Tucker model of shape {} and ranks {}", shape, tuple(kept))
        rough = stopping.max_iter > 0 and len(shape) > 2 and math.prod(shape) >= _LARGE
        start = core.HosvdOptions(sizes, bound, sequential is not False, _START_SLACK if rough else _FINAL_SLACK)
        starts, seed = check_starts(options["starts"], bool(bases)), check_seed(options["seed"])
        search = make_search_options(starts, seed, stopping, defaults_to_one=bool(bases) or asked is None)
        self.plan = core.plan_tucker(
            dtype, start, search, stopping.rule(), asked is None and bound < _SINGLE_PRECISION_LIMIT, bases
        )
        checked = {
            "ranks": asked,
            "init": "given" if bases else "auto",
            "max_error": bound or None,
            **(
                {"starts": starts, **stopping._asdict(), "seed": seed}
                if sequential is None
                else {"sequential": sequential}
            ),
        }
        self.reader = TuckerReader(shape, dtype, sizes, checked, math.prod(shape) * stored.itemsize)


def smallest_max_error(dtype: DType) -> float:
    return 1e-6 if is_single(dtype) else 1e-13


def check_max_error(max_error: float, dtype: DType) -> float:
    bound = check_nonnegative(max_error, "max_error")
    if bound < smallest_max_error(dtype):
        raise ValueError(
            f"max_error is {max_error!r}; in {dtype} it must be at least {smallest_max_error(dtype)}, "
            "or None for a model that is exact to rounding"
        )
    return min(bound, 2.0)


def _check_ranks(ranks: Any, shape: tuple[int, ...], dims: Sequence[str]) -> list[int | None]:
    if isinstance(ranks, Mapping):
        by_mode = dict(zip(check_modes(ranks, len(shape), "a mode in ranks", dims), ranks.values(), strict=True))
        ranks = [by_mode.get(mode) for mode in range(len(shape))]
    try:
        items = list(ranks)
    except TypeError:
        items = [check_count(ranks, "ranks")] * len(shape)
    if len(items) != len(shape):
        raise ValueError(f"ranks is {ranks!r} and x has shape {shape}; it must be one integer, or one for each mode")
    return [
        None if item is None else min(check_count(item, f"ranks[{mode}]"), shape[mode])
        for mode, item in enumerate(items)
    ]
