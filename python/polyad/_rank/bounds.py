"""Bounds on the tensor rank that need no fit."""

import itertools
import math

from numpy.typing import ArrayLike

from .multilinear import multilinear_rank
from .tables import max_rank


def rank_bounds(x: ArrayLike, *, threads: int | None = None) -> tuple[int, int]:
    """A lower and an upper bound on the least rank of an exact CP model.

    Parameters
    ----------
    x : array_like
        A finite tensor of order 2 or more.
    threads : int, optional
        The most threads to use.

    Returns
    -------
    lower, upper : int
        The largest mode-n rank, and a rank that suffices for every tensor of this multilinear rank.
        Both hold over the real and over the complex numbers.

    Examples
    --------
    >>> polyad.rank_bounds(np.ones((2, 3, 4)))
    (1, 1)
    >>> polyad.rank_bounds(np.dstack([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]]))
    (2, 3)
    """
    ranks = multilinear_rank(x, threads=threads)
    if min(ranks) == 0:
        return 0, 0
    # x has the rank of its HOSVD core, whose shape is `ranks`. The core is the sum of its longest fibers, of rank 1
    # each, and also the sum of its three-way subtensors. The tabulated maxima hold for complex tensors too.
    lower, entries = max(ranks), math.prod(ranks)
    upper = entries // lower
    for sizes in set(itertools.combinations(sorted(ranks), 3)):
        if (most := max_rank(sizes)) is not None:
            upper = min(upper, entries // math.prod(sizes) * most)
    return lower, max(lower, upper)  # a singular value at the tolerance can count in one mode only
