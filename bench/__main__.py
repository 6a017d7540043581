"""Time polyad against its peers and print Markdown tables.

Everybody gets the same threads and their own layout and objects, built outside the timing. A time is the best of
several runs, taken after a pause in which the previous library's workers fall asleep. A ratio is the fastest peer's
time over ours. The roofline is the longer of the flops at the measured GEMM rate and the bytes at the measured read
bandwidth. Errors are recomputed with NumPy. The exit status is 1 if an answer is wrong or a memory bound is broken;
a missed speed target is only reported. Tensors are float64, except in `wide`, `scaling` and `large`.
"""

import argparse
import inspect
import json
import os
import textwrap
import warnings
from dataclasses import asdict
from pathlib import Path

from threadpoolctl import threadpool_limits

import polyad
from bench import machine, report
from bench.settings import Settings
from bench.suites import (
    accuracy,
    batch,
    choice,
    files,
    gaps,
    high_rank,
    hpc,
    kernels,
    memory,
    right,
    scaling,
    solve,
    sweep,
    tucker,
    wide,
)

SUITES = {
    "sweep": (sweep.fixed, sweep.TARGETS),
    "sweep-drawn": (sweep.drawn, sweep.TARGETS),
    "kernels": (kernels.run, kernels.TARGETS),
    "hosvd": (tucker.hosvd, tucker.HOSVD_TARGETS),
    "hooi": (tucker.hooi, tucker.HOOI_TARGETS),
    "solve": (solve.run, solve.TARGETS),
    "high-rank": (high_rank.run, high_rank.TARGETS),
    "gaps": (gaps.run, gaps.TARGETS),
    "batch": (batch.run, batch.TARGETS),
    "files": (files.run, files.TARGETS),
    "wide": (wide.run, wide.TARGETS),
    "scaling": (scaling.run, []),
    "hpc": (hpc.run, []),
    "large": (hpc.large, []),
    "right": (right.run, []),
    "accuracy": (accuracy.run, []),
    "choice": (choice.run, []),
    "memory": (memory.run, []),
}


def parse_arguments() -> argparse.Namespace:
    entries = [f"{name}\n{textwrap.indent(inspect.getdoc(run) or '', '    ')}" for name, (run, _) in SUITES.items()]
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="suites:\n\n" + "\n\n".join(entries),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="the suites to run (default: all)")
    add(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder with amino.npz and amino_masked.npz, or their cases are skipped",
    )
    add("--threads", type=int, default=cores, metavar="N", help="threads for every library (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="S", help="draws the tensors, starts and drawn shapes (default: 0)")
    add("--rounds", type=int, default=3, metavar="N", help="wide, accuracy: rounds of cases to draw (default: 3)")
    add("--only", default="", metavar="SUBSTRING", help="run only the cases whose names contain this")
    add("--no-peers", dest="peers", action="store_false", help="time polyad alone")
    add("--tensorfox", metavar="PYTHON", help="solve: an interpreter that has TensorFox, which is skipped without it")
    add("--cap", type=float, default=5, metavar="SECONDS", help="solve, gaps: a peer's time a start (default: 5)")
    add("--json", type=Path, metavar="FILE", help="also write the results here; times are in seconds")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"unknown suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if arguments.threads < 1 or arguments.seed < 0:
        parser.error("--threads must be at least 1, and --seed at least 0")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    for category in (polyad.ConvergenceWarning, polyad.DegeneracyWarning):
        warnings.simplefilter("ignore", category)
    threadpool_limits(arguments.threads)
    host = machine.measure(arguments.threads)
    print(f"{host}\n\n```")
    polyad.show_config()
    print("```")
    settings = Settings(host, **{k: v for k, v in vars(arguments).items() if k not in ("suites", "json")})
    results: dict[str, list[report.Row]] = {}
    for name in arguments.suites or SUITES:
        run, targets = SUITES[name]
        results[name] = report.show(name, run(settings), targets)
        if arguments.json:
            record = {"settings": settings, "suites": results}
            text = json.dumps(record, indent=1, default=lambda v: str(v) if isinstance(v, Path) else asdict(v))
            arguments.json.write_text(text + "\n")
    return int(any(report.is_wrong(row) for rows in results.values() for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
