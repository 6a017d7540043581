"""A CP start that the user supplies."""

from typing import Any

import numpy as np

from .._base.arrays import Array, DType, require_finite
from .._models.cp import as_cp_pair, normalized


class GivenStart:
    """The start with unit columns and real weights, as C++ takes it, and its fixed factors as they were given."""

    def __init__(self, init: Any, shape: tuple[int, ...], dtype: DType, rank: int, free_modes: list[int]) -> None:
        weights, given = as_cp_pair(init, "init")
        found = [factor.shape for factor in given]
        if found != (expected := [(size, rank) for size in shape]):
            raise ValueError(f"init has factors of shapes {found}; x of shape {shape} at rank {rank} needs {expected}")
        if dtype.kind != "c" and any(array.dtype.kind == "c" for array in (weights, *given)):
            raise TypeError("init is complex and x is real; convert x to a complex dtype to fit a complex model")
        require_finite(weights, "the weights of init")

        wide = np.promote_types(dtype, np.float64)
        self.weights: Array = np.abs(weights.astype(wide))
        self.factors: list[Array] = []
        self.given = [weights, *given]
        self.fixed = {mode: factor.astype(dtype) for mode, factor in enumerate(given) if mode not in free_modes}
        self.fixed_lengths: Array = np.ones(rank)
        for mode, factor in enumerate(given):
            columns, lengths = normalized(self.fixed.get(mode, factor), f"factor {mode} of init")
            columns = columns.astype(wide, copy=False)
            if mode in self.fixed:
                self.fixed_lengths *= np.where(lengths > 0, lengths, np.inf)
            elif not lengths.all():  # ALS could never leave a zero column
                _randomize(columns, lengths == 0, mode)
            with np.errstate(over="ignore", invalid="ignore"):  # C++ caps the weights, and needs them only for l2
                self.weights = np.fmax(self.weights * lengths, 0)
            self.factors.append(columns)
        self.factors[free_modes[0]] *= np.where(weights == 0, 1, np.sign(weights.astype(wide)))
        # Nor could it ever tell identical components apart.
        congruence = np.abs(np.prod([factor.conj().T @ factor for factor in self.factors], axis=0))
        if (repeats := np.triu(congruence > 1 - 1e-14, 1).any(axis=0)).any():
            for mode in free_modes:
                _randomize(self.factors[mode], repeats, mode)


def _randomize(factor: Array, columns: Array, seed: int) -> None:
    factor[:, columns] = np.random.default_rng(seed).random((len(factor), np.count_nonzero(columns)))
