"""The checkpoint of a batch holds its first items, as the members of a saved batch."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.labels import Labels
from .._checkpoint import version_1
from .._checkpoint.container import Snapshot
from .._fit.checkpoint import Checkpoint
from .._models.batch import Records
from .._models.readers import CpReader, Reader
from .chunks import Chunk, Items, Kind, Prepared, Problems


class Survey(NamedTuple):
    fingerprint: int
    kinds: list[Kind]
    kind_of_item: Array  # an index into `kinds`, or -1
    labels: dict[int, Labels]


def describe_options(items: Items, problems: Problems) -> dict[str, Any]:
    """As the first kind of item has them."""
    call: dict[str, Any] = {"call": "batch"}  # if no item can be fitted
    for problem in list(problems.values())[:1]:
        call = problem.description() | {"call": f"{problem.call}_batch", "time_limit": problem.stopping.time_limit}
    return call | {"items": len(items)}


def survey_items(items: Items, span: range, problems: Problems, threads: int) -> Survey:
    fingerprint, first = 0, 0
    kinds, kind_of_item, labels = dict[Kind, int](), np.empty(len(span), np.int32), dict[int, Labels]()
    for part in version_1.split_for_fingerprint(items, span):
        prepared = Prepared(part, problems)
        for stack in prepared.stacks:
            fingerprint = version_1.update_fingerprint(fingerprint, stack, threads)
        # A part is one item or a slice of a stack, so it has one kind at most.
        indices = [kinds.setdefault(kind, len(kinds)) for kind in prepared.kinds]
        kind_of_item[first : first + len(part)] = indices[0] if indices else -1
        labels |= {first + index: found for index, found in prepared.labels.items()}
        first += len(part)
    return Survey(fingerprint, list(kinds), kind_of_item, labels)


def resume_batch(checkpoint: Checkpoint, items: Items, problems: Problems, threads: int) -> Chunk | None:
    """The finished items, with their fixed factors expanded. Every item is read, to check that they are the same."""
    from .._files.saved.batch import read_records
    from .._files.saved.members import Reader as MemberReader

    survey = survey_items(items, range(len(items)), problems, threads)
    descriptions = [problem.description() for problem in problems.values()]
    overrides = dict(_find_overrides(descriptions))
    options = describe_options(items, problems) | {"data": survey.fingerprint, "overrides": overrides}

    def convert(payload: version_1.Payload) -> version_1.State:
        return version_1.convert_batch(payload, descriptions, lambda *kind: _describe_layout(problems[kind].reader))

    state = checkpoint.resume(options, convert).state
    if not state:
        return None
    records = read_records(MemberReader(state), _is_cp(problems))
    kind_of_item = survey.kind_of_item[: len(records)]
    kinds = survey.kinds[: kind_of_item.max() + 1]
    labels = {index: found for index, found in survey.labels.items() if index < len(records)}
    return Chunk(records.packed, records.numbers, records.ends[1:], kind_of_item, kinds, records.errors, labels)


def take_snapshot(records: Records, problems: Problems) -> Snapshot:
    from .._files.saved.batch import write_records
    from .._files.saved.members import Writer

    writer = Writer()
    if len(records):
        write_records(writer, records, _is_cp(problems))
    return Snapshot(writer.members)


def _is_cp(problems: Problems) -> bool:
    return any(problem.call == "cp" for problem in problems.values())


def _describe_layout(reader: Reader) -> dict[str, Any]:
    """What a checkpoint of version 1 leaves to the call: see `version_1_records.convert_records`."""
    layout = {"shape": reader.shape, "dtype": reader.dtype, "options": reader.options}
    if isinstance(reader, CpReader):
        return layout | {"fixed": reader.fixed, "fixed_lengths": reader.fixed_lengths}
    identity_modes = [mode for mode, rank in enumerate(reader.options["ranks"] or ()) if rank is None]
    return layout | {"identity_modes": identity_modes, "input_bytes": reader.input_bytes}


def _find_overrides(descriptions: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each further dtype and shape, the options that differ from those of the first."""
    for options in descriptions[1:]:
        different = {name: value for name, value in options.items() if value != descriptions[0][name]}
        yield f"{options['dtype']} {options['shape']}", different
