"""A Tucker start that the user supplies. Only the spans of its factors matter."""

from typing import Any

import numpy as np

from .._base.arrays import Array, DType, as_matrices
from .._models.cp import normalized
from .._models.model import as_pair


def given_factors(init: Any, shape: tuple[int, ...], dtype: DType) -> tuple[list[Array], list[int | None]]:
    """The factors, and the ranks that they stand for."""
    if isinstance(init, str):
        raise ValueError(f"init is {init!r}; it must be 'auto', a model or a (core, factors) pair")
    factors = as_matrices(as_pair(init, "init", "core")[1], "init's factors")
    if tuple(map(len, factors)) != shape or any(factor.shape[1] > len(factor) for factor in factors):
        raise ValueError(
            f"init has factors of shapes {[factor.shape for factor in factors]} and x has shape {shape}; "
            "each must have a row for each index of its mode, and no more columns than rows"
        )
    if dtype.kind != "c" and any(factor.dtype.kind == "c" for factor in factors):
        raise TypeError("init is complex and x is real; convert x to a complex dtype to fit a complex model")
    kept = getattr(init, "_kept_modes", ())
    return factors, [None if mode in kept else factor.shape[1] for mode, factor in enumerate(factors)]


def start_bases(factors: list[Array], ranks: list[int | None], dtype: DType) -> list[Array]:
    """As C++ takes them: unit columns in double precision, and nothing for a mode that is kept whole."""
    bases = []
    for mode, (factor, rank) in enumerate(zip(factors, ranks, strict=True)):
        if rank is not None and rank != factor.shape[1]:
            raise ValueError(f"init has rank {factor.shape[1]} in mode {mode}, and ranks asks for {rank}")
        columns = np.empty((0, 0)) if rank is None else normalized(factor, f"factor {mode} of init")[0]
        bases.append(columns.astype(np.promote_types(dtype, np.float64), copy=False))
    return bases
