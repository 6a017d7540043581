"""The products, and the calls that are given a model."""

from functools import partial, reduce
from typing import Any

import numpy as np
import pyttb
import tensorly
from tensorly import tenalg

import polyad
from bench.wide.contest import Contest, Entry, with_pyttb
from bench.wide.draw import Draw


def _mttkrp(c: Draw) -> Contest:
    peers = with_pyttb(c, lambda x: partial(x.mttkrp, [np.asfortranarray(f) for f in c.factors], c.mode))
    peers["TensorLy"] = partial(tenalg.unfolding_dot_khatri_rao, c.x, (None, c.factors), c.mode)
    return Contest(partial(polyad.mttkrp, c.x, c.factors, c.mode), peers)


def _mode_product(c: Draw) -> Contest:
    matrix = c.random(min(c.rank, c.shape[c.mode]), c.shape[c.mode])
    peers = with_pyttb(c, lambda x: partial(x.ttm, np.asfortranarray(matrix), c.mode))
    peers["TensorLy"] = partial(tenalg.mode_dot, c.x, matrix, c.mode)
    return Contest(partial(polyad.mode_product, c.x, matrix, c.mode), peers)


def _multi_mode_product(c: Draw) -> Contest:
    matrices = [c.random(rank, size) for rank, size in zip(c.ranks, c.shape, strict=True)]
    peers = with_pyttb(c, lambda x: partial(x.ttm, [np.asfortranarray(matrix) for matrix in matrices]))
    peers["TensorLy"] = partial(tenalg.multi_mode_dot, c.x, matrices)
    return Contest(partial(polyad.multi_mode_product, c.x, matrices), peers)


def _khatri_rao(c: Draw) -> Contest:
    others = c.factors[: c.mode] + c.factors[c.mode + 1 :]
    peers = {"TensorLy": partial(tenalg.khatri_rao, others)}
    peers["pyttb"] = partial(pyttb.khatrirao, *map(np.asfortranarray, others))
    return Contest(partial(polyad.khatri_rao, others), dict(peers))


def _norm(c: Draw) -> Contest:
    peers = {"NumPy": partial(np.linalg.norm, c.x), "TensorLy": partial(tensorly.norm, c.x)}
    return Contest(partial(polyad.norm, c.x), dict(peers), lambda ours, theirs: abs(ours / theirs - 1) < 0.1)


def _solve(c: Draw) -> Contest:
    rhs, others = c.random(c.shape[c.mode], c.rank), c.factors[: c.mode] + c.factors[c.mode + 1 :]

    def gram() -> Any:
        return reduce(np.multiply, [factor.T @ factor.conj() for factor in others])

    def agrees(ours: Any, theirs: Any) -> bool:
        mine, other = (np.linalg.norm(a @ gram() - rhs) / np.linalg.norm(rhs) for a in (ours, theirs))
        return bool(mine <= max(c.tolerance, 10 * other))

    peers = {"NumPy": lambda: np.linalg.solve(gram().T, rhs.T).T}
    return Contest(partial(polyad.solve_normal_equations, rhs, c.factors, c.mode), dict(peers), agrees)


def _cp_to_tensor(c: Draw) -> Contest:
    model = polyad.CPModel(None, c.factors)
    peers = {"pyttb": pyttb.ktensor(c.factors).full} if c.dtype == np.float64 else {}
    return Contest(model.to_tensor, peers | {"TensorLy": partial(tensorly.cp_to_tensor, tuple(model))})


def _tucker_to_tensor(c: Draw) -> Contest:
    model = polyad.TuckerModel(c.random(*c.ranks), [c.random(*size) for size in zip(c.shape, c.ranks, strict=True)])
    return Contest(model.to_tensor, {"TensorLy": partial(tensorly.tucker_to_tensor, tuple(model))})


def _transform(c: Draw) -> Contest:
    def by_tensorly() -> Any:
        rhs = tenalg.unfolding_dot_khatri_rao(c.x, (None, c.factors), c.mode)
        grams = [factor.T @ factor.conj() for mode, factor in enumerate(c.factors) if mode != c.mode]
        return np.linalg.solve(reduce(np.multiply, grams).T, rhs.T).T

    return Contest(partial(polyad.CPModel(None, c.factors).transform, c.x, c.mode), {"TensorLy": by_tensorly})


def _tucker_transform(c: Draw) -> Contest:
    model = polyad.hosvd(c.x, c.ranks, sequential=True)

    def by_tensorly() -> Any:
        projected = tenalg.multi_mode_dot(c.x, model.factors, skip=c.mode, transpose=True)
        return np.linalg.lstsq(tensorly.unfold(model.core, c.mode).T, tensorly.unfold(projected, c.mode).T)[0].T

    return Contest(partial(model.transform, c.x, c.mode), {"TensorLy": by_tensorly})


def _fold(c: Draw) -> Contest:
    matrix = tensorly.unfold(c.x, c.mode)
    return _wrapped(partial(polyad.fold, matrix, c.mode, c.shape, "c"), partial(tensorly.fold, matrix, c.mode, c.shape))


def _wrapped(ours: Any, theirs: Any) -> Contest:
    return Contest(ours, {"TensorLy": theirs})


ENTRIES = {
    "mttkrp": Entry(_mttkrp, weight=4),
    "mode_product": Entry(_mode_product, weight=4),
    "multi_mode_product": Entry(_multi_mode_product, weight=2),
    "khatri_rao": Entry(_khatri_rao, least_order=3),
    "norm": Entry(_norm),
    "solve_normal_equations": Entry(_solve),
    "CPModel.to_tensor": Entry(_cp_to_tensor, weight=2),
    "TuckerModel.to_tensor": Entry(_tucker_to_tensor),
    "CPModel.transform": Entry(_transform),
    "TuckerModel.transform": Entry(_tucker_transform, 1e7),
}
THIN_WRAPPERS = {
    "unfold": Entry(
        lambda c: _wrapped(partial(polyad.unfold, c.x, c.mode, "c"), partial(tensorly.unfold, c.x, c.mode)), 1e7
    ),
    "fold": Entry(_fold, 1e7),
    "vectorize": Entry(lambda c: _wrapped(partial(polyad.vectorize, c.x), partial(np.ravel, c.x, "F")), 1e7),
    "hadamard": Entry(lambda c: _wrapped(partial(polyad.hadamard, [c.x, c.x]), partial(np.multiply, c.x, c.x)), 1e7),
    "inner": Entry(
        lambda c: _wrapped(partial(polyad.inner, c.x, c.x), partial(tenalg.inner, c.x, c.x)), 1e7, real=True
    ),
    "outer": Entry(
        lambda c: _wrapped(*(partial(outer, [f[:, 0] for f in c.factors]) for outer in (polyad.outer, tenalg.outer))),
        1e7,
    ),
    "kronecker": Entry(
        lambda c: _wrapped(*(partial(k, [f[:, :1] for f in c.factors]) for k in (polyad.kronecker, tenalg.kronecker))),
        1e7,
    ),
}
