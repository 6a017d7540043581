"""Converts the records in checkpoints of version 1, and in pickles that hold records, to the members of a batch.

Frozen: it describes files, not today's records. A record has bytes and float64 numbers. The bytes are CP's factors and
weights, or Tucker's core and factors. The numbers are `_HEAD`, the history, the (mode, index) of each empty slice, and
then CP's ridges (with l2) and start errors, or Tucker's ranks.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._base.arrays import Array, DType

_HEAD = {"error": "f8", "stop_reason": "u1", "degenerate": "?", "missing": "f8", "n_iter": "i8", "n_empty_slices": "i8"}
_STOP_REASONS = ("direct", "exact", "tol", "factor_tol", "max_iter", "time_limit", "callback", "degenerate")


def convert_records(
    packed: bytes,
    numbers: bytes,
    ends: Array,
    kind_indices: Array,
    layouts: Sequence[Mapping[str, Any]],
    failures: Mapping[int, tuple[str, str]],
    is_cp: bool,
) -> dict[str, Array]:
    """The members of a saved batch, without labels.

    Row i of `ends` holds the offsets of item i's bytes and numbers, and `kind_indices[i]` indexes `layouts`. A layout
    has `shape`, `dtype` and `options`; then `fixed` and `fixed_lengths`, or `identity_modes` and `input_bytes`.
    `failures` gives the exception name and the message of each failed item.
    """
    data, values = np.frombuffer(packed, np.uint8), np.frombuffer(numbers, "<f8")
    members = {name: values[ends[:-1, 1] + index].astype(dtype) for index, (name, dtype) in enumerate(_HEAD.items())}
    history_offsets = ends[:-1, 1] + len(_HEAD)
    slice_offsets = history_offsets + members["n_iter"]
    detail_offsets = slice_offsets + 2 * members["n_empty_slices"]
    members["history"] = _gather_ranges(values, history_offsets, slice_offsets)
    members["empty_slices"] = _gather_ranges(values, slice_offsets, detail_offsets).astype(np.int64).reshape(-1, 2)

    groups: list[dict[str, Any]] = []
    members["group"] = np.full(len(kind_indices), -1, np.int32)
    fitted = np.flatnonzero(~np.isnan(members["error"]))
    for same_kind in _group_by_row(fitted, kind_indices[fitted, None]):
        layout = layouts[kind_indices[same_kind[0]]]
        options = layout["options"]
        detail_count = (options["rank"] if options["l2"] else 0) if is_cp else len(layout["shape"])
        details = values[detail_offsets[same_kind, None] + np.arange(detail_count)]
        detail_offsets[same_kind] += detail_count
        for indices in [slice(None)] if is_cp else _group_by_row(np.arange(len(same_kind)), details):
            items = same_kind[indices]
            rows = sliding_window_view(data, ends[items[0] + 1, 0] - ends[items[0], 0])[ends[items, 0]]
            arrays = (_unpack_cp if is_cp else _unpack_tucker)(rows, layout, details[indices])
            members |= {f"group_{len(groups)}/{name}": array for name, array in arrays.items()}
            members["group"][items] = len(groups)
            names = ("shape", "options") if is_cp else ("shape", "options", "identity_modes", "input_bytes")
            groups.append({name: layout[name] for name in names})
    if is_cp:
        members["n_starts"] = ends[1:, 1] - detail_offsets
        members["start_errors"] = _gather_ranges(values, detail_offsets, ends[1:, 1])
    return members | {
        "groups": np.array(json.dumps(groups).encode()),
        "stop_reasons": np.array(_STOP_REASONS),
        "failures": np.array(json.dumps([failures[item] for item in sorted(failures)]).encode()),
        "failure": np.arange(len(failures)),
    }


def _gather_ranges(values: Array, firsts: Array, ends: Array) -> Array:
    """``values[first:end]`` for each pair, concatenated."""
    counts = ends - firsts
    gathered: Array = values[np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())]
    return gathered


def _group_by_row(items: Array, keys: Array) -> list[Array]:
    order = np.lexsort(keys.T)
    return np.split(items[order], np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1) if len(items) else []


def _split_rows(rows: Array, fields: Mapping[str, tuple[Sequence[int], DType]]) -> dict[str, Array]:
    arrays, end = {}, 0
    for name, (shape, dtype) in fields.items():
        arrays[name] = rows[:, end : (end := end + math.prod(shape) * dtype.itemsize)].view(dtype).reshape(-1, *shape)
    return arrays


def _unpack_cp(rows: Array, layout: Mapping[str, Any], ridge: Array) -> dict[str, Array]:
    rank, dtype, real_dtype = layout["options"]["rank"], layout["dtype"], np.finfo(layout["dtype"]).dtype
    factors = {f"factor_{mode}": ((size, rank), dtype) for mode, size in enumerate(layout["shape"])}
    arrays = _split_rows(rows, {**factors, "weights": ((rank,), real_dtype)})
    for mode, factor in layout["fixed"].items():  # the record holds it with unit columns
        arrays[f"factor_{mode}"][...] = factor
    arrays["weights"] = (arrays["weights"] / layout["fixed_lengths"]).astype(real_dtype)
    return arrays | ({"ridge": ridge} if ridge.size else {})


def _unpack_tucker(rows: Array, layout: Mapping[str, Any], item_ranks: Array) -> dict[str, Array]:
    ranks, dtype = item_ranks[0].astype(int).tolist(), layout["dtype"]
    modes = [mode for mode in range(len(ranks)) if mode not in layout["identity_modes"]]
    factors = {f"factor_{mode}": ((layout["shape"][mode], ranks[mode]), dtype) for mode in modes}
    return _split_rows(rows, {"core": (ranks, dtype), **factors})
