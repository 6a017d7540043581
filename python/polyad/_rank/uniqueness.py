"""Whether a CP model is the only one of its rank for its tensor, up to scaling and permutation."""

import dataclasses
import functools
import math
from typing import Any, Literal

import numpy as np

from .._base.arrays import Array, as_matrices, as_numbers, require_finite
from .._models.model import as_pair
from .columns import GRAM_NOISE, MAX_GRAM_COLUMNS, Columns, triangular_factor
from .kruskal import WORK_LIMIT, KruskalSearch

_QR_LIMIT = 4e9  # rows × R², summed over the Khatri-Rao products that one call factorises
_QR_BLOCK = 1 << 18  # entries of such a product formed at a time


@dataclasses.dataclass(frozen=True)
class Uniqueness:
    """What `uniqueness` could establish.

    Attributes
    ----------
    verdict : {"unique", "not unique", "undetermined"}
        The conclusion.
    reason : str
        The condition behind it, with the numbers.
    """

    verdict: Literal["unique", "not unique", "undetermined"]
    reason: str


def uniqueness(model: Any) -> Uniqueness:
    """Whether no other CP model with as many components gives the same tensor, up to scaling and permutation.

    Kruskal's condition proves a model unique, and a failed necessary condition proves it not. Any other model is
    ``"undetermined"``. Columns that are dependent to within the rounding of their dtype count as dependent.

    Parameters
    ----------
    model : CPModel or (weights, factors)
        The model. `weights` may be None.

    Returns
    -------
    Uniqueness
        The verdict and its reason.

    Examples
    --------
    >>> polyad.uniqueness((None, [np.eye(2)] * 3))
    Uniqueness(verdict='unique', reason="Kruskal's condition holds: the k-ranks sum to at least 6, and 2R + N − 1 is 6")
    >>> polyad.uniqueness((None, [np.eye(2)] * 2)).verdict
    'not unique'
    """
    weights, factors = _unpack(model)
    rank = len(weights)
    nonzero = np.all([weights != 0, *(factor.any(axis=0) for factor in factors)], axis=0)
    if not nonzero.all():
        return Uniqueness("not unique", f"component {nonzero.argmin()} is zero, so its vectors are arbitrary")
    if rank == 1:
        return Uniqueness("unique", "a nonzero rank-1 model is always unique")

    # A factor of rank 1, as in a mode of size 1, splits off the tensor as one vector and changes nothing.
    every_mode = [Columns(factor) for factor in factors]
    modes = {n: columns for n, columns in enumerate(every_mode) if columns.rank > 1}
    if len(modes) < 3:
        return Uniqueness(
            "not unique",
            "fewer than three factors have a rank above 1, so the model is in effect a matrix, "
            f"which splits into {rank} components in many ways",
        )
    if reason := _too_few_dimensions(modes, rank) or _matrix_pair(modes, rank):
        return Uniqueness("not unique", reason)

    needed = 2 * rank + len(factors) - 1
    lower, upper = _k_rank_sum(every_mode, needed)
    if lower >= needed:
        return Uniqueness(
            "unique", f"Kruskal's condition holds: the k-ranks sum to at least {lower}, and 2R + N − 1 is {needed}"
        )
    if reason := _dependent_khatri_rao(modes, rank):
        return Uniqueness("not unique", reason)
    finding = (
        f"fails: the k-ranks sum to at most {upper}"
        if upper < needed
        else f"is too costly to check: the k-ranks sum to between {lower} and {upper}"
    )
    return Uniqueness(
        "undetermined",
        f"Kruskal's condition {finding}, and 2R + N − 1 is {needed}; no necessary condition was found to fail",
    )


def _unpack(model: Any) -> tuple[Array, list[Array]]:
    weights, factors = as_pair(model, "model", "weights")
    factors = as_matrices(factors, "factors")
    if len(factors) < 2:
        raise ValueError("factors has 1 item; it must have at least 2, one for each mode")
    rank = factors[0].shape[1]
    for n, factor in enumerate(factors):
        if factor.shape[1] != rank:
            raise ValueError(
                f"factors[{n}] has shape {factor.shape} and factors[0] has shape {factors[0].shape}; "
                "they must have the same number of columns"
            )
        require_finite(factor, f"factors[{n}]")
    weights = np.ones(rank) if weights is None else as_numbers(weights, "weights", 0)
    if weights.shape != (rank,):
        raise ValueError(f"weights has shape {weights.shape}; it must be None or have shape {(rank,)}, one a component")
    require_finite(weights, "weights")
    return weights, factors


def _too_few_dimensions(modes: dict[int, Columns], rank: int) -> str | None:
    """The rank of a Khatri-Rao product is at most the product of its factors' ranks, and it has to be R."""
    for n in modes:
        product = math.prod(columns.rank for m, columns in modes.items() if m != n)
        if product < rank:
            return f"the ranks of the factors other than mode {n} multiply to {product}, which is less than R = {rank}"
    return None


def _matrix_pair(modes: dict[int, Columns], rank: int) -> str | None:
    """Two components that differ in at most two modes add up to a matrix, which has other decompositions."""
    if rank > MAX_GRAM_COLUMNS:
        return None
    shared = np.zeros((rank, rank), np.int32)
    for columns in modes.values():
        if columns.rank < rank:
            shared += columns.proportional
    r, s = divmod(int(shared.argmax()), rank)
    if shared[r, s] < len(modes) - 2:
        return None
    return f"components {r} and {s} have proportional columns in all but at most two modes, so they can be mixed"


def _k_rank_sum(modes: list[Columns], needed: int) -> tuple[int, int]:
    """Bounds on the sum of the k-ranks, narrowed by the cheapest tests until `needed` is on one side of them."""
    searches = [KruskalSearch(columns) for columns in modes]
    while True:
        lower, upper = sum(s.lower for s in searches), sum(s.upper for s in searches)
        if not lower < needed <= upper:
            return lower, upper
        # The cost rises and then falls with the size of the sets, so the cheapest test is at one end.
        tests = [(s.cost(size), size, s) for s in searches if s.lower < s.upper for size in (s.lower + 1, s.upper)]
        cost, size, search = min(tests, key=lambda test: test[0])
        if cost + sum(s.work for s in searches) > WORK_LIMIT:
            return lower, upper
        search.test(size)


def _dependent_khatri_rao(modes: dict[int, Columns], rank: int) -> str | None:
    """If the other factors' Khatri-Rao product has a null vector v, adding uvᵀ to factor n keeps the tensor."""
    if rank > MAX_GRAM_COLUMNS:
        return None
    work = 0
    for n in modes:
        others = [columns for m, columns in modes.items() if m != n]
        if any(columns.rank == rank for columns in others):
            continue
        tolerance = sum(columns.tolerance for columns in others)
        # (A ⊙ B)ᴴ(A ⊙ B) = AᴴA * BᴴB can show independence, but squaring hides a small singular value.
        gram = functools.reduce(np.multiply, (columns.gram for columns in others))
        if np.linalg.eigvalsh(gram)[0] > tolerance**2 + GRAM_NOISE:
            continue
        product = others[0].unit
        for columns in others[1:]:
            work += len(product) * len(columns.unit) * rank**2
            if work > _QR_LIMIT:
                return None
            product = _triangular_khatri_rao(product, columns.unit)
        found = np.count_nonzero(np.linalg.svd(product, compute_uv=False) > tolerance)
        if found < rank:
            return f"the Khatri-Rao product of the factors other than mode {n} has rank {found}, less than R = {rank}"
    return None


def _triangular_khatri_rao(a: Array, b: Array) -> Array:
    """T of A ⊙ B = QT, from a few rows at a time. It can stand in for A ⊙ B in further Khatri-Rao products."""
    triangle = a[:0]
    step = max(1, _QR_BLOCK // b.size)
    for start in range(0, len(a), step):
        block = (a[start : start + step, None] * b).reshape(-1, b.shape[1])
        triangle = triangular_factor(np.concatenate([triangle, block]))
    return triangle
