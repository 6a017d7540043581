"""A peer's loop over many fits, spread over the cores with one single-threaded process each."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from bench.peers import genten
from bench.peers.sweeps import Call
from bench.tensors import Array
from bench.timing import timed
from bench.worker import Remote, worker

Job = tuple[Array, Any, int]  # the tensor, its start or ranks, and the sweeps
Ways = Sequence[Callable[[Array, Any, int], Call]]  # one peer's ways to do a job
Error = Callable[[Array, Any], float]


@contextmanager
def processes(count: int, blas_kernel: str | None) -> Iterator[list[Remote]]:
    # Bound to cores, every process would choose the first.
    environment = genten.environment(1, blas_kernel) | {"OMP_PROC_BIND": "false"}
    environment |= {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    with ExitStack() as stack:
        yield [stack.enter_context(worker(**environment)) for _ in range(count)]


def time_round(
    remotes: Sequence[Remote], ways: Ways, shares: Sequence[Sequence[Job]], error: Error
) -> tuple[float, list[float]]:
    """The seconds for one job when all processes work at once and are perfectly balanced, and every job's error."""
    with ThreadPoolExecutor(len(remotes)) as pool:
        results = list(pool.map(lambda remote, jobs: remote(_run, ways, jobs, error), remotes, shares))
    rate = sum(len(errors) / seconds for seconds, errors in results)
    return 1 / rate, [value for _, errors in results for value in errors]


def _run(ways: Ways, jobs: Sequence[Job], error: Error) -> tuple[float, list[float]]:
    """Warm up, choose the quickest way, and time nothing but the fits."""
    way = min(ways, key=partial(_trial, jobs[len(jobs) // 2]))
    runs = [timed(way(*job)) for job in jobs]
    errors = [error(job[0], model) for job, (_, model) in zip(jobs, runs, strict=True)]
    return sum(seconds for seconds, _ in runs), errors


def _trial(job: Job, way: Callable[..., Call]) -> float:
    return min(timed(way(*job))[0] for _ in range(2))
