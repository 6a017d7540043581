"""Whether a rank sweep suggests the right rank."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np
from scipy.ndimage import gaussian_filter1d

import polyad
from bench.report import Check, Row, Skipped, milliseconds
from bench.settings import Settings
from bench.tensors import NO_AMINO, Array, Shape, cp_tensor, planted_cp, real
from bench.timing import timed

PROBLEMS, SEED_COUNT = 140, 16
SHAPES: list[Shape] = [(20, 20, 20), (40, 30, 10), (12, 15, 18), (60, 25, 6), (10, 10, 10, 10), (16, 12, 9, 8)]
NOISES = [0.0, 0.01, 0.1, 0.2, 0.3]
COSINES = [None, None, 0.5, 0.8]
BEYOND = 2  # ranks tried past the planted one


def run(settings: Settings) -> Iterator[Row]:
    """The suggestion of rank_sweep on real tensors, on counts and noise, and on 140 planted tensors. No peers.

    Amino must give 3: as it is and with its scatter removed, with and without nonneg. The port survey must give 6
    and serology 1 or 2. Of 16 seeds, all smoothed counts must give 3, all noise 1, and most sparse counts 4.

    The planted tensors take every combination of rank 2 to 8, noise 0 to 30% and column cosine (Gaussian twice, 0.5,
    0.8), in six shapes of order 3 and 4. One in five has 20% missing entries. Each is swept from rank 1 to two past its
    own, and 95% must give their own.
    """
    yield from _amino(settings)
    yield from _check_surveys(settings)
    yield from _check_seeded_families(settings)
    if settings.wants(case := "planted ranks 2 to 8"):
        times, misses = [], Counter[str]()
        for x, rank in map(partial(planted, settings.seed), range(PROBLEMS)):
            seconds, found = _suggestion(settings, x, range(1, rank + BEYOND + 1))
            times.append(seconds)
            if found != rank:
                misses["low" if found < rank else "high"] += 1
        yield _check(case, times, misses, math.ceil(0.95 * PROBLEMS))


def planted(seed: int, index: int) -> tuple[Array, int]:
    """A problem and its rank. The counts 7, 5 and 4 are coprime, so 140 indices give every combination."""
    rng, rank = np.random.default_rng([seed, index]), 2 + index % 7
    x, _ = planted_cp(rng, SHAPES[rng.integers(len(SHAPES))], rank, COSINES[index % 4], NOISES[index % 5])
    if rng.random() < 0.2:
        x[rng.random(x.shape) < 0.2] = np.nan
    return x, rank


def _amino(settings: Settings) -> Iterator[Row]:
    for masked, nonneg in [(False, False), (False, True), (True, False), (True, True)]:
        if not settings.wants(case := "amino" + " masked" * masked + " nonneg" * nonneg):
            continue
        if (x := real("amino", settings.data)) is None:
            yield Skipped(case, NO_AMINO)
            continue
        if masked:
            emission, excitation = np.arange(250, 451), np.arange(240, 301)  # nm
            x = np.where(emission[:, None] < excitation + 10, np.nan, x)
        yield _check_suggestions(case, [_suggestion(settings, x, range(1, 7), nonneg)], [3], 1)


def _check_surveys(settings: Settings) -> Iterator[Row]:
    if settings.wants(case := "port survey nonneg"):
        if settings.data and (path := settings.data / "port_survey.npz").exists():
            with np.load(path) as data:
                x = np.where(data["em"][:, None] < data["ex"] - 15, 0.0, data["tensor"])
            yield _check_suggestions(case, [_suggestion(settings, x, range(4, 8), True)], [6], 1)
        else:
            yield Skipped(case, "needs --data DIR with port_survey.npz")
    if settings.wants(case := "serology") and (serology := real(case, settings.data)) is not None:
        yield _check_suggestions(case, [_suggestion(settings, serology, range(1, 8))], [1, 2], 1)


def _check_seeded_families(settings: Settings) -> Iterator[Row]:
    families: list[tuple[str, Callable[[np.random.Generator], Array], int, int, int]] = [
        ("smoothed counts nonneg", _make_smoothed_counts, 8, 3, SEED_COUNT),
        ("sparse counts nonneg", _make_sparse_counts, 6, 4, SEED_COUNT // 2 + 1),
        ("noise nonneg", lambda rng: rng.normal(size=(6, 6, 6)), 6, 1, SEED_COUNT),
    ]
    for case, make_tensor, highest, expected, needed in families:
        if settings.wants(case):
            tensors = (make_tensor(np.random.default_rng(SEED_COUNT * settings.seed + i)) for i in range(SEED_COUNT))
            results = [_suggestion(settings, x, range(1, highest + 1), True) for x in tensors]
            yield _check_suggestions(case, results, [expected], needed)


def _make_smoothed_counts(rng: np.random.Generator) -> Array:
    peaks = np.exp(-50 * (np.linspace(0, 1, 60)[:, None] - [0.25, 0.5, 0.75]) ** 2)
    rates = cp_tensor(np.ones(3), [rng.gamma(1, size=(30, 3)), peaks, rng.gamma(2, 0.5, size=(20, 3))])
    return np.asarray(gaussian_filter1d(rng.poisson(rates).astype(np.float64), 2, axis=1))


def _make_sparse_counts(rng: np.random.Generator) -> Array:
    factors = [rng.gamma(1, size=(size, 4)) * (rng.random((size, 4)) < 0.3) + 1e-9 for size in (20, 18, 16)]
    return rng.poisson(cp_tensor(np.full(4, 3.0), factors)).astype(np.float64)


def _suggestion(settings: Settings, x: Array, ranks: range, nonneg: bool = False) -> tuple[float, int]:
    sweep = partial(polyad.rank_sweep, nonneg=nonneg, seed=settings.seed, threads=settings.threads, progress=False)
    return timed(lambda: sweep(x, ranks).suggested)


def _check_suggestions(case: str, results: list[tuple[float, int]], expected: list[int], needed: int) -> Check:
    misses = Counter("low" if rank < min(expected) else "high" for _, rank in results if rank not in expected)
    return _check(case, [seconds for seconds, _ in results], misses, needed)


def _check(case: str, times: list[float], misses: Counter[str], needed: int) -> Check:
    right = len(times) - misses.total()
    cells = {
        "right": f"{right}/{len(times)}",
        "needed": str(needed),
        "too low": str(misses["low"]),
        "too high": str(misses["high"]),
        "median, ms": milliseconds(median(times)),
        "worst, ms": milliseconds(max(times)),
    }
    return Check(case, cells, right >= needed)
