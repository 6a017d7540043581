"""How our own time depends on the rank, the precision, the threads and the size."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import polyad
from bench.report import Check, Row, milliseconds
from bench.settings import Settings
from bench.tensors import Shape, label, planted_cp, random_factors
from bench.timing import best_time

CUBE = (400, 400, 400)
TENFOLD = (500, 500, 500), (232, 232, 232)
Fit = Callable[..., Any]


def run(settings: Settings) -> Iterator[Row]:
    """The main contraction against the roofline; float32 against float64; all threads against one; ten times the size.

    The contraction is that of a 160,000 × 400 matrix X with a thin one, as X B and as Xᵀ B, through mode_product. The
    roofline counts X, B and the result once each, and nothing for the page faults of the result. The other rows time 20
    ALS sweeps, a sequential HOSVD, five HOOI sweeps or a default cp, of a 400³ tensor of rank 32 with 10% noise.
    """
    rng = np.random.default_rng(settings.seed)
    x = planted_cp(rng, CUBE, 32, noise=0.1)[0]
    matrix = x.reshape(-1, CUBE[-1])
    for rank in (4, 16, 64):
        for mode, name in enumerate(["Xᵀ B", "X B"]):
            if settings.wants(case := f"contraction {name} at rank {rank}"):
                seconds, reading = _pass(matrix, rank, mode, settings.threads)
                least = max(2 * x.size * rank / settings.machine.flop_rate, reading * (1 + rank / CUBE[-1]))
                yield _row(case, "roofline", least, seconds, 0.85)
    for name, fit in fits_of(x.shape).items():
        if settings.wants(case := f"float64 over float32, {name}"):
            times = [best_time(partial(fit, y, threads=settings.threads))[0] for y in (x, x.astype(np.float32))]
            yield _row(case, "slower", times[0], times[1], least=1.7)
        if settings.wants(case := f"one thread over {settings.threads}, {name}"):
            times = [best_time(partial(fit, x, threads=threads))[0] for threads in (1, settings.threads)]
            yield _row(case, "slower", times[0], times[1], least=0.85 * settings.threads)
    del x, matrix
    tensor = cache(lambda shape: planted_cp(rng, shape, 32, noise=0.1)[0])
    for name in fits_of(CUBE):
        if settings.wants(case := f"{label(TENFOLD[0])} over {label(TENFOLD[1])}, {name}"):
            times = [best_time(partial(fits_of(s)[name], tensor(s), threads=settings.threads))[0] for s in TENFOLD]
            yield _row(case, "slower", times[0], times[1], most=12)


def _pass(x: Any, rank: int, mode: int, threads: int) -> tuple[float, float]:
    """The seconds for the product, and for the quickest read of x. They take turns, since the bandwidth drifts."""
    product = partial(polyad.mode_product, x, np.ones((x.shape[mode], rank)).T, mode, threads=threads)
    calls: list[Callable[[], Any]] = [product, partial(polyad.norm, x, threads=threads), partial(np.matmul, x, x[0])]
    times = np.min([[best_time(call)[0] for call in calls] for _ in range(3)], axis=0)
    return float(times[0]), float(times[1:].min())


def fits_of(shape: Shape) -> dict[str, Fit]:
    def sweeps(rank: int) -> Fit:
        start = None, random_factors(np.random.default_rng(0), shape, rank)
        return partial(polyad.cp, rank=rank, method="als", init=start, tol=0, max_iter=20)

    return {
        "ALS rank 32": sweeps(32),
        "ALS rank 64": sweeps(64),
        "HOSVD rank 32": partial(polyad.hosvd, ranks=32, sequential=True),
        "HOOI rank 32": partial(polyad.tucker, ranks=32, tol=0, max_iter=5),
        "default cp rank 32": partial(polyad.cp, rank=32, progress=False),
    }


def _row(case: str, first: str, numerator: float, denominator: float, least: float = 0, most: float = np.inf) -> Check:
    ratio = numerator / denominator
    cells = {
        f"{first}, ms": milliseconds(numerator),
        "polyad, ms" if first == "roofline" else "faster, ms": milliseconds(denominator),
    }
    goal = f"≥ {least:g}" if least else f"≤ {most:g}"
    return Check(
        case, cells | {"ratio": f"{ratio:.2f}", "target": goal + " MISSED" * (not least <= ratio <= most)}, True
    )
