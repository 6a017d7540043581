"""The hardware, and the two rates that make its roofline."""

import platform
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import polyad
from bench.timing import best_time


@dataclass(frozen=True)
class Machine:
    cpu: str
    threads: int
    blas: str
    blas_kernel: str | None
    packages: str
    flop_rate: float  # per second, in float64
    bandwidth: float  # bytes read per second, out of cache
    lone_bandwidth: float  # the same for one thread

    def roofline(self, flops: float, nbytes: float, alone: bool = False) -> float:
        """The seconds that this much arithmetic and memory traffic take when they overlap perfectly."""
        if alone:
            return max(flops * self.threads / self.flop_rate, nbytes / self.lone_bandwidth)
        return max(flops / self.flop_rate, nbytes / self.bandwidth)

    def __str__(self) -> str:
        return (
            f"- {self.cpu}; threads: {self.threads}\n"
            f"- GEMM {self.flop_rate / 1e9:.0f} GFLOP/s in float64; memory read {self.bandwidth / 1e9:.1f} GB/s, "
            f"or {self.lone_bandwidth / 1e9:.1f} on one thread\n"
            f"- BLAS: {self.blas}, kernel {self.blas_kernel}\n"
            f"- {self.packages}"
        )


def measure(threads: int) -> Machine:
    """Describe and measure this machine. BLAS must already be limited to `threads`."""
    libraries = [library for library in threadpool_info() if library["user_api"] == "blas"]
    blas = ", ".join(sorted({f"{library['internal_api']} {library['version']}" for library in libraries}))
    kernel = libraries[0].get("architecture") if libraries else None
    names = ("numpy", "scipy", "tensorly", "pyttb", "pygenten", "tensortools")
    packages = ", ".join(f"{name} {found.version}" for name in names for found in distributions(name=name))
    with threadpool_limits(1):
        lone_bandwidth = _bandwidth(1)
    return Machine(
        _cpu(), threads, blas or "unknown", kernel, packages, _flop_rate(), _bandwidth(threads), lone_bandwidth
    )


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()} ({platform.system()}, {platform.machine()})"


def _flop_rate(size: int = 2304) -> float:
    a, b, product = np.random.default_rng(0).random((3, size, size))
    return 2 * size**3 / best_time(lambda: np.matmul(a, b, out=product))[0]


def _bandwidth(threads: int) -> float:
    """The best of five ways to read 1 GB, because which one saturates the memory depends on the CPU and the BLAS."""
    x = np.ones((64_000, 2_000))
    row, column, slabs = x[0].copy(), x[:, 0].copy(), np.array_split(x, threads)
    with ThreadPoolExecutor(threads) as pool:
        reads = (lambda: x @ row, lambda: column @ x, lambda: np.vdot(x, x), lambda: list(pool.map(np.max, slabs)))
        return x.nbytes / min(best_time(read)[0] for read in (*reads, lambda: polyad.norm(x, threads=threads)))
