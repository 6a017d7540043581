"""A fit's options, checked for one shape and dtype. The same problem serves a single call, a batch and MPI."""

import math
import os
import zlib
from collections.abc import Sequence
from typing import Any, ClassVar

from .._base.arrays import Array
from .._base.checks import check_count
from .._base.memory import spare_bytes
from .._base.threads import thread_count
from .._checkpoint import version_1
from .._models.model import Model
from .._models.readers import Reader
from .._models.undetermined import warn_if_undetermined
from .._native import core
from .checkpoint import Checkpoint
from .driver import Callback, Driver
from .group import Group
from .source import Source, readable
from .stopping import Stopping


class Problem[M: Model]:
    call: ClassVar[str]
    stopping: Stopping
    plan: core.Plan  # begins a C++ fit on a tensor
    reader: Reader  # makes a model of that fit's record
    start: Sequence[Array] = ()  # if the user gave one

    def description(self) -> dict[str, Any]:
        """All that decides the iterates, apart from the data, as JSON holds it."""
        reader, start = self.reader, 0
        for array in self.start:
            start = zlib.crc32(array.tobytes(), start)
        described = {"call": self.call, "shape": list(reader.shape), "dtype": reader.dtype.name}
        return described | reader.options | {"start": start, "time_limit": None}

    def solve(
        self,
        x: Array | Source,
        threads: int | None,
        callback: Callback | None = None,
        progress: bool | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> M:
        """Fits x, without warnings."""
        source = x if isinstance(x, Source) else Source(x, x.shape, x.dtype)
        group, partition, count = source.group, source.partition, thread_count(threads)
        driver = Driver(self.call, self.stopping.max_iter, callback, progress, group)
        array = readable(source.array, math.prod(source.shape), count)
        state, solver_cache = dict[str, Array](), b""
        if group.size > 1:
            group.require_same(self.description())
        if checkpoint:
            data = sum(group.gather(core.fingerprint(array, partition, count))) % 2**64
            fortran = partition.fortran if partition else not array.flags.c_contiguous
            saved = checkpoint.resume(
                self.description() | {"data": data, "order": "CF"[fortran]},
                lambda payload: version_1.convert_fit(payload, array, group.gather, count),
            )
            state = saved.state
            solver_cache = saved.solver_cache if saved.solver_revision == core.SOLVER_REVISION else b""
        spare = source.spare_bytes or spare_bytes()
        fit = self.plan.begin(array, partition, spare, count, state, solver_cache)
        model: Any = self.reader.model(*driver.run(fit, checkpoint), source.labels)
        return model  # type: ignore[no-any-return]

    def warn_if_undetermined(self, model: M, source: Source, threads: int | None) -> None:
        if model.missing:
            dtype, counts = self.reader.dtype, self.reader.count_unknowns()
            warn_if_undetermined(source.array, dtype, counts, threads, source.partition, source.spare_bytes)


def check_seed(seed: int | None) -> int:
    return int.from_bytes(os.urandom(8)) if seed is None else check_count(seed, "seed", 0) % 2**64


def shared_seed(seed: int | None, checkpoint: Checkpoint | None, group: Group) -> int:
    """For None, that of the checkpoint, or else one that the first process draws."""
    chosen = check_seed(checkpoint.seed if seed is None and checkpoint else seed)
    first = group.from_first(chosen)
    return first if seed is None else chosen
