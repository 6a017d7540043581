"""The `holdout` argument of a rank sweep, and the folds of entries that it selects."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from .._algebra.kernels import norm
from .._base.alignment import require_same_order
from .._base.arrays import Array
from .._base.checks import check_mode
from .._base.labels import dims_in
from .._models.cp import CPModel
from .inputs import observed_slices, residual

type Holdout = Literal["entries"] | int | Array  # single entries, the fibers along a mode, or a boolean mask

_MAX_FOLD_COUNT = 10  # also the inverse of the fraction that one fold holds out
_MAX_FOLD_ENTRIES = 50_000
_MIN_TESTED_NONZEROS, _MIN_TESTED_FIBERS = 2000, 100  # over all folds
_MIN_AUTO_FIBERS, _MIN_AUTOCORRELATION = 30, 0.2


def check_holdout(holdout: Any, x: Array, dims: Sequence[str]) -> Holdout | None:
    """Returns None for "auto". The two keywords take precedence over mode names."""
    if isinstance(holdout, str) and holdout in ("auto", "entries"):
        return None if holdout == "auto" else "entries"
    is_mode = holdout in dims if isinstance(holdout, str) else isinstance(holdout, int | np.integer)
    if is_mode and not isinstance(holdout, bool):
        mode = check_mode(holdout, x.ndim, "holdout", dims)
        if not _has_predictable_fibers(x.shape, mode):
            raise ValueError(
                f"holdout is {holdout!r} and x has shape {x.shape}, so each fiber is a whole slice, which no refit can "
                "predict; pass holdout='entries'"
            )
        return mode
    if isinstance(holdout, list | tuple) or np.ndim(holdout) > 0:
        return _check_mask(holdout, x, dims)
    names = f"one of {', '.join(map(repr, dims))}" if dims else "only a DataArray's modes have names"
    raise (ValueError if isinstance(holdout, str) else TypeError)(
        f"holdout is {holdout!r}; it must be 'auto', 'entries', a mode ({names}) or a boolean array of shape {x.shape}"
    )


def _check_mask(holdout: Any, x: Array, dims: Sequence[str]) -> Array:
    require_same_order(dims_in(holdout), "holdout", dims, "x")
    try:
        mask = np.asarray(np.ma.filled(holdout, False))
    except ValueError:
        raise ValueError(f"holdout is a ragged sequence; it must be a boolean array of shape {x.shape}") from None
    if mask.dtype != bool:
        raise TypeError(f"holdout has dtype {mask.dtype}; it must be one mode, or a boolean array (True is held out)")
    if mask.shape != x.shape:
        raise ValueError(f"holdout has shape {mask.shape} and x has shape {x.shape}; they must be equal")
    observed = ~np.isnan(x)
    selected, training = mask & observed, ~mask & observed
    if not selected.any():
        raise ValueError("holdout is True at no observed entry of x; it must select at least one")
    for mode in range(x.ndim):
        others = tuple(n for n in range(x.ndim) if n != mode)
        if (emptied := np.flatnonzero(selected.any(others) & ~training.any(others))).size:
            raise ValueError(
                f"holdout is True at every observed entry of slice {emptied[0]} of mode {mode}, which no refit can "
                "then predict; it must be False at some of them"
            )
    return np.asarray(selected)


def _has_predictable_fibers(shape: Sequence[int], mode: int) -> bool:
    return sum(size > 1 for n, size in enumerate(shape) if n != mode) > 1


def select_holdout(x: Array, model: CPModel, threads: int | None) -> Holdout:
    """Resolves "auto": the mode with the largest lag-1 autocorrelation of x − model if significant, else "entries"."""
    difference = residual(x, model, threads)
    values = difference.ravel(order="K").view(np.finfo(difference.dtype).dtype)  # real and imaginary parts alternate
    np.divide(values, np.float64(norm(difference, threads=threads) or 1), out=values, casting="same_kind")
    correlations = {}
    for mode, size in enumerate(x.shape):
        if size > 1 and x.size >= _MIN_AUTO_FIBERS * size and _has_predictable_fibers(x.shape, mode):
            lag = difference.strides[mode] // values.itemsize
            correlations[mode] = abs(float(np.einsum("i,i", values[lag:], values[:-lag])))
    threshold = max(_MIN_AUTOCORRELATION, 4 / math.sqrt(x.size))
    significant = [mode for mode, correlation in correlations.items() if correlation > threshold]
    return max(significant, key=correlations.__getitem__) if significant else "entries"


def draw_folds(x: Array, holdout: Holdout, rng: np.random.Generator) -> list[Array]:
    """Disjoint sets of observed entries, each of shape (order, entry count). A small tensor has several."""
    if isinstance(holdout, np.ndarray):
        return [np.array(holdout.nonzero())]
    # An entry is treated as a fiber of length 1. `grid` has one element for each fiber.
    fiber_shape = [size if mode == holdout else 1 for mode, size in enumerate(x.shape)]
    grid = [1 if mode == holdout else size for mode, size in enumerate(x.shape)]
    offsets = np.indices(fiber_shape).reshape(x.ndim, 1, -1)
    fiber_count = math.prod(grid)
    observed_count = x.size - int(np.count_nonzero(np.isnan(x)))
    nonzero_count = max(observed_count - int(np.count_nonzero(x == 0)), 1)
    fold_size = math.ceil(min(fiber_count / _MAX_FOLD_COUNT, fiber_count * _MAX_FOLD_ENTRIES / observed_count))
    tested_count = max(fiber_count * _MIN_TESTED_NONZEROS / nonzero_count, _MIN_TESTED_FIBERS)
    fold_count = min(math.ceil(tested_count / fold_size), _MAX_FOLD_COUNT)
    drawn = rng.choice(fiber_count, min(fiber_count, fold_count * fold_size), replace=False)
    folds = []
    for fibers in np.array_split(drawn, fold_count):
        points = (np.array(np.unravel_index(fibers, grid))[:, :, None] + offsets).reshape(x.ndim, -1)
        folds.append(points[:, ~np.isnan(x[tuple(points)])])
    return folds


def hide_fold(training: Array, x: Array, fold: Array) -> tuple[Array, ...]:
    """Sets `fold` to NaN in `training`, except in slices that would become empty. Returns the index of those set."""
    training[tuple(fold)] = np.nan
    is_hidden = np.all([observed_slices(training, mode)[rows] for mode, rows in enumerate(fold)], axis=0)
    restored = tuple(fold[:, ~is_hidden])
    training[restored] = x[restored]
    return tuple(fold[:, is_hidden])
