"""Questions about rank that take a fit to answer."""

from numpy.typing import ArrayLike

from .._base.arrays import as_observed, as_tensor, working_dtype
from .._base.checks import check_count
from .._base.labels import labels_of
from .._base.threads import thread_count
from .._fit.cp import CpProblem, cp, warn_if_degenerate
from .._fit.stopping import is_single
from .._fit.tucker import check_max_error
from .._models.cp import CPModel
from .._native import core

_RANK1_STARTS = 32
_RETRIES = 3  # further searches before a rank is ruled out
_LOOSE_BOUND = 1e-2  # a bound from here up asks for an approximation, which a degenerate model is


def best_rank1(x: ArrayLike, *, seed: int | None = 0, threads: int | None = None) -> CPModel:
    """The nearest rank-1 tensor, whose weight is the spectral norm of `x`.

    It is the best of 32 starts of mixed kinds, so that no saddle or lesser maximum is taken for it. NaN and
    masked entries are missing.

    Examples
    --------
    >>> x = np.zeros((2, 2, 2))
    >>> x[0, 0, 1] = x[0, 1, 0] = x[1, 0, 0] = 1
    >>> bool(np.isclose(polyad.best_rank1(x).weights[0], 2 / np.sqrt(3)))
    True
    """
    labels, x = labels_of(x), as_observed(x, "x", 2)
    model = cp(
        x,
        1,
        starts=_RANK1_STARTS if x.ndim > 2 else "auto",
        tol=None if is_single(working_dtype(x)) else 1e-12,
        seed=seed,
        threads=threads,
    )
    model.labels = labels
    return model


def estimate_rank(
    x: ArrayLike, max_error: float | None = None, *, max_rank: int = 100, seed: int = 0, threads: int | None = None
) -> CPModel:
    """The model of smallest rank found that meets `max_error`, over the real or complex numbers as the dtype has it.

    Finding the rank is NP-hard, so this is an upper bound: the next lower rank failed in four default fits.

    Parameters
    ----------
    x : array_like
        A tensor of order 2 or more.
    max_error : float, optional
        The relative error to meet. The default asks for an exact model: 1e-10, or 1e-5 in single precision. Below
        0.01, a degenerate model does not count, however close it comes.
    max_rank : int
        Raise ValueError, and do not go on, if this rank is not enough.
    seed, threads
        As for `cp`.

    Examples
    --------
    >>> x = np.dstack([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]])
    >>> polyad.estimate_rank(x).rank, polyad.estimate_rank(x.astype(complex)).rank
    (3, 2)
    """
    labels, x = labels_of(x), as_tensor(x, "x", 2)
    default = 1e-5 if is_single(x.dtype) else 1e-10
    bound = default if max_error is None else check_max_error(max_error, x.dtype)
    limit, seed = check_count(max_rank, "max_rank"), check_count(seed, "seed", 0)

    def attempt(rank: int, tries: range = range(1)) -> CPModel | None:
        for k in tries:
            model = CpProblem(x.shape, x.dtype, rank, seed=seed + k).solve(x, threads)
            if (model.error or 0) <= bound and (bound >= _LOOSE_BOUND or not model.degenerate):
                return model
        return None

    # A model of rank R has unfoldings of rank at most R, and no such matrix is nearer than the truncated SVD.
    lower = max(1, *core.multilinear_rank(x, bound, thread_count(threads)))
    # Rise in growing steps, bisect back, and then try harder below the answer.
    failed, best = lower - 1, None
    while best is None:
        if failed >= limit:
            raise ValueError(
                f"no rank up to max_rank={limit} was found to meet max_error={bound:g}; raise max_rank or, "
                "if x is noisy, give a max_error above the noise"
            )
        rank = min(limit, failed + max(1, (failed - lower) // 2))
        if (best := attempt(rank)) is None:
            failed = rank
    while best.rank - failed > 1:
        middle = (best.rank + failed) // 2
        found = attempt(middle)
        best, failed = found or best, failed if found else middle
    while best.rank > lower and (found := attempt(best.rank - 1, range(1, 1 + _RETRIES))):
        best = found
    best.labels = labels
    warn_if_degenerate(best)
    return best
