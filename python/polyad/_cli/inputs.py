"""What a command reads: its tensor or this rank's slab, its start, and the options of its Python call."""

import argparse
import os
from collections.abc import Iterable
from typing import Any

from .._base.checks import check_mode
from .._base.labels import dims_of
from .._files.models import load_model
from .._files.tensors import load_tensor, open_tensor
from .._fit.group import Group
from .._fit.source import Source
from .._models.cp import CPModel
from .._models.tucker import TuckerModel

STARTS = ("auto", "random", "svd", "gevd")
_READING = ("variable", "shape", "axes")
_OWN = ("run", "json", "file", "output", "plot", "mpi", "mpi_mode", "stacked", "hosvd")


def reading_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options of `load_tensor`."""
    return {name: getattr(arguments, name) for name in _READING if name in arguments}


def init_files(arguments: argparse.Namespace) -> list[str]:
    return [] if getattr(arguments, "init", "auto") in STARTS else [arguments.init]


def options_of(arguments: argparse.Namespace, tucker: bool = False) -> dict[str, Any]:
    """The options of the fit, with the model that --init names."""
    options = {name: value for name, value in vars(arguments).items() if name not in _OWN + _READING}
    for path in init_files(arguments):
        if not os.path.exists(path):
            raise ValueError(f"--init is {path!r}; it must be a saved model or, for CP, one of {', '.join(STARTS)}")
        options["init"], kind = load_model(path), TuckerModel if tucker else CPModel
        if not isinstance(options["init"], kind):
            raise ValueError(f"--init {path} holds a {type(options['init']).__name__}; it must be a {kind.__name__}")
    if "fixed_modes" in options and not init_files(arguments):
        raise argparse.ArgumentError(None, "--fixed-modes needs a saved model as --init")
    return options


def refuse(arguments: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    for name in names:
        if name in arguments:
            raise argparse.ArgumentError(None, f"--{name.replace('_', '-')} {reason}")


def read_source(arguments: argparse.Namespace, group: Group) -> Source:
    """The tensor, or with --mpi this rank's slab, with the labels of the whole."""
    if "mpi" not in arguments:
        refuse(arguments, ["mpi_mode"], "needs --mpi")
        return Source.whole(load_tensor(arguments.file, **reading_of(arguments)))
    from ..mpi.group import Ranks
    from ..mpi.slabs import read_slab, source_of

    assert isinstance(group, Ranks)
    with open_tensor(arguments.file, **reading_of(arguments)) as tensor:
        mode = check_mode(getattr(arguments, "mpi_mode", 0), len(tensor.shape), "--mpi-mode", dims_of(tensor.labels))
        slab = read_slab(tensor, mode, group)
    return source_of(slab, mode, group)._replace(labels=tensor.labels)
