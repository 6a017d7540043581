"""Our call on a drawn case, the peers' calls, and how their answers are checked."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyttb

from bench.wide.draw import MOST_ENTRIES, Draw

Call = Callable[[], Any]


class Contest(NamedTuple):
    ours: Call
    peers: dict[str, Call]
    agrees: Callable[[Any, Any], bool] | None = None  # of our answer and a peer's. By default they must be close.


class Entry(NamedTuple):
    make: Callable[[Draw], Contest]
    most_entries: float = MOST_ENTRIES
    least_order: int = 2
    real: bool = False
    weight: int = 1  # how many cases are drawn in a round


def with_pyttb(case: Draw, make: Callable[[Any], Call]) -> dict[str, Call]:
    """pyttb has only real tensors. Its copy in Fortran order is made outside the timing.

    A strided view is more memory to read, so there it pays for the quickest contiguous copy.
    """
    if case.dtype.kind == "c":
        return {}
    call = make(pyttb.tensor(case.x))
    return {"pyttb": (lambda: (np.ascontiguousarray(case.x), call())[1]) if case.layout == "strided" else call}


def are_close(case: Draw, ours: Any, theirs: Any) -> bool:
    theirs = theirs.data if isinstance(theirs, pyttb.tensor) else theirs
    difference = np.linalg.norm(np.ravel(np.squeeze(ours) - np.squeeze(theirs)))
    return bool(difference <= case.tolerance * np.linalg.norm(np.ravel(theirs)))
