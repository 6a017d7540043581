"""Jackknife standard errors of the factors."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array
from .._base.checks import check_mode
from .._base.memory import require_memory
from .._base.warnings import DegeneracyWarning
from .._fit.cp import suggest_remedies
from .._fit.progress import Progress
from .._fit.stopping import LIMITS, has_tolerance
from .._models.cp import CPModel, unit_columns
from .inputs import as_data, as_unit_model, observed_samples, shared_dims
from .matching import match
from .refits import check_options, refit, warn_of_limits

# One sample of many moves the minimum very little, and a fit that stops before it has followed understates the spread.
# For the same reason the fits are in double precision.
_TOL = 1e-11


class Jackknife(NamedTuple):
    """The spread of a model's factors when each sample in turn is left out.

    Attributes
    ----------
    standard_errors : list
        For each mode, the standard error of every entry of its factor, scaled to unit columns. None for the mode of
        the samples.
    influence : ndarray
        For each sample, 1 minus the `factor_match` score between the model and the fit without that sample.
    """

    standard_errors: list[Array | None]
    influence: Array


def jackknife(
    x: ArrayLike,
    model: Any,
    mode: int | str = 0,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    **cp_options: Any,
) -> Jackknife:
    """Standard errors of the factors, from refitting the model without each sample in turn.

    Each of the n fits starts at `model`, and its columns are then matched to the model's in order and sign or phase.
    The standard error of an entry θ is the square root of ``(n - 1) / n * Σ |θᵢ - mean θ|²``.

    Parameters
    ----------
    x : array_like
        The tensor. NaN and masked entries are missing. Samples without any data do not count.
    model : CPModel or (weights, factors)
        A model fitted to it.
    mode : int or str
        The mode of the samples.
    threads, progress
        As for `cp`.
    **cp_options
        As for `cp`. `nonneg`, `l2` and `fixed_modes` default to those of the model, and `tol` to 1e-11.

    Warns
    -----
    DegeneracyWarning, ConvergenceWarning
        Once in all, with a count, if fits were degenerate or a limit ended them.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = polyad.outer([np.ones(20), [3, 4], [1, 2, 2]]) + 0.1 * rng.normal(size=(20, 2, 3))
    >>> polyad.jackknife(x, polyad.cp(x, 1)).standard_errors[1].round(3)
    array([[0.001],
           [0.001]])
    """
    dims, x = shared_dims(x, model), as_data(x)
    unit = as_unit_model(model, "model", x)
    mode = check_mode(mode, x.ndim, dims=dims)
    check_options(cp_options, refused=["init", "starts"])
    if unit.factors[0].dtype.kind == "c" and x.dtype.kind != "c":
        raise TypeError("model is complex and x is real; convert x to a complex dtype to refit a complex model")
    options = {
        name: getattr(model, name) for name in ("nonneg", "l2", "fixed_modes") if hasattr(model, name)
    } | cp_options
    if options.get("tol") is None:
        options["tol"] = _TOL
    samples, others = observed_samples(x, mode, "a jackknife"), [n for n in range(x.ndim) if n != mode]
    reference, count = [unit.factors[n] for n in others], len(samples)

    sums, squares = [0 * factor for factor in reference], [np.zeros(factor.shape) for factor in reference]
    influence, degenerate, cut_short = np.zeros(x.shape[mode]), 0, 0
    bar = Progress(progress, "jackknife")
    try:
        for i, rest in enumerate(_without_each(x, mode, samples)):
            rows = np.delete(samples, i)
            start = CPModel(unit.weights, [f[rows] if n == mode else f for n, f in enumerate(unit.factors)])
            fitted = refit(rest, dims, start, options, threads)
            degenerate += fitted.degenerate
            cut_short += has_tolerance(options) and fitted.stop_reason in LIMITS
            found = [unit_columns(fitted.factors[n]) for n in others]
            score, order = match(reference, found)
            influence[samples[i]] = 1 - score
            for k, factor in enumerate(reference):
                change = _in_phase(found[k][:, order], factor) - factor
                sums[k], squares[k] = sums[k] + change, squares[k] + np.abs(change) ** 2
            bar.show(i + 1, count, "")
    finally:
        bar.close()

    if degenerate:
        remedies = suggest_remedies(fitted.options, x.dtype)
        message = f"{degenerate} of {count} fits were degenerate, so the errors mean little; {remedies}"
        warnings.warn(message, DegeneracyWarning, stacklevel=2)
    else:
        warn_of_limits(cut_short, count)
    errors: list[Array | None] = [
        np.sqrt((count - 1) / count * np.maximum(square - np.abs(total) ** 2 / count, 0))
        for total, square in zip(sums, squares, strict=True)
    ]
    errors.insert(mode, None)
    return Jackknife(errors, influence)


def _without_each(x: Array, mode: int, samples: Array) -> Iterator[Array]:
    """The samples less each in turn, all in one array: from one to the next, only a slice changes."""
    shape = (*x.shape[:mode], len(samples) - 1, *x.shape[mode + 1 :])
    dtype = np.promote_types(x.dtype, np.float64)
    require_memory(x.size * dtype.itemsize, "a {} copy of an array of shape {}", dtype, x.shape)
    rest = np.empty(shape, dtype)
    slots, slices = np.moveaxis(rest, mode, 0), np.moveaxis(x, mode, 0)
    for slot, sample in enumerate(samples[1:]):
        slots[slot] = slices[sample]
    yield rest
    for slot, sample in enumerate(samples[:-1]):
        slots[slot] = slices[sample]
        yield rest


def _in_phase(columns: Array, reference: Array) -> Array:
    """Each column times the sign or phase that brings it nearest to the reference's."""
    overlap = np.sum(columns.conj() * reference, axis=0)
    turned: Array = columns * np.where(overlap == 0, 1, np.sign(overlap))
    return turned
