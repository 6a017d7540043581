"""The leverage and residual of each sample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._algebra.kernels import norm
from .._base.arrays import Array
from .._base.checks import check_mode
from .inputs import as_data, as_unit_model, column_space, residual, shared_dims


class Outliers(NamedTuple):
    """Two numbers for each sample. One that stands out in either deserves a look.

    Attributes
    ----------
    leverage : ndarray
        The diagonal of the projector onto the columns of the samples' factor. Each lies between 0 and 1, and they sum
        to that factor's rank. Near 1, the sample has a component to itself.
    residual : ndarray
        The sample's share of the squared residual, over observed entries. They sum to 1, or are all 0.
    """

    leverage: Array
    residual: Array


def outliers(x: ArrayLike, model: Any, mode: int | str = 0, *, threads: int | None = None) -> Outliers:
    """How much each sample pulls on the model, and how badly the model fits it.

    Parameters
    ----------
    x : array_like
        The tensor. NaN and masked entries are missing.
    model : CPModel or (weights, factors)
        A model of it.
    mode : int or str
        The mode of the samples.
    threads : int, optional
        The most threads to use.

    Examples
    --------
    >>> model = polyad.CPModel([1], [[[1], [1], [2]], [[1], [1]]])
    >>> found = polyad.outliers([[1, 1], [4, -2], [3, 1]], model)
    >>> found.leverage.round(3), found.residual.round(3)
    (array([0.167, 0.167, 0.667]), array([0. , 0.9, 0.1]))
    """
    dims, x = shared_dims(x, model), as_data(x)
    unit = as_unit_model(model, "model", x)
    mode = check_mode(mode, x.ndim, dims=dims)
    basis, _ = column_space(unit.factors[mode] * (unit.weights > 0))
    difference = residual(x, unit, threads)
    if not difference.flags.c_contiguous:
        difference, mode = difference.T, x.ndim - 1 - mode
    size = norm(difference, threads=threads) or 1.0
    # Real and imaginary parts side by side, scaled so that they are safe to square.
    parts = difference.reshape(-1).view(np.finfo(x.dtype).dtype)
    np.divide(parts, np.float64(size), out=parts, casting="same_kind")
    squares = np.square(parts, out=parts).reshape(*difference.shape[: mode + 1], -1)
    shares = squares.sum(axis=(*range(mode), mode + 1), dtype=np.float64)
    return Outliers(np.minimum(np.sum(np.abs(basis) ** 2, axis=1), 1), shares)
