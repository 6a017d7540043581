"""What the plots need of a model or a pair, without copying a factor."""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Array, as_matrices, as_numbers
from .._base.labels import Labels
from .._models.cp import as_cp_pair
from .._models.model import Model, as_pair


class Parts(NamedTuple):
    head: Array  # the weights, or the core
    factors: list[Array]
    identities: tuple[int, ...]  # the modes that a Tucker model keeps whole
    labels: Labels | None

    @property
    def is_tucker(self) -> bool:
        return self.head.ndim > 1

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.factors))

    def fitted_modes(self) -> tuple[int, ...]:
        modes = tuple(mode for mode in range(len(self.factors)) if mode not in self.identities)
        if not modes:
            raise ValueError("every factor of model is the identity; there is nothing to draw")
        return modes


def parts_of(model: Any) -> Parts:
    labels = model.labels if isinstance(model, Model) else None
    head, factors = as_pair(model, "model", "weights or core")
    if head is None or as_numbers(head, "model's weights or core").ndim == 1:
        return Parts(*as_cp_pair((head, factors), "model"), (), labels)
    core, factors = as_numbers(head, "model's core"), as_matrices(factors, "model's factors")
    if tuple(factor.shape[1] for factor in factors) != core.shape:
        raise ValueError(
            f"model has a core of shape {core.shape} and factors of shapes {[f.shape for f in factors]}; "
            "it must have a factor for each mode, with a column for each of the core's indices"
        )
    return Parts(core, factors, tuple(mode for mode, f in enumerate(factors) if _is_identity(f)), labels)


def _is_identity(factor: Array) -> bool:
    size = len(factor)
    if factor.shape != (size, size) or not (factor.diagonal() == 1).all():
        return False
    if factor.strides[0] == -factor.strides[1]:  # constant along diagonals, as a model stores a huge identity
        return not (factor[0, 1:].any() or factor[1:, 0].any())
    return bool(np.count_nonzero(factor) == size)
