"""The Kruskal rank of a matrix, and bounds on it where the exact value costs too much."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, as_matrix, require_finite
from .columns import MAX_GRAM_COLUMNS, Columns

WORK_LIMIT = 30_000_000  # entries in all the submatrices that one call tests
_PROBE_LIMIT = WORK_LIMIT // 5  # the part of it spent on the chance that a small set is dependent
_FEW_COLUMNS = 7
_BATCH = 1 << 16  # entries tested at a time


def kruskal_rank(matrix: ArrayLike) -> int:
    """The k-rank: the largest k for which every k columns are independent.

    The lengths of the columns do not matter. A set that is dependent to within the rounding of the matrix's dtype
    counts as dependent.

    Parameters
    ----------
    matrix : array_like
        A finite matrix.

    Returns
    -------
    int
        The k-rank, which is 0 if a column is zero.

    Raises
    ------
    ValueError
        If the submatrices to test hold more than 30 million entries in all: a generic 10 × 20 matrix is within
        that and an 11 × 22 one is not. The message gives the bounds found. Full column rank needs no search.

    Examples
    --------
    >>> polyad.kruskal_rank([[1, 0, 1], [0, 1, 1]])
    2
    >>> polyad.kruskal_rank([[1, 0, 2], [0, 1, 0]])
    1
    """
    matrix = as_matrix(matrix, "matrix")
    require_finite(matrix, "matrix")
    if not matrix.any(axis=0).all():
        return 0
    search = KruskalSearch(Columns(matrix))
    while search.lower < search.upper:
        if search.work + search.cost(search.upper) <= WORK_LIMIT:  # generically this one test settles it
            search.test(search.upper)
        elif search.work + search.cost(search.lower + 1) <= _PROBE_LIMIT:
            search.test(search.lower + 1)
        else:
            raise ValueError(
                f"matrix has shape {matrix.shape} and a k-rank from {search.lower} to {search.upper}; the exact value "
                f"needs submatrices of more than {WORK_LIMIT:,} entries in all, which is the limit; pass fewer columns"
            )
    return search.lower


class KruskalSearch:
    """Bounds `lower` ≤ k-rank ≤ `upper`. They start from the cheap cases, and each `test` narrows them."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self.lower, self.upper = 1, columns.rank
        self.work = 0
        if columns.rank == columns.count:
            self.lower = columns.rank
        elif columns.rank > 1 and columns.count < _FEW_COLUMNS:  # the full test is quicker than the cheap cases
            self.test(columns.rank)
        if self.lower < self.upper and columns.count <= MAX_GRAM_COLUMNS:
            if columns.proportional.any():
                self.upper = 1
            elif columns.rank == 2:
                self.lower = 2
            else:
                self.lower = min(max(2, _coherence_bound(columns)), self.upper)

    def cost(self, size: int) -> int:
        """The most that `test(size)` adds to `work`."""
        return math.comb(self._columns.count, size) * size * len(self._columns.unit)

    def test(self, size: int) -> None:
        """Find out whether every `size` columns are independent."""
        rows = len(self._columns.unit)
        indices = itertools.chain.from_iterable(itertools.combinations(range(self._columns.count), size))
        step = size * max(1, _BATCH // (size * rows))
        while (subsets := np.fromiter(itertools.islice(indices, step), np.intp).reshape(-1, size)).size:
            self.work += subsets.size * rows
            dependent = self._columns.dependent(subsets)
            if dependent.any():
                self.upper = len(self._shrink(subsets[dependent.argmax()])) - 1
                return
        self.lower = size

    def _shrink(self, subset: Array) -> Array:
        """A dependent set without the columns that it does not need."""
        for column in subset.tolist():
            rest = subset[subset != column]
            if len(rest) > self.lower and self._columns.dependent(rest[None])[0]:
                subset = rest
        return subset


def _coherence_bound(columns: Columns) -> int:
    """Any k columns are independent if no column's k − 1 largest |cosines| with the others sum to 1 (Gershgorin)."""
    cosines = np.sort(np.abs(columns.gram), axis=1)[:, -2::-1]  # descending, without the column's own 1
    radii = cosines.cumsum(axis=1).max(axis=0)
    return 1 + int(np.count_nonzero(1 - radii > columns.gram_floor))
