"""The products that run on the C++ kernels."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._base.alignment import require_along
from .._base.arrays import (
    Array,
    as_dense,
    as_list,
    as_matrix,
    as_numbers,
    as_operand,
    require_finite,
    working_dtype,
    working_dtype_of,
)
from .._base.checks import check_mode, check_modes
from .._base.labels import dims_in
from .._base.memory import require_memory
from .._base.threads import thread_count
from .._native import core


def norm(x: ArrayLike, *, threads: int | None = None) -> float:
    """The Frobenius norm, summed in double precision and without overflow or underflow in the squares.

    Examples
    --------
    >>> polyad.norm([[3, 0], [0, 4]])
    5.0
    """
    x = as_numbers(x, "x")
    dtype = working_dtype_of(x.dtype)
    # Sorting the modes of a small view would take longer than reading it.
    return core.norm(x if x.size < 4096 or x.flags.forc else as_operand(x, dtype)[0], dtype, thread_count(threads))


def khatri_rao(matrices: Iterable[ArrayLike], *, threads: int | None = None) -> Array:
    """The Khatri-Rao (columnwise Kronecker) product. ``khatri_rao([C, B])`` is C ⊙ B.

    Parameters
    ----------
    matrices : sequence of array_like
        Matrices with equally many columns. The row index of the last one varies fastest.
    threads : int, optional
        The most threads to use.

    Examples
    --------
    >>> polyad.khatri_rao([[[1, 2]], [[1, 1], [3, 4]]])
    array([[1., 2.],
           [3., 8.]])
    """
    arrays, rows = as_list(matrices, "matrices"), 1
    for i, matrix in enumerate(arrays):  # one loop, since a small product takes less time than its checks
        array = arrays[i] = as_matrix(matrix, "matrices", i)
        if array.shape[1] != arrays[0].shape[1]:
            raise _column_mismatch(f"matrices[{i}]", array, "matrices[0]", arrays[0])
        rows *= len(array)
    dtype, columns = working_dtype(*arrays), array.shape[1]
    require_memory(rows * columns * dtype.itemsize, "a Khatri-Rao product of shape {}", (rows, columns))
    for i, array in enumerate(arrays):
        arrays[i] = as_dense(array, dtype)
    return core.khatri_rao(arrays, thread_count(threads))


def mode_product(x: ArrayLike, operand: ArrayLike, mode: int | str, *, threads: int | None = None) -> Array:
    """The mode-n product: every mode-n fiber of `x` multiplied by a matrix or a vector.

    Parameters
    ----------
    x : array_like
        The tensor.
    operand : array_like
        A J × Iₙ matrix, which makes that mode's size J, or a vector of length Iₙ, which removes the mode. It is not
        conjugated.
    mode : int or str
        The mode n.
    threads : int, optional
        The most threads to use.

    Examples
    --------
    >>> polyad.mode_product(np.ones((2, 3, 4)), np.ones((5, 3)), 1).shape
    (2, 5, 4)
    >>> polyad.mode_product([[1, 2], [3, 4]], [1, 1], 0)
    array([4., 6.])
    """
    dims, x = dims_in(x), as_numbers(x, "x")
    mode = check_mode(mode, x.ndim, "mode", dims)
    return _multiply(x, [_as_multiplier(operand, "operand", x, mode, dims)], [mode], threads)


def multi_mode_product(
    x: ArrayLike, operands: Iterable[ArrayLike | None] | Mapping[Any, ArrayLike | None], *, threads: int | None = None
) -> Array:
    """The mode products in several modes, taken in the cheapest order.

    Parameters
    ----------
    x : array_like
        The tensor.
    operands : sequence or dict
        For each mode a matrix or a vector, as for `mode_product`, or None to leave the mode alone. A dict gives them
        by the modes' numbers or names, and leaves the other modes alone.
    threads : int, optional
        The most threads to use.

    Examples
    --------
    >>> polyad.multi_mode_product(np.ones((2, 3, 4)), [np.ones(2), None, np.ones((5, 4))]).shape
    (3, 5)
    """
    dims, x = dims_in(x), as_numbers(x, "x")
    if type(operands) is not list and isinstance(operands, Mapping):
        by_mode = dict(zip(check_modes(operands, x.ndim, "a mode in operands", dims), operands.values(), strict=True))
        operands = [by_mode.get(mode) for mode in range(x.ndim)]
    items = _one_for_each_mode(operands, "operands", x)
    modes = [mode for mode, item in enumerate(items) if item is not None]
    checked = [_as_multiplier(items[mode], f"operands[{mode}]", x, mode, dims) for mode in modes]
    return _multiply(x, checked, modes, threads)


def mttkrp(x: ArrayLike, factors: Iterable[ArrayLike | None], mode: int | str, *, threads: int | None = None) -> Array:
    """The mode-n unfolding of `x` times the conjugated Khatri-Rao product of the other factors, forming neither.

    Parameters
    ----------
    x : array_like
        A tensor of order 2 or more.
    factors : sequence of array_like
        An Iₙ × R matrix for each mode. That of `mode` is not read, and may be None.
    mode : int or str
        The mode n.
    threads : int, optional
        The most threads to use.

    Returns
    -------
    ndarray
        Iₙ × R: the right-hand side of the normal equations for factor n.

    Examples
    --------
    >>> polyad.mttkrp(np.ones((2, 3, 4)), [None, np.ones((3, 1)), np.ones((4, 1))], 0)
    array([[12.],
           [12.]])
    """
    dims, x = dims_in(x), as_numbers(x, "x", 2)
    mode, items = check_mode(mode, x.ndim, "mode", dims), _one_for_each_mode(factors, "factors", x)
    others = _other_factors(items, mode)
    shape = x.shape
    for i, factor in enumerate(others):
        other = i + (i >= mode)
        if dims:
            require_along(items[other], 0, f"factors[{other}]", dims, other)
        if len(factor) != shape[other]:
            raise ValueError(
                f"factors[{other}] has shape {factor.shape} and x has shape {shape}; "
                f"for mode {other} it must have {shape[other]} rows"
            )
    dtype = working_dtype(x, *others)
    require_memory(5 * sum(shape) * others[0].shape[1] * dtype.itemsize, "an MTTKRP of rank {}", others[0].shape[1])
    x, order = as_operand(x, dtype)
    if order:
        others, mode = [others[other - (other > mode)] for other in order if other != mode], order.index(mode)
    return core.mttkrp(x, [as_dense(f, dtype) for f in others], mode, thread_count(threads))


def solve_normal_equations(
    rhs: ArrayLike, factors: Iterable[ArrayLike | None], mode: int, *, threads: int | None = None
) -> Array:
    """The least-squares factor for one mode, from its MTTKRP. If it is not unique, the one of least norm.

    Parameters
    ----------
    rhs : array_like
        ``mttkrp(x, factors, mode)``.
    factors : sequence of array_like
        A matrix with R columns for each mode. That of `mode` is not read, and may be None.
    mode : int
        The mode to solve for.
    threads : int, optional
        The most threads to use.

    Examples
    --------
    >>> factors = [None, np.ones((3, 1)), np.ones((4, 1))]
    >>> polyad.solve_normal_equations(polyad.mttkrp(np.full((2, 3, 4), 5), factors, 0), factors, 0).round(9)
    array([[5.],
           [5.]])
    """
    rhs, items = as_matrix(rhs, "rhs"), as_list(factors, "factors")
    if len(items) < 2:
        raise ValueError("factors has 1 item; it must have one for each of at least 2 modes")
    mode = check_mode(mode, len(items))
    others = _other_factors(items, mode)
    rank = others[0].shape[1]
    if rhs.shape[1] != rank:
        raise _column_mismatch("rhs", rhs, f"factors[{int(mode == 0)}]", others[0])
    dtype = working_dtype(rhs, *others)
    require_memory((len(items) + 6) * rank**2 * 2 * dtype.itemsize, "solving normal equations of rank {}", rank)
    others = [as_dense(factor, dtype) for factor in others]
    solution = core.solve_normal_equations(as_dense(rhs, dtype), others, False, thread_count(threads))
    if solution is None:
        require_finite(rhs, "rhs")
        for i, factor in enumerate(others):
            require_finite(factor, f"factors[{i + (i >= mode)}]")
        raise AssertionError("finite equations always have a solution")
    return solution


def _column_mismatch(name: str, matrix: Array, other_name: str, other: Array) -> ValueError:
    return ValueError(
        f"{name} has shape {matrix.shape} and {other_name} has shape {other.shape}; they must have equally many columns"
    )


def _one_for_each_mode(values: Iterable[Any], name: str, x: Array) -> list[Any]:
    items = as_list(values, name)
    if len(items) != x.ndim:
        raise ValueError(f"{name} has {len(items)} items and x has shape {x.shape}; it must have one for each mode")
    return items


def _other_factors(items: Sequence[Any], mode: int) -> list[Array]:
    others: list[Array] = []
    for other, item in enumerate(items):
        if other != mode:
            others.append(as_matrix(item, "factors", other))
            if others[-1].shape[1] != others[0].shape[1]:
                raise _column_mismatch(f"factors[{other}]", others[-1], f"factors[{int(mode == 0)}]", others[0])
    return others


def _as_multiplier(value: ArrayLike, name: str, x: Array, mode: int, dims: Sequence[str]) -> Array:
    if dims:
        require_along(value, -1, name, dims, mode)
    operand = as_numbers(value, name)
    if operand.ndim > 2 or operand.shape[-1] != x.shape[mode]:
        raise ValueError(
            f"{name} has shape {operand.shape} and x has shape {x.shape}; for mode {mode} it must be a matrix "
            f"with {x.shape[mode]} columns or a vector of that length"
        )
    return operand


def _multiply(x: Array, operands: list[Array], modes: list[int], threads: int | None) -> Array:
    dtype = working_dtype(x, *operands)
    shape, matrices, dropped = list(x.shape), [], []
    for mode, operand in zip(modes, operands, strict=True):
        if operand.ndim == 1:
            dropped.append(mode)
        matrices.append(as_dense(operand if operand.ndim == 2 else operand[None], dtype))
        shape[mode] = len(matrices[-1])
    require_memory(math.prod(shape) * dtype.itemsize, "a product of shape {}", tuple(shape))
    x, order = as_operand(x, dtype)
    places = [order.index(mode) for mode in modes] if order else modes
    product = core.mode_products(x, dtype, matrices, places, thread_count(threads))
    if order:
        product = product.transpose(sorted(range(x.ndim), key=order.__getitem__))
    return product.squeeze(tuple(dropped)) if dropped else product
