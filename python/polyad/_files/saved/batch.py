"""The members that hold a batch."""

import json
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._base.checks import check_count, check_modes, check_nonnegative
from ..._base.labels import Labels
from ..._models import record
from ..._models.batch import Batch, CPBatch, Records, TuckerBatch
from ..._models.stacks import Group, Reports, equal_rows, groups_of, records_of, reports_of
from .labels import LabelReader, LabelWriter
from .members import Reader, Writer
from .model import read_arrays, write_arrays

_EXCEPTIONS = {kind.__name__: kind for kind in (ValueError, TypeError, MemoryError)}


def write_batch(archive: Writer, batch: Batch[Any]) -> None:
    write_records(archive, batch._records, isinstance(batch, CPBatch))
    _write_labels(archive, batch._records)


def read_batch(archive: Reader, is_cp: bool) -> CPBatch | TuckerBatch:
    records = read_records(archive, is_cp)
    _read_labels(archive, records)
    return CPBatch(records) if is_cp else TuckerBatch(records)


def write_records(archive: Writer, records: Records, is_cp: bool) -> None:
    """Every member but the labels. Checkpoints and pickles hold these too."""
    group_of_item, descriptions = np.full(len(records), -1, np.int32), []
    for number, group in enumerate(groups_of(records)):
        group_of_item[group.items] = number
        write_arrays(archive, f"group_{number}/", "weights" if is_cp else "core", group.head, group.bases)
        description: dict[str, Any] = {"shape": _shape(records, group.items[0]), "options": group.options}
        if not is_cp:
            kept = [mode for mode, basis in enumerate(group.bases) if basis is None]
            description |= {"identity_modes": kept, "input_bytes": group.input_bytes or 0}
        elif group.options["l2"]:
            archive.put(f"group_{number}/ridge", group.ridge)
        descriptions.append(description)
    archive.put("group", group_of_item)
    archive.put_json("groups", descriptions)
    _write_reports(archive, reports_of(records))
    _write_failures(archive, records)


def read_records(archive: Reader, is_cp: bool) -> Records:
    """A member that was added after format 1 was released may be absent, and needs a default here."""
    descriptions = archive.json("groups", list)
    group_of_item = archive.indices("group", [None], len(descriptions), -1)
    members = {int(group_of_item[items[0]]): items for items in equal_rows(group_of_item[:, None])}
    failed = members.pop(-1, np.empty(0, np.int64))
    if len(members) != len(descriptions) or not len(group_of_item):
        raise ValueError("group leaves a group without items")
    groups = [_read_group(archive, f"group_{n}/", members[n], descriptions[n], is_cp) for n in range(len(members))]
    records = records_of(groups, _read_reports(archive, group_of_item < 0, is_cp))
    failures = [_EXCEPTIONS[kind](message) for kind, message in archive.json("failures", list)]
    causes = archive.indices("failure", [len(failed)], len(failures))
    records.errors = {item: failures[cause] for item, cause in zip(failed.tolist(), causes.tolist(), strict=True)}
    return records


def _shape(records: Records, item: int) -> tuple[int, ...]:
    return tuple(map(int, records.readers[records.kinds[item]].shape))


def _read_group(archive: Reader, prefix: str, items: Array, description: dict[str, Any], is_cp: bool) -> Group:
    shape = [check_count(size, "a size in groups") for size in description["shape"]]
    options = dict(description["options"])
    head, bases = read_arrays(archive, prefix, [len(items)], shape, None if is_cp else description["identity_modes"])
    dtypes = {basis.dtype for basis in bases if basis is not None} or {head.dtype}
    if len(dtypes) > 1 or head.dtype != (np.finfo(dtypes.pop()).dtype if is_cp else dtypes.pop()):
        raise ValueError(f"the arrays in {prefix} differ in dtype")
    if not is_cp:
        return Group(
            items, head, bases, options, None, check_count(description["input_bytes"], "input_bytes", 0) or None
        )
    for name in ("nonneg", "fixed_modes"):
        check_modes(list(options[name]), len(shape), name)
    ridged = check_nonnegative(options["l2"], "l2")
    ridge = archive.array(f"{prefix}ridge", "f", head.shape) if ridged else np.empty((len(items), 0))
    return Group(items, head, bases, options, ridge)


def _write_reports(archive: Writer, reports: Reports) -> None:
    archive.put("stop_reasons", record.STOP_REASONS)
    for name in (
        "error",
        "stop_reason",
        "degenerate",
        "missing",
        "auto_ridge",
        "history",
        "empty_slices",
        "start_errors",
    ):
        archive.put(name, getattr(reports, name))
    for name in ("n_iter", "n_empty_slices", "n_starts"):
        counts = getattr(reports, name)
        archive.put(name, counts.astype(np.promote_types(np.int32, np.min_scalar_type(counts.max()))))


def _read_reports(archive: Reader, failed: Array, is_cp: bool) -> Reports:
    each = [len(failed)]

    def lists(name: str, counts_name: str, kinds: str, *entry: int) -> tuple[Array, Array]:
        values = archive.array(name, kinds, [None, *entry])
        counts = archive.indices(counts_name, each, len(values) + 1)
        if counts.sum() != len(values):
            raise ValueError(f"{counts_name} sums to {counts.sum()} and {name} has {len(values)} entries")
        return counts, values

    error = archive.array("error", "f", each)
    if not np.array_equal(np.isnan(error), failed):
        raise ValueError("error and group disagree on which items failed")
    # The file's own table of names gives the codes their meaning.
    names = archive.array("stop_reasons", "U", [None]).tolist()
    codes = np.array([record.STOP_REASONS.index(name) if name in record.STOP_REASONS else -1 for name in names])
    reasons = codes[archive.indices("stop_reason", each, len(names))]
    if reasons.min() < 0:
        raise ValueError(f"stop_reasons is {names}, of which not all are known")
    n_iter, history = lists("history", "n_iter", "f")
    n_empty, empty = lists("empty_slices", "n_empty_slices", "i", 2)
    has_starts = is_cp or "n_starts" in archive
    n_starts, start_errors = lists("start_errors", "n_starts", "f") if has_starts else (0 * n_iter, np.empty(0))
    degenerate, missing = archive.array("degenerate", "b", each), archive.array("missing", "f", each)
    ridge = archive.array("auto_ridge", "f", each) if "auto_ridge" in archive else np.zeros(each)
    return Reports(error, reasons, degenerate, missing, ridge, n_iter, n_empty, n_starts, history, empty, start_errors)


def _write_failures(archive: Writer, records: Records) -> None:
    distinct: dict[tuple[str, str], int] = {}
    causes = []
    for _, error in sorted(records.errors.items()):
        kind = next((name for name, base in _EXCEPTIONS.items() if isinstance(error, base)), "ValueError")
        causes.append(distinct.setdefault((kind, str(error)), len(distinct)))
    archive.put_json("failures", list(distinct))
    archive.put("failure", np.array(causes, np.int32))


def _write_labels(archive: Writer, records: Records) -> None:
    writer = LabelWriter(archive)
    archive.put_json("labels", writer.describe(records.stack_labels))
    distinct: dict[str, int] = {}
    pairs = [
        (item, distinct.setdefault(json.dumps(writer.describe(labels)), len(distinct)))
        for item, labels in sorted(records.item_labels.items())
        if item not in records.errors
    ]
    archive.put_json("label_sets", [json.loads(text) for text in distinct])
    archive.put("labelled_items", np.array(pairs, np.int64).reshape(-1, 2))


def _read_labels(archive: Reader, records: Records) -> None:
    reader = LabelReader(archive)
    stack, descriptions = archive.json("labels", dict, type(None)), archive.json("label_sets", list)
    records.stack_labels = reader.labels(stack, None)
    for kind in records.readers:
        reader.labels(stack, (len(records), *kind.shape))  # checks that they fit
    known: dict[tuple[int, int], Labels | None] = {}
    for item, number in archive.indices("labelled_items", [None, 2], len(records)).tolist():
        if (key := (number, int(records.kinds[item]))) not in known:
            known[key] = reader.labels(descriptions[number], _shape(records, item))
        if labels := known[key]:
            records.item_labels[item] = labels
