"""What each rank runs for the `hpc` suite: ``python -m bench.ranks FILE``. Rank 0 prints the results as JSON."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import polyad.mpi

RANK, SWEEPS, REPEATS = 16, 20, 9
SWEEPING: dict[str, Any] = {"method": "als", "init": "random", "tol": 0}
FITS: dict[str, tuple[str, dict[str, Any]]] = {
    f"{SWEEPS} ALS sweeps": ("cp", SWEEPING | {"max_iter": SWEEPS}),
    "default cp": ("cp", {}),
    "10 HOOI sweeps": ("tucker", {"tol": 0, "max_iter": 10}),
    "sequential hosvd": ("hosvd", {"sequential": True}),
}


def main(path: str) -> None:
    from mpi4py import MPI

    class Counting(MPI.Intracomm):
        bytes = calls = 0

        def Allreduce(self, place: Any, data: Any, *operation: Any) -> None:
            self.bytes, self.calls = self.bytes + data.nbytes, self.calls + 1
            super().Allreduce(place, data, *operation)

    def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
        times = []
        for _ in range(REPEATS):
            MPI.COMM_WORLD.Barrier()
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        return min(times), result

    def read_rate(local: Any) -> float:
        """The bytes a second that all ranks together draw from memory just now."""
        seconds = best_time(lambda: MPI.COMM_WORLD.allreduce(polyad.norm(local, threads=1)))[0]
        return float(MPI.COMM_WORLD.allreduce(local.nbytes) / seconds)

    results: dict[str, Any] = {}
    for name, (call, options) in FITS.items():
        mode = 0 if call == "cp" else -1
        local = np.array(polyad.mpi.load_slab(path, mode=mode))
        seconds, model = best_time(partial(getattr(polyad.mpi, call), local, RANK, mode=mode, threads=1, **options))
        results[name] = seconds, model.error, read_rate(local)
    local, counts = polyad.mpi.load_slab(path), []
    for sweeps in (2, 12):
        comm = Counting(MPI.COMM_WORLD)
        polyad.mpi.cp(local, RANK, comm=comm, max_iter=sweeps, **SWEEPING)
        counts.append((comm.bytes, comm.calls))
    results["a sweep sends"] = (np.diff(counts, axis=0)[0] / 10).tolist()
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
