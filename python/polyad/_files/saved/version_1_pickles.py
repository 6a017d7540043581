"""Converts the pickles of polyad 0.2, whose state is an object's ``__dict__``, to members and attributes. Frozen.

They name the classes `Records`, `CpReader`, `TuckerReader` and `Labels`, which must stay importable from their modules.
The first three only carry a ``__dict__`` here.
"""

import math
from typing import Any

import numpy as np

from .version_1_records import convert_records

type State = tuple[dict[str, Any], dict[str, Any]]


def convert_model(state: dict[str, Any], is_cp: bool) -> State:
    """An attribute that has its default is absent from `state`."""
    attributes = dict(state)
    pop = attributes.pop
    factors, error = pop("factors"), pop("error", None)
    members = {
        "error": math.nan if error is None else float(error),
        "stop_reason": pop("stop_reason", None) or "",
        "degenerate": bool(pop("degenerate", False)),
        "missing": float(pop("missing", 0)),
        "history": pop("history", ()),
        "empty_slices": np.array(pop("empty_slices", ()), np.int64).reshape(-1, 2),
        **{f"factor_{mode}": factor for mode, factor in enumerate(factors) if factor is not None},
    }
    if is_cp:
        members |= {"weights": pop("weights"), "start_errors": pop("start_errors", ()), "ridge": pop("_ridge", ())}
        members |= {name: np.array(pop(name, ()), np.int64) for name in ("nonneg", "fixed_modes")}
        members |= {"l2": float(pop("l2", 0)), "shape": [len(factor) for factor in factors]}
    else:
        members |= {"core": pop("core"), "identity_modes": np.array(pop("_kept_modes", ()), np.int64)}
        members |= {"input_bytes": pop("_input_bytes", None) or 0, "error_bound": float(pop("_error_bound", 0))}
        sizes = zip(state["core"].shape, factors, strict=True)
        members["shape"] = [rank if factor is None else len(factor) for rank, factor in sizes]
    return {name: np.asarray(value) for name, value in members.items()}, attributes


def convert_batch(state: dict[str, Any], is_cp: bool) -> State:
    records = vars(state["_records"])
    layouts = [vars(reader) for reader in records["readers"]]
    if not is_cp:  # a size of -1 keeps a mode whole
        layouts = [
            layout | {"identity_modes": [mode for mode, size in enumerate(layout["sizes"]) if size == -1]}
            for layout in layouts
        ]
    ends, kinds = np.frombuffer(records["_ends"], "<i8").reshape(-1, 2), np.frombuffer(records["_kinds"], "<i4")
    failures = dict.fromkeys(records["errors"], ("ValueError", ""))  # the attributes hold the exceptions themselves
    members = convert_records(records["_packed"], records["_numbers"], ends, kinds, layouts, failures, is_cp)
    attributes = {name: value for name, value in state.items() if name not in ("failures", "errors", "converged")}
    attributes["_records"] = {name: records[name] for name in ("stack_labels", "item_labels", "errors")}
    return members, attributes
