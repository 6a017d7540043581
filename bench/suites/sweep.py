"""The time of one ALS sweep."""

import math
from collections.abc import Iterable, Iterator
from importlib.util import find_spec

import numpy as np

import polyad
from bench.peers import genten, sweeps
from bench.report import Race, Row, Skipped, Target
from bench.settings import Settings
from bench.tensors import Shape, cp_error, label, planted_cp, random_factors
from bench.timing import best_time
from bench.worker import worker

TARGETS = [Target(("TensorLy", "pyttb", "pygenten"), each=3, mean=5)]
SWEEPS = 20
CASES = [
    ((100, 100, 100), 10),
    ((300, 300, 300), 4),
    ((300, 300, 300), 16),
    ((300, 300, 300), 64),
    ((60, 60, 60, 60), 16),
    ((20, 20, 20, 20, 20), 10),
    ((2000, 200, 30), 10),
]


def fixed(settings: Settings) -> Iterator[Row]:
    """One ALS sweep: a whole call of 20 sweeps from the same start, divided by 20.

    The final errors must agree to a relative 1e-6. The roofline is two passes over the tensor from memory, so a
    method with fewer passes, or a tensor in cache, can exceed 100%.
    """
    return _run(settings, CASES)


def drawn(settings: Settings) -> Iterator[Row]:
    """As sweep, on nine cases drawn from --seed: orders 3 to 5, 1 to 30 million entries, ranks 2 to 64."""
    rng = np.random.default_rng(settings.seed)
    return _run(settings, [_draw(rng, order) for order in (3, 4, 5) * 3])


def _draw(rng: np.random.Generator, order: int) -> tuple[Shape, int]:
    """Entries, rank and the proportions of the modes (up to 16 to 1) are log-uniform."""
    entries, rank, sides = 1e6 * 30 ** rng.random(), round(2 * 32 ** rng.random()), 16 ** rng.random(order)
    return tuple(round(side) for side in sides * (entries / sides.prod()) ** (1 / order)), rank


def _run(settings: Settings, cases: Iterable[tuple[Shape, int]]) -> Iterator[Row]:
    if settings.peers and not find_spec("pygenten"):
        yield Skipped("pygenten", "not installed")
    for shape, rank in cases:
        if settings.wants(case := f"{label(shape)} rank {rank}"):
            yield _race(settings, case, shape, rank)


def _race(settings: Settings, case: str, shape: Shape, rank: int) -> Race:
    rng = np.random.default_rng(settings.seed)
    x, _ = planted_cp(rng, shape, rank, noise=0.1)
    weights, start, threads = np.ones(rank), random_factors(rng, shape, rank), settings.threads
    seconds, model = best_time(
        lambda: polyad.cp(
            x, rank, method="als", init=(weights, start), tol=0, max_iter=SWEEPS, threads=threads, progress=False
        )
    )
    error = cp_error(x, model)
    race = Race(case, seconds / SWEEPS, roofline=2 * settings.machine.roofline(2 * x.size * rank, x.nbytes))
    if not settings.peers:
        return race

    peers = {}
    for peer, prepare in (("TensorLy", sweeps.tensorly_cp), ("pyttb", sweeps.pyttb_cp)):
        seconds, fit = best_time(prepare(x, start, SWEEPS))
        peers[peer] = seconds, cp_error(x, fit)
    if find_spec("pygenten"):
        with worker(**genten.environment(threads, settings.machine.blas_kernel)) as remote:
            peers["pygenten"] = remote(genten.time_sweeps, x, start, SWEEPS)
    race.peers = {peer: seconds / SWEEPS for peer, (seconds, _) in peers.items()}
    race.agrees = all(math.isclose(error, theirs, rel_tol=1e-6) for _, theirs in peers.values())
    return race
