"""Calls functions of this package in another process, which may be another Python. Pickles go over its pipes."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

Remote = Callable[..., Any]  # remote(function, *arguments)


@contextmanager
def worker(python: str = sys.executable, **environment: str) -> Iterator[Remote]:
    """Start a fresh process. What it prints is hidden, unless it dies."""
    root = Path(__file__).parent.parent
    command, pipe, env = [python, "-m", "bench.worker"], subprocess.PIPE, os.environ | environment
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, cwd=root, env=env) as process,
    ):

        def remote(function: Callable[..., Any], *arguments: Any) -> Any:
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump(partial(function, *arguments), process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except EOFError, BrokenPipeError:
                process.wait()
                log.seek(0)
                raise RuntimeError(f"{python} died:\n{log.read()[-2000:].decode(errors='replace')}") from None

        yield remote


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # keeps whatever a library prints, from C++ too, out of the replies
        while sys.stdin.buffer.peek():  # type: ignore[union-attr]
            pickle.dump(pickle.load(sys.stdin.buffer)(), replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
