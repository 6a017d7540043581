"""MPI ranks and mapped files, against one process with an array in memory."""

import json
import math
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import polyad
from bench.ranks import FITS, RANK, SWEEPING
from bench.report import Check, Row, Skipped, milliseconds
from bench.settings import Settings
from bench.tensors import Shape, label, planted_cp
from bench.timing import best_time, timed
from bench.worker import worker

SHAPE = (300, 300, 300)
MODELLED = [(SHAPE, (1, 4, 16, 64, 256, 1024)), ((2048, 2048, 2048), (128, 256, 512, 1024))]
LATENCY, NETWORK_RATE = 2e-6, 1e10  # assumed: seconds a message, and bytes a second
LARGE = [((700, 700, 700), "float64"), ((1300, 1300, 1300), "int8")]  # the second has over 2³¹ entries
LARGE_RANK, FILE_OVER_CAP = 4, 4


def run(settings: Settings) -> Iterator[Row]:
    """300³ at rank 16: on one and two one-thread MPI ranks, on two threads, and from a mapped file in the page cache.

    CP is cut along the first mode and Tucker along the last. Errors must agree to a relative 1e-9. The bytes are those
    that one rank hands to Allreduce in an ALS sweep. The last rows are a model, and no measurement of many ranks.
    """
    x, _ = planted_cp(np.random.default_rng(settings.seed), SHAPE, RANK, noise=0.1)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), x)
        fits = {name: partial(getattr(polyad, call), **options) for name, (call, options) in FITS.items()}
        in_memory = {name: best_time(partial(fit, x, RANK, threads=2)) for name, fit in fits.items()}
        for name, fit in fits.items():
            (memory, expected), (mapped, model) = (
                in_memory[name],
                best_time(partial(fit, polyad.load_tensor(path), RANK, threads=2)),
            )
            cells = {"in memory, ms": milliseconds(memory), "mapped, ms": milliseconds(mapped)}
            yield Check(name, cells | {"mapped / in memory": f"{mapped / memory:.2f}"}, model.error == expected.error)
        if not (find_spec("mpi4py") and shutil.which("mpiexec")):
            yield Skipped("MPI", "needs mpi4py and mpiexec")
            return
        one, two = (_on_ranks(count, path) for count in (1, 2))
    for name, (threaded, model) in in_memory.items():
        (alone, _, one_rate), (paired, error, two_rate) = one[name], two[name]
        times = {"1 rank": alone, "2 ranks": paired, "2 threads": threaded}
        cells = {f"{who}, ms": milliseconds(seconds) for who, seconds in times.items()}
        cells |= {"speed-up": f"{alone / paired:.2f}×", "ranks / threads": f"{paired / threaded:.2f}"}
        cells["GB/s of 1 and 2 ranks"] = f"{one_rate / 1e9:.0f}, {two_rate / 1e9:.0f}"
        yield Check(name, cells, math.isclose(error, model.error, rel_tol=1e-9))
    sent, calls = two["a sweep sends"]
    factor_bytes = 8 * sum(SHAPE) * RANK
    cells = {"bytes": f"{sent:,.0f}", "bytes of the factors": f"{factor_bytes:,}", "Allreduce calls": f"{calls:g}"}
    yield Check("an ALS sweep sends", cells, sent < 1.01 * factor_bytes)
    for shape, counts in MODELLED:
        yield from _modelled(shape, counts, sent * sum(shape) / sum(SHAPE), calls)


def _modelled(shape: Shape, counts: tuple[int, ...], sent: float, calls: float) -> Iterator[Check]:
    """A sweep of the thickest slab, timed alone on one thread, plus the cost of the sums on an assumed network."""
    first = 0.0
    for count in counts:
        slab = np.random.default_rng(0).random((-(-shape[0] // count), *shape[1:]))
        long, short = (best_time(partial(polyad.cp, slab, RANK, threads=1, max_iter=n, **SWEEPING))[0] for n in (12, 2))
        own = (long - short) / 10
        network = 2 * math.ceil(math.log2(count)) * calls * LATENCY + 2 * sent * (1 - 1 / count) / NETWORK_RATE
        first = first or own + network
        cells = {"slab, ms": milliseconds(own), "sums, ms": milliseconds(network)}
        yield Check(
            f"model of {label(shape)} on {count}", cells | {"speed-up": f"{first / (own + network):.1f}×"}, True
        )


def _on_ranks(count: int, path: Path) -> Any:
    command = ["mpiexec", "-n", str(count), sys.executable, "-m", "bench.ranks", str(path)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]).stdout)


def large(settings: Settings) -> Iterator[Row]:
    """Default CP and Tucker fits to files four times the size of RLIMIT_DATA. It needs 3 GB of temporary space.

    The tensors are exact at rank 4, so the error must be zero, and the last slice must come back.
    """
    for shape, dtype in LARGE:
        if settings.wants(name := f"{label(shape)} {dtype}"):
            with tempfile.TemporaryDirectory() as folder:
                _write_exact(path := Path(folder, "x.npy"), shape, dtype, settings.seed)
                size = path.stat().st_size
                for call in ("cp", "tucker"):
                    with worker(OPENBLAS_NUM_THREADS="1") as remote:
                        seconds, error, last = remote(
                            _fit_under_cap, path, call, size // FILE_OVER_CAP, settings.threads
                        )
                    cells = {"entries": f"{math.prod(shape):,}", "file, MB": f"{size / 1e6:,.0f}"}
                    cells |= {"cap, MB": f"{size / FILE_OVER_CAP / 1e6:,.0f}", "seconds": f"{seconds:.1f}"}
                    yield Check(f"{call} {name}", cells | {"error": f"{error:.0e}"}, bool(max(error, last) < 1e-9))


def _write_exact(path: Path, shape: Shape, dtype: str, seed: int) -> None:
    rng = np.random.default_rng(seed)
    a, b, c = (rng.integers(-3, 4, (size, LARGE_RANK)).astype(np.float32) for size in shape)
    x = np.lib.format.open_memmap(path, "w+", dtype, shape)
    for index, row in enumerate(a):
        x[index] = (b * row) @ c.T
    x.flush()


def _fit_under_cap(path: Path, call: str, cap: int, threads: int) -> tuple[float, float, float]:
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    x = polyad.load_tensor(path)
    seconds, model = timed(partial(getattr(polyad, call), x, LARGE_RANK, threads=threads))
    return seconds, model.error, np.abs(model.to_tensor(-1) - x[-1]).max()
