"""Peers' fits of a fixed length. Each builds the peer's own objects and returns the call to time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyttb
from tensorly.decomposition import parafac, tucker

from bench.tensors import Array, Shape

Call = Callable[[], Any]  # its result unpacks as (weights, factors) or (core, factors)


def tensorly_cp(x: Array, start: list[Array], sweeps: int) -> Call:
    rank = start[0].shape[1]
    return lambda: parafac(x, rank, init=(np.ones(rank), list(start)), tol=0, n_iter_max=sweeps)


def pyttb_cp(x: Array, start: list[Array], sweeps: int) -> Call:
    tensor, init = pyttb.tensor(x), pyttb.ktensor(start)

    def call() -> Any:
        model, _, _ = pyttb.cp_als(tensor, init.ncomponents, init=init, stoptol=0, maxiters=sweeps, printitn=0)
        return model.weights, model.factor_matrices

    return call


def tensortools_cp(x: Array, start: list[Array], sweeps: int) -> Call:
    import tensortools

    rank, init = start[0].shape[1], tensortools.KTensor([factor.copy() for factor in start])
    # It runs one more than max_iter.
    fit = partial(tensortools.cp_als, x, rank, init=init, tol=-math.inf, max_iter=sweeps - 1, verbose=False)
    return lambda: (np.ones(rank), list(fit().factors))


def tensorly_tucker(x: Array, ranks: Shape, sweeps: int) -> Call:
    return partial(tucker, x, list(ranks), tol=0, n_iter_max=sweeps, random_state=0)


def pyttb_tucker(x: Array, ranks: Shape, sweeps: int) -> Call:
    return partial(pyttb_hooi, pyttb.tensor(x), ranks, 0, stoptol=0, maxiters=sweeps)


def pyttb_hooi(tensor: Any, ranks: Shape, seed: int, **options: Any) -> tuple[Array, list[Array]]:
    np.random.seed(seed)  # noqa: NPY002 (it draws from the global state)
    model, _, _ = pyttb.tucker_als(tensor, list(ranks), printitn=0, **options)
    return model.core.data, model.factor_matrices
