"""Following a peer's iterations, untimed, to learn how many it needs to reach a given error."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

Start = int | None  # the seed of a random start, or None for the start from singular vectors


class Watch:
    """Counts sweeps until the goal or a cap. The time that it takes to find the error is not the peer's."""

    def __init__(self, goal: float, cap: float, max_sweeps: int) -> None:
        self.goal, self.deadline, self.max_sweeps = goal, time.perf_counter() + cap, max_sweeps
        self.sweeps, self.arrived = 0, False

    def should_stop(self, error: Callable[[], float]) -> bool:
        now = time.perf_counter()
        late = now > self.deadline
        self.sweeps += 1
        self.arrived = bool(error() <= self.goal)
        self.deadline += time.perf_counter() - now
        return self.arrived or late or self.sweeps >= self.max_sweeps


class Peer(Protocol):
    def fit(self, start: Start, sweeps: int) -> Any:
        """Run so many sweeps, with no checks that can be avoided."""

    def follow(self, start: Start, watch: Watch) -> None:
        """Run the same sweeps until `watch` says to stop."""


def median_start(peer: Peer, starts: Sequence[Start], goal: float, cap: float, max_sweeps: int) -> tuple[Start, Watch]:
    """The start that needs the median number of sweeps, and how it went."""
    watches: dict[Start, Watch] = {}
    for start in starts:
        watches[start] = Watch(goal, cap, max_sweeps)
        peer.follow(start, watches[start])
        if sum(not watch.arrived for watch in watches.values()) > len(starts) // 2:
            break  # the median is at the cap, whatever the rest do
    return sorted(watches.items(), key=lambda item: (not item[1].arrived, item[1].sweeps))[len(starts) // 2]
