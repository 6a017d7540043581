"""The time to an answer of the default CP call."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from statistics import median

import numpy as np
import pyttb

import polyad
from bench.peers import als, tensorfox
from bench.report import Race, Row, Skipped, Target
from bench.settings import Settings
from bench.tensors import LOWEST_CP_ERROR, NO_AMINO, Array, cp_error, is_nonnegative, label, planted_cp, real
from bench.timing import best_time
from bench.worker import Remote, worker

TARGETS = [Target(("TensorLy", "pyttb"), each=4, mean=15), Target(("TensorFox",), each=4)]
CLOSE = 1 + 1e-4
REAL = [("amino", 3), ("serology", 2), ("Indian Pines", 5)]
PLANTED = [  # shape, rank, column cosine, noise
    ((20, 20, 20), 3, 0.0, 0.1),
    ((20, 20, 20), 5, 0.9, 0.01),
    ((40, 40, 40), 8, 0.5, 0.1),
    ((40, 40, 40), 5, 0.9, 0.05),
    ((100, 100, 100), 10, 0.0, 0.3),
    ((100, 100, 100), 30, 0.5, 0.01),
    ((400, 100, 25), 6, 0.7, 0.2),
    ((300, 300, 300), 10, 0.5, 0.1),
    ((20, 20, 20, 20), 5, 0.9, 0.01),
    ((40, 40, 40, 40), 10, 0.5, 0.3),
]


def run(settings: Settings) -> Iterator[Row]:
    """The whole default cp(x, rank), against peers stopped as soon as they are within 0.01% of the best error.

    Times are medians over three seeds. TensorLy (with line search) and pyttb get the sooner of their random and SVD
    starts. A peer that has not arrived after --cap seconds or 2000 sweeps counts as the time it had, marked ">".
    TensorFox is timed compiled and without its one-second sleep, at the smallest iteration limit that arrives, and
    with its refinement where it needs that. The best error is the lowest of: the one on record, ours, and a tight
    fit from the planted factors (or from ten starts) that pyttb then continues. Agreeing means that all our seeds
    are within 0.01% of it.
    """
    python = settings.tensorfox if settings.peers else None
    if settings.peers and not python:
        yield Skipped("TensorFox", "needs --tensorfox PYTHON")
    with worker(python, **tensorfox.environment(settings.threads)) if python else nullcontext() as fox:
        for name, rank in REAL:
            if settings.wants(case := f"{name} rank {rank}"):
                if (x := real(name, settings.data)) is None:
                    yield Skipped(case, NO_AMINO)
                else:
                    known = LOWEST_CP_ERROR.get((name, rank)) or _tight_error(settings, x, rank, None)
                    yield _race(settings, case, x, rank, known, fox)
        for shape, rank, cosine, noise in PLANTED:
            if settings.wants(case := f"{label(shape)} rank {rank} cosine {cosine:g} noise {noise:.0%}"):
                x, factors = planted_cp(np.random.default_rng(settings.seed), shape, rank, cosine, noise)
                yield _race(settings, case, x, rank, _tight_error(settings, x, rank, factors), fox)


def _tight_error(settings: Settings, x: Array, rank: int, planted: list[Array] | None) -> float:
    fit = partial(polyad.cp, x, rank, tol=1e-10, threads=settings.threads, progress=False)
    weights, factors = fit(init=(np.ones(rank), planted)) if planted else fit(starts=10, seed=settings.seed + 3)
    if settings.peers:  # so that a flaw in our stop rule cannot lower the bar unseen
        model, _, _ = als.Pyttb(x, rank).als(init=pyttb.ktensor(list(factors), weights), maxiters=20)
        weights, factors = model.weights, model.factor_matrices
    return cp_error(x, (weights, factors))


def time_ours(
    settings: Settings, case: str, x: Array, rank: int, known: float, seeds: Sequence[int], nonneg: bool = False
) -> tuple[Race, float]:
    """A race with only the default call in it so far, and the error that the peers must reach."""
    fit = partial(polyad.cp, x, rank, nonneg=nonneg, threads=settings.threads, progress=False)
    times, models = zip(*(best_time(partial(fit, seed=seed)) for seed in seeds), strict=True)
    errors = [cp_error(x, model) for model in models]
    goal = CLOSE * min(known, *errors)
    agrees = all(error <= goal for error in errors) and (not nonneg or all(map(is_nonnegative, models)))
    return Race(case, median(times), agrees=agrees, error=max(errors)), goal


def _race(settings: Settings, case: str, x: Array, rank: int, known: float, fox: Remote | None) -> Race:
    seeds, threads = range(settings.seed, settings.seed + 3), settings.threads
    race, goal = time_ours(settings, case, x, rank, known, seeds)
    outcomes = {}
    if settings.peers:
        outcomes["TensorLy"] = als.time_to_error(als.TensorLy(x, rank), goal, seeds, settings.cap)
        outcomes["pyttb"] = als.time_to_error(als.Pyttb(x, rank), goal, seeds, settings.cap)
    if fox:
        outcomes["TensorFox"] = fox(tensorfox.time_to_error, x, rank, goal, seeds, settings.cap, threads)
    race.enter(outcomes)
    return race
