"""Planted and real tensors, and the errors of models over the observed entries, computed with NumPy alone."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Shape = tuple[int, ...]

NO_AMINO = "needs --data DIR with amino.npz and amino_masked.npz"
LOWEST_CP_ERROR = {("amino", 3): 0.0250485, ("serology", 2): 0.5058983}  # from many tight fits by other libraries
LOWEST_GAPS_ERROR = {  # likewise, by tensor, rank and nonnegativity
    ("amino", 3, True): 0.0251411,
    ("masked amino", 3, False): 0.0175910,
    ("masked amino", 3, True): 0.0176800,
    ("kinetic", 3, False): 0.0347237,
    ("kinetic", 3, True): 0.0355388,
    ("IL-2", 3, True): 0.2497895,
}
FILES = {"amino": "amino.npz", "masked amino": "amino_masked.npz"}
LOADERS = {
    "serology": "load_covid19_serology",
    "Indian Pines": "load_indian_pines",
    "kinetic": "load_kinetic",
    "IL-2": "load_IL2data",
}


def label(shape: Shape) -> str:
    """'300^3' or '2000x200x30': easy to type after --only."""
    return f"{shape[0]}^{len(shape)}" if len(set(shape)) == 1 else "x".join(map(str, shape))


def cp_label(name: str, rank: int, nonneg: bool) -> str:
    return f"{name} rank {rank}" + (" nonneg" if nonneg else "")


def real(name: str, data: Path | None) -> Array | None:
    """A tensor from TensorLy, or from the folder `data` (None if it is not there). Missing entries are NaN."""
    from tensorly import datasets

    if name in LOADERS:
        bunch = getattr(datasets, LOADERS[name])()
        tensor = np.where(bunch.missing_values_position, np.nan, bunch.tensor) if name == "kinetic" else bunch.tensor
    elif data and (data / FILES[name]).exists():
        tensor = np.load(data / FILES[name])["tensor"]
    else:
        return None
    return np.ascontiguousarray(tensor, dtype=np.float64)


def random_factors(rng: np.random.Generator, shape: Shape, rank: int, cosine: float | None = None) -> list[Array]:
    """Gaussian factors; given `cosine`, those tall enough have unit columns with that cosine between each pair."""
    factors = [rng.standard_normal((size, rank)) for size in shape]
    if cosine is None:
        return factors
    mixing = np.linalg.cholesky(cosine + (1 - cosine) * np.eye(rank)).T
    return [np.linalg.qr(factor).Q @ mixing if len(factor) >= rank else factor for factor in factors]


def planted_cp(
    rng: np.random.Generator,
    shape: Shape,
    rank: int,
    cosine: float | None = None,
    noise: float = 0.0,
    nonneg: bool = False,
) -> tuple[Array, list[Array]]:
    """A tensor of that rank plus Gaussian noise of `noise` times its norm, and the planted factors."""
    factors = random_factors(rng, shape, rank, cosine)
    if nonneg:
        factors = [np.maximum(factor, 0) for factor in factors]
    return add_noise(rng, cp_tensor(np.ones(rank), factors), noise), factors


def planted_tucker(rng: np.random.Generator, shape: Shape, ranks: Shape, noise: float) -> Array:
    """A Gaussian core in random orthonormal bases, plus noise."""
    factors = [np.linalg.qr(rng.standard_normal(size)).Q for size in zip(shape, ranks, strict=True)]
    return add_noise(rng, tucker_tensor(rng.standard_normal(ranks), factors), noise)


def with_gaps(rng: np.random.Generator, x: Array, share: float) -> Array:
    """A copy in which each entry is NaN with that probability."""
    return np.where(rng.random(x.shape) < share, np.nan, x)


def is_nonnegative(model: Any) -> bool:
    weights, factors = model
    return all((part >= 0).all() for part in (weights, *factors))


def cp_error(x: Array, model: Any) -> float:
    """The error of anything that unpacks as (weights, factors)."""
    return _observed_difference(x, cp_tensor(*model))


def tucker_error(x: Array, model: Any) -> float:
    """The error of anything that unpacks as (core, factors)."""
    return _observed_difference(x, tucker_tensor(*model))


def difference(x: Array, y: Array) -> float:
    """‖x − y‖ / ‖x‖."""
    return float(np.linalg.norm(x - y) / np.linalg.norm(x))


def _observed_difference(x: Array, y: Array) -> float:
    gaps = np.isnan(x)
    return difference(np.where(gaps, 0, x), np.where(gaps, 0, y)) if gaps.any() else difference(x, y)


def cp_tensor(weights: Array, factors: Sequence[Array]) -> Array:
    rows = reduce(lambda left, factor: left[..., None, :] * factor, factors[:-1], weights)
    return np.tensordot(rows, factors[-1], axes=(-1, 1))


def tucker_tensor(core: Array, factors: Sequence[Array]) -> Array:
    return reduce(lambda partial, factor: np.tensordot(partial, factor, axes=(0, 1)), factors, core)


def add_noise(rng: np.random.Generator, x: Array, level: float) -> Array:
    noise = rng.standard_normal(x.shape)
    noise *= level * np.linalg.norm(x) / np.linalg.norm(noise)
    noise += x
    return noise
