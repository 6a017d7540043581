"""Best-of timing within a budget."""

import time
from collections.abc import Callable

PAUSE = 0.25  # OpenBLAS workers spin for a tenth of a second or more after a call
BUDGET = 0.25  # seconds of repeats
PATIENCE = 3.0  # no third run begins after this many seconds
COLD_PATIENCE = 10.0  # nor a second after this many: a virtual machine can take seconds to supply fresh memory


def timed[T](call: Callable[[], T]) -> tuple[float, T]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def may_repeat(runs: int, spent: float, budget: float = BUDGET) -> bool:
    return spent < {1: COLD_PATIENCE, 2: PATIENCE}.get(runs, budget)


def best_time[T](call: Callable[[], T]) -> tuple[float, T]:
    """The shortest time of at least three runs (fewer if they are very slow), and the first one's result."""
    time.sleep(PAUSE)
    best, result = timed(call)
    spent, runs = best, 1
    while may_repeat(runs, spent):
        seconds = timed(call)[0]
        best, spent, runs = min(best, seconds), spent + seconds, runs + 1
    return best, result
