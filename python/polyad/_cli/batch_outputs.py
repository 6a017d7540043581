"""The outputs of ``polyad batch``: their names, and the receipt in each by which a rerun knows that it is current."""

import argparse
import collections
import contextlib
import hashlib
import json
import os
import zipfile
from pathlib import Path
from typing import Any

from .._base.atomic import replacing
from .._files.saved.archive import reading
from .._files.saved.npz import Saved, read_npz, write_npz
from .._models.batch import Batch
from .._models.model import Model
from .inputs import init_files
from .targets import MODEL_SUFFIXES, check_model_suffix, check_suffix, check_writes

_WITHOUT_EFFECT = ("run", "json", "file", "output", "mpi", "threads", "checkpoint", "stacked")
_ORIGIN = 16  # of a receipt's 64 digits


def plan_outputs(arguments: argparse.Namespace, stacked: bool, tucker: bool) -> list[Path | None]:
    """The checked output of each input. The folder is made if its parent exists."""
    paths, output = arguments.file, getattr(arguments, "output", None)
    if output is None:
        check_writes(arguments, paths, [])
        return [None] * len(paths)
    if output.is_dir() or output.suffix.lower() not in MODEL_SUFFIXES:
        try:
            output.mkdir(exist_ok=True)
        except OSError as error:
            raise OSError(f"-o cannot make the folder {output}: {error.strerror}") from None
        outputs = [output / f"{name}.npz" for name in _names(paths)]
    elif len(paths) > 1:
        raise ValueError(f"-o is {output}; with several files it must be a folder, for a model of each")
    else:
        outputs = [output]
        check_suffix("-o", output, [".npz"]) if stacked else check_model_suffix(output, tucker)
    check_writes(arguments, paths, [("-o", path) for path in dict.fromkeys(outputs)])
    return list(outputs)


def _names(paths: list[str]) -> list[str]:
    """The stems. Files that share one are named by the part of their paths that differs, or failing that a hash."""
    names = {Path(os.path.abspath(path)): Path(path).stem for path in paths}

    def clashes() -> list[list[Path]]:
        by_name = collections.defaultdict(list)
        for path, name in names.items():
            by_name[name.casefold()].append(path)
        return [alike for alike in by_name.values() if len(alike) > 1]

    for alike in clashes():
        folder = os.path.commonpath([path.parent for path in alike])
        names |= {path: "_".join(path.relative_to(folder).parts)[-200:] for path in alike}
    for alike in clashes():
        names |= {path: f"{names[path]}-{hashlib.sha256(bytes(path)).hexdigest()[:8]}" for path in alike}
    return [names[Path(os.path.abspath(path))] for path in paths]


class Receipts:
    """A receipt is a digest of where the input is, followed by one of the options, the start and the input's bytes."""

    def __init__(self, arguments: argparse.Namespace, stacked: bool) -> None:
        options = {name: value for name, value in vars(arguments).items() if name not in _WITHOUT_EFFECT}
        options["stacked"] = stacked
        for path in init_files(arguments):
            options["init"] = _digest(path)
        self._options = json.dumps(options, sort_keys=True)
        self._named = getattr(arguments, "output", None)  # an output that the user named may replace any model

    def of(self, path: str, output: Path) -> str:
        return _origin(path, output) + hashlib.sha256((self._options + _digest(path)).encode()).hexdigest()[_ORIGIN:]

    def finished(self, output: Path, receipt: str) -> Saved | None:
        """What the output holds, if it is complete and current. What may not be replaced is an error."""
        if _holds_other_data(output):
            raise ValueError(f"{output} exists and is not a model; move it, or choose another -o")
        earlier = _receipt_in(output)
        if earlier[_ORIGIN:] == receipt[_ORIGIN:]:
            return _model_in(output)
        if output != self._named and earlier[:_ORIGIN] != receipt[:_ORIGIN] and _model_in(output) is not None:
            raise ValueError(f"{output} holds a model that is not from this file; move it, or choose another -o")
        return None


def _origin(path: str, output: Path) -> str:
    """From the input's path relative to the output's folder, so that the two can be moved together."""
    relative = os.path.relpath(os.path.realpath(path), os.path.realpath(output.parent))
    return hashlib.sha256(os.fsencode(relative)).hexdigest()[:_ORIGIN]


def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _holds_other_data(output: Path) -> bool:
    with (
        contextlib.suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile),
        zipfile.ZipFile(output) as archive,
    ):
        return not {"polyad_format.npy", "receipt.npy"} & set(archive.namelist())
    return False


def _receipt_in(output: Path) -> str:
    with contextlib.suppress(OSError, ValueError), open(output, "rb") as file, reading(file, output) as archive:
        return str(archive.scalar("receipt", "U"))
    return ""


def _model_in(output: Path) -> Saved | None:
    with contextlib.suppress(OSError, ValueError), open(output, "rb") as file:
        return read_npz(file, output)
    return None


def save(result: Model | Batch[Any], output: Path, receipt: str) -> None:
    if output.suffix.lower() != ".npz":
        result.save(output)
        return
    with replacing(output) as file:
        write_npz(file, result, receipt)


def set_aside(path: str, output: Path) -> str:
    """Moves the earlier model of an input that now fails, and gives the words to add to the failure."""
    origin, stale = _origin(path, output), output.with_name(f"{output.name}.stale")
    if not _receipt_in(output).startswith(origin):
        return ""
    if not os.path.lexists(stale) or _receipt_in(stale).startswith(origin):
        with contextlib.suppress(OSError):
            return f"; its earlier model is now {output.replace(stale)}"
    return f"; {output} is from an earlier run"
