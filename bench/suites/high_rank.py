"""The default CP call at a high rank, on Gaussian tensors shaped like convolution weights."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from tensorly.decomposition import parafac

import polyad
from bench.report import Race, Row, Target
from bench.settings import Settings
from bench.tensors import cp_error, label
from bench.timing import best_time

TARGETS = [Target(("TensorLy",), each=2)]
CASES = [
    ((64, 3, 3, 3), 21),
    ((48, 48, 3, 3), 48),
    ((64, 64, 3, 3), 64),
    ((96, 64, 3, 3), 80),
    ((128, 128, 3, 3), 96),
    ((256, 256, 3, 3), 128),
]


def run(settings: Settings) -> Iterator[Row]:
    """The default cp(x, rank) against TensorLy's default parafac(x, rank), each to its own end.

    Agreeing means that our error is the lower one.
    """
    warnings.filterwarnings("ignore", "Trying to compute SVD")  # TensorLy: the rank exceeds the short modes
    for shape, rank in CASES:
        if not settings.wants(case := f"{label(shape)} rank {rank}"):
            continue
        x = np.random.default_rng(settings.seed).standard_normal(shape)
        seconds, model = best_time(partial(polyad.cp, x, rank, threads=settings.threads, progress=False))
        error = cp_error(x, model)
        race = Race(case, seconds, error=error)
        if settings.peers:
            race.peers["TensorLy"], peer_model = best_time(partial(parafac, x, rank, random_state=settings.seed))
            race.agrees = error < cp_error(x, peer_model)
        yield race
