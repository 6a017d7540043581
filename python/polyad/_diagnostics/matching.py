"""Pairing the components of two CP models."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._base.alignment import require_same_order
from .._base.arrays import Array, as_dense, require_finite, working_dtype
from .._base.checks import check_modes
from .._base.labels import dims_of
from .._models.cp import as_cp_pair, normalized
from .._models.model import labels_of_model
from .._native import core

_FEW_COMPONENTS = 6  # for which every pairing is tried


def factor_match(a: Any, b: Any, *, skip_modes: int | str | Iterable[int | str] = ()) -> tuple[float, Array]:
    """How alike the components of two CP models are, whatever their order, signs and weights.

    Parameters
    ----------
    a, b : CPModel or (weights, factors)
        Models of one shape. Their ranks may differ.
    skip_modes : int, str or a sequence of them
        Modes to leave out, such as that of the samples. Their sizes may differ.

    Returns
    -------
    score : float
        From 0 to 1: the mean, over the best pairing of components, of the product of the modes' absolute cosines.
    permutation : ndarray
        Component r of `a` goes with component ``permutation[r]`` of `b`, or with none if that is -1.

    Examples
    --------
    >>> a = (None, [np.eye(2), np.eye(2), np.eye(2)])
    >>> b = ([5, 7], [-factor[:, ::-1] for factor in a[1]])
    >>> polyad.factor_match(a, b)
    (1.0, array([1, 0]))
    """
    first, second = _factors(a, "a"), _factors(b, "b")
    shape, other_shape, order = tuple(map(len, first)), tuple(map(len, second)), len(first)
    dims, other_dims = dims_of(labels_of_model(a)), dims_of(labels_of_model(b))
    require_same_order(dims, "a", other_dims, "b")
    skipped = check_modes(skip_modes, order, "skip_modes", dims or other_dims)
    modes = [mode for mode in range(order) if mode not in skipped]
    if not modes:
        raise ValueError(f"skip_modes is {skip_modes!r}; it must leave at least one mode to compare")
    if len(second) != order or any(shape[mode] != other_shape[mode] for mode in modes):
        raise ValueError(f"a has shape {shape} and b has shape {other_shape}; only skip_modes may differ")
    for mode in skipped:
        require_finite(first[mode], "a")
        require_finite(second[mode], "b")
    return match([first[mode] for mode in modes], [second[mode] for mode in modes])


def _factors(model: Any, name: str) -> list[Array]:
    weights, factors = as_cp_pair(model, name)
    require_finite(weights, name)
    return factors


def _cosines(a: Array, b: Array) -> Array:
    dtype = working_dtype(a, b)
    cosines = core.column_cosines(as_dense(a, dtype), as_dense(b, dtype))
    return normalized(a, "a")[0].conj().T @ normalized(b, "b")[0] if cosines is None else cosines


@functools.cache
def _pairings(rows: int, columns: int) -> Array:
    return np.array(list(itertools.permutations(range(columns), rows)))


def match(first: Sequence[Array], second: Sequence[Array]) -> tuple[float, Array]:
    """`factor_match` for the factors to compare."""
    congruence = np.abs(math.prod(_cosines(a, b) for a, b in zip(first, second, strict=True)))
    rows, columns = np.arange(len(congruence)), congruence.argmax(axis=1)
    # Importing SciPy takes longer than most fits. Distinct favourites are the best pairing already.
    contested = len(set(columns.tolist())) < len(rows)
    if contested and len(rows) <= congruence.shape[1] <= _FEW_COMPONENTS:
        pairings = _pairings(*congruence.shape)
        columns = pairings[congruence[rows, pairings].sum(axis=1).argmax()]
    elif contested:
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(congruence, maximize=True)
    permutation = np.full(len(congruence), -1)
    permutation[rows] = columns
    return min(float(congruence[rows, columns].mean()), 1.0), permutation
