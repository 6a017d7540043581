"""The members that hold one model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._base.checks import check_modes, check_nonnegative
from ..._models.cp import CPModel
from ..._models.model import Model
from ..._models.record import Report
from ..._models.tucker import TuckerModel
from .labels import LabelReader, LabelWriter
from .members import Reader, Writer


def write_model(archive: Writer, model: Model) -> None:
    write_numeric_members(archive, model)
    archive.put_json("options", dict(model.options))
    archive.put_json("labels", LabelWriter(archive).describe(model.labels, model.shape))


def read_model(archive: Reader, is_cp: bool) -> CPModel | TuckerModel:
    model = read_numeric_members(archive, is_cp)
    model.options = archive.json("options", dict)
    model.labels = LabelReader(archive).labels(archive.json("labels", dict, type(None)), model.shape)
    return model


def write_numeric_members(archive: Writer, model: Model) -> None:
    """Every member but the options and the labels. Pickles hold these too."""
    archive.put("shape", np.array(model.shape, np.int64))
    if isinstance(model, CPModel):
        write_arrays(archive, "", "weights", model.weights, model.factors)
        archive.put("nonneg", np.array(model.nonneg, np.int64))
        archive.put("fixed_modes", np.array(model.fixed_modes, np.int64))
        archive.put("l2", float(model.l2))
        archive.put("ridge", model._ridge)
    elif isinstance(model, TuckerModel):
        write_arrays(archive, "", "core", model.core, model._bases())
        archive.put("identity_modes", np.array(model._kept_modes, np.int64))
        archive.put("input_bytes", model._input_bytes or 0)
        archive.put("error_bound", float(model._error_bound))
    archive.put("error", math.nan if model.error is None else float(model.error))
    archive.put("stop_reason", model.stop_reason or "")
    archive.put("degenerate", bool(model.degenerate))
    archive.put("missing", float(model.missing))
    archive.put("history", model.history)
    archive.put("start_errors", model.start_errors)
    archive.put("auto_ridge", float(model.auto_ridge))
    archive.put("empty_slices", np.array(model.empty_slices, np.int64).reshape(-1, 2))


def read_numeric_members(archive: Reader, is_cp: bool) -> CPModel | TuckerModel:
    """A member that was added after format 1 was released may be absent, and needs a default here."""
    shape = archive.array("shape", "i", [None]).tolist()
    error = archive.scalar("error", "f")
    report = Report(
        error,
        archive.scalar("stop_reason", "U"),
        archive.scalar("degenerate", "b"),
        archive.scalar("missing", "f"),
        archive.array("history", "f", [None]),
        tuple(map(tuple, archive.array("empty_slices", "i", [None, 2]).tolist())),
        archive.scalar("auto_ridge", "f") if "auto_ridge" in archive else 0.0,
        archive.array("start_errors", "f", [None]) if is_cp or "start_errors" in archive else np.empty(0),
        np.empty(0),
    )
    if not all(0 <= mode < len(shape) and 0 <= index < shape[mode] for mode, index in report.empty_slices):
        raise ValueError(f"empty_slices lie outside the shape {tuple(shape)}")
    model = _read_cp(archive, shape, report) if is_cp else _read_tucker(archive, shape, report)
    model.error, model.stop_reason = None if math.isnan(error) else error, report.stop_reason or None
    return model


def write_arrays(archive: Writer, prefix: str, name: str, head: Array, bases: Sequence[Array | None]) -> None:
    archive.put(prefix + name, head)
    for mode, basis in enumerate(bases):
        if basis is not None:
            archive.put(f"{prefix}factor_{mode}", basis)


def read_arrays(
    archive: Reader, prefix: str, items: Sequence[int], shape: Sequence[int], identity_modes: Sequence[int] | None
) -> tuple[Array, list[Any]]:
    """The weights and factors or, given `identity_modes`, the core and factors. `items` is any leading axis."""
    if len(shape) < 2:
        raise ValueError(f"shape is {tuple(shape)}")
    if identity_modes is None:
        head = archive.floats(f"{prefix}weights", [*items, None])
        ranks, kept = head.shape[-1:] * len(shape), set()
    else:
        kept = set(check_modes(identity_modes, len(shape), "identity_modes"))
        head = archive.floats(f"{prefix}core", [*items, *(n if mode in kept else None for mode, n in enumerate(shape))])
        ranks = head.shape[len(items) :]
    return head, [
        None if mode in kept else archive.floats(f"{prefix}factor_{mode}", [*items, size, ranks[mode]])
        for mode, size in enumerate(shape)
    ]


def _read_cp(archive: Reader, shape: list[int], report: Report) -> CPModel:
    model = CPModel.from_fit(*read_arrays(archive, "", [], shape, None), report)
    model.nonneg = tuple(archive.indices("nonneg", [None], len(shape)).tolist())
    model.fixed_modes = tuple(archive.indices("fixed_modes", [None], len(shape)).tolist())
    model.l2 = check_nonnegative(archive.scalar("l2", "f"), "l2")
    model._ridge = archive.array("ridge", "f", [None])
    if len(model._ridge) not in (0, model.rank):
        raise ValueError(f"ridge has {len(model._ridge)} entries at rank {model.rank}")
    return model


def _read_tucker(archive: Reader, shape: list[int], report: Report) -> TuckerModel:
    core, bases = read_arrays(archive, "", [], shape, archive.indices("identity_modes", [None], len(shape)).tolist())
    model = TuckerModel.from_fit(core, bases, report, archive.indices("input_bytes", [], 2**63).item() or None)
    model._error_bound = check_nonnegative(archive.scalar("error_bound", "f"), "error_bound")
    return model
