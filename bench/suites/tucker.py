"""Whole HOSVD and HOOI calls."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyttb
from tensorly.decomposition import tucker

import polyad
from bench.peers.sweeps import pyttb_hooi
from bench.report import Race, Row, Target
from bench.settings import Settings
from bench.tensors import Array, Shape, label, planted_tucker, real, tucker_error
from bench.timing import best_time

HOSVD_TARGETS = [Target(("pyttb",), each=3, mean=6, cases=kind) for kind in ("sequential", "classic")]
HOOI_TARGETS = [Target(("TensorLy", "pyttb"), each=3, mean=6)]
CASES: list[tuple[str | Shape, Shape]] = [
    ("Indian Pines", (30, 30, 10)),
    ((300, 300, 300), (20, 20, 20)),
    ((60, 60, 60, 60), (8, 8, 8, 8)),
    ((2000, 200, 30), (10, 10, 10)),
]


def hosvd(settings: Settings) -> Iterator[Row]:
    """Sequential and classic HOSVD, each against pyttb's of the same kind.

    The planted tensors have the stated multilinear rank plus 5% noise. Agreeing means that our error is no worse
    than any peer's, within a relative 1e-6.
    """
    for kind, sequential in (("sequential", True), ("classic", False)):
        for case, x, ranks in _cases(settings, kind):
            ours = partial(polyad.hosvd, x, ranks, sequential=sequential, threads=settings.threads)
            toolbox = partial(_pyttb_hosvd, pyttb.tensor(x), ranks, sequential)
            yield _race(settings, case, x, ours, {"pyttb": toolbox})


def hooi(settings: Settings) -> Iterator[Row]:
    """HOOI with every library's default options, on the tensors of hosvd and with its test of agreement."""
    for case, x, ranks in _cases(settings, "HOOI"):
        peers = {
            "TensorLy": partial(tucker, x, list(ranks), random_state=settings.seed),
            "pyttb": partial(pyttb_hooi, pyttb.tensor(x), ranks, settings.seed),
        }
        yield _race(settings, case, x, partial(polyad.tucker, x, ranks, threads=settings.threads), peers)


def _pyttb_hosvd(tensor: Any, ranks: Shape, sequential: bool) -> tuple[Array, list[Array]]:
    model = pyttb.hosvd(tensor, tol=0, verbosity=0, sequential=sequential, ranks=list(ranks))
    return model.core.data, model.factor_matrices


def _cases(settings: Settings, kind: str) -> Iterator[tuple[str, Array, Shape]]:
    for source, ranks in CASES:
        if settings.wants(case := f"{kind} {source if isinstance(source, str) else label(source)} to {label(ranks)}"):
            rng = np.random.default_rng(settings.seed)
            x = real(source, settings.data) if isinstance(source, str) else planted_tucker(rng, source, ranks, 0.05)
            assert x is not None
            yield case, x, ranks


def _race(settings: Settings, case: str, x: Array, ours: Callable[[], Any], peers: dict[str, partial[Any]]) -> Race:
    seconds, model = best_time(ours)
    error = tucker_error(x, model)
    race = Race(case, seconds, error=error)
    if settings.peers:
        race.agrees = True
        for peer, call in peers.items():
            race.peers[peer], model = best_time(call)
            race.agrees &= error <= tucker_error(x, model) * (1 + 1e-6)
    return race
