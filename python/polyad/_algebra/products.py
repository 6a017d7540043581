"""The inner, outer, Hadamard and Kronecker products."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.alignment import require_same_order
from .._base.arrays import Array, DType, as_list, as_matrices, as_numbers, is_nearer_fortran, working_dtype
from .._base.labels import dims_in
from .._base.memory import require_memory

_RUN = 1 << 10  # the most terms ever added in single precision
_TILE = 1 << 15  # entries of an operand rearranged at a time: two such tiles stay in cache


def inner(x: ArrayLike, y: ArrayLike) -> np.inexact[Any]:
    """The inner product: the sum of ``conj(x) * y`` over all entries.

    Neither operand is copied, whatever its layout. In single precision, partial sums are added in double precision,
    so the error does not grow with the size.

    Parameters
    ----------
    x, y : array_like
        Tensors of one shape.

    Returns
    -------
    scalar
        A NumPy scalar of the operands' common dtype.

    Examples
    --------
    >>> float(polyad.inner([[1, 2], [3, 4]], [[1, 0], [0, 1]]))
    5.0
    """
    if dims := dims_in(x):
        require_same_order(dims, "x", dims_in(y), "y")
    x, y = as_numbers(x, "x"), as_numbers(y, "y")
    if x.shape != y.shape:
        raise ValueError(f"x has shape {x.shape} and y has shape {y.shape}; they must have the same shape")
    dtype = working_dtype(x, y)
    if is_nearer_fortran(x):
        x, y = x.T, y.T
    x_flags, y_flags = x.flags, y.flags
    total: Any
    if not (x_flags.c_contiguous and y_flags.c_contiguous):
        total = _dot_by_tiles(x, y, dtype)
    elif not (x.dtype == dtype == y.dtype and x_flags.aligned and y_flags.aligned):
        total = _dot_by_tiles(x.ravel(), y.ravel(), dtype)
    elif dtype.char in "fF" and x.size > _RUN:
        total = _dot_by_runs(x.ravel(), y.ravel())
    else:
        total = np.vdot(x, y)
    scalar: np.inexact[Any] = dtype.type(total)
    return scalar


def _dot_by_runs(x: Array, y: Array) -> complex:
    """xᴴy for contiguous vectors: BLAS sums each short run, and the runs are added in double precision."""
    cut = x.size - x.size % _RUN
    total: complex = np.vdot(x[cut:], y[cut:]).item()
    if cut:
        runs = np.vecdot(x[:cut].reshape(-1, _RUN), y[:cut].reshape(-1, _RUN))
        total += runs.sum(dtype=np.promote_types(x.dtype, np.float64)).item()
    return total


def _dot_by_tiles(x: Array, y: Array, dtype: DType) -> complex:
    """⟨x, y⟩ for any layouts and dtypes. Halving the longest mode gives tiles that read well in every order."""
    if x.size <= _TILE:
        return _dot_by_runs(np.ascontiguousarray(x, dtype).ravel(), np.ascontiguousarray(y, dtype).ravel())
    longest = max(x.shape)
    before = (slice(None),) * x.shape.index(longest)
    head, tail = (*before, slice(longest // 2)), (*before, slice(longest // 2, None))
    return _dot_by_tiles(x[head], y[head], dtype) + _dot_by_tiles(x[tail], y[tail], dtype)


def outer(vectors: Iterable[ArrayLike]) -> Array:
    """The outer product a ∘ b ∘ …: the rank-1 tensor with entries ``a[i] * b[j] * …``.

    Parameters
    ----------
    vectors : sequence of array_like
        One vector for each mode. None is conjugated.

    Returns
    -------
    ndarray
        A new tensor whose sizes are the vectors' lengths.

    Examples
    --------
    >>> polyad.outer([[1, 2], [1, 2, 3]])
    array([[1., 2., 3.],
           [2., 4., 6.]])
    """
    arrays = [as_numbers(vector, f"vectors[{n}]", 0) for n, vector in enumerate(as_list(vectors, "vectors"))]
    for n, array in enumerate(arrays):
        if array.ndim != 1:
            raise ValueError(f"vectors[{n}] has shape {array.shape}; it must be a vector")
    dtype = working_dtype(*arrays)
    shape = tuple(map(len, arrays))
    require_memory(math.prod(shape) * dtype.itemsize, "an outer product of shape {}", shape)
    # From the right, so that the innermost loop runs over the whole product so far.
    product = arrays.pop().astype(dtype, copy=len(shape) == 1)
    for vector in reversed(arrays):
        product = np.multiply(vector[:, None], product, dtype=dtype, order="C").ravel()
    return product.reshape(shape)


def hadamard(matrices: Iterable[ArrayLike]) -> Array:
    """The Hadamard (entrywise) product A * B * ….

    Parameters
    ----------
    matrices : sequence of array_like
        Matrices, or arrays of any other order, all of one shape. They are not broadcast.

    Returns
    -------
    ndarray
        A new array of that shape.

    Examples
    --------
    >>> polyad.hadamard([[[1, 2], [3, 4]], [[2, 0], [1, 2]]])
    array([[2., 0.],
           [3., 8.]])
    """
    if isinstance(matrices, np.ndarray) and matrices.ndim == 2:  # its rows would pass for the operands
        raise ValueError(f"matrices is one array of shape {matrices.shape}; it must be a sequence, such as [a, b]")
    arrays, named = [], None
    for n, matrix in enumerate(as_list(matrices, "matrices")):
        arrays.append(as_numbers(matrix, f"matrices[{n}]"))
        if matrix is not arrays[n] and (dims := dims_in(matrix)):
            named = named or (dims, f"matrices[{n}]")
            require_same_order(*named, dims, f"matrices[{n}]")
    first = arrays[0]
    for n, array in enumerate(arrays):
        if array.shape != first.shape:
            raise ValueError(
                f"matrices[{n}] has shape {array.shape} and matrices[0] has shape {first.shape}; "
                "they must have the same shape"
            )
    dtype = working_dtype(*arrays)
    require_memory(first.size * dtype.itemsize, "a Hadamard product of shape {}", first.shape)
    if len(arrays) == 1:
        return first.astype(dtype)
    product: Array = np.multiply(first, arrays[1], dtype=dtype)
    for array in arrays[2:]:
        np.multiply(product, array, out=product, dtype=dtype)
    return product


def kronecker(matrices: Iterable[ArrayLike]) -> Array:
    """The Kronecker product A ⊗ B ⊗ …. Block (i, j) of A ⊗ B is ``A[i, j] * B``.

    Parameters
    ----------
    matrices : sequence of array_like
        Matrices of any shapes, from left to right.

    Returns
    -------
    ndarray
        A new matrix: IK × JL for an I × J and a K × L operand.

    Examples
    --------
    >>> polyad.kronecker([[[1, 2]], np.eye(2)])
    array([[1., 0., 2., 0.],
           [0., 1., 0., 2.]])
    """
    arrays = as_matrices(matrices, "matrices")
    dtype = working_dtype(*arrays)
    rows = columns = 1
    for matrix in arrays:
        rows *= matrix.shape[0]
        columns *= matrix.shape[1]
    require_memory(rows * columns * dtype.itemsize, "a Kronecker product of shape {}", (rows, columns))
    # From the right, for long innermost loops. Entry (i, k, j, l) in C order is the result's own layout, so each
    # step writes its product once and the reshape is free.
    product = arrays.pop()
    if not arrays:
        return product.astype(dtype)
    for matrix in reversed(arrays):
        blocks = np.multiply(matrix[:, None, :, None], product[:, None, :], dtype=dtype, order="C")
        product = blocks.reshape(len(matrix) * len(product), -1)
    return product
