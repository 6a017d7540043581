"""The tensor of a fit: all of it, or this process's slab."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, DType, as_dense, as_observed, working_dtype_of
from .._base.labels import Labels, labels_of
from .._native import core
from .group import ALONE, Group

_FEWEST_CONVERTED_IN_BLOCKS = 1 << 22  # a smaller tensor is quicker to convert once


class Source(NamedTuple):
    array: Array
    shape: tuple[int, ...]  # of the whole
    stored: DType  # before masked entries became NaN
    labels: Labels | None = None
    group: Group = ALONE
    partition: core.Partition | None = None
    spare_bytes: int | None = None  # if it has to be the same on several processes

    @classmethod
    def whole(cls, x: ArrayLike) -> Source:
        array = as_observed(x, "x", 2)
        return cls(array, array.shape, x.dtype if isinstance(x, np.ndarray) else array.dtype, labels_of(x))


def is_read_as_stored(entries: int) -> bool:
    return entries >= _FEWEST_CONVERTED_IN_BLOCKS


def readable(x: Array, entries: int, threads: int = 1) -> Array:
    """x, or a slab, as a fit of so many entries reads it: contiguous, and converted unless C++ does that by blocks."""
    if not is_read_as_stored(entries):
        return as_dense(x, working_dtype_of(x.dtype), threads)
    return x if x.flags.forc else as_dense(x, x.dtype, threads)
