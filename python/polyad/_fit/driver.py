"""Advances a C++ fit in slices. Callbacks, progress and checkpoints live between them."""

import contextlib
from collections.abc import Callable

import numpy as np

from .._base.arrays import Array
from .._checkpoint.container import Snapshot
from .._native import core
from .checkpoint import Checkpoint
from .group import Group
from .progress import Progress

type Callback = Callable[[int, float], object]

SLICE_SECONDS = 0.1


class Driver:
    """Checks its options when it is made, so that a mistake in them costs no work."""

    def __init__(
        self, label: str, max_iter: int, callback: Callback | None, progress: bool | None, group: Group
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback is {callback!r}; it must be a function of (iteration, error)")
        self._callback, self._max_iter, self._group = callback, max_iter, group
        self._progress = Progress(progress, label, group)

    def run(self, fit: core.Fit, checkpoint: Checkpoint | None) -> tuple[Array, Array]:
        """The record of the fit, once it has ended."""

        def take_snapshot() -> Snapshot:
            return Snapshot(fit.get_state(), fit.get_solver_cache(), core.SOLVER_REVISION)

        ended = False
        try:
            with checkpoint.sigterm if checkpoint else contextlib.nullcontext():
                while not ended:
                    ended = fit.advance(0.0 if self._callback else SLICE_SECONDS)
                    try:
                        ended |= self._group.anyone(self._report(fit))
                    except BaseException:  # the fit is sound between slices
                        if checkpoint:
                            checkpoint.save(take_snapshot)
                        raise
                    if checkpoint:
                        checkpoint.tick(take_snapshot, force=ended)
        finally:
            self._progress.close()
        return fit.conclude()

    def _report(self, fit: core.Fit) -> bool:
        """Whether the callback asks to stop. Only True does: it may well return what its last call did."""
        if (latest := fit.latest()) is None:
            return False
        self._progress.show(latest[0], self._max_iter, f"error {latest[1]:.6g}")
        return self._callback is not None and ((answer := self._callback(*latest)) is True or answer is np.True_)
