"""How often the default fit ends above the lowest error that a reference finds."""

import math
import warnings
import zlib
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import polyad
from bench.families import FAMILIES, Problem
from bench.report import Check, Row, milliseconds
from bench.settings import Settings
from bench.tensors import Array, cp_error, tucker_error
from bench.timing import timed

PROBLEMS_PER_ROUND = 4
REFERENCE_STARTS = 20
RELATIVE_MARGIN, EXACT_ERROR = 1e-3, 1e-9
MAX_WRONG_FRACTION = 0.02


def run(settings: Settings) -> Iterator[Row]:
    """The default cp or tucker on 4 × --rounds problems of each family, with shapes and ranks drawn from --seed.

    The reference is the lowest error of any non-degenerate fit among 21 single starts: one from the strongest true
    components, and 20 random ones. A fit is wrong if its error is over 0.1% above that, and above 1e-9. At most 2% of
    all fits may be wrong. Errors are recomputed with NumPy. No peers.
    """
    all_excesses: list[float] = []
    all_times: list[float] = []
    for family in filter(settings.wants, FAMILIES):
        excesses, times = [], []
        for index in range(PROBLEMS_PER_ROUND * settings.rounds):
            problem = draw_problem(family, settings.seed, index)
            seconds, model = timed(partial(fit_model, problem, threads=settings.threads))
            reference = compute_reference_error(problem, settings.threads)
            excesses.append(compute_excess(compute_error(problem, model), reference))
            times.append(seconds)
        yield _summarize_fits(family, excesses, times, 1)
        all_excesses += excesses
        all_times += times
    if all_times:
        yield _summarize_fits("all", all_excesses, all_times, MAX_WRONG_FRACTION)


def draw_problem(family: str, seed: int, index: int) -> Problem:
    return FAMILIES[family](np.random.default_rng([seed, zlib.crc32(family.encode()), index]))


def fit_model(problem: Problem, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        if problem.is_tucker:
            return polyad.tucker(problem.x, problem.rank, progress=False, **options)
        return polyad.cp(problem.x, problem.rank, nonneg=problem.nonneg, progress=False, **options)


def compute_error(problem: Problem, model: Any) -> float:
    return (tucker_error if problem.is_tucker else cp_error)(problem.x, model)


def compute_reference_error(problem: Problem, threads: int) -> float:
    """Infinite if every start ends degenerate."""
    rng, rank = np.random.default_rng(0), problem.rank

    def draw_factor(size: int) -> Array:
        return rng.random((size, rank)) if problem.nonneg else rng.standard_normal((size, rank))

    starts = [[np.hstack([factor, draw_factor(len(factor))])[:, :rank] for factor in problem.true_factors]]
    starts += [list(map(draw_factor, problem.x.shape)) for _ in range(REFERENCE_STARTS)]
    lowest = math.inf
    for factors in starts:
        model = fit_model(problem, init=(None, factors), threads=threads)
        if not model.degenerate and model.error < lowest:
            lowest = compute_error(problem, model)
        if lowest < EXACT_ERROR:
            break
    return lowest


def compute_excess(error: float, reference: float) -> float:
    return 0.0 if error < EXACT_ERROR else max(0.0, error / max(reference, EXACT_ERROR) - 1)


def _summarize_fits(case: str, excesses: list[float], times: list[float], max_wrong_fraction: float) -> Check:
    wrong_count = sum(excess > RELATIVE_MARGIN for excess in excesses)
    cells = {
        "wrong": f"{wrong_count}/{len(excesses)}",
        "worst excess": f"{max(excesses):.2%}",
        "median, ms": milliseconds(median(times)),
        "worst, ms": milliseconds(max(times)),
    }
    return Check(case, cells, wrong_count <= max_wrong_fraction * len(excesses))
