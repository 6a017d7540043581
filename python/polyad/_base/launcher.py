"""The share of its node that is left to a process that mpiexec or srun started beside others."""

import contextlib
import functools
import os
import re
from pathlib import Path

# Of Open MPI, of MPICH and Intel MPI, of MVAPICH, of Cray's PALS, and of srun, whose value reads like 4(x2),3.
_LOCAL_SIZES = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PMI_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
)


def count_from(variable: str) -> int | None:
    """The positive integer in an environment variable, or the first of a list."""
    found = re.match(r"\s*([0-9]{1,9})\s*($|[,(])", os.environ.get(variable, ""))
    return int(found[1]) or None if found else None


def usable_cores(process: int = 0) -> int:
    return len(os.sched_getaffinity(process)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def ranks_on_node() -> int:
    return next(filter(None, map(count_from, _LOCAL_SIZES)), 1)


def launcher_cores() -> int:
    """The cores that the ranks share. A rank may be bound to fewer, and so may a script that wraps it."""
    variable = next(name for name in _LOCAL_SIZES if count_from(name))
    process = os.getppid()
    with contextlib.suppress(OSError):  # the launcher is the nearest ancestor that lacks the variable, or hides it
        while process > 1 and f"{variable}=".encode() in Path(f"/proc/{process}/environ").read_bytes():
            process = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
    with contextlib.suppress(OSError):
        return usable_cores(process)
    return usable_cores()
