"""The public kernels, one call at a time."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pyttb
from tensorly import tenalg

import polyad
from bench.report import Race, Row, Target
from bench.settings import Settings
from bench.tensors import Shape, difference, label, random_factors
from bench.timing import best_time

TARGETS = [Target(("TensorLy", "pyttb"), each=2, share=0.85)]
RANKS = (4, 16)
SMALL = [(3, 3, 3), (20, 20, 20)]
LARGE = [(300, 300, 300), (60, 60, 60, 60), (2000, 200, 30)]
KHATRI_RAO_ROWS = [(3, 3), (20, 20), (300, 300), (2000, 200), (60, 60, 60)]
OUT_OF_CACHE = 64e6  # bytes; below this, memory bandwidth bounds nothing

Call = Callable[[], Any]


def run(settings: Settings) -> Iterator[Row]:
    """mttkrp and mode_product in every mode, and khatri_rao, at ranks 4 and 16.

    Results must agree to 1e-12. The roofline counts the tensor and the result once each, and is given only where
    they are too large for the cache. It allows nothing for the page faults of a fresh result.
    """
    for shape in SMALL + LARGE:
        yield from _contractions(settings, shape)
    for rows, rank in product(KHATRI_RAO_ROWS, RANKS):
        if settings.wants(case := f"khatri_rao {label(rows)} rank {rank}"):
            matrices = random_factors(np.random.default_rng(settings.seed), rows, rank)
            ours = partial(polyad.khatri_rao, matrices, threads=settings.threads)
            tensorly = partial(tenalg.khatri_rao, matrices)
            toolbox = partial(pyttb.khatrirao, *map(np.asfortranarray, matrices))
            yield _race(settings, case, (ours, tensorly, toolbox), flops=math.prod(rows) * rank, nbytes=0)


def _contractions(settings: Settings, shape: Shape) -> Iterator[Race]:
    rng, threads = np.random.default_rng(settings.seed), settings.threads
    x = rng.random(shape) - 0.5
    tensor = pyttb.tensor(x)
    for kernel, rank, mode in product(("mttkrp", "mode_product"), RANKS, range(x.ndim)):
        factors = random_factors(rng, shape, rank)
        fortran, matrix = [np.asfortranarray(factor) for factor in factors], factors[mode].T.copy()
        calls: dict[str, tuple[Call, Call, Call]] = {
            "mttkrp": (
                partial(polyad.mttkrp, x, factors, mode, threads=threads),
                partial(tenalg.unfolding_dot_khatri_rao, x, (None, factors), mode),
                partial(tensor.mttkrp, fortran, mode),
            ),
            "mode_product": (
                partial(polyad.mode_product, x, matrix, mode, threads=threads),
                partial(tenalg.mode_dot, x, matrix, mode),
                partial(tensor.ttm, np.asfortranarray(matrix), mode),
            ),
        }
        if settings.wants(case := f"{kernel} {label(shape)} rank {rank} mode {mode}"):
            yield _race(settings, case, calls[kernel], flops=2 * x.size * rank, nbytes=x.nbytes)


def _race(settings: Settings, case: str, calls: tuple[Call, Call, Call], flops: int, nbytes: int) -> Race:
    """Time our call, TensorLy's and pyttb's. `nbytes` is the size of the input."""
    seconds, ours = best_time(calls[0])
    nbytes += ours.nbytes
    race = Race(case, seconds, roofline=settings.machine.roofline(flops, nbytes) if nbytes > OUT_OF_CACHE else None)
    if settings.peers:
        race.agrees = True
        for peer, call in zip(("TensorLy", "pyttb"), calls[1:], strict=True):
            race.peers[peer], result = best_time(call)
            theirs = result.data if isinstance(result, pyttb.tensor) else result
            race.agrees &= theirs.shape == ours.shape and difference(theirs, ours) < 1e-12
    return race
