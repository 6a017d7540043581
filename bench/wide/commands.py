"""Whole processes, against a script that does the same with TensorLy."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.wide.contest import Contest, Entry
from bench.wide.draw import Draw
from bench.wide.fits import ITEMS, SWEEPS

PRELUDE = "import sys, numpy; from tensorly.decomposition import parafac, tucker; x = numpy.load(sys.argv[1]); "
STOP, PEER_STOP = ["--tol", "0", "--max-iter", str(SWEEPS)], f"init='random', tol=0, n_iter_max={SWEEPS}"
ALS = ["--method", "als"]  # the same steps as the peer takes


def _race(c: Draw, x: Any, name: str, options: list[str], script: str) -> Contest:
    folder = tempfile.TemporaryDirectory()
    np.save(path := Path(folder.name, "x.npy"), x)

    def run(*arguments: Any, keeps: Any = folder) -> int:
        environment = {"OMP_NUM_THREADS": str(c.threads), "OPENBLAS_NUM_THREADS": str(c.threads)}
        return subprocess.run([sys.executable, *arguments], capture_output=True, env=environment).returncode

    ours = partial(run, "-m", "polyad", name, path, *options, *STOP)
    return Contest(ours, {"TensorLy": partial(run, "-c", PRELUDE + script, path)}, lambda ours, _: ours == 0)


def _cp(c: Draw) -> Contest:
    return _race(c, c.x, "cp", ["--rank", str(c.rank), *ALS], f"parafac(x, {c.rank}, {PEER_STOP})")


def _tucker(c: Draw) -> Contest:
    return _race(c, c.x, "tucker", ["--rank", str(c.ranks).strip("[]")], f"tucker(x, {c.ranks}, {PEER_STOP})")


def _batch(c: Draw) -> Contest:
    script = f"[parafac(item, {c.rank}, {PEER_STOP}) for item in x]"
    return _race(c, np.stack([c.x] * ITEMS), "batch", ["--rank", str(c.rank), *ALS], script)


def _sweep(c: Draw) -> Contest:
    """The script only fits each rank, and judges none."""
    return _race(c, c.x, "sweep", ["--ranks", "1-4"], f"[parafac(x, rank, {PEER_STOP}) for rank in range(1, 5)]")


ENTRIES = {
    "polyad cp": Entry(_cp, 3e6),
    "polyad tucker": Entry(_tucker, 1e6),
    "polyad batch": Entry(_batch, 3e4),
    "polyad sweep": Entry(_sweep, 3e5, 3, real=True),
}
