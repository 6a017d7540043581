"""How many threads a call uses."""

import functools
import os
import resource

import threadpoolctl

from .._native import MODULE_PREFIX
from .cgroup import core_limits
from .checks import check_count
from .launcher import count_from, launcher_cores, ranks_on_node, usable_cores
from .memory import get_unused_bytes

MAX_THREADS = 1024
_WORKER_ADDRESS_BYTES = 72 << 20  # a stack and a glibc malloc arena
_limit: int | None = None  # set through threadpoolctl


@functools.cache
def _default_threads() -> int:
    if chosen := count_from("POLYAD_NUM_THREADS") or count_from("OMP_NUM_THREADS"):
        return chosen
    limits = [usable_cores(), count_from("SLURM_CPUS_PER_TASK"), *core_limits()]
    limits.append(1 + get_unused_bytes(resource.RLIMIT_AS) // (2 * _WORKER_ADDRESS_BYTES))
    if ranks_on_node() > 1:
        shared = min(filter(None, [launcher_cores(), count_from("SLURM_CPUS_ON_NODE"), *core_limits()]))
        limits.append(max(1, shared // ranks_on_node()))
    return min(filter(None, limits))


def thread_count(threads: int | None) -> int:
    """The argument, or else threadpoolctl's limit, the environment, or the cores that this process may use."""
    count = (_limit or _default_threads()) if threads is None else check_count(threads, "threads")
    return count if count < MAX_THREADS else MAX_THREADS


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "polyad"
    filename_prefixes = (MODULE_PREFIX,)

    def get_num_threads(self) -> int:
        return thread_count(None)

    def set_num_threads(self, num_threads: int) -> None:
        global _limit
        # threadpoolctl restores a count by setting it, which must not outlast a change of the default.
        _limit = None if num_threads == _default_threads() else max(1, num_threads)

    def get_version(self) -> str:
        from .._config import __version__

        return __version__


threadpoolctl.register(_Controller)
os.register_at_fork(after_in_child=_default_threads.cache_clear)
