"""Who fits the chunks of a batch: an executor's workers, or the processes of a group. They come back in order."""

import collections
import time
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arrays import is_nearer_fortran
from .._fit.driver import SLICE_SECONDS
from .._fit.group import Group
from .chunks import Chunk, Items, Prepared, ProblemMaker, Problems, cut

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_CHUNKS_SENT = 256  # about this many in all, so that workers finish together
_CHUNKS_IN_FLIGHT = 128
_PIECES = 8  # that a process is dealt in a round, so that a trend in the items' cost reaches all alike
_MOST_IN_A_ROUND = 1 << 16
_SHORT_ROUND_SECONDS = 1.0


def by_executor(
    executor: Executor, items: Items, span: range, make: ProblemMaker, threads: int, waiting: Callable[[], None]
) -> Generator[Chunk]:
    """Only some chunks are out at a time, so a mapped file is not read into memory all at once."""
    from concurrent.futures import wait

    pending: collections.deque[Future[Chunk]] = collections.deque()

    def first_result() -> Chunk:
        while not wait([pending[0]], SLICE_SECONDS).done:
            waiting()
        return pending.popleft().result()

    try:
        for part in cut(items, span, 1, -(-len(items) // _CHUNKS_SENT), sent=True):
            pending.append(executor.submit(_fit_sent, _for_sending(part), make, threads))
            while pending and (len(pending) >= _CHUNKS_IN_FLIGHT or pending[0].done()):
                yield first_result()
        while pending:
            yield first_result()
    finally:
        for future in pending:
            future.cancel()


def by_group(
    group: Group, items: Items, span: range, problems: Problems, threads: int, short_rounds: bool
) -> Generator[Chunk]:
    """Deals the items out in rounds. Short ones cost some waiting, and leave little for a pre-emption to destroy."""
    share = 1 if short_rounds else _MOST_IN_A_ROUND
    most_threads = max(group.gather(threads))
    while span:
        dealt, span = span[: max(share, most_threads) * group.size], span[max(share, most_threads) * group.size :]
        count = group.size * max(1, min(_PIECES, len(dealt) // (group.size * 8 * most_threads)))
        pieces = [dealt[len(dealt) * k // count : len(dealt) * (k + 1) // count] for k in range(count)]
        began = time.monotonic()
        own = [
            [Prepared(part, problems).fit(threads) for part in cut(items, piece, 2 * threads)]
            for piece in pieces[group.rank :: group.size]
        ]
        seconds, results = zip(*group.gather((time.monotonic() - began, own)), strict=True)
        for k in range(count):
            yield from results[k % group.size][k // group.size]
        if short_rounds:
            share = min(int(len(dealt) / group.size * min(4, _SHORT_ROUND_SECONDS / max(seconds))), _MOST_IN_A_ROUND)


def _for_sending(items: Any) -> Any:
    """Pickling makes a strided array C-ordered, and another order rounds differently. So keep each item's own."""
    if isinstance(items, np.ndarray) and not is_nearer_fortran(items[0]):
        return items
    return [x.copy("F") if isinstance(x, np.ndarray) and is_nearer_fortran(x) else x for x in items]


def _fit_sent(items: Any, make: ProblemMaker, threads: int) -> Chunk:
    return Prepared(items, Problems(make)).fit(threads)
