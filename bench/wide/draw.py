"""One drawn case: a tensor, a rank, a mode and how the call is made."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bench.tensors import Shape, label

DTYPES = ("float64", "float32", "complex128", "complex64")
LAYOUTS = ("C", "F", "strided")
MOST_ENTRIES, MOST_RANK = 500**3, 200
MOST_WORK = 1e9  # entries times rank, so that the peers finish


@dataclass
class Draw:
    shape: Shape
    rank: int
    mode: int
    dtype: np.dtype[Any]
    layout: str
    threads: int
    after_blas: bool
    rng: np.random.Generator

    def __str__(self) -> str:
        how = f"{self.dtype.name} {self.layout} {self.threads}t{' after BLAS' * self.after_blas}"
        return f"{label(self.shape)} rank {self.rank} mode {self.mode} {how}"

    @property
    def tolerance(self) -> float:
        return 1e-3 if self.dtype.char in "fF" else 1e-8

    def random(self, *shape: int) -> Any:
        reals = self.rng.random((*shape[:-1], shape[-1] * (1 + (self.dtype.kind == "c"))), np.finfo(self.dtype).dtype)
        reals -= 0.5
        return reals.view(self.dtype)

    @cached_property
    def factors(self) -> list[Any]:
        return [self.random(size, self.rank) for size in self.shape]

    @cached_property
    def ranks(self) -> list[int]:
        """For Tucker: at most half of each size, and no more than the other ranks allow."""
        ranks = [max(1, min(self.rank, size // 2)) for size in self.shape]
        return [min(rank, math.prod(ranks) // rank) for rank in ranks]

    @cached_property
    def x(self) -> Any:
        """A few strong components and 10% noise."""
        factors = [self.random(size, min(self.rank, 12)) for size in self.shape]
        rows = factors[0]
        for factor in factors[1:-1]:
            rows = rows[..., None, :] * factor
        x = rows @ factors[-1].T
        noise = self.random(*self.shape)
        noise *= 0.1 * np.linalg.norm(x) / np.linalg.norm(noise)
        x += noise
        if self.layout == "strided":
            return np.repeat(x, 2, axis=-1)[..., ::2]
        return np.asfortranarray(x) if self.layout == "F" else x


def draw(rng: np.random.Generator, threads: int, most_entries: float, least_order: int, real: bool) -> Draw:
    """Entries and rank are log-uniform. Modes are alike, powers of two, or alike but for a very short or long one."""
    order = int(rng.integers(least_order, 8))
    dtype = np.dtype(rng.choice(DTYPES[:2] if real else DTYPES))
    entries = 27 * (most_entries / max(1, dtype.itemsize // 8) / 27) ** math.sqrt(rng.random())
    sides, kind, odd = 2 ** rng.random(order), rng.choice(["even", "powers", "short", "long"]), rng.integers(order)
    sides[odd] *= 100 if kind == "long" else 1
    sides *= (entries / sides.prod()) ** (1 / order)
    if kind == "short":
        length = rng.integers(2, 4)
        sides *= (sides[odd] / length) ** (1 / (order - 1))
        sides[odd] = length
    shape = tuple(max(2, 2 ** round(math.log2(side)) if kind == "powers" else round(side)) for side in sides)
    if math.prod(shape) > most_entries:
        return draw(rng, threads, most_entries, least_order, real)
    # A peer's Khatri-Rao product has this many rows, and with more components its equations are singular.
    shortest, longest = math.prod(shape) / max(shape), math.prod(shape) / min(shape)
    rank = round(max(1, min(MOST_RANK, MOST_WORK / math.prod(shape), shortest / 2, 1e8 / longest)) ** rng.random())
    layout, count = str(rng.choice(LAYOUTS)), int(rng.choice([1, threads]))
    return Draw(shape, rank, int(rng.integers(order)), dtype, layout, count, bool(rng.random() < 0.25), rng.spawn(1)[0])
