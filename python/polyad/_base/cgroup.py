"""The limits that a container or a batch scheduler sets through Linux control groups."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

ROOT, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _folders(controller: str) -> Iterator[Path]:
    """This process's group and those above it, in the unified hierarchy and in the controller's own."""
    with contextlib.suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top, group = ROOT / controller if controllers else ROOT, Path(name.lstrip("/"))
                yield from (top / part for part in (group, *group.parents))


def _numbers(controller: str, *choices: list[str]) -> Iterator[list[int]]:
    """The integers in each set of files that is there. One that says "max" sets no limit."""
    for folder in _folders(controller):
        for names in choices:
            with contextlib.suppress(OSError, ValueError):
                yield [int(word) for name in names for word in (folder / name).read_text().split()]


def core_limits() -> list[int]:
    """The cores that each time quota amounts to."""
    quotas = _numbers("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return [-(-quota // period) for quota, period in quotas if quota > 0]


def memory_limits() -> list[int]:
    return [limit for (limit,) in _numbers("memory", ["memory.max"], ["memory.limit_in_bytes"])]


def read_throttling_limits() -> list[int]:
    """The bytes above which the kernel throttles a group and reclaims its pages, but does not kill it."""
    return [limit for (limit,) in _numbers("memory", ["memory.high"])]
