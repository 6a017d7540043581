"""Delaying a signal until the work is at a point where it can end well."""

import os
import signal
import threading
from typing import Any


class HeldSignal:
    """Within a `with` block the signal only sets `pending`. It has its usual effect at `deliver`, or at the end.

    Python allows that on the main thread alone. Elsewhere the signal is left as it is.
    """

    def __init__(self, number: signal.Signals) -> None:
        self._number, self._process = number, os.getpid()
        self._usual: Any = None
        self.pending = False

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(self._number) is not None:
            self._usual = signal.signal(self._number, self._note)

    def __exit__(self, *_: object) -> None:
        if self._usual is not None:
            signal.signal(self._number, self._usual)
            self._usual = None
        if self.pending:
            self.pending = False
            signal.raise_signal(self._number)

    def deliver(self) -> None:
        if self.pending:
            self.__exit__()
            self.__enter__()

    def _note(self, *_: object) -> None:
        self.pending = True
        if os.getpid() != self._process:  # a forked worker has inherited the handler, but not the work
            self.__exit__()
