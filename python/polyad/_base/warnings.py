"""What polyad warns of."""

import sys
import warnings
from collections.abc import Callable, Sequence

_MAX_LISTED = 5


class ConvergenceWarning(UserWarning):
    """A limit on iterations or time ended a fit before it met its tolerance."""


class DegeneracyWarning(UserWarning):
    """Parts of a model grow without bound: they cancel each other, or hide where data is missing."""


class MissingDataWarning(UserWarning):
    """The observed entries do not determine the model.

    A slice is missing altogether or has fewer observed entries than the rank, or the observed entries fall into
    disconnected groups.
    """


def warn(message: str, category: type[Warning]) -> None:
    """Points at the user's call, however deep in polyad it is made."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("polyad."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def join_abbreviated[V](items: Sequence[V], describe: Callable[[V], str], separator: str = ", ") -> str:
    """The descriptions of the first `_MAX_LISTED` items, and the number of the others."""
    more = f" and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
    return separator.join(map(describe, items[:_MAX_LISTED])) + more


def format_slices(slices: Sequence[tuple[int, int]]) -> str:
    return join_abbreviated(slices, lambda pair: f"slice {pair[1]} of mode {pair[0]}")


def warn_of_empty_slices(slices: Sequence[tuple[int, int]]) -> None:
    if slices:
        message = f"every entry is missing in {format_slices(slices)}; the model is zero there"
        warn(message, MissingDataWarning)
