"""The known maximum and typical ranks of real tensors, by shape."""

from collections.abc import Sequence

from .._base.arrays import as_list
from .._base.checks import check_count, check_flag

_SYMMETRIC_3_BY_3 = {3: (4,), 4: (4, 5), 5: (5, 6)}  # by the number of slices


def max_rank(shape: Sequence[int]) -> int | None:
    """The largest rank that a real tensor of this shape can have.

    Parameters
    ----------
    shape : sequence of int
        The sizes, in any order. Sizes of 1 are ignored.

    Returns
    -------
    int or None
        The rank for a matrix, for I × J × 2 and for 3 × 3 × 3; None for any other shape.

    Examples
    --------
    >>> polyad.max_rank((2, 2, 2))
    3
    >>> polyad.max_rank((4, 4, 4)) is None
    True
    """
    match _essential(_check_shape(shape)):
        case [] | [_]:
            return 1
        case [_, j]:
            return j
        case [i, j, 2]:
            return j + min(j, i // 2)
        case [3, 3, 3]:
            return 5
    return None


def typical_ranks(shape: Sequence[int], symmetric_slices: bool = False) -> tuple[int, ...] | None:
    """The ranks that a random real tensor of this shape has with positive probability.

    Parameters
    ----------
    shape : sequence of int
        The sizes, in any order. Sizes of 1 are ignored.
    symmetric_slices : bool
        Whether the tensor is a stack of symmetric matrices. Two of the sizes must then be equal.

    Returns
    -------
    tuple of int or None
        The ranks in ascending order, or None for a shape that the tables do not cover.

    Examples
    --------
    >>> polyad.typical_ranks((8, 4, 3))
    (8, 9)
    >>> polyad.typical_ranks((3, 3, 3), symmetric_slices=True)
    (4,)
    """
    sizes = _check_shape(shape)
    if check_flag(symmetric_slices, "symmetric_slices"):
        return _typical_symmetric(sizes)
    match _essential(sizes):
        case [] | [_]:
            return (1,)
        case [_, j]:
            return (j,)
        case [i, j, 2] if i == j:
            return (i, i + 1)
        case [5, 3, 3]:
            return (5, 6)
        case [i, j, k] if i > j * k - j:
            return (min(i, j * k),)
        case [i, j, k] if i == j * k - j:
            return (i, i + 1) if k <= _hurwitz_radon(j) else (i,)
    return None


def _typical_symmetric(sizes: tuple[int, ...]) -> tuple[int, ...] | None:
    match essential := _essential(sizes):
        case [] | [_] if sizes.count(1) >= 2:  # 1 × 1 slices
            return (1,)
        case [i, j] if i == j:
            return (i,)
        case [first, i, last] if i in (first, last):
            k = last if i == first else first
            if k == 2:
                return (i, i + 1)
            if k >= i * (i + 1) // 2:
                return (i * (i + 1) // 2,)
            return _SYMMETRIC_3_BY_3[k] if i == 3 else None
    if len(set(essential)) == len(essential):
        raise ValueError(f"shape is {sizes}; with symmetric_slices it must be I × I × K, in any order")
    return None


def _hurwitz_radon(n: int) -> int:
    """ρ(odd · 2^(b + 4c)) = 2^b + 8c, for 0 ≤ b < 4."""
    c, b = divmod((n & -n).bit_length() - 1, 4)
    return (1 << b) + 8 * c


def _check_shape(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(check_count(size, f"shape[{n}]") for n, size in enumerate(as_list(shape, "shape")))


def _essential(sizes: tuple[int, ...]) -> list[int]:
    """The sizes above 1, descending: rank depends on nothing else in a shape."""
    return sorted((size for size in sizes if size > 1), reverse=True)
