"""Many fits at equal sweeps."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import product

import numpy as np

import polyad
from bench.peers import genten, loop, sweeps
from bench.report import Race, Row, Skipped, Target
from bench.settings import Settings
from bench.tensors import Array, Shape, cp_error, label, planted_cp, planted_tucker, random_factors, tucker_error
from bench.timing import best_time
from bench.worker import Remote

CP_PEERS: dict[str, loop.Ways] = {
    "pygenten": [partial(genten.cp, fortran=f, phan=p) for f, p in product((False, True), repeat=2)],
    "TensorLy": [sweeps.tensorly_cp],
    "tensortools": [sweeps.tensortools_cp],
    "pyttb": [sweeps.pyttb_cp],
}
TUCKER_PEERS: dict[str, loop.Ways] = {"TensorLy": [sweeps.tensorly_tucker], "pyttb": [sweeps.pyttb_tucker]}
TARGETS = [
    Target(tuple(CP_PEERS), each=50, cases="cp_batch small"),
    Target(tuple(CP_PEERS), each=20, cases="cp_batch medium"),
    Target(tuple(TUCKER_PEERS), each=20, cases="tucker_batch"),
    Target(tuple(CP_PEERS), each=5, cases="many models"),
]
ITEMS, RANK = 10_000, 4
CP_SHAPES: dict[str, list[Shape]] = {
    "small": [(12, 12, 12), (7, 6, 7, 6), (11, 17, 9)],
    "medium": [(24, 24, 24), (11, 11, 11, 11), (23, 31, 19)],
}
CP_SWEEPS, TUCKER_SWEEPS = 50, 10
TUCKER_SHAPE, TUCKER_RANKS = (12, 12, 12), (4, 4, 4)
MANY_SHAPE, MANY_RANKS, MANY_STARTS, MANY_SWEEPS = (100, 100, 100), range(1, 9), 10, 20
ROUNDS, SHARE = 4, 25  # a process does SHARE items a round


def run(settings: Settings) -> Iterator[Row]:
    """10,000 small fits, and 80 models of one tensor, against peers' loops in one single-threaded process a core.

    cp_batch does 50 ALS sweeps from one given start, and errors must agree to a relative 1e-6. tucker_batch does 10
    sweeps from each library's own start, and our errors must be no worse. The many models are ten random starts of 20
    sweeps at each rank from 1 to 8. The peers' times are scaled from a sample: the quickest of four rounds in which
    every process fits 25 items, or one start at each rank. A peer stops after two rounds if it takes over 1.5 times
    as long as another. Peers pay nothing for starting processes, moving data, building their objects or imbalance.
    """
    if settings.peers:
        yield from (Skipped(peer, "not installed") for peer in CP_PEERS if not _is_installed(peer))
    with loop.processes(settings.threads if settings.peers else 0, settings.machine.blas_kernel) as remotes:
        for size, shapes in CP_SHAPES.items():
            for shape in shapes:
                if settings.wants(case := f"cp_batch {size} {label(shape)} rank {RANK}"):
                    yield _cp(settings, case, shape, remotes)
        if settings.wants(case := f"tucker_batch {label(TUCKER_SHAPE)} to {label(TUCKER_RANKS)}"):
            yield _tucker(settings, case, remotes)
        if settings.wants(case := f"many models of {label(MANY_SHAPE)}"):
            yield _many(settings, case, remotes)


def _is_installed(peer: str) -> bool:
    return find_spec(peer.lower()) is not None


def _stack(shape: Shape, draw: Callable[[], Array]) -> Array:
    return np.fromiter((draw() for _ in range(ITEMS)), np.dtype((float, shape)), ITEMS)


def _cp(settings: Settings, case: str, shape: Shape, remotes: Sequence[Remote]) -> Race:
    rng = np.random.default_rng(settings.seed)
    xs, start = _stack(shape, lambda: planted_cp(rng, shape, RANK, noise=0.1)[0]), random_factors(rng, shape, RANK)
    fit = partial(polyad.cp_batch, xs, RANK, method="als", init=(np.ones(RANK), start), tol=0, max_iter=CP_SWEEPS)
    seconds, batch = best_time(partial(fit, threads=settings.threads, progress=False))
    race, jobs = Race(case, seconds), [(x, start, CP_SWEEPS) for x in xs]
    theirs = _enter_peers(race, remotes, CP_PEERS, jobs, SHARE, cp_error)
    close = (math.isclose(cp_error(xs[i], batch[i]), error, rel_tol=1e-6) for i, error in theirs)
    race.agrees = False if batch.failures else all(close) if theirs else None
    return race


def _tucker(settings: Settings, case: str, remotes: Sequence[Remote]) -> Race:
    rng = np.random.default_rng(settings.seed)
    xs = _stack(TUCKER_SHAPE, partial(planted_tucker, rng, TUCKER_SHAPE, TUCKER_RANKS, 0.05))
    fit = partial(polyad.tucker_batch, xs, TUCKER_RANKS, tol=0, max_iter=TUCKER_SWEEPS)
    seconds, batch = best_time(partial(fit, threads=settings.threads, progress=False))
    race, jobs = Race(case, seconds), [(x, TUCKER_RANKS, TUCKER_SWEEPS) for x in xs]
    theirs = _enter_peers(race, remotes, TUCKER_PEERS, jobs, SHARE, tucker_error)
    no_worse = (tucker_error(xs[i], batch[i]) <= error * (1 + 1e-6) for i, error in theirs)
    race.agrees = False if batch.failures else all(no_worse) if theirs else None
    return race


def _many(settings: Settings, case: str, remotes: Sequence[Remote]) -> Race:
    rng = np.random.default_rng(settings.seed)
    x, _ = planted_cp(rng, MANY_SHAPE, max(MANY_RANKS), noise=0.1)
    fit = partial(polyad.cp, x, method="als", init="random", starts=MANY_STARTS, tol=0, max_iter=MANY_SWEEPS)
    seconds, _ = best_time(lambda: [fit(rank, threads=settings.threads, progress=False) for rank in MANY_RANKS])
    race = Race(case, seconds)
    jobs = [(x, random_factors(rng, MANY_SHAPE, rank), MANY_SWEEPS) for _ in range(MANY_STARTS) for rank in MANY_RANKS]
    _enter_peers(race, remotes, CP_PEERS, jobs, len(MANY_RANKS), cp_error)
    return race


def _enter_peers(
    race: Race,
    remotes: Sequence[Remote],
    peers: dict[str, loop.Ways],
    jobs: Sequence[loop.Job],
    share: int,
    error: loop.Error,
) -> list[tuple[int, float]]:
    """Enter each peer's time for all the jobs, and return the index and error of every job that a peer did."""
    done: list[tuple[int, float]] = []
    rounds = np.arange(ROUNDS * len(remotes) * share).reshape(ROUNDS, len(remotes), share) % len(jobs)
    for (number, indices), peer in product(enumerate(rounds), filter(_is_installed, peers) if remotes else ()):
        if number < 2 or race.peers[peer] <= 1.5 * min(race.peers.values()):
            seconds, errors = loop.time_round(remotes, peers[peer], [[jobs[i] for i in row] for row in indices], error)
            race.peers[peer] = min(seconds * len(jobs), race.peers.get(peer, math.inf))
            done += zip(indices.ravel().tolist(), errors, strict=True)
    return done
