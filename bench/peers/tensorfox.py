"""TensorFox's time to a given error. It is under the GPL and no dependency of ours, so it has its own environment."""

from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from bench.tensors import Array, cp_error
from bench.timing import best_time, timed

# Its defaults fit a compressed core only, which can fall short. The second choice goes on to the full tensor.
OPTIONS: list[dict[str, Any]] = [{}, {"refine": True, "tol_step": 1e-10, "tol_improv": 1e-10, "tol_grad": 1e-10}]
LIMITS = [8, 16, 32, 64, 128, 256]


def environment(threads: int) -> dict[str, str]:
    return {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def time_to_error(
    x: Array, rank: int, goal: float, seeds: Iterable[int], cap: float, threads: int
) -> tuple[float, bool]:
    """The seconds for the median seed, and whether it arrived."""
    with mock.patch("time.sleep"), _numba_threads(1):  # cpd sleeps for a second
        for options in OPTIONS:
            _fit(x, rank, 0, options, LIMITS[0])  # compiles
        outcomes = [_search(x, rank, goal, seed, cap, threads) for seed in seeds]
    return sorted(outcomes, key=lambda outcome: (not outcome[1], outcome[0]))[len(outcomes) // 2]


def _numba_threads(count: int) -> Any:
    """cpd asks Numba for one thread per CPU."""
    return mock.patch("multiprocessing.cpu_count", return_value=count)


def _fastest(call: Callable[[], Any], threads: int) -> float:
    """The best time with the threads given to BLAS, Numba or both: their pools can fight for the cores."""
    times = []
    for blas, numba in {(threads, 1), (1, threads), (threads, threads)}:
        with threadpool_limits(blas, "blas"), _numba_threads(numba):
            times.append(best_time(call)[0])
    return min(times)


def _fit(x: Array, rank: int, seed: int, options: dict[str, Any], limit: int) -> Any:
    import TensorFox

    np.random.seed(seed)  # noqa: NPY002 (it draws from the global state)
    # mkl_dot serves sparse tensors only. Left on, it searches for a missing MKL at every matrix product.
    return TensorFox.cpd(x, rank, SimpleNamespace(maxiter=limit, mkl_dot=False, **options))


def _search(x: Array, rank: int, goal: float, seed: int, cap: float, threads: int) -> tuple[float, bool]:
    """Time the smallest iteration limit that arrives, found by doubling and bisection, or else the last one tried."""

    def arrives(factors: list[Array]) -> bool:
        return cp_error(x, (np.ones(rank), factors)) <= goal

    for options in OPTIONS:
        fit, low = partial(_fit, x, rank, seed, options), 0
        for high in LIMITS:
            seconds, (factors, output) = timed(partial(fit, high))
            if arrives(factors):
                while high - low > max(1, high // 16):
                    middle = (low + high) // 2
                    low, high = (low, middle) if arrives(fit(middle)[0]) else (middle, high)
                return _fastest(partial(fit, high), threads), True
            if seconds > cap or output.num_steps < high:
                break
            low = high
    return min(_fastest(partial(fit, high), threads) if seconds < cap else cap, cap), False
