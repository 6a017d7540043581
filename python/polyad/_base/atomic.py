"""Writing a file so that a reader, or a crash, sees the old one or the new one and nothing between."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

type FilePath = str | os.PathLike[str]


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} is {type(value).__name__}; it must be a path")
    return Path(value)


@contextlib.contextmanager
def replacing(path: FilePath, tag: str | None = None) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` if the block ends well.

    A writer that is the only one gives a fixed `tag`, and so overwrites the draft that a killed one left.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:48]}.{tag or os.urandom(6).hex()}.part")
    try:
        with open(draft, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
