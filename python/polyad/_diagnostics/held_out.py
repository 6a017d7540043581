"""The error on held-out entries, of refits that depend on the other entries only."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._algebra.kernels import norm
from .._base.arrays import Array
from .._base.memory import require_memory
from .._fit.cp import CpProblem
from .._fit.options import Options
from .._models.cp import CPModel
from .folds import Holdout, draw_folds, hide_fold
from .inputs import residual

_TOL, _MAX_ITER = 1e-5, 100  # the rule ignores differences in the held-out error below 1%
_MAX_GROWTH = 3  # of a prediction, relative to the largest magnitude in the training entries
_RIDGE_MULTIPLIERS = (0.01, 0.1, 1)  # of the squared training error, so that an exact fit has no bias
_VARIANCE_FLOOR = 0.1  # added to the mean of a slice, relative to the overall mean


def compute_held_out_errors(
    x: Array, dims: Sequence[str], ranks: Sequence[int], holdout: Holdout, options: Options, threads: int | None
) -> list[float | None]:
    """The relative error at the ascending `ranks`, or None if no nonzero entry is held out. `options` has a seed."""
    options = {**options, "tol": _TOL, "max_iter": min(options.get("max_iter", _MAX_ITER), _MAX_ITER)}
    if options.get("method") == "gauss_newton":  # which does not support missing entries
        options["method"] = "auto"
    require_memory(2 * x.nbytes, "a copy of an array of shape {}", x.shape)
    folds, training = draw_folds(x, holdout, np.random.default_rng(options["seed"])), np.empty_like(x)
    data_norms, error_norms = [], []
    for fold in folds:
        np.copyto(training, x)
        index = hide_fold(training, x, fold)
        if (values := x[index]).size:
            deviations = _equalize_variance(training, index)
            refitter = _Refitter(training, dims, options, threads)
            predictions = (refitter.predict_entries(model, index) for model in refitter.fit_ranks(ranks))
            error_norms.append([norm(values - deviations * predicted) for predicted in predictions])
            data_norms.append(norm(values))
    if not (data_norm := math.hypot(*data_norms)):
        return [None] * len(ranks)
    return [math.hypot(*norms) / data_norm for norms in zip(*error_norms, strict=True)]


def _equalize_variance(training: Array, index: tuple[Array, ...]) -> Array | float:
    """Divides each slice of sparse nonnegative data by the square root of its mean. Returns the divisors at `index`.

    The variance of a count is its mean, so unweighted least squares fits the noise of the largest counts before a weak
    component. Scaling slices preserves the CP rank. Other data are unchanged.
    """
    if training.dtype.kind == "c" or np.nanmin(training) < 0:
        return 1.0
    if not 0 < np.count_nonzero(training > 0) < np.count_nonzero(training == 0):
        return 1.0
    observed, scales = ~np.isnan(training), []
    for mode in range(training.ndim):
        others = tuple(n for n in range(training.ndim) if n != mode)
        sums = training.sum(others, np.float64, keepdims=True, where=observed)
        counts = observed.sum(others, keepdims=True)
        scales.append(np.sqrt(sums / sums.sum() * counts.sum() / np.maximum(counts, 1) + _VARIANCE_FLOOR))
    for scale in scales:
        training /= scale
    return math.prod(scale.ravel()[rows] for scale, rows in zip(scales, index, strict=True))


class _Refitter:
    """Fits to one training tensor, without warnings."""

    def __init__(self, training: Array, dims: Sequence[str], options: Options, threads: int | None) -> None:
        self._training, self._dims, self._options, self._threads = training, dims, options, threads
        parts = training.ravel(order="K").view(np.finfo(training.dtype).dtype)
        self._prediction_bound = _MAX_GROWTH * float(max(np.nanmax(parts), -np.nanmin(parts)))

    def fit_ranks(self, ranks: Sequence[int]) -> list[CPModel]:
        """For each of the ascending `ranks`, the best of a new start and starts from the fits at both adjacent ranks.

        A refit in a local minimum would favor the next rank, and a full search in every fold takes too long.
        """
        models = [self._fit(self._training, ranks[0], starts=self._options.get("starts", 2))]
        for rank in ranks[1:]:
            lower = models[-1]
            added = self._fit(residual(self._training, lower, self._threads), rank - lower.rank, max_iter=20)
            factors = [np.hstack(pair) for pair in zip(lower.factors, added.factors, strict=True)]
            new = self._fit(self._training, rank, starts=self._options.get("starts", 1))
            models.append(self._select_better(new, np.concatenate([lower.weights, added.weights]), factors))
        for i in reversed(range(len(ranks) - 1)):
            higher, rank = models[i + 1], ranks[i]
            models[i] = self._select_better(models[i], higher.weights[:rank], [f[:, :rank] for f in higher.factors])
        return models

    def predict_entries(self, model: CPModel, index: tuple[Array, ...]) -> Array:
        """The entries of `model` at `index`. While they diverge, the fit is repeated with a larger ridge."""
        predicted: Array = model.to_tensor(index, threads=self._threads)
        for multiplier in _RIDGE_MULTIPLIERS:
            if np.abs(predicted).max() <= self._prediction_bound:
                break
            l2 = self._options.get("l2", 0) + multiplier * (model.error or 0) ** 2
            predicted = self._fit(self._training, model.rank, l2=l2).to_tensor(index, threads=self._threads)
        return predicted

    def _select_better(self, model: CPModel, weights: Array, factors: list[Array]) -> CPModel:
        """`model`, or the fit that starts at (`weights`, `factors`) if its training error is lower."""
        candidate = self._fit(self._training, model.rank, init=(weights, factors))
        return min(model, candidate, key=lambda fitted: fitted.error or 0)

    def _fit(self, x: Array, rank: int, **overrides: Any) -> CPModel:
        problem = CpProblem(x.shape, x.dtype, rank, self._dims, **{**self._options, "starts": 1, **overrides})
        return problem.solve(x, self._threads, progress=False)
