"""The result of a fit as C++ writes it (see cpp/fit/record.h): bytes for its arrays, and numbers for its report."""

import math
from typing import NamedTuple

from .._base.arrays import Array, DType
from .._native import core

STOP_REASONS = ("direct", *core.STOP_REASONS[1:])  # a fit that has no iterations has no reason to stop
CONVERGED = ("exact", "tol", "factor_tol", "direct")

# Where the first numbers of a report are.
ERROR, STOP_REASON, DEGENERATE, MISSING, ITERATIONS, EMPTY_SLICES, AUTO_RIDGE, HEAD = range(8)


class Report(NamedTuple):
    error: float
    stop_reason: str
    degenerate: bool
    missing: float
    history: Array
    empty_slices: tuple[tuple[int, int], ...]
    auto_ridge: float
    start_errors: Array
    details: Array  # what only this kind of model has: CP's ridges, or Tucker's ranks

    @classmethod
    def read(cls, numbers: Array, detail_count: int) -> Report:
        error, reason, degenerate, missing, iterations, empty, auto_ridge = numbers[:HEAD].tolist()
        middle = HEAD + int(iterations)
        end = middle + 2 * int(empty)
        slices = tuple((int(mode), int(i)) for mode, i in numbers[middle:end].reshape(-1, 2)) if empty else ()
        return cls(
            error,
            STOP_REASONS[int(reason)],
            bool(degenerate),
            missing,
            numbers[HEAD:middle],
            slices,
            auto_ridge,
            start_errors=numbers[end + detail_count :],
            details=numbers[end : end + detail_count],
        )


class Arrays:
    """Cuts views from the last axis of an array of bytes, one after another."""

    def __init__(self, packed: Array) -> None:
        self._packed, self._used = packed, 0

    def take(self, shape: tuple[int, ...], dtype: DType) -> Array:
        first, self._used = self._used, self._used + math.prod(shape) * dtype.itemsize
        return self._packed[..., first : self._used].view(dtype).reshape(self._packed.shape[:-1] + shape)
