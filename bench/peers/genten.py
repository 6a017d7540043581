"""GenTen's ALS. It needs its own process: Kokkos reads its threads at import, pins them, and prints from C++."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.tensors import Array, cp_error
from bench.timing import best_time


def environment(threads: int, blas_kernel: str | None) -> dict[str, str]:
    """The binding that Kokkos asks for, and NumPy's BLAS kernel: the wheel's old OpenBLAS misjudges new CPUs."""
    kernel = {"OPENBLAS_CORETYPE": blas_kernel} if blas_kernel else {}
    return {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "spread", "OMP_PLACES": "threads", **kernel}


def cp(x: Array, start: list[Array], sweeps: int, fortran: bool, phan: bool = True) -> Callable[[], Any]:
    """The call to time. Both layouts are native, and Phan's MTTKRP is several times quicker on large tensors."""
    import pygenten

    def unpack(model: Any) -> Iterator[Any]:  # lazily, and so outside the timing
        yield np.array(model.weights)
        yield [np.array(model[mode]) for mode in range(x.ndim)]

    rank = start[0].shape[1]
    options = {"rank": rank, "maxiters": sweeps, "tol": 0, "printitn": 0}
    options |= {"mttkrp_method": pygenten.MttkrpPhan} if phan else {}
    tensor = pygenten.Tensor(np.asfortranarray(x) if fortran else x)
    fit = partial(pygenten.cp_als, tensor, init=pygenten.Ktensor(np.ones(rank), start), **options)
    return lambda: unpack(fit()[0])


def time_sweeps(x: Array, start: list[Array], sweeps: int) -> tuple[float, float]:
    """The seconds that so many sweeps from `start` take, and the error after them."""
    runs = [best_time(cp(x, start, sweeps, fortran)) for fortran in (False, True)]
    seconds, model = min(runs, key=lambda run: run[0])
    return seconds, cp_error(x, model)
