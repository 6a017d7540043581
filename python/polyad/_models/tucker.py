"""The Tucker model."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._algebra.kernels import mode_product, multi_mode_product, norm
from .._algebra.unfolding import unfold
from .._base.arrays import Array, DType, as_dense, as_matrices, as_numbers, working_dtype
from .._native import core as native
from .model import Model, Rows
from .record import Report
from .undetermined import count_tucker_unknowns, warn_if_scores_undetermined

_LARGEST_DENSE_IDENTITY = 1024


def identity(size: int, dtype: DType) -> Array:
    """A large one is a read-only view of one line, since a mode that is kept whole may have a million indices."""
    if size <= _LARGEST_DENSE_IDENTITY:
        return np.eye(size, dtype=dtype)
    line = np.eye(1, 2 * size - 1, size - 1, dtype=dtype)[0]
    return np.lib.stride_tricks.sliding_window_view(line, size)[::-1]


def _coefficients(rows: Array, basis: Array, threads: int) -> Array:
    """The a of least norm that minimises ‖rows − a basis‖.

    The slices of a fitted core are nearly orthogonal, so normal equations are accurate, and far quicker than an SVD.
    """
    if len(basis) <= basis.shape[1]:
        unit, lengths = native.unit_columns(as_dense(basis.T, rows.dtype))
        graded = not lengths.min() > 1e-8 * lengths.max()
        if not graded and native.independence(unit, np.arange(len(basis))[None])[0] > 0.01 / len(basis):
            rhs = native.mode_products(as_dense(rows, unit.dtype), unit.dtype, [unit.conj().T], [1], threads)
            if (scores := native.solve_normal_equations(rhs, [unit], False, threads)) is not None:
                return (scores / lengths).astype(rows.dtype, copy=False)
    inverse = np.linalg.pinv(basis.astype(np.promote_types(rows.dtype, np.float64)), max(basis.shape) * math.ulp(1.0))
    return mode_product(rows, inverse.T, 1, threads=threads).astype(rows.dtype, copy=False)


class TuckerModel(Model):
    """A core tensor multiplied by a factor along each mode.

    It unpacks as ``core, factors``. A fitted model has orthonormal factors, in which the largest entry of each column
    is real and positive. A model built by hand holds copies of its arguments as they are.

    Attributes
    ----------
    core : ndarray
        Its shape is `ranks`.

    Examples
    --------
    >>> polyad.TuckerModel(np.ones((1, 2)), [np.ones((10, 1)), np.ones((4, 2))])
    TuckerModel(shape=(10, 4), ranks=(1, 2), compression=2x)
    """

    core: Array
    _error_bound: float = 0.0  # where the error itself is unknown
    _kept_modes: tuple[int, ...] = ()  # whose factor is the identity
    _input_bytes: int | None = None  # of the fitted tensor. If known, the model is its projection on the factors.

    def __init__(self, core: ArrayLike, factors: Iterable[ArrayLike]) -> None:
        core, matrices = as_numbers(core, "core", 2), as_matrices(factors, "factors")
        if tuple(matrix.shape[1] for matrix in matrices) != core.shape:
            raise ValueError(
                f"core has shape {core.shape} and the factors have shapes {[matrix.shape for matrix in matrices]}; "
                "there must be a factor for each mode, with a column for each of the core's indices"
            )
        dtype = working_dtype(core, *matrices)
        self.core, self.factors = core.astype(dtype), [matrix.astype(dtype) for matrix in matrices]

    @classmethod
    def from_fit(
        cls, core: Array, bases: Sequence[Array | None], report: Report, input_bytes: int | None
    ) -> TuckerModel:
        model = cls.__new__(cls)
        model._set_arrays(core, bases)
        model._set_report(report)
        model._input_bytes = input_bytes
        return model

    @property
    def ranks(self) -> tuple[int, ...]:
        """The shape of the core."""
        return tuple(self.core.shape)

    @property
    def compression_ratio(self) -> float:
        """The bytes of the tensor, in the dtype that it came in, over those of the core and the factors.

        A mode that is kept whole needs no factor.
        """
        stored = self.core.nbytes + sum(basis.nbytes for basis in self._bases() if basis is not None)
        return (self._input_bytes or math.prod(self.shape) * self.core.itemsize) / stored

    def truncate(self, max_error: float, *, threads: int | None = None) -> TuckerModel:
        """A smaller model whose error for the original tensor is at most `max_error`. The tensor is not needed.

        For a model built by hand, the bound is relative to that model. For that, and for one converted from CP, the
        result meets the bound but its `error` is None.

        Examples
        --------
        >>> model = polyad.hosvd(np.arange(60).reshape(3, 4, 5)).truncate(0.2)
        >>> model.ranks, model.error <= 0.2
        ((1, 1, 1), True)
        """
        from .._fit.truncation import truncate

        return truncate(self, max_error, threads)

    def _get_attributes(self) -> dict[str, Any]:
        """Without the identity factors, which a copy would expand."""
        return vars(self) | {"factors": self._bases()}

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._set_arrays(self.core, attributes["factors"])

    def _set_arrays(self, core: Array, bases: Sequence[Array | None]) -> None:
        self.core = core
        self._kept_modes = tuple(mode for mode, basis in enumerate(bases) if basis is None)
        self.factors = [
            identity(size, core.dtype) if b is None else b for size, b in zip(core.shape, bases, strict=True)
        ]

    def _bases(self) -> list[Array | None]:
        return [None if mode in self._kept_modes else factor for mode, factor in enumerate(self.factors)]

    def _orthonormal_form(self, threads: int | None, skip: int | None = None) -> tuple[Array, list[Array | None]]:
        """The core and factors of the same tensor, with every factor but `skip` orthonormal."""
        bases = self._bases()
        if self._input_bytes is not None:
            return self.core, bases
        triangles: list[Array | None] = [None] * len(bases)
        for mode, factor in enumerate(bases):
            if factor is not None and mode != skip:
                bases[mode], triangles[mode] = np.linalg.qr(factor)
        return multi_mode_product(self.core, triangles, threads=threads), bases

    def _pair(self) -> tuple[Array, list[Array]]:
        return self.core, self.factors

    def _summary(self) -> list[str]:
        compression = f"compression={float(f'{self.compression_ratio:.3g}'):g}x"
        return [f"shape={self.shape}", f"ranks={self.ranks}", *self._fit_summary(), compression]

    def _build(self, rows: Sequence[Rows], threads: int | None) -> Array:
        core = self.core
        for mode in self._kept_modes:
            core = core[(slice(None),) * mode + (rows[mode],)]
        parts = [None if basis is None else basis[part] for basis, part in zip(self._bases(), rows, strict=True)]
        return multi_mode_product(core, parts, threads=threads)

    def _entries(self, points: Array) -> Array:
        partial = np.tensordot(self.factors[0][points[0]], self.core, 1)
        for factor, rows in zip(self.factors[1:], points[1:], strict=True):
            partial = np.einsum("pr,pr...->p...", factor[rows], partial)
        return partial

    def _scores(self, samples: Array, dtype: DType, mode: int, threads: int) -> Array:
        core, bases = self._orthonormal_form(threads, skip=mode)
        bases[mode] = None
        adjoints = [None if basis is None else basis.conj().T.astype(dtype, copy=False) for basis in bases]
        projected = unfold(multi_mode_product(samples, adjoints, threads=threads), mode)
        if math.isfinite(norm(projected, threads=threads)):
            return _coefficients(projected, unfold(core, mode), threads)
        samples, size = as_dense(samples, dtype), norm(core, threads=threads) or 1.0
        design = multi_mode_product(
            core.astype(np.promote_types(samples.dtype, np.float64)) / size, bases, threads=threads
        )
        scores = native.tucker_scores(
            samples, np.asarray(design, order="C" if samples.flags.c_contiguous else "F"), mode, size, threads
        )
        warn_if_scores_undetermined(samples, mode, count_tucker_unknowns(core.shape, mode), threads)
        return scores
