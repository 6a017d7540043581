"""Split-half validation: whether two halves of the samples give the same components."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array
from .._base.checks import check_mode
from .._base.labels import dims_in
from .._fit.cp import CpProblem
from .._fit.options import Options
from .._fit.problem import check_seed
from .inputs import as_data, observed_samples, observed_slices
from .matching import match
from .refits import check_options, warn_of_limits

_TOL = 1e-6  # the score is read to two or three digits


def split_half(
    x: ArrayLike, rank: int, mode: int | str = 0, *, seed: int | None = 0, threads: int | None = None, **cp_options: Any
) -> float:
    """The `factor_match` score, in the other modes, of independent fits to two halves of the samples.

    Of each two neighbouring samples, one goes to each half at random. So a drift or a grouping in their order reaches
    both halves alike.

    Parameters
    ----------
    x : array_like
        The tensor. NaN and masked entries are missing.
    rank : int
        The number of components.
    mode : int or str
        The mode of the samples. Each half needs enough of them to show every component.
    seed : int or None
        Draws the halves and the starts.
    threads : int, optional
        The most threads to use.
    **cp_options
        As for `cp`, such as ``nonneg=True``. `tol` defaults to 1e-6.

    Returns
    -------
    float
        From 0 to 1. Components that are in the data, and not in its noise, bring it near 1.

    Warns
    -----
    ConvergenceWarning
        Once, if a limit ended either fit.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = polyad.CPModel(None, [rng.normal(size=(12, 2)) for _ in range(3)]).to_tensor()
    >>> round(polyad.split_half(x + 0.01 * rng.normal(size=x.shape), 2), 3)
    1.0
    """
    dims, x = dims_in(x), as_data(x)
    check_options(cp_options, refused=["fixed_modes"])
    halves = Halves(x, dims, check_mode(mode, x.ndim, dims=dims), seed)
    score, cut_short = halves.compare(rank, cp_options, threads)
    warn_of_limits(cut_short, 2)
    return score


class Halves:
    """One split of the samples, which serves any number of ranks."""

    def __init__(self, x: Array, dims: Sequence[str], mode: int, seed: int | None) -> None:
        self._dims, self._seed = dims, check_seed(seed)
        samples = observed_samples(x, mode, "a split")
        self.sample_count = len(samples) // 2  # of the smaller half
        coins = np.random.default_rng(self._seed).integers(2, size=(len(samples) + 1) // 2)
        sides = np.column_stack([coins, 1 - coins]).ravel()[: len(samples)]
        if x.flags.c_contiguous:
            self._parts = [x.take(samples[sides == side], mode) for side in (0, 1)]
        else:  # take would first copy all of x to C order
            self._parts = [x.T.take(samples[sides == side], x.ndim - 1 - mode).T for side in (0, 1)]
        # A row that one half never observes says nothing about their agreement.
        others = [n for n in range(x.ndim) if n != mode]
        self._rows = {n: observed_slices(self._parts[0], n) & observed_slices(self._parts[1], n) for n in others}

    def compare(self, rank: int, options: Options, threads: int | None) -> tuple[float, int]:
        """The score, and how many of the two fits a limit ended."""
        options = {**options, "tol": _TOL} if options.get("tol") is None else options
        halves, cut_short = [], 0
        for side, part in enumerate(self._parts):
            # Shared starts would agree wherever the data leave the factors free.
            seed = self._seed + side
            problem = CpProblem(part.shape, part.dtype, rank, self._dims, seed=seed, **options)
            model = problem.solve(part, threads, progress=False)
            cut_short += problem.stopping.cut_short(model.stop_reason)
            halves.append([model.factors[n] * np.outer(rows, model.weights > 0) for n, rows in self._rows.items()])
        return match(*halves)[0], cut_short
