"""Peak memory against its bounds."""

import math
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import polyad
from bench.report import Check, Row, Skipped
from bench.settings import Settings
from bench.suites.scaling import TENFOLD, fits_of
from bench.tensors import Array, Shape, cp_label, label, planted_cp, planted_tucker, with_gaps
from bench.timing import timed
from bench.worker import worker

STATUS = Path("/proc/self/status")
MB = 1e6
CP_CASES = [
    ((300, 300, 300), 32),
    ((3, 1500, 1500), 30),
    ((30, 20000, 30), 32),
    ((2000, 200, 30), 32),
    ((60, 60, 60, 60), 32),
]
TUCKER_CASES = [
    ((300, 300, 300), (30, 30, 30)),
    ((60, 60, 60, 60), (6, 6, 6, 6)),
    ((1000, 400, 30), (100, 40, 3)),
    ((2000, 200, 30), (60, 20, 3)),  # 60 is the most that the other two ranks allow
]
GAPS_CASES = [((200, 200, 200), 10), ((30, 20000, 30), 32)]  # the second's row Grams would outweigh the tensor
GAPS_SHARES = (0.01, 0.3, 0.8)
BATCH_COUNTS, BATCH_SHAPE, BATCH_RANK, BATCH_SWEEPS = (100_000, 1_000_000), (4, 4, 4), 2, 10

Fit = Callable[..., Any]


def run(settings: Settings) -> Iterator[Row]:
    """The peak resident memory of one call in a fresh process, beyond what it held with the input loaded (Linux).

    cp (10 iterations) may use a quarter of the input, ten copies of the factors and 32 MB. hosvd and tucker, at
    ranks a tenth of the sizes, may use half the input, the result and 32 MB. With gaps, cp may use one more copy
    of the input. cp_batch (one start, 10 sweeps) may use 64 MB and, for each item, its weights, factors, error and
    history and 64 bytes; its time for one item, from that one call, should not grow with their number. With ten
    times the entries, the peak, input included, may be twelve times as high.
    """
    if not STATUS.exists():
        yield Skipped("every case", f"needs {STATUS}")
        return
    yield from _complete(settings)
    yield from _gaps(settings)
    yield from _batches(settings)
    yield from _growth(settings)


def _cp_bound(shape: Shape, rank: int) -> float:
    return 8 * (math.prod(shape) / 4 + 10 * sum(shape) * rank) + 32 * MB


def _complete(settings: Settings) -> Iterator[Check]:
    threads = settings.threads
    for shape, rank in CP_CASES:
        cp = partial(polyad.cp, rank=rank, max_iter=10, threads=threads, progress=False)
        fits: dict[str, Fit] = {"cp als": partial(cp, method="als"), "cp default": cp}
        bound = _cp_bound(shape, rank)
        if cases := _wanted(settings, fits, f"{label(shape)} rank {rank}"):
            yield from _checks(
                planted_cp(np.random.default_rng(settings.seed), shape, rank, noise=0.1)[0], cases, bound
            )
    for shape, ranks in TUCKER_CASES:
        hosvd = partial(polyad.hosvd, ranks=ranks, threads=threads)
        tucker = partial(polyad.tucker, ranks=ranks, threads=threads)
        fits = {"hosvd classic": hosvd, "hosvd sequential": partial(hosvd, sequential=True), "tucker": tucker}
        bound = 8 * (math.prod(shape) / 2 + math.prod(ranks) + int(np.dot(shape, ranks))) + 32 * MB
        if cases := _wanted(settings, fits, f"{label(shape)} to {label(ranks)}"):
            yield from _checks(planted_tucker(np.random.default_rng(settings.seed), shape, ranks, 0.05), cases, bound)


def _gaps(settings: Settings) -> Iterator[Check]:
    for (shape, rank), share, nonneg in product(GAPS_CASES, GAPS_SHARES, (False, True)):
        if settings.wants(case := cp_label(f"cp {share:.0%} missing {label(shape)}", rank, nonneg)):
            rng = np.random.default_rng(settings.seed)
            x = with_gaps(rng, planted_cp(rng, shape, rank, noise=0.1, nonneg=nonneg)[0], share)
            fit = partial(polyad.cp, rank=rank, nonneg=nonneg, max_iter=10, threads=settings.threads, progress=False)
            yield from _checks(x, {case: fit}, _cp_bound(shape, rank) + x.nbytes)


def _batches(settings: Settings) -> Iterator[Check]:
    item = 8 * (BATCH_RANK + sum(BATCH_SHAPE) * BATCH_RANK + 1 + BATCH_SWEEPS) + 64
    for count in BATCH_COUNTS:
        if settings.wants(case := f"cp_batch {count} of {label(BATCH_SHAPE)} rank {BATCH_RANK}"):
            rng = np.random.default_rng(settings.seed)
            distinct = [planted_cp(rng, BATCH_SHAPE, BATCH_RANK, noise=0.1)[0] for _ in range(1000)]
            xs, fit = np.resize(distinct, (count, *BATCH_SHAPE)), partial(_fit_batch, threads=settings.threads)
            yield from _checks(xs, {case: fit}, count * item + 64 * MB, items=count)


def _growth(settings: Settings) -> Iterator[Check]:
    for name in fits_of(TENFOLD[0]):
        if settings.wants(case := f"{label(TENFOLD[0])} over {label(TENFOLD[1])}, {name}"):
            peaks, cells = [], {}
            for shape, size in zip(TENFOLD, ("larger", "smaller"), strict=True):
                x = planted_cp(np.random.default_rng(settings.seed), shape, 32, noise=0.1)[0]
                extra = _in_fresh_process(x, partial(fits_of(shape)[name], threads=settings.threads))[0]
                peaks.append(x.nbytes + extra)
                cells[f"{size}: extra, MB"] = f"{extra / MB:.1f}"
            yield Check(case, cells | {"ratio of peaks": f"{peaks[0] / peaks[1]:.1f}"}, peaks[0] <= 12 * peaks[1])


def _fit_batch(xs: Array, threads: int) -> Any:
    fit = partial(polyad.cp_batch, method="als", init="random", starts=1, tol=0, max_iter=BATCH_SWEEPS)
    batch = fit(xs, BATCH_RANK, threads=threads, progress=False)
    assert not batch.failures
    return batch.weights, batch.factors, batch.errors  # they count even if built on demand


def _wanted(settings: Settings, fits: dict[str, Fit], problem: str) -> dict[str, Fit]:
    return {case: fit for name, fit in fits.items() if settings.wants(case := f"{name} {problem}")}


def _checks(x: Array, cases: dict[str, Fit], bound: float, items: int = 0) -> Iterator[Check]:
    for case, fit in cases.items():
        extra, seconds = _in_fresh_process(x, fit)
        sizes = {"input, MB": x.nbytes, "extra, MB": extra, "bound, MB": bound}
        cells = {column: f"{size / MB:.1f}" for column, size in sizes.items()}
        cells |= {"an item, µs": f"{seconds / items * 1e6:.2f}"} if items else {}
        yield Check(case, cells, extra <= bound)


def _in_fresh_process(x: Array, fit: Fit) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as folder, worker() as remote:
        np.save(path := Path(folder) / "x.npy", x)  # unlike a pickle, a file loads without a second copy
        extra, seconds = remote(_measure, fit, path)
    return extra, seconds


def _measure(fit: Fit, path: Path) -> tuple[int, float]:
    """The extra bytes and the seconds."""
    x = np.load(path)
    before = _status("VmRSS")
    seconds, _ = timed(partial(fit, x))
    return _status("VmHWM") - before, seconds  # not getrusage, whose peak is inherited from the parent


def _status(field: str) -> int:
    return 1024 * int(STATUS.read_text().partition(f"{field}:")[2].split()[0])
