"""The fitting calls, for the ranks of a communicator. Each runs the code of the call that it is named after."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from .._batch import calls as batch
from .._fit import cp as single_cp
from .._fit import tucker as single_tucker
from .._fit.options import passed_on
from .._models.batch import CPBatch, TuckerBatch
from .._models.cp import CPModel
from .._models.tucker import TuckerModel
from .group import ranks_of
from .slabs import source_of


def cp(local: ArrayLike, rank: int, *, comm: Any = None, mode: int | str = 0, **options: Any) -> CPModel:
    """`polyad.cp` of a tensor that is cut into slabs. Every rank calls this, and gets the whole model.

    Bad input or an exception on one rank raises on all.

    Parameters
    ----------
    local : array_like
        This rank's slab. In order of rank, the slabs make up the tensor along `mode`. They may be uneven, or empty.
    rank : int
        The number of components.
    comm : mpi4py.MPI.Intracomm, optional
        The ranks that hold the tensor. The default is ``COMM_WORLD``.
    mode : int or str
        The mode that is cut.
    **options
        Those of `polyad.cp`, the same on every rank. `threads` and `callback` may differ, and any callback can stop
        the fit. Rank 0 draws the bar and keeps the checkpoint.
    """
    with ranks_of(comm) as ranks:
        return single_cp.fit_cp(source_of(local, mode, ranks), rank, passed_on(options, single_cp.cp))


def tucker(
    local: ArrayLike, ranks: single_tucker.Ranks = None, *, comm: Any = None, mode: int | str = 0, **options: Any
) -> TuckerModel:
    """`polyad.tucker` of a tensor that is cut into slabs, as for `polyad.mpi.cp`."""
    with ranks_of(comm) as group:
        return single_tucker.fit_tucker(source_of(local, mode, group), ranks, passed_on(options, single_tucker.tucker))


def hosvd(
    local: ArrayLike, ranks: single_tucker.Ranks = None, *, comm: Any = None, mode: int | str = 0, **options: Any
) -> TuckerModel:
    """`polyad.hosvd` of a tensor that is cut into slabs, as for `polyad.mpi.cp`."""
    with ranks_of(comm) as group:
        return single_tucker.fit_hosvd(source_of(local, mode, group), ranks, passed_on(options, single_tucker.hosvd))


def cp_batch(xs: ArrayLike | Iterable[ArrayLike], rank: int, *, comm: Any = None, **options: Any) -> CPBatch:
    """`polyad.cp_batch`, shared out among the ranks. Every rank gets the whole batch, to the bit.

    Every rank passes the same `xs` and reads only its share, so a memory-mapped stack or an HDF5 dataset serves well.
    """
    with ranks_of(comm) as group:
        return batch.fit_cp_batch(xs, rank, options, group)


def tucker_batch(
    xs: ArrayLike | Iterable[ArrayLike], ranks: single_tucker.Ranks = None, *, comm: Any = None, **options: Any
) -> TuckerBatch:
    """`polyad.tucker_batch`, shared out as by `polyad.mpi.cp_batch`."""
    with ranks_of(comm) as group:
        return batch.fit_tucker_batch(xs, ranks, options, group)
