"""Cases that nobody has tuned to."""

import math
import signal
import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bench.report import Race, Row, Skipped, Target
from bench.settings import Settings
from bench.timing import PAUSE, may_repeat, timed
from bench.wide import algebra, commands, fits, judging
from bench.wide.contest import Call, Entry, are_close
from bench.wide.draw import Draw, draw

PEER = "fastest peer"
TARGETS = [Target((PEER,), each=1), Target((PEER,), each=2.5, mean=5, share=0.85, cases="large ALS sweeps")]
ENTRIES = fits.ENTRIES | algebra.ENTRIES | judging.ENTRIES | commands.ENTRIES | algebra.THIN_WRAPPERS
PATIENCE = 15  # a peer is stopped at this many times our time, or at 0.3 s
BUDGET = 0.1  # seconds of repeats


def run(settings: Settings) -> Iterator[Row]:
    """Each call and command that computes on a tensor or a model, on cases drawn from --seed.

    They cover four dtypes; C, Fortran and strided layouts; orders 2 to 7; 27 to 500³ entries, or fewer where a peer
    would take minutes; sizes that are powers of two; one very short or very long mode; ranks 1 to 200; one thread and
    all; and a quarter of the calls straight after a NumPy product. The fits take equal sweeps from the same start,
    except `cp`, which has everybody's defaults. Thin wrappers of NumPy are shown, and held to no target. A peer that
    is stopped is marked ">", and gives no answer to check against.
    """
    for index, (name, entry) in enumerate(ENTRIES.items()):
        rng = np.random.default_rng([settings.seed, index])
        for _ in range(entry.weight * settings.rounds):
            case = draw(rng, settings.threads, entry.most_entries, entry.least_order, entry.real)
            large = name == "ALS sweeps" and len(case.shape) > 2 and math.prod(case.shape) >= 1e6
            if settings.wants(title := f"{'large ' * large}{name} {case}"):
                with threadpool_limits(case.threads), warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    row = _race(
                        settings, title, entry, case, "NumPy wrapper" if name in algebra.THIN_WRAPPERS else PEER
                    )
                if large and isinstance(row, Race):
                    row.roofline = fits.SWEEPS * 2 * _pass_time(settings, case)
                yield row


def _pass_time(settings: Settings, case: Draw) -> float:
    flops = 2 * math.prod(case.shape) * case.rank * {"f": 0.5, "d": 1, "F": 2, "D": 4}[case.dtype.char]
    return settings.machine.roofline(flops, math.prod(case.shape) * case.dtype.itemsize, alone=case.threads == 1)


def _race(settings: Settings, title: str, entry: Entry, case: Draw, column: str) -> Row:
    contest = entry.make(case)
    seconds, ours = _best_time(partial(timed, contest.ours), case)
    race, agrees = Race(title, seconds), contest.agrees or partial(are_close, case)
    patience, failure = max(0.3, PATIENCE * race.ours), None
    for call in contest.peers.values() if settings.peers else ():
        rival = race.peers.get(column, math.inf)
        try:
            seconds, theirs = _best_time(partial(_within, min(patience, 0.01 + 2 * rival), call), case, rival)
        except TimeoutError:
            if rival == math.inf:
                race.peers[column], race.unfinished = patience, [column]
        except Exception as error:  # peers fail on singular equations, and on some dtypes and shapes
            failure = error
        else:
            race.peers[column], race.unfinished = min(seconds, rival), []
            race.agrees = race.agrees is not False and bool(agrees(ours, theirs))
    return Skipped(title, f"every peer failed ({failure!r})") if failure and not race.peers else race


def _within(seconds: float, call: Call) -> tuple[float, Any]:
    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return timed(call)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _best_time(timed_call: Call, case: Draw, rival: float = math.inf) -> tuple[float, Any]:
    """Of at least three runs, or of one that is very slow or far behind a rival."""
    matrix, times = np.ones((200, 200)), list[float]()
    time.sleep(PAUSE if case.threads > 1 and rival == math.inf else 0)
    start = time.perf_counter()
    while not times or (min(times) < 3 * rival and may_repeat(len(times), time.perf_counter() - start, BUDGET)):
        if case.after_blas:
            matrix @ matrix
        seconds, result = timed_call()
        times.append(seconds)
    return min(times), result
