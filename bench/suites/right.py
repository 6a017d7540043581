"""Whether the default calls find the right answer."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import polyad
from bench.report import Check, Row, Skipped, milliseconds
from bench.settings import Settings
from bench.tensors import (
    LOWEST_CP_ERROR,
    LOWEST_GAPS_ERROR,
    NO_AMINO,
    Array,
    Shape,
    cp_error,
    cp_label,
    is_nonnegative,
    label,
    planted_cp,
    real,
    tucker_error,
)
from bench.timing import PAUSE, timed

SEEDS, GAPS_SEEDS = 50, 20
MOST = math.ceil(0.95 * SEEDS)
EXACT = 1e-10
LAST_DIGIT = 1e-7  # of the errors on record
GAPS_MARGIN = 1e-6  # with gaps or nonnegativity
PLANTED: list[tuple[Shape, int, float | None, int]] = [  # shape, rank, column cosine, successes needed
    ((20, 20, 20), 5, None, SEEDS),
    ((20, 20, 20), 5, 0.9, SEEDS),
    ((20, 20, 20), 5, 0.95, SEEDS),
    ((10, 10, 10), 10, 0.95, SEEDS),
    ((30, 4, 30), 20, None, SEEDS),
    ((2, 12, 12), 12, None, SEEDS),
    ((8, 8, 8, 8), 6, 0.95, SEEDS),
    ((12, 3, 12, 3), 10, None, SEEDS),
    ((5, 5, 5), 8, None, MOST),
    ((10, 10, 10), 24, None, MOST),
    ((4, 5, 4, 3), 12, None, MOST),
]
TUCKER = [  # tensor, ranks, the errors on record of the classic HOSVD (which takes no gaps) and of HOOI
    ("amino", (3, 3, 3), 0.0244665, 0.0244629),
    ("serology", (3, 3, 3), 0.474820, 0.4666329),
    ("Indian Pines", (30, 30, 10), 0.049078, 0.0483188),
    ("kinetic", (3, 3, 3, 3), None, 0.0285371),
    ("IL-2", (3, 3, 3, 3), None, 0.2024006),
]

Verdict = Callable[[Any, float], bool]  # of a model and its recomputed error


def run(settings: Settings) -> Iterator[Row]:
    """Default cp over 50 seeds, which also draw the exact tensors; and hosvd and tucker on real tensors. No peers.

    A success is the lowest error on record and no degeneracy (amino, serology at rank 2), a degeneracy flag
    (serology at rank 3), or an error below 1e-10 (exact tensors). Every seed must succeed, or 95% of them where the
    rank is far above every size. HOSVD must match the error on record, and HOOI must reach it.

    With gaps or nonnegativity (amino, kinetic, IL-2) there are 20 seeds, and the error may be 1e-6 above the record.
    The model must report that error, and its factors must be nonnegative if asked. Unconstrained IL-2 is degenerate.
    On the port survey, for 3 seeds, the model must stay below twice the largest observed entry.
    """
    yield from _real_cp(settings)
    yield from _gaps_cp(settings)
    yield from _check_port_survey(settings)
    yield from _exact_cp(settings)
    yield from _real_tucker(settings)


def _is_flagged(model: Any, error: float) -> bool:
    return bool(model.degenerate) and math.isfinite(error)


def _real_cp(settings: Settings) -> Iterator[Row]:
    def is_lowest(lowest: float, model: Any, error: float) -> bool:
        return error <= lowest + LAST_DIGIT and not model.degenerate

    verdicts: dict[tuple[str, int], Verdict] = {key: partial(is_lowest, e) for key, e in LOWEST_CP_ERROR.items()}
    verdicts["serology", 3] = _is_flagged
    for (name, rank), verdict in verdicts.items():
        if settings.wants(case := f"{name} rank {rank}"):
            x = real(name, settings.data)
            yield Skipped(case, NO_AMINO) if x is None else _trials(settings, case, [x] * SEEDS, rank, SEEDS, verdict)


def _gaps_cp(settings: Settings) -> Iterator[Row]:
    def is_lowest(lowest: float, nonneg: bool, model: Any, error: float) -> bool:
        sound = math.isclose(model.error, error, rel_tol=1e-6) and (not nonneg or is_nonnegative(model))
        return sound and error <= lowest + GAPS_MARGIN and not model.degenerate

    verdicts: dict[tuple[str, int, bool], Verdict] = {
        key: partial(is_lowest, lowest, key[2]) for key, lowest in LOWEST_GAPS_ERROR.items()
    }
    verdicts["IL-2", 3, False] = _is_flagged
    for (name, rank, nonneg), verdict in verdicts.items():
        if settings.wants(case := cp_label(name, rank, nonneg)):
            if (x := real(name, settings.data)) is None:
                yield Skipped(case, NO_AMINO)
            else:
                yield _trials(settings, case, [x] * GAPS_SEEDS, rank, GAPS_SEEDS, verdict, nonneg)


def _check_port_survey(settings: Settings) -> Iterator[Row]:
    if not settings.wants(case := "port survey rank 6 nonneg"):
        return
    if not (settings.data and (path := settings.data / "port_survey.npz").exists()):
        yield Skipped(case, "needs --data DIR with port_survey.npz")
        return
    x = np.load(path)["tensor"]

    def is_bounded(model: Any, _: float) -> bool:
        return bool(model.to_tensor().max() <= 2 * np.nanmax(x))

    yield _trials(settings, case, [x] * 3, 6, 3, is_bounded, nonneg=True)


def _exact_cp(settings: Settings) -> Iterator[Row]:
    def is_exact(_: Any, error: float) -> bool:
        return error < EXACT

    for shape, rank, cosine, needed in PLANTED:
        if settings.wants(case := f"exact {label(shape)} rank {rank}" + (f" cosine {cosine}" if cosine else "")):
            xs = [planted_cp(np.random.default_rng([settings.seed, i]), shape, rank, cosine)[0] for i in range(SEEDS)]
            yield _trials(settings, case, xs, rank, needed, is_exact)
    if settings.wants(case := "exact Strassen rank 7"):
        units = np.eye(4).reshape(4, 2, 2)
        x = np.einsum("aij,bjk,cik->abc", units, units, units, order="C")  # multiplies 2 × 2 matrices
        yield _trials(settings, case, [x] * SEEDS, 7, MOST, is_exact)


def _trials(
    settings: Settings, case: str, xs: list[Array], rank: int, needed: int, verdict: Verdict, nonneg: bool = False
) -> Check:
    time.sleep(PAUSE)
    fit = partial(polyad.cp, rank=rank, nonneg=nonneg, threads=settings.threads, progress=False)
    seeds = range(settings.seed * len(xs), (settings.seed + 1) * len(xs))
    times, models = zip(*(timed(partial(fit, x, seed=seed)) for seed, x in zip(seeds, xs, strict=True)), strict=True)
    errors = [cp_error(x, model) for x, model in zip(xs, models, strict=True)]
    successes = sum(map(verdict, models, errors, strict=True))
    cells = {
        "successes": f"{successes}/{len(xs)}",
        "needed": str(needed),
        "worst error": f"{max(errors):.7g}",
        "median, ms": milliseconds(median(times)),
        "worst, ms": milliseconds(max(times)),
    }
    return Check(case, cells, successes >= needed)


def _real_tucker(settings: Settings) -> Iterator[Row]:
    for name, ranks, hosvd, hooi in TUCKER:
        methods: list[tuple[str, Callable[..., Any], float | None]] = [
            ("HOSVD", polyad.hosvd, hosvd),
            ("HOOI", polyad.tucker, hooi),
        ]
        for method, fit, known in methods:
            if known is None or not settings.wants(case := f"{method} {name} to {label(ranks)}"):
                continue
            if (x := real(name, settings.data)) is None:
                yield Skipped(case, NO_AMINO)
                continue
            error = tucker_error(x, fit(x, ranks, threads=settings.threads))
            margin = GAPS_MARGIN if np.isnan(x).any() else LAST_DIGIT
            passed = error <= known + margin if method == "HOOI" else abs(error - known) <= 1e-6  # six decimals
            yield Check(case, {"error": f"{error:.7f}", "on record": str(known)}, passed)
