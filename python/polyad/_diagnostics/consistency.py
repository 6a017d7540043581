"""Core consistency: whether the components would interact if they were allowed to."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._algebra.kernels import multi_mode_product, norm
from .._base.alignment import aligned
from .._base.arrays import Array, as_observed, working_dtype
from .._models.cp import CPModel
from .._models.model import labels_of_model
from .inputs import as_data, as_unit_model, column_space, residual

_CG_ITERATIONS, _CG_TOL = 100, 1e-5


def core_consistency(x: ArrayLike, model: Any, *, threads: int | None = None) -> float:
    """How near the least-squares Tucker core for the model's factors is to the superdiagonal, in percent.

    It is ``100 * (1 - ‖G − T‖² / rank)``, where G is that core and T has ones on its superdiagonal. The factors are
    first scaled to unit columns, with the weights in mode 0, so every way of writing a model gives the same value.
    G fits the observed entries. Where several cores do so equally well, it is the one nearest to T.

    Parameters
    ----------
    x : array_like
        The tensor. NaN and masked entries are missing.
    model : CPModel or (weights, factors)
        A model of it.
    threads : int, optional
        The most threads to use.

    Returns
    -------
    float
        Near 100 if a CP model suits the data. It falls, often far below 0, when there are too many components.

    Examples
    --------
    >>> x = np.zeros((2, 2, 2))
    >>> x[0, 0, 0], x[1, 1, 1], x[0, 1, 0] = 1, 1, 0.5
    >>> polyad.core_consistency(x, (None, [np.eye(2)] * 3))
    87.5
    """
    x = as_observed(aligned(x, "x", labels_of_model(model)), "x", 2)
    return consistency(x, as_unit_model(model, "model", x), threads)


def consistency(x: Array, model: CPModel, threads: int | None) -> float:
    """`core_consistency` for a model with unit columns. Complete data of any layout is read once, in place."""
    alive = model.weights > 0  # an empty component has 0 in G where T has 1
    if not alive.any():
        as_data(x)  # which refuses infinity
        return 0.0
    largest = float(model.weights.max())
    factors = [factor[:, alive] for factor in model.factors]
    factors[0] = factors[0] * (model.weights[alive] / largest)
    bases, values = zip(*map(column_space, factors), strict=True)

    # G − T is the core that fits the residual. With factors U S Vᴴ, it has the norm of (its core in the bases U) / S.
    core, size = _residual_core(x, model, bases, threads)
    distance = norm(core / functools.reduce(np.multiply.outer, values)) * (size / largest)
    return float(100 * (int(alive.sum()) - distance * distance) / model.rank)


def _residual_core(x: Array, model: CPModel, bases: Sequence[Array], threads: int | None) -> tuple[Array, float]:
    """The least-squares core of x − model in these orthonormal bases, as a multiple of a size, and that size."""
    dtype = np.result_type(working_dtype(x), np.complex64 if bases[0].dtype.kind == "c" else np.float32)
    narrow = [basis.astype(dtype) for basis in bases]
    core = _project(x, narrow, threads)
    size = norm(core)  # which is NaN if x has gaps
    if 0 < size < math.inf:
        inside = [basis.conj().T @ factor for basis, factor in zip(bases, model.factors, strict=True)]
        return core / size - CPModel(model.weights / size, inside).to_tensor(threads=threads), size
    x = as_data(x)
    has_gaps, core = math.isnan(size), _project(residual(x, model, threads), narrow, threads)
    if (size := norm(core)) > 0:
        core = (core / size).astype(np.promote_types(dtype, np.float64))
        if has_gaps:
            core = _fit_observed(core, narrow, np.isnan(x), threads)
    return core, size


def _project(tensor: Array, bases: Sequence[Array], threads: int | None) -> Array:
    return multi_mode_product(tensor, [basis.conj().T for basis in bases], threads=threads)


def _fit_observed(rhs: Array, bases: Sequence[Array], gaps: Array, threads: int | None) -> Array:
    """Solves Uᴴ W U core = rhs by conjugate gradients, for `rhs` of unit norm. W zeroes the gaps."""

    def apply(core: Array) -> Array:
        tensor = multi_mode_product(core.astype(bases[0].dtype), bases, threads=threads)
        np.copyto(tensor, 0, where=gaps)
        return _project(tensor, bases, threads)

    core, remainder, direction, squared = np.zeros_like(rhs), rhs, rhs, 1.0
    for _ in range(_CG_ITERATIONS):
        image = apply(direction)
        if (curvature := np.vdot(direction, image).real) <= 0:
            break
        core, remainder = core + squared / curvature * direction, remainder - squared / curvature * image
        before, squared = squared, np.vdot(remainder, remainder).real
        if squared <= _CG_TOL**2:
            break
        direction = remainder + squared / before * direction
    return core
