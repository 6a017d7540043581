"""Linear dependence among the columns of a matrix, whatever their lengths."""

import functools
import math

import numpy as np

from .._base.arrays import Array, DType, working_dtype
from .._base.memory import require_memory
from .._models.cp import unit_columns
from .._native import core

MAX_GRAM_COLUMNS = 2048  # no R × R table is built past this
_QUICK_RANK = 512  # above it, the quick proof of full rank is not tried
GRAM_NOISE = 1e-11  # rounding moves an eigenvalue of a Gram matrix of unit columns by less than this


def relative_tolerance(dtype: DType, shape: tuple[int, ...]) -> float:
    """The share of a matrix's Frobenius norm below which a singular value is rounding.

    One term covers the entries, stored in `dtype`; the other covers factorising them in double precision.
    """
    return 4 * float(np.finfo(dtype).eps) + 2 * math.sqrt(max(shape)) * math.ulp(1.0)


def triangular_factor(matrix: Array) -> Array:
    """T of `matrix` = QT. Its columns have the same lengths and angles, in no more rows than there are columns."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class Columns:
    """The directions of a finite matrix's columns, none of them zero.

    Columns count as dependent if, at unit length, their smallest singular value is at most `tolerance`.
    """

    def __init__(self, matrix: Array) -> None:
        require_memory(
            matrix.size * (48 if matrix.dtype.kind == "c" else 24), "factorising an array of shape {}", matrix.shape
        )
        self._given = unit = unit_columns(matrix)
        self.count: int = matrix.shape[1]
        self.tolerance = math.sqrt(self.count) * relative_tolerance(working_dtype(matrix), matrix.shape)
        self.gram_floor = self.tolerance**2 + GRAM_NOISE  # a σ² from a Gram matrix above this is not rounding
        self.rank: int = min(unit.shape)
        tall, every = (unit.T if len(unit) < self.count else unit), np.arange(self.rank)[None]
        if self.rank > _QUICK_RANK or not core.independence(tall, every)[0] > self.gram_floor * (
            self.count / self.rank
        ):
            self.rank = int(np.count_nonzero(np.linalg.svd(self.unit, compute_uv=False) > self.tolerance))

    @functools.cached_property
    def unit(self) -> Array:
        """Unit columns at the same angles, in no more rows than there are columns."""
        return np.ascontiguousarray(triangular_factor(self._given)) if len(self._given) > self.count else self._given

    @functools.cached_property
    def gram(self) -> Array:
        """The inner products of all pairs."""
        gram: Array = self.unit.conj().T @ self.unit
        return gram

    @functools.cached_property
    def proportional(self) -> Array:
        """An R × R table that is True at (r, s), r < s, where the two columns are dependent."""
        # A pair has σ² = 1 − |cos|, which cancels. So the cosine only picks the suspects, and their distance decides.
        table: Array = 1 - np.abs(self.gram) <= self.gram_floor
        if np.count_nonzero(table) == self.count:  # only the diagonal
            return np.zeros(table.shape, bool)
        table = np.triu(table, 1)
        for r in np.flatnonzero(table.any(axis=1)):
            suspects = np.flatnonzero(table[r])
            across = self.unit[:, suspects] - self.unit[:, r, None] * self.gram[r, suspects]
            table[r, suspects] = np.linalg.norm(across, axis=0) <= math.sqrt(2) * self.tolerance
        return table

    def dependent(self, subsets: Array) -> Array:
        """Whether each row of column indices names a dependent set. No set may be larger than the rank."""
        suspects: Array = core.independence(self.unit, subsets) <= self.gram_floor  # far quicker than an SVD
        if suspects.any():
            least = np.linalg.svd(self.unit.T[subsets[suspects]], compute_uv=False)[:, -1]
            suspects[np.flatnonzero(suspects)] = least <= self.tolerance
        return suspects
