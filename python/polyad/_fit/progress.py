"""The progress bar."""

import sys
import time
from typing import Any

from .._base.checks import check_flag
from .group import ALONE, Group

_QUIET_SECONDS = 1.0


class Progress:
    """A bar that appears at once, never, or (for None) after a second if somebody is watching."""

    def __init__(self, progress: bool | None, label: str, group: Group = ALONE) -> None:
        self._wanted = None if progress is None else check_flag(progress, "progress")
        if group.rank > 0:  # one bar for all processes
            self._wanted = False
        self._label = label
        self._start = time.monotonic()
        self._bar: Any = None

    def _is_due(self) -> bool:
        if self._wanted is not None:
            return self._wanted
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return watched and time.monotonic() - self._start >= _QUIET_SECONDS

    def show(self, done: int, total: int, status: str) -> None:
        if self._bar is None:
            if not self._is_due():
                return
            from tqdm.auto import tqdm

            layout = "{desc}: {bar} {n_fmt}/{total_fmt} [{elapsed}{postfix}]"
            self._bar = tqdm(desc=self._label, total=total, leave=bool(self._wanted), bar_format=layout)
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
