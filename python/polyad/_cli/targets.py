"""The files that a command writes. They are checked before the fit, so that no fit is lost."""

import argparse
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._base.atomic import FilePath, replacing
from .._base.extras import require
from .._diagnostics.table import RankSweep
from .._models.model import Model
from .inputs import init_files

MODEL_SUFFIXES = (".npz", ".mat", ".tns")
_PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".ps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")


def check_targets(arguments: argparse.Namespace, tucker: bool = False) -> None:
    """Those of a command that reads one file."""
    targets = []
    if "output" in arguments:
        check_model_suffix(arguments.output, tucker)
        targets.append(("-o", arguments.output))
    if "plot" in arguments:
        check_suffix("--plot", arguments.plot, _PLOT_SUFFIXES)
        require("matplotlib", "plot")
        targets.append(("--plot", arguments.plot))
    check_writes(arguments, [arguments.file], targets)


def check_model_suffix(path: Path, tucker: bool) -> None:
    check_suffix("-o", path, MODEL_SUFFIXES[:2] if tucker else MODEL_SUFFIXES)


def check_suffix(option: str, path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{option} is {path}; here it must end in {' or '.join(suffixes)}")


def check_dtype(arguments: argparse.Namespace, kind: str) -> None:
    if kind == "c" and "output" in arguments and arguments.output.suffix.lower() == ".tns":
        raise ValueError(f"-o is {arguments.output}, which cannot hold a complex model; it must end in .npz or .mat")


def check_writes(arguments: argparse.Namespace, inputs: Iterable[str], targets: list[tuple[str, Path]]) -> None:
    """Each target, and the checkpoint, can be written and is no other file of the command."""
    if "checkpoint" in arguments:
        targets = [("--checkpoint", arguments.checkpoint), *targets]
    taken = {_identity(path): f"the input {path}" for path in inputs}
    taken |= {_identity(path): f"--init {path}" for path in init_files(arguments)}
    writable: set[Path] = set()
    for option, path in targets:
        if (identity := _identity(path)) in taken:
            raise ValueError(f"{option} would write {path}, the same file as {taken[identity]}; choose another path")
        taken[identity] = f"{option} {path}"
        try:
            real = Path(os.path.realpath(path))
            if real.exists() and not (real.is_file() and os.access(real, os.W_OK)):
                raise OSError(0, "it is read-only" if real.is_file() else "it is not a regular file")
            if real.parent not in writable:
                if not real.parent.is_dir():
                    raise OSError(0, f"there is no folder {real.parent}")
                tempfile.TemporaryFile(dir=real.parent).close()
                writable.add(real.parent)
        except OSError as error:
            raise OSError(f"{option} cannot write {path}: {error.strerror}") from None


def _identity(path: FilePath) -> object:
    """The same for all names of a file, links included."""
    real = os.path.realpath(path)
    try:
        found = os.stat(real)
    except OSError:
        return real
    return found.st_dev, found.st_ino


def write_targets(arguments: argparse.Namespace, model: Model, drawn: Model | RankSweep) -> None:
    if "output" in arguments:
        model.save(arguments.output)
    if "plot" in arguments:
        figure = drawn.plot(pyplot=False)
        with replacing(arguments.plot) as file:
            figure.savefig(file, format=arguments.plot.suffix[1:].lower())
