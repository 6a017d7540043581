"""Rearrange a tensor as a matrix or a vector, and back."""

import functools
import itertools
import math
from collections.abc import Sequence

from numpy.typing import ArrayLike

from .._base.arrays import Array, as_list, as_matrix, as_numbers, working_dtype
from .._base.checks import check_choice, check_count, check_mode, check_modes
from .._base.labels import dims_in
from .._base.memory import require_memory

_CONVENTIONS = ("kolda", "cyclic", "c")


def unfold(x: ArrayLike, mode: int | str | Sequence[int | str], convention: str = "kolda") -> Array:
    """The mode-n unfolding: the matrix whose columns are the mode-n fibers.

    Parameters
    ----------
    x : array_like
        The tensor.
    mode : int, str or a sequence of them
        The mode, or modes, that index the rows. Of several, the first varies fastest (the last for ``"c"``).
    convention : {"kolda", "cyclic", "c"}
        The order of the other modes along a row, fastest first: ascending, ascending from the last row mode named
        and wrapping round, or descending.

    Returns
    -------
    ndarray
        A view of `x` if its strides and dtype allow one, and otherwise one copy.

    Examples
    --------
    >>> x = np.arange(8.0).reshape(2, 2, 2)
    >>> polyad.unfold(x, 0)
    array([[0., 2., 1., 3.],
           [4., 6., 5., 7.]])
    >>> polyad.unfold(x, (0, 1), "c").shape
    (4, 2)
    """
    dims, x = () if type(mode) is int else dims_in(x), as_numbers(x, "x")
    rows, columns = _split_modes(x.ndim, mode, convention, dims)
    shape, strides = x.shape, x.strides
    height = 1
    for n in rows:
        height *= shape[n]
    # If a copy is needed, lay it out so that its innermost loop takes the shorter stride through x.
    if rows and columns and abs(strides[rows[-1]]) < abs(strides[columns[-1]]):
        return _merge(x.transpose(columns + rows), len(columns), (-1, height)).T
    return _merge(x.transpose(rows + columns), len(rows), (height, -1))


def fold(matrix: ArrayLike, mode: int | Sequence[int], shape: Sequence[int], convention: str = "kolda") -> Array:
    """The tensor that has the given unfolding: the inverse of `unfold`.

    Parameters
    ----------
    matrix : array_like
        The unfolding.
    mode : int or sequence of int
        The mode, or modes, that index its rows.
    shape : sequence of int
        The shape of the tensor.
    convention : {"kolda", "cyclic", "c"}
        As for `unfold`.

    Returns
    -------
    ndarray
        A view of `matrix`, unless its dtype has to change.

    Examples
    --------
    >>> polyad.fold([[0, 2, 1, 3], [4, 6, 5, 7]], 0, (2, 2, 2))[1]
    array([[4., 5.],
           [6., 7.]])
    """
    matrix = as_matrix(matrix, "matrix")
    sizes = [check_count(size, "a size in shape") for size in as_list(shape, "shape")]
    rows, columns = _split_modes(len(sizes), mode, convention)
    row_sizes, column_sizes = [sizes[n] for n in rows], [sizes[n] for n in columns]
    expected = (math.prod(row_sizes), math.prod(column_sizes))
    if matrix.shape != expected:
        raise ValueError(
            f"matrix has shape {matrix.shape}; the unfolding of shape {tuple(sizes)} along mode {mode} "
            f"has shape {expected}"
        )
    dtype = working_dtype(matrix)
    if matrix.dtype != dtype:
        require_memory(matrix.size * dtype.itemsize, "a {} tensor of shape {}", dtype, tuple(sizes))
        matrix = matrix.astype(dtype)
    # Splitting an axis never copies, whatever the strides.
    return matrix.reshape(row_sizes + column_sizes).transpose(_inverse(rows + columns))


def vectorize(x: ArrayLike) -> Array:
    """The entries of a tensor as one vector, with mode 0 varying fastest.

    Parameters
    ----------
    x : array_like
        The tensor.

    Returns
    -------
    ndarray
        The columns of ``unfold(x, 0)``, stacked. It is a view if `x` is a floating array in Fortran order.

    Examples
    --------
    >>> polyad.vectorize([[1, 2], [3, 4]])
    array([1., 3., 2., 4.])
    """
    return _merge(as_numbers(x, "x").T, 0, (-1,))


def _split_modes(
    order: int, mode: int | str | Sequence[int | str], convention: str, dims: Sequence[str] = ()
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The modes that make up the row index and those that make up the column index, each slowest first."""
    rows = (check_mode(mode, order),) if type(mode) is int else check_modes(mode, order, "mode", dims)
    return _arrange(order, rows, check_choice(convention, "convention", _CONVENTIONS))


@functools.lru_cache(maxsize=256)
def _arrange(order: int, rows: tuple[int, ...], convention: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    first = rows[-1] if rows and convention == "cyclic" else 0
    columns = tuple(n for n in (*range(first, order), *range(first)) if n not in rows)
    return (rows, columns) if convention == "c" else (rows[::-1], columns[::-1])


@functools.lru_cache(maxsize=256)
def _inverse(permutation: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(permutation.index, range(len(permutation))))


def _merge(x: Array, split: int, shape: tuple[int, ...]) -> Array:
    """`x` in its working dtype, with the axes before `split` merged into one and the rest into another."""
    dtype = working_dtype(x)
    converts = x.dtype != dtype
    try:
        require_memory(x.size * dtype.itemsize, "a rearranged {} copy of {:,} entries", dtype, x.size)
    except MemoryError:
        # A mapped file may be larger than memory, and a view of it costs nothing.
        if converts or not (_evenly_spaced(x, slice(split)) and _evenly_spaced(x, slice(split, None))):
            raise
    return (x.astype(dtype, order="C") if converts else x).reshape(shape)


def _evenly_spaced(x: Array, axes: slice) -> bool:
    """Whether one stride steps through these axes in C order."""
    steps = [(size, stride) for size, stride in zip(x.shape[axes], x.strides[axes], strict=True) if size > 1]
    return all(slow == size * fast for (_, slow), (size, fast) in itertools.pairwise(steps))
