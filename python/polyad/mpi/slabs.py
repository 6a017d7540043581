"""The slabs of one tensor: reading them, and checking that they fit together."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.alignment import coordinates_differ
from .._base.arrays import Array, DType, is_nearer_fortran, working_dtype_of
from .._base.atomic import FilePath
from .._base.checks import check_mode
from .._base.labels import Labels, dims_of, labels_of
from .._base.memory import spare_bytes
from .._files.tensors import open_tensor
from .._fit.source import Source
from .._native import ISA, core
from .group import Ranks, ranks_of


def load_slab(path: FilePath, *, comm: Any = None, mode: int = 0, variable: str | None = None) -> Array:
    """This rank's part of the tensor in a file. The ranks get consecutive, nearly equal ranges of `mode`.

    Only that part of an ``.npy``, HDF5 or MATLAB v7.3 file is read. From an ``.npy`` file it is memory-mapped if
    `mode` is the one that is stored outermost. `variable` is as for `polyad.load_tensor`.
    """
    with ranks_of(comm) as ranks, open_tensor(path, variable) as tensor:
        return read_slab(tensor, check_mode(mode, len(tensor.shape)), ranks)


def read_slab(tensor: Any, mode: int, ranks: Ranks) -> Array:
    each, extra = divmod(tensor.shape[mode], ranks.size)
    first, end = (each * rank + min(rank, extra) for rank in (ranks.rank, ranks.rank + 1))
    slab: Array = tensor[(slice(None),) * mode + (slice(first, end),)]
    return slab if slab.flags.forc else slab.copy("K")


class _Slab(NamedTuple):
    """What a rank tells the others."""

    shape: tuple[int, ...]
    stored: DType
    fortran: bool | None  # None if it is too thin to show
    labels: Labels | None
    spare_bytes: int


def source_of(local: ArrayLike, mode: int | str, ranks: Ranks) -> Source:
    labels, shape = labels_of(local), tuple(local.shape if hasattr(local, "shape") else np.shape(local))
    if len(shape) < 2:
        raise ValueError(f"local has shape {shape}; it must have at least 2 modes")
    mode = check_mode(mode, len(shape), dims=dims_of(labels))
    array, _, stored, *_ = Source.whole(local) if shape[mode] else Source(np.empty(shape), shape, np.dtype(float))
    flags = array.flags
    fortran = None if flags.c_contiguous and flags.f_contiguous else is_nearer_fortran(array)
    # Another instruction set rounds differently, and the ranks would come to different decisions.
    ranks.require_same({"mode": mode, "the shape of a slice": shape[:mode] + shape[mode + 1 :], "POLYAD_ISA": ISA})
    slabs = ranks.gather(_Slab(shape, stored, fortran, labels, spare_bytes()))

    filled = [slab for slab in slabs if slab.shape[mode]]
    if not filled:
        raise ValueError(f"every slab is empty in mode {mode}; at least one must hold data")
    if len(dtypes := {working_dtype_of(slab.stored).name for slab in filled}) > 1:
        raise TypeError(f"the slabs are computed in {' and '.join(sorted(dtypes))}; they must have one dtype")
    fortran = next((slab.fortran for slab in filled if slab.fortran is not None), False)
    if not (flags.f_contiguous if fortran else flags.c_contiguous):
        array = array.copy("F" if fortran else "C")
    bounds = [0, *itertools.accumulate(slab.shape[mode] for slab in slabs)]
    return Source(
        array,
        (*shape[:mode], bounds[-1], *shape[mode + 1 :]),
        filled[0].stored,
        _joined([slab.labels for slab in filled], mode),
        ranks,
        core.Partition(mode, bounds, ranks.rank, fortran, ranks) if ranks.size > 1 else None,
        min(slab.spare_bytes for slab in slabs),
    )


def _joined(parts: list[Labels | None], mode: int) -> Labels | None:
    if len({dims_of(part) for part in parts}) > 1:
        raise ValueError(f"the slabs have the dimensions {[dims_of(part) for part in parts]}; they must be the same")
    if parts[0] is None:
        return None
    present = [part for part in parts if part]
    for axis, dim in enumerate(parts[0].dims):
        if axis != mode and any(coordinates_differ(part.coords[axis], parts[0].coords[axis]) for part in present):
            raise ValueError(f"the slabs have different coordinates along {dim!r}, which is not the mode that is cut")

    def along_mode(pieces: list[Array | None]) -> Array | None:
        return None if any(piece is None for piece in pieces) else np.concatenate(pieces)  # type: ignore[arg-type]

    coords, auxiliary = list(parts[0].coords), []
    coords[mode] = along_mode([part.coords[mode] for part in present])
    for other in parts[0].auxiliary:
        pieces = [next((same.values for same in part.auxiliary if same.name == other.name), None) for part in present]
        if (values := along_mode(pieces) if other.mode == mode else other.values) is not None:
            auxiliary.append(other._replace(values=values))
    return parts[0]._replace(coords=tuple(coords), auxiliary=tuple(auxiliary))
