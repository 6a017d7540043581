"""The commands that read one tensor, and ``info``."""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.threads import thread_count
from .._config import configuration
from .._diagnostics.sweep import rank_sweep
from .._files.tensors import load_tensor
from .._fit.cp import fit_cp
from .._fit.group import Group
from .._fit.source import Source
from .._fit.tucker import fit_hosvd, fit_tucker
from .._models.model import Model
from .._native import ISA
from .inputs import init_files, options_of, read_source, reading_of, refuse
from .output import print_record
from .targets import check_dtype, check_targets, write_targets
from .values import tucker_ranks

_ITERATING = ("init", "starts", "seed", "tol", "factor_tol", "max_iter", "time_limit", "checkpoint")


def _fit[M: Model](
    call: Callable[[Source], M], arguments: argparse.Namespace, group: Group
) -> tuple[M, dict[str, Any]]:
    """The model, saved and plotted as asked, and what is reported of every fit."""
    source = read_source(arguments, group)
    check_dtype(arguments, source.stored.kind)
    start = time.perf_counter()
    model = call(source)
    report: dict[str, Any] = {
        "error": model.error,
        "missing": model.missing,
        "converged": model.converged,
        "stop_reason": model.stop_reason,
        "n_iter": model.n_iter,
        "starts": len(model.start_errors),
        "agreeing_starts": model.agreeing_starts,
        "seconds": round(time.perf_counter() - start, 6),
        "isa": ISA,
        "threads": thread_count(getattr(arguments, "threads", None)),
    }
    if model.auto_ridge:
        report["auto_ridge"] = model.auto_ridge
    if "mpi" in arguments:
        report["processes"] = group.size
    if model.labels:
        report["modes"] = list(model.labels.dims)
    if group.rank == 0:
        write_targets(arguments, model, model)
    return model, report | _written(arguments)


def _written(arguments: argparse.Namespace) -> dict[str, str]:
    return {name: str(getattr(arguments, name)) for name in ("output", "plot") if name in arguments}


def run_cp(arguments: argparse.Namespace, group: Group) -> None:
    if "rank" not in arguments and not init_files(arguments):
        raise argparse.ArgumentError(None, "--rank is required, unless --init names a saved model")
    if group.rank == 0:
        check_targets(arguments)
    options = options_of(arguments)
    rank = options.pop("rank") if "rank" in options else options["init"].rank
    model, report = _fit(lambda source: fit_cp(source, rank, options), arguments, group)
    record = {
        "shape": model.shape,
        "rank": model.rank,
        "weights": model.weights.tolist(),
        "degenerate": model.degenerate,
    }
    print_record(record | report, arguments.json)


def run_tucker(arguments: argparse.Namespace, group: Group) -> None:
    if "hosvd" in arguments:
        refuse(arguments, _ITERATING, "does not apply to --hosvd, which has no iterations")
    else:
        refuse(arguments, ["sequential"], "needs --hosvd")
    if group.rank == 0:
        check_targets(arguments, tucker=True)
    options = options_of(arguments, tucker=True)
    ranks = tucker_ranks(",".join(options.pop("ranks"))) if "ranks" in options else None
    fit = fit_hosvd if "hosvd" in arguments else fit_tucker
    model, report = _fit(lambda source: fit(source, ranks, options), arguments, group)
    record = {"shape": model.shape, "ranks": model.ranks, "compression_ratio": model.compression_ratio}
    print_record(record | report, arguments.json)


def _load_holdout(path: str) -> Any:
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise ValueError(f"--holdout is {path!r}, which cannot be read as a NumPy array: {error}") from None


def run_sweep(arguments: argparse.Namespace, _: Group) -> None:
    items = [item for group in arguments.ranks for item in group]
    if len(items) == 1 and isinstance(items[0], int):
        items = [range(1, items[0] + 1)]
    arguments.ranks = [rank for item in items for rank in (item if isinstance(item, range) else [item])]
    check_targets(arguments)
    x = load_tensor(arguments.file, **reading_of(arguments))
    check_dtype(arguments, x.dtype.kind)
    if str(getattr(arguments, "holdout", "")).endswith(".npy"):
        arguments.holdout = _load_holdout(arguments.holdout)
    sweep = rank_sweep(x, **options_of(arguments))
    write_targets(arguments, sweep[sweep.suggested], sweep)
    record = {"suggested": sweep.suggested, "split_mode": sweep.split_mode, "holdout": sweep.holdout}
    print(json.dumps(record | {"rows": sweep.rows()} | _written(arguments)) if arguments.json else sweep)


def run_info(arguments: argparse.Namespace, _: Group) -> None:
    print_record(configuration(), arguments.json)
