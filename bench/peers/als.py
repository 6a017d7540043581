"""The time that TensorLy's and pyttb's ALS take to reach a given error.

An untimed run counts the sweeps that a start needs. A second run of exactly that many, with no checks, is timed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyttb
from tensorly.decomposition import parafac

from bench.peers.watch import Peer, Start, Watch, median_start
from bench.tensors import Array, cp_error
from bench.timing import best_time

MAX_SWEEPS = 2000


def tensorly_start(start: Start) -> dict[str, Any]:
    """Its randomised SVD is far quicker than its default one."""
    init = {"init": "svd", "svd": "randomized_svd"} if start is None else {"init": "random"}
    return {**init, "random_state": start or 0}


class TensorLy:
    """With line search."""

    def __init__(self, x: Array, rank: int, mask: Array | None = None) -> None:
        self.x, self.rank, self.mask = x, rank, mask

    def fit(self, start: Start, sweeps: int, callback: Callable[[Any, float], bool] | None = None) -> Any:
        # The line search needs the errors, which tol=0 alone would switch off.
        options = {"tol": 0, "linesearch": True, "return_errors": True, "mask": self.mask}
        return parafac(self.x, self.rank, n_iter_max=sweeps, callback=callback, **tensorly_start(start), **options)

    def follow(self, start: Start, watch: Watch) -> None:
        errors: list[float] = []

        def callback(model: Any, error: float) -> bool:
            errors.append(error)
            if len(errors) == 1:  # before the first sweep
                return False
            # After a line search it repeats the previous error.
            return watch.should_stop(lambda: cp_error(self.x, model) if error == errors[-2] else error)

        self.fit(start, MAX_SWEEPS, callback)


class Pyttb:
    def __init__(self, x: Array, rank: int) -> None:
        self.als = partial(pyttb.cp_als, pyttb.tensor(x), rank, stoptol=0, printitn=0)

    def fit(self, start: Start, sweeps: int) -> Any:
        np.random.seed(start or 0)  # noqa: NPY002 (it draws from the global state)
        return self.als(init="nvecs" if start is None else "random", maxiters=sweeps)

    def follow(self, start: Start, watch: Watch) -> None:
        # It has no callback, but a sweep from the last model continues the same iteration.
        model, _, output = self.fit(start, 1)
        while not watch.should_stop(lambda: 1 - output["fit"]):  # noqa: B023 (called at once)
            model, _, output = self.als(init=model, maxiters=1)


def time_to_error(peer: Peer, goal: float, seeds: Sequence[int], cap: float) -> tuple[float, bool]:
    """The seconds from the median random start or the SVD start, whichever is sooner, and whether it arrived."""
    median, watch = median_start(peer, seeds, goal, cap, MAX_SWEEPS)
    seconds, arrived = best_time(partial(peer.fit, median, watch.sweeps))[0], watch.arrived
    _, watch = median_start(peer, [None], goal, min(cap, 0.1 + 2 * seconds), MAX_SWEEPS)
    if watch.arrived:
        from_svd = best_time(partial(peer.fit, None, watch.sweeps))[0]
        if from_svd < seconds:
            return from_svd, True
    return (seconds, True) if arrived else (min(seconds, cap), False)
