"""Refuse work that cannot fit in memory, before the operating system kills the process for it."""

import functools
import os
import resource
import sys
from pathlib import Path

from .cgroup import memory_limits, read_throttling_limits
from .launcher import ranks_on_node

_ALWAYS_FITS = 1 << 26
_STATM_FIELDS = {resource.RLIMIT_AS: 0, resource.RLIMIT_DATA: 5}  # the pages that count against each limit


@functools.cache
def _node_memory() -> int:
    """The bytes of the machine, or of the container or job if that is less."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *memory_limits()])


@functools.cache
def _get_unthrottled_bytes() -> int:
    return min([_node_memory(), *read_throttling_limits()])


def _memory_limit() -> int:
    own = resource.getrlimit(resource.RLIMIT_DATA)[0]
    return _node_memory() if own < 0 else min(own, _node_memory())


def get_unused_bytes(rlimit: int) -> int:
    """The bytes that this process can still map under `rlimit`, which is RLIMIT_AS or RLIMIT_DATA.

    They are rounded down to a power of two, so that small differences between runs seldom change a fit's plan.
    """
    if (limit := resource.getrlimit(rlimit)[0]) < 0:
        return sys.maxsize
    try:
        used = int(Path("/proc/self/statm").read_text().split()[_STATM_FIELDS[rlimit]]) * resource.getpagesize()
    except OSError:
        used = 0
    return 1 << (max(limit - used, resource.getpagesize()).bit_length() - 1)


def spare_bytes() -> int:
    """The most that a fit may take for a workspace that it could do without."""
    return min(_get_unthrottled_bytes() // ranks_on_node(), *map(get_unused_bytes, _STATM_FIELDS)) // 4


def require_memory(size: int, purpose: str, *details: object) -> None:
    """Raise `MemoryError` if `size` bytes cannot fit. `purpose` is formatted with `details` only then."""
    if size > _ALWAYS_FITS and size > _memory_limit():
        raise MemoryError(
            f"{purpose.format(*details)} needs {-(-size >> 30):,} GiB of memory, "
            f"and there are {_memory_limit() / 2**30:.1f} GiB"
        )
