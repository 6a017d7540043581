"""The fits, at equal sweeps."""

from functools import partial
from typing import Any

import numpy as np
import pyttb
from tensorly import decomposition

import polyad
from bench.peers import sweeps
from bench.tensors import cp_error, tucker_error
from bench.wide.contest import Call, Contest, Entry, with_pyttb
from bench.wide.draw import Draw

SWEEPS, TUCKER_SWEEPS, ITEMS = 10, 3, 40


def _no_worse(case: Draw, error: Any, slack: float) -> Any:
    """The error that we report is true, and no worse than the peer's. Theirs can be NaN."""

    def agrees(ours: Any, theirs: Any) -> bool:
        x = case.x.astype(np.promote_types(case.dtype, np.float64))
        true = abs(error(x, ours) - ours.error) <= case.tolerance
        return bool(true and not ours.error > error(x, theirs) * (1 + slack) + case.tolerance)

    return agrees


def _als(c: Draw) -> dict[str, Any]:
    return {"method": "als", "init": (None, c.factors), "tol": 0, "max_iter": SWEEPS}


def _tensorly_als(c: Draw, x: Any) -> Call:
    start = np.ones(c.rank, c.dtype), c.factors
    return lambda: decomposition.parafac(x, c.rank, init=(start[0], list(start[1])), tol=0, n_iter_max=SWEEPS)


def _sweeps(c: Draw) -> Contest:
    peers = with_pyttb(c, lambda _: sweeps.pyttb_cp(c.x, [factor.astype(float) for factor in c.factors], SWEEPS))
    peers["TensorLy"] = _tensorly_als(c, c.x)
    return Contest(partial(polyad.cp, c.x, c.rank, **_als(c)), peers, _no_worse(c, cp_error, 0.01))


def _nonneg_sweeps(c: Draw) -> Contest:
    c.x = np.abs(c.x, out=c.x)
    start = [np.abs(factor) for factor in c.factors]
    options: dict[str, Any] = _als(c) | {"init": (None, start), "nonneg": True}
    hals = partial(decomposition.non_negative_parafac_hals, c.x, c.rank, tol=0, n_iter_max=SWEEPS)
    return Contest(
        partial(polyad.cp, c.x, c.rank, **options),
        {"TensorLy": lambda: hals(init=(np.ones(c.rank, c.dtype), [factor.copy() for factor in start]))},
        _no_worse(c, cp_error, 0.1),
    )


def _hosvd(c: Draw) -> Contest:
    def by_pyttb(x: Any) -> Any:
        model = pyttb.hosvd(x, tol=0, verbosity=0, sequential=True, ranks=list(c.ranks))
        return model.core.data, model.factor_matrices

    peers = with_pyttb(c, lambda x: partial(by_pyttb, x)) if max(c.shape) <= 2000 else {}
    peers = peers or {"TensorLy": sweeps.tensorly_tucker(c.x, tuple(c.ranks), 1)}
    slack = 0.001 if "pyttb" in peers else 0.5  # TensorLy has no HOSVD without a sweep
    return Contest(partial(polyad.hosvd, c.x, c.ranks, sequential=True), peers, _no_worse(c, tucker_error, slack))


def _hooi(c: Draw) -> Contest:
    ranks = tuple(c.ranks)
    peers = with_pyttb(c, lambda _: sweeps.pyttb_tucker(c.x, ranks, TUCKER_SWEEPS)) if max(c.shape) <= 2000 else {}
    peers["TensorLy"] = sweeps.tensorly_tucker(c.x, ranks, TUCKER_SWEEPS)
    return Contest(
        partial(polyad.tucker, c.x, ranks, tol=0, max_iter=TUCKER_SWEEPS), peers, _no_worse(c, tucker_error, 0.05)
    )


def _cp_batch(c: Draw) -> Contest:
    xs, agrees = [c.x] * ITEMS, _no_worse(c, cp_error, 0.01)
    return Contest(
        partial(polyad.cp_batch, xs, c.rank, **_als(c)),
        {"TensorLy": lambda: [_tensorly_als(c, x)() for x in xs]},
        lambda ours, theirs: agrees(ours[-1], theirs[-1]),
    )


def _tucker_batch(c: Draw) -> Contest:
    xs, agrees = [c.x] * ITEMS, _no_worse(c, tucker_error, 0.05)
    return Contest(
        partial(polyad.tucker_batch, xs, c.ranks, tol=0, max_iter=TUCKER_SWEEPS),
        {"TensorLy": lambda: [sweeps.tensorly_tucker(x, tuple(c.ranks), TUCKER_SWEEPS)() for x in xs]},
        lambda ours, theirs: agrees(ours[-1], theirs[-1]),
    )


def _default_cp(c: Draw) -> Contest:
    """Everybody's defaults, at the planted rank."""
    c.rank = min(c.rank, 12, sorted(c.shape)[-2])
    peers: dict[str, Call] = {"TensorLy": partial(decomposition.parafac, c.x, c.rank, init="random", random_state=0)}
    return Contest(partial(polyad.cp, c.x, c.rank), peers, _no_worse(c, cp_error, 0.001))


def _best_rank1(c: Draw) -> Contest:
    """The peer gets as many starts."""

    def by_tensorly() -> Any:
        fit = partial(decomposition.parafac, c.x, 1, init="random", return_errors=True)
        return min((fit(random_state=seed) for seed in range(32)), key=lambda result: result[1][-1])[0]

    return Contest(partial(polyad.best_rank1, c.x), {"TensorLy": by_tensorly}, _no_worse(c, cp_error, 0.01))


ENTRIES = {
    "ALS sweeps": Entry(_sweeps, weight=8),
    "nonneg sweeps": Entry(_nonneg_sweeps, 2e6, real=True),
    "cp": Entry(_default_cp, 2e6, 3, real=True),
    "best_rank1": Entry(_best_rank1, 1e5, 3, real=True),
    "hosvd": Entry(_hosvd, 1e7, weight=3),
    "tucker": Entry(_hooi, 3e6, weight=3),
    "cp_batch": Entry(_cp_batch, 3e4),
    "tucker_batch": Entry(_tucker_batch, 3e4),
}
