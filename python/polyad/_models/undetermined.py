"""Warns if the observed entries of a tensor cannot determine its model."""

import math
from collections.abc import Sequence

import numpy as np

from .._base.arrays import Array, DType, working_dtype
from .._base.memory import spare_bytes
from .._base.threads import thread_count
from .._base.warnings import MissingDataWarning, format_slices, join_abbreviated, warn
from .._native import core

BATCH_MESSAGE = (
    "are undetermined: a slice has fewer observed entries than the rank, or the observed entries form disconnected "
    "groups; fit such an item alone for the indices"
)


def count_tucker_unknowns(ranks: Sequence[int], mode: int) -> int:
    """The unknowns in a row of factor `mode`: its rank, but at most the product of the other ranks."""
    return min(ranks[mode], math.prod(ranks) // ranks[mode])


def warn_if_undetermined(
    x: Array,
    dtype: DType,
    unknown_counts: Sequence[int],
    threads: int | None,
    partition: core.Partition | None = None,
    budget_bytes: int | None = None,
) -> None:
    """`unknown_counts` has the unknowns in a row of each factor, or 0 if it is fixed. `dtype` is x's working dtype.

    If x is a slab of `partition`, all processes must call this, with the same workspace `budget_bytes`.
    """
    slices, modes, labels = core.find_undetermined(
        x, dtype, unknown_counts, partition, budget_bytes or spare_bytes(), thread_count(threads)
    )
    if slices:
        warn(
            f"there are fewer observed entries than the rank in {format_slices(slices)}, so the factor rows and the "
            "missing entries of those slices are undetermined",
            MissingDataWarning,
        )
    if labels:
        warn(_describe_groups(modes, labels), MissingDataWarning)


def warn_if_scores_undetermined(samples: Array, mode: int, rank: int, threads: int) -> None:
    """For `transform`, in which only factor `mode` is free."""
    unknown_counts = [rank if other == mode else 0 for other in range(samples.ndim)]
    warn_if_undetermined(samples, working_dtype(samples), unknown_counts, threads)


def _describe_groups(modes: Sequence[int], labels: Sequence[Sequence[int]]) -> str:
    def describe_group(group: int) -> str:
        indices = (np.flatnonzero(np.equal(of_mode, group)) for of_mode in labels)
        return " with ".join(f"[{_format_ranges(i)}] of mode {mode}" for mode, i in zip(modes, indices, strict=True))

    groups = range(max(labels[0]) + 1)
    return (
        f"the observed entries form {len(groups)} disconnected groups of indices "
        f"({join_abbreviated(groups, describe_group, '; ')}), so the missing entries between groups are undetermined"
    )


def _format_ranges(indices: Array) -> str:
    """Ascending `indices` as inclusive ranges, such as "0-4, 7"."""
    breaks = np.flatnonzero(np.diff(indices) > 1)
    ranges = list(zip(indices[np.r_[0, breaks + 1]], indices[np.r_[breaks, -1]], strict=True))
    return join_abbreviated(ranges, lambda ends: f"{ends[0]}-{ends[1]}" if ends[0] < ends[1] else str(ends[0]))
