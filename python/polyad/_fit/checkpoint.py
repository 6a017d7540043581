"""Opens the checkpoint of a call, and decides when to write it."""

import signal
import tempfile
import time
import zlib
from collections.abc import Callable
from typing import Any

from .._base.atomic import FilePath, as_path, replacing
from .._base.signals import HeldSignal
from .._base.warnings import warn
from .._checkpoint import version_1
from .._checkpoint.container import Snapshot, read_container, write_container
from .._checkpoint.options import get_option, require_same_options
from .group import Group

_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.5, 60.0  # seconds
_SHARE_AT_RISK = 0.1  # of the time so far
_SHARE_FOR_WRITING = 0.02


class Checkpoint:
    """Only the first process of the group touches the file."""

    def __init__(self, path: FilePath, group: Group) -> None:
        self._path, self._group = as_path(path, "checkpoint"), group
        self._absolute_path = self._path.absolute()  # the working directory may change during the fit
        self._options, self._saved = group.from_first(self._read_file() if group.rank == 0 else ({}, None))
        self.sigterm = HeldSignal(signal.SIGTERM)
        self._start = time.monotonic()
        self._due = self._start + _SHORTEST_INTERVAL

    @property
    def seed(self) -> int | None:
        """That of the saved call, which a call with seed=None takes over."""
        seed: int | None = get_option(self._options, "seed")
        return seed

    def resume(self, options: dict[str, Any], convert: Callable[[version_1.Payload], version_1.State]) -> Snapshot:
        """What was saved, which is empty without a file. `options` must match. `convert` reads version 1."""
        saved, self._saved = self._saved, None
        try:
            if saved is not None:
                require_same_options(self._options, options)
            if isinstance(saved, version_1.Payload):
                saved = Snapshot(convert(saved))
        except ValueError as error:
            raise ValueError(f"checkpoint {self._path} {error}; delete it or give another path") from None
        self._options = options
        return saved or Snapshot({})

    def tick(self, take_snapshot: Callable[[], Snapshot], force: bool = False) -> None:
        """Saves if it is time or SIGTERM has come, which then has its effect. All processes call this."""
        terminated = self.sigterm.pending
        if self._group.anyone(force or terminated or (self._group.rank == 0 and time.monotonic() >= self._due)):
            self.save(take_snapshot)
            self._group.anyone(False)  # a launcher kills the writer as soon as any process ends
            if terminated:
                self.sigterm.deliver()

    def save(self, take_snapshot: Callable[[], Snapshot]) -> None:
        """A write that fails leaves the last checkpoint as it was, and the fit goes on."""
        if self._group.rank > 0:
            return
        began = time.monotonic()
        try:
            with replacing(self._absolute_path, tag=f"{zlib.crc32(repr(self._options).encode()):08x}") as file:
                write_container(file, self._options, take_snapshot())
        except OSError as error:
            warn(f"the checkpoint is out of date: {error.strerror}", RuntimeWarning)
        now = time.monotonic()
        interval = min(max(_SHORTEST_INTERVAL, _SHARE_AT_RISK * (now - self._start)), _LONGEST_INTERVAL)
        self._due = now + max(interval, (now - began) / _SHARE_FOR_WRITING)

    def _read_file(self) -> tuple[dict[str, Any], Snapshot | version_1.Payload | None]:
        path = self._path
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise OSError(error.errno, f"checkpoint {path} cannot be written: {error.strerror}") from None
        if not path.exists():
            return {}, None
        with open(path, "rb") as file:
            try:
                return read_container(file)
            except ValueError as error:
                raise ValueError(f"checkpoint {path} {error}") from None


def open_checkpoint(path: FilePath | None, group: Group) -> Checkpoint | None:
    if group.size > 1:
        group.require_same({"whether there is a checkpoint": path is not None})
    return None if path is None else Checkpoint(path, group)
