"""The time to an answer with missing entries or nonnegativity."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import pyttb

import polyad
from bench.peers import masked
from bench.report import Race, Row, Skipped, Target
from bench.settings import Settings
from bench.suites.solve import time_ours
from bench.tensors import LOWEST_GAPS_ERROR, NO_AMINO, Array, cp_error, cp_label, label, planted_cp, real, with_gaps

TARGETS = [Target(("TensorLy", "tensortools", "pyttb"), each=4, mean=10)]
NOISE = 0.1
PLANTED = [  # shape, rank, share missing, nonnegative
    ((100, 100, 100), 10, 0.01, False),
    ((200, 200, 200), 5, 0.3, False),
    ((50, 50, 50), 5, 0.8, False),
    ((200, 200, 200), 5, 0.01, True),
    ((20, 20, 20, 20), 4, 0.3, True),
    ((60, 60, 60), 8, 0.8, True),
]


def run(settings: Settings) -> Iterator[Row]:
    """As solve, with gaps, nonnegativity or both; errors are over the observed entries.

    The peers are TensorLy's parafac (masked, with line search), its HALS (no gaps) and its masked multiplicative
    updates, each from random and SVD starts; tensortools' mcp_als and ncp_hals, compiled; and pyttb's gcp_opt. Their
    gaps hold the observed mean. Up to a million entries, times are medians over three seeds and a peer gets one BLAS
    thread if that is quicker; above, there is one seed. A peer that does not arrive counts as the time that it was
    given, marked ">": --cap, or half as much again as the fastest peer so far plus 50 ms. Planted tensors have 10%
    noise and gaps at random, and half the entries of their nonnegative factors are zero. Their best error is the
    lower of ours and that of a tight fit from the planted factors, which gcp_opt then continues.
    """
    if settings.peers and not find_spec("tensortools"):
        yield Skipped("tensortools", "not installed")
    for (name, rank, nonneg), known in LOWEST_GAPS_ERROR.items():
        if settings.wants(case := cp_label(name, rank, nonneg)):
            x = real(name, settings.data)
            yield Skipped(case, NO_AMINO) if x is None else _race(settings, case, x, rank, nonneg, known)
    for shape, rank, share, nonneg in PLANTED:
        if settings.wants(case := cp_label(f"{label(shape)} {share:.0%} missing", rank, nonneg)):
            rng = np.random.default_rng(settings.seed)
            x, factors = planted_cp(rng, shape, rank, noise=NOISE, nonneg=nonneg)
            x = with_gaps(rng, x, share)
            yield _race(settings, case, x, rank, nonneg, _tight_error(settings, x, rank, nonneg, factors))


def _tight_error(settings: Settings, x: Array, rank: int, nonneg: bool, planted: list[Array]) -> float:
    init = np.ones(rank), planted
    weights, factors = polyad.cp(x, rank, nonneg=nonneg, init=init, tol=1e-10, threads=settings.threads, progress=False)
    if settings.peers:  # so that a flaw in our stop rule cannot lower the bar unseen
        weights, factors = masked.Gcp(x, rank, nonneg).iterate(pyttb.ktensor(list(factors), weights), 5)
    return cp_error(x, (weights, factors))


def _race(settings: Settings, case: str, x: Array, rank: int, nonneg: bool, known: float) -> Race:
    seeds = range(settings.seed, settings.seed + (3 if x.size <= masked.SMALL else 1))
    race, goal = time_ours(settings, case, x, rank, known, seeds, nonneg)
    if settings.peers:
        race.enter(masked.times_to_error(x, rank, nonneg, goal, seeds, settings.cap, settings.threads))
    return race
