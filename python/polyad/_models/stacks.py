"""A batch's records as plain stacked arrays, and back. Saved files rest on these, and not on a record's layout."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._base.arrays import Array
from .._native import core
from . import record
from .batch import Records
from .readers import CpReader, Reader, TuckerReader

_HEAD, _HISTORY, _EMPTY_SLICES, _PER_GROUP, _START_ERRORS = range(5)  # the stretches of a report


class Group(NamedTuple):
    """Items that share their shape, ranks, dtype and options. Each array has a row for each of them."""

    items: Array  # ascending
    head: Array  # the weights or the cores
    bases: list[Array | None]  # None stands for the identity
    options: dict[str, Any]
    ridge: Array | None = None  # CP; it has no columns without l2
    input_bytes: int | None = None  # Tucker


class Reports(NamedTuple):
    """An entry for each item, and then the items' lists end to end, whose lengths are among those entries."""

    error: Array
    stop_reason: Array  # an index into `record.STOP_REASONS`
    degenerate: Array
    missing: Array
    auto_ridge: Array
    n_iter: Array
    n_empty_slices: Array
    n_starts: Array
    history: Array
    empty_slices: Array
    start_errors: Array


def equal_rows(keys: Array) -> list[Array]:
    """For each distinct row of a matrix, the ascending indices at which it stands."""
    order = np.lexsort(keys.T)
    return np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1) if len(keys) else []


def groups_of(records: Records) -> Iterator[Group]:
    """Every item that was fitted is in one. They are made one at a time, since some are copies."""
    fitted = np.flatnonzero(~np.isnan(records.field(record.ERROR)))
    for places in equal_rows(records.kinds[fitted, None]):
        items = fitted[places]
        reader = records.readers[records.kinds[items[0]]]
        if isinstance(reader, CpReader):
            weights, factors = reader.unpack(_rows(records, items))
            yield Group(items, weights, list(factors), reader.options, records.get_details(items, reader))
            continue
        for same in equal_rows(records.get_details(items, reader)):
            report = record.Report.read(records.item(items[same[0]])[2], reader.count_details())
            cores, bases = reader.unpack(_rows(records, items[same]), report)
            yield Group(items[same], cores, bases, reader.options, None, reader.input_bytes)


def reports_of(records: Records) -> Reports:
    error = records.field(record.ERROR)
    n_iter, n_empty = (records.field(place).astype(np.int64) for place in (record.ITERATIONS, record.EMPTY_SLICES))
    per_group = np.array([*(reader.count_details() for reader in records.readers), 0])[
        np.where(np.isnan(error), -1, records.kinds)
    ]
    n_starts = np.diff(records.ends[:, 1]) - record.HEAD - n_iter - 2 * n_empty - per_group
    stretch, numbers = _stretches(n_iter, n_empty, per_group, n_starts), records.numbers
    return Reports(
        error,
        records.field(record.STOP_REASON).astype(np.uint8),
        records.field(record.DEGENERATE).astype(bool),
        records.field(record.MISSING),
        records.field(record.AUTO_RIDGE),
        n_iter,
        n_empty,
        n_starts,
        numbers[stretch == _HISTORY],
        numbers[stretch == _EMPTY_SLICES].astype(np.int64).reshape(-1, 2),
        numbers[stretch == _START_ERRORS],
    )


def records_of(groups: Sequence[Group], reports: Reports) -> Records:
    """The inverse of the two above, without labels and exceptions."""
    count, readers = len(reports.error), [_reader(group) for group in groups]
    kinds, sizes, per_group = np.full(count, -1), np.zeros(count, np.int64), np.zeros(count, np.int64)
    for kind, (group, reader) in enumerate(zip(groups, readers, strict=True)):
        used = sum(array[0].nbytes for array in (group.head, *group.bases) if array is not None)
        kinds[group.items], sizes[group.items], per_group[group.items] = kind, used + -used % 8, reader.count_details()
    before = record.HEAD + reports.n_iter + 2 * reports.n_empty_slices
    records = Records.blank(sizes, before + per_group + reports.n_starts, kinds)
    records.readers = readers

    numbers, firsts = records.numbers, records.ends[:-1, 1]
    for place, values in [
        (record.ERROR, reports.error),
        (record.STOP_REASON, reports.stop_reason),
        (record.DEGENERATE, reports.degenerate),
        (record.MISSING, reports.missing),
        (record.AUTO_RIDGE, reports.auto_ridge),
        (record.ITERATIONS, reports.n_iter),
        (record.EMPTY_SLICES, reports.n_empty_slices),
    ]:
        numbers[firsts + place] = values
    stretch = _stretches(reports.n_iter, reports.n_empty_slices, per_group, reports.n_starts)
    numbers[stretch == _HISTORY] = reports.history
    numbers[stretch == _EMPTY_SLICES] = reports.empty_slices.ravel()
    numbers[stretch == _START_ERRORS] = reports.start_errors
    for group, reader in zip(groups, readers, strict=True):
        places = (firsts[group.items] + before[group.items])[:, None] + np.arange(reader.count_details())
        numbers[places] = group.head.shape[1:] if group.ridge is None else group.ridge
        _fill(records, group, reader)
    return records


def drop_fixed_factors(reader: Reader) -> Reader:
    """The reader of records that `expand_fixed_factors` has rewritten."""
    return dataclasses.replace(reader, fixed={}, fixed_lengths=1) if isinstance(reader, CpReader) else reader


def expand_fixed_factors(records: Records, items: Array, reader: CpReader) -> None:
    """Rewrites these records to hold the fixed factors as they were given, and the weights that go with them."""
    items = items[~np.isnan(records.numbers[records.ends[items, 1] + record.ERROR])]
    if len(items):
        weights, factors = reader.unpack(_rows(records, items))
        _fill(records, Group(items, weights, list(factors), reader.options), drop_fixed_factors(reader))


def _reader(group: Group) -> Reader:
    dtype = next((basis for basis in group.bases if basis is not None), group.head).dtype
    ranks = group.head.shape[1:]
    shape = tuple(ranks[mode] if basis is None else basis.shape[1] for mode, basis in enumerate(group.bases))
    if group.ridge is not None:  # fixed factors and their weights are already as a model shows them
        return CpReader(shape, dtype, ranks[0], group.options, {}, 1)
    sizes = [core.KEEP_MODE if basis is None else basis.shape[2] for basis in group.bases]
    return TuckerReader(shape, dtype, sizes, group.options, group.input_bytes)


def _fill(records: Records, group: Group, reader: Reader) -> None:
    """Writes through the views that the reader cuts, so that it alone knows their order."""
    rows = _rows(records, group.items)
    if isinstance(reader, CpReader):
        views: tuple[Array, Sequence[Array | None]] = reader.unpack(rows)
    else:
        views = reader.unpack(rows, record.Report.read(records.item(group.items[0])[2], reader.count_details()))
    for view, array in zip((views[0], *views[1]), (group.head, *group.bases), strict=True):
        if view is not None:
            view[...] = array
    if not np.may_share_memory(rows, records.packed):
        sliding_window_view(records.packed, rows.shape[1], writeable=True)[records.ends[group.items, 0]] = rows


def _rows(records: Records, items: Array) -> Array:
    """The bytes of records of one size: a view if no other lies between them, or else a copy."""
    firsts = records.ends[items, 0]
    size = int(records.ends[items[0] + 1, 0] - firsts[0])
    if firsts[-1] - firsts[0] == size * (len(items) - 1):
        return records.packed[firsts[0] : firsts[-1] + size].reshape(-1, size)
    rows: Array = sliding_window_view(records.packed, size)[firsts]
    return rows


def _stretches(n_iter: Array, n_empty: Array, per_group: Array, n_starts: Array) -> Array:
    """For each number of each report, the stretch that it is in."""
    lengths = np.column_stack([np.full(len(n_iter), record.HEAD), n_iter, 2 * n_empty, per_group, n_starts])
    return np.repeat(np.tile(np.arange(5, dtype=np.uint8), len(n_iter)), lengths.ravel())
