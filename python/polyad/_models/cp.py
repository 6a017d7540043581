"""The CP model."""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, DType, as_dense, as_matrices, as_numbers, as_operand, require_finite, working_dtype
from .._base.memory import require_memory
from .._base.threads import thread_count
from .._native import core
from .model import Model, Rows, as_pair
from .record import Report
from .tucker import TuckerModel
from .undetermined import warn_if_scores_undetermined


def as_cp_pair(model: Any, name: str) -> tuple[Array, list[Array]]:
    """The weights and factors of a model or a pair, of matching shapes. Weights of None are ones."""
    weights, factors = as_pair(model, name, "weights")
    factors = as_matrices(factors, f"{name}'s factors")
    rank = factors[0].shape[1]
    weights = np.ones(rank, np.float32) if weights is None else as_numbers(weights, f"{name}'s weights")
    if weights.shape != (rank,) or any(factor.shape[1] != rank for factor in factors) or len(factors) < 2:
        raise ValueError(
            f"{name} has weights of shape {weights.shape} and factors of shapes {[f.shape for f in factors]}; "
            "it must have at least two factors, with one column for each weight"
        )
    return weights, factors


def normalized(factor: Array, name: str = "a factor") -> tuple[Array, Array]:
    """A double-precision copy whose columns have length 1 or 0, and their lengths. It must be finite."""
    columns, lengths = core.unit_columns(as_dense(factor, working_dtype(factor)))
    if math.isnan(sum(lengths.tolist())):
        require_finite(factor, name)
    return columns, lengths


def unit_columns(factor: Array) -> Array:
    return normalized(factor)[0]


class CPModel(Model):
    """A sum of rank-1 tensors: ``weights[r]`` times the outer product of column r of each factor.

    It unpacks as ``weights, factors``. In a fitted model the columns have unit length, and the weights are nonnegative
    and descending. The largest entry of a column is real and positive, except in the first mode that is neither fixed
    nor nonnegative. A fixed factor is as it was given, and sets the order. A model built by hand holds copies of its
    arguments as they are.

    Attributes
    ----------
    weights : ndarray
        One for each component.
    nonneg, fixed_modes : tuple of int
        The modes that were kept nonnegative, and fixed.
    l2 : float
        The ridge of the fit.

    Examples
    --------
    >>> polyad.CPModel([2], [[[1], [2]], [[1], [10], [100]]])
    CPModel(shape=(2, 3), rank=1)
    """

    weights: Array
    nonneg: tuple[int, ...] = ()
    fixed_modes: tuple[int, ...] = ()
    l2: float = 0.0
    _ridge: Array = np.empty(0)  # what l2 adds to the normal equations of unit factors

    def __init__(self, weights: ArrayLike | None, factors: Iterable[ArrayLike]) -> None:
        weights, matrices = as_cp_pair((weights, factors), "the model")
        dtype = working_dtype(weights, *matrices)
        self.weights = weights.astype(dtype if weights.dtype.kind == "c" else np.finfo(dtype).dtype)
        self.factors = [matrix.astype(dtype) for matrix in matrices]

    @classmethod
    def from_fit(cls, weights: Array, factors: list[Array], report: Report) -> CPModel:
        model = cls.__new__(cls)
        model.weights, model.factors = weights, factors
        model._set_report(report)
        return model

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    def to_tucker(self) -> TuckerModel:
        """The same tensor as a Tucker model, with the weights on the core's superdiagonal."""
        order, dtype = len(self.factors), self.factors[0].dtype
        require_memory(2 * self.rank**order * dtype.itemsize, "a core of shape {}", (self.rank,) * order)
        dense = np.zeros((self.rank,) * order, dtype)
        np.fill_diagonal(dense, self.weights)
        model = TuckerModel(dense, self.factors)
        model.error, model.stop_reason, model.history = self.error, self.stop_reason, self.history
        model.missing, model.empty_slices = self.missing, self.empty_slices
        model.labels, model.options = self.labels, dict(self.options)
        return model

    def _pair(self) -> tuple[Array, list[Array]]:
        return self.weights, self.factors

    def _summary(self) -> list[str]:
        parts = [f"shape={self.shape}", f"rank={self.rank}", *self._fit_summary()]
        return parts + ["degenerate"] * (self.degenerate and self.stop_reason != "degenerate")

    def _check_factors(self) -> None:
        """C++ trusts their shapes, and a user may have replaced one."""
        if any(factor.shape[1:] != self.weights.shape for factor in self.factors):
            as_cp_pair(self, "the model")

    def _build(self, rows: Sequence[Rows], threads: int | None) -> Array:
        self._check_factors()
        parts = [factor[part] for factor, part in zip(self.factors, rows, strict=True)]
        shape, count = [len(part) for part in parts], thread_count(threads)
        shortest = shape.index(min(shape))
        parts[shortest] = parts[shortest] * self.weights
        heads = list(itertools.accumulate(shape, operator.mul))
        split = min(range(1, len(shape)), key=lambda n: heads[n - 1] + heads[-1] // heads[n - 1])
        dtype = working_dtype(*parts)
        require_memory(
            (heads[split - 1] + heads[-1] // heads[split - 1]) * self.rank * dtype.itemsize,
            "building a tensor of rank {}",
            self.rank,
        )
        parts = [as_dense(part, dtype) for part in parts]
        left, right = (
            half[0] if len(half) == 1 else core.khatri_rao(half, count) for half in (parts[:split], parts[split:])
        )
        return core.mode_products(left, dtype, [right], [1], count).reshape(shape)

    def _entries(self, points: Array) -> Array:
        entries: Array = (
            np.prod([factor[rows] for factor, rows in zip(self.factors, points, strict=True)], axis=0) @ self.weights
        )
        return entries

    def _scores(self, samples: Array, dtype: DType, mode: int, threads: int) -> Array:
        if mode in self.nonneg and dtype.kind == "c":
            raise TypeError(f"new is complex, and the model is nonnegative in mode {mode}")
        self._check_factors()
        view, order = as_operand(samples, dtype)
        samples = view if order in (None, list(range(view.ndim))) else as_dense(samples, dtype)  # errors name entries
        if mode not in self.nonneg and not self._ridge.size:
            others = [as_dense(factor, dtype) for other, factor in enumerate(self.factors) if other != mode]
            rhs = core.mttkrp(samples, others, mode, threads)
            # Ordinary data needs no other pass. With gaps, infinity or extreme units, this solve declines.
            if (plain := core.solve_normal_equations(rhs, others, True, threads)) is not None:
                return plain
        pairs = [normalized(factor, f"factor {other}") for other, factor in enumerate(self.factors)]
        unit = [columns.astype(complex if dtype.kind == "c" else float, copy=False) for columns, _ in pairs]
        lengths = math.prod(lengths for other, (_, lengths) in enumerate(pairs) if other != mode)
        scores = core.cp_scores(samples, dtype, unit, mode, mode in self.nonneg, self._ridge.tolist(), threads)
        scores /= lengths + (lengths == 0)
        warn_if_scores_undetermined(samples, mode, self.rank, threads)
        return scores
