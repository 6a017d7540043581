"""One tensor, or one batch, across the ranks of an MPI job. It needs mpi4py."""

from .fits import cp, cp_batch, hosvd, tucker, tucker_batch
from .slabs import load_slab

__all__ = ["cp", "cp_batch", "hosvd", "load_slab", "tucker", "tucker_batch"]
