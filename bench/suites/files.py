"""Reading tensors from files."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyttb
import scipy.io

import polyad
from bench.report import Race, Row, Target
from bench.settings import Settings
from bench.tensors import Shape, label
from bench.timing import best_time

TARGETS = [
    Target(("np.load",), each=0.95),  # the same work, so anything nearer 1 is noise
    Target(("h5py",), each=0.95),
    Target(("pyttb",), each=1),
    Target(("SciPy",), each=0.8),  # we check the layout first, which takes a copy
]
BINARY = (300, 300, 300)
TEXT = (100, 100, 100)

Array = np.ndarray[Any, np.dtype[Any]]


def run(settings: Settings) -> Iterator[Row]:
    """load_tensor against the library under it, and against pyttb's import_data for text.

    The files are in the page cache. Each time includes a sum of the entries, so that a mapped file is really read.
    pyttb leaves a sparse file sparse, and we make it dense. Every answer must equal what was written.
    """
    cases: list[tuple[str, Shape, float, Callable[[str, Array], object], str, Callable[[str], Any]]] = [
        ("x.npy", BINARY, 1, np.save, "np.load", lambda path: np.load(path, mmap_mode="r")),
        ("x.npz", BINARY, 1, lambda path, x: np.savez(path, x=x), "np.load", _read_npz),
        ("x.h5", BINARY, 1, _write_hdf5, "h5py", _read_hdf5),
        ("dense.tns", TEXT, 1, lambda path, x: pyttb.export_data(pyttb.tensor(x), path), "pyttb", pyttb.import_data),
        ("sparse.tns", TEXT, 0.3, _write_sparse, "pyttb", pyttb.import_data),
        ("x.mat", TEXT, 1, _write_matlab, "SciPy", lambda path: scipy.io.loadmat(path)["x"]),
    ]
    for name, shape, density, write, peer, read in cases:
        if settings.wants(case := f"{name} {label(shape)}"):
            rng = np.random.default_rng(settings.seed)
            x = rng.standard_normal(shape)
            if density < 1:
                x[rng.random(shape) > density] = 0
            with tempfile.TemporaryDirectory() as folder:
                write(path := str(Path(folder, name)), x)
                seconds, agrees = _time(polyad.load_tensor, path, x)
                race = Race(case, seconds, agrees=agrees)
                if settings.peers:
                    race.peers[peer], theirs_agrees = _time(read, path, x)
                    race.agrees = agrees and theirs_agrees
            yield race


def _time(read: Callable[[str], Any], path: str, x: Array) -> tuple[float, bool]:
    def call() -> Any:
        result = read(path)
        if isinstance(result, np.ndarray):
            result.sum()
        else:
            (result.vals if isinstance(result, pyttb.sptensor) else result.data).sum()
        return result

    seconds, result = best_time(call)
    return seconds, np.array_equal(result if isinstance(result, np.ndarray) else result.full().data, x)


def _read_npz(path: str) -> Any:
    with np.load(path) as archive:
        return archive["x"]


def _write_hdf5(path: str, x: Array) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = x


def _read_hdf5(path: str) -> Any:
    with h5py.File(path) as file:
        return file["x"][()]


def _write_sparse(path: str, x: Array) -> None:
    pyttb.export_data(pyttb.tensor(x).to_sptensor(), path)


def _write_matlab(path: str, x: Array) -> None:
    scipy.io.savemat(path, {"x": x}, do_compression=True)
