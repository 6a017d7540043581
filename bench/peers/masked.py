"""The peers that fit with gaps or nonnegativity, and the time that they take to reach a given error."""

import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest import mock

import numpy as np
import pyttb
from pyttb.gcp.handles import gaussian, gaussian_grad
from pyttb.gcp.optimizers import LBFGSB
from tensorly.decomposition import non_negative_parafac, non_negative_parafac_hals
from threadpoolctl import threadpool_limits

from bench.peers import als
from bench.peers.watch import Peer, Start, Watch, median_start
from bench.tensors import Array, cp_error
from bench.timing import best_time, timed

MAX_SWEEPS = 100_000  # more than fit in any sensible cap
SMALL = 1_000_000  # entries


def _filled(x: Array) -> tuple[Array, Any]:
    """`x` with the observed mean in its gaps, the first guess of peers that impute; and where it is observed."""
    observed = ~np.isnan(x)
    return np.where(observed, x, np.nanmean(x)), observed


class Parafac(als.TensorLy):
    def __init__(self, x: Array, rank: int) -> None:
        filled, observed = _filled(x)
        super().__init__(filled, rank, mask=observed.astype(float))
        self.data = x

    def follow(self, start: Start, watch: Watch) -> None:
        # The error that it reports is relative to the imputed tensor.
        calls: list[float] = []

        def callback(model: Any, error: float) -> bool:
            calls.append(error)
            return len(calls) > 1 and watch.should_stop(partial(cp_error, self.data, model))

        self.fit(start, MAX_SWEEPS, callback)


class NonnegativeParafac:
    """TensorLy's HALS, which takes no mask; with gaps, its multiplicative updates."""

    def __init__(self, x: Array, rank: int) -> None:
        filled, observed = _filled(x)
        masked = partial(non_negative_parafac, mask=observed.astype(float))
        self.x, self.method = x, partial(non_negative_parafac_hals if observed.all() else masked, filled, rank, tol=0)

    def fit(self, start: Start, sweeps: int) -> Any:
        return self.method(n_iter_max=sweeps, **als.tensorly_start(start))

    def follow(self, start: Start, watch: Watch) -> None:
        # They have no callback, but a sweep from the last model continues the same iteration.
        model = self.fit(start, 1)
        while not watch.should_stop(partial(cp_error, self.x, model)):
            model = self.method(n_iter_max=1, init=model)


class Tensortools:
    """mcp_als, or ncp_hals."""

    def __init__(self, x: Array, rank: int, nonneg: bool) -> None:
        import tensortools

        filled, observed = _filled(x)
        method = tensortools.ncp_hals if nonneg else tensortools.mcp_als
        mask = (None if observed.all() else observed) if nonneg else observed.astype(float)
        self.x, self.method = x, partial(method, filled, rank, mask, tol=-math.inf, verbose=False)
        if nonneg:  # compiles
            method(np.ones((4, 4, 4)), 2, max_iter=1, verbose=False)

    def fit(self, start: Start, sweeps: int) -> Any:
        return self.method(random_state=start, max_iter=sweeps - 1)  # it runs one more than max_iter

    def follow(self, start: Start, watch: Watch) -> None:
        # It has no callback, and a restart would lose what it has imputed, so hook the record of each sweep.
        def update(result: Any, _: float) -> None:
            factors = list(result.factors)
            if watch.should_stop(partial(cp_error, self.x, (np.ones(factors[0].shape[1]), factors))):
                result.max_iter = -1

        with mock.patch("tensortools.optimize.FitResult.update", update):
            self.fit(start, MAX_SWEEPS)


class Gcp:
    """pyttb's gcp_opt: least squares by L-BFGS-B, with a lower bound of zero for nonnegativity."""

    def __init__(self, x: Array, rank: int, nonneg: bool) -> None:
        logging.disable(logging.WARNING)  # it logs a warning about layout at every gradient
        filled, observed = _filled(x)
        objective = gaussian, gaussian_grad, 0.0 if nonneg else -math.inf
        mask = None if observed.all() else np.asfortranarray(observed, dtype=float)
        self.x, self.method = x, partial(pyttb.gcp_opt, pyttb.tensor(filled), rank, objective, mask=mask, printitn=0)

    def iterate(self, init: Any, sweeps: int, callback: Callable[[Array], None] | None = None) -> Any:
        optimizer = LBFGSB(factr=0, pgtol=0, maxiter=sweeps, maxfun=10 * MAX_SWEEPS, callback=callback)
        model, _, _ = self.method(optimizer, init=init)
        return model.weights, model.factor_matrices

    def fit(self, start: Start, sweeps: int, callback: Callable[[Array], None] | None = None) -> Any:
        np.random.seed(start)  # noqa: NPY002 (it draws from the global state)
        return self.iterate("random", sweeps, callback)

    def follow(self, start: Start, watch: Watch) -> None:
        def error(vector: Array) -> float:
            model = pyttb.ktensor.from_vector(vector, self.x.shape, contains_weights=False)
            return cp_error(self.x, (model.weights, model.factor_matrices))

        def callback(vector: Array) -> None:
            if watch.should_stop(partial(error, vector)):
                raise StopIteration  # SciPy's way to end a minimisation

        self.fit(start, MAX_SWEEPS, callback)


def times_to_error(
    x: Array, rank: int, nonneg: bool, goal: float, seeds: Sequence[int], cap: float, threads: int
) -> dict[str, tuple[float, bool]]:
    """Each peer's seconds, and whether it arrived. If it did not, they are the time that it was given."""
    entries: list[tuple[str, Peer, Sequence[Start]]] = []
    if find_spec("tensortools"):
        entries.append(("tensortools", Tensortools(x, rank, nonneg), seeds))
    tensorly = NonnegativeParafac(x, rank) if nonneg else Parafac(x, rank)
    entries += [("TensorLy", tensorly, seeds), ("TensorLy", tensorly, [None]), ("pyttb", Gcp(x, rank, nonneg), seeds)]
    outcomes: dict[str, tuple[float, bool]] = {}
    for name, peer, starts in entries:
        with threadpool_limits(_quicker_threads(peer, threads) if x.size <= SMALL else threads, "blas"):
            start, watch = median_start(peer, starts, goal, cap, MAX_SWEEPS)
            outcome = (best_time(partial(peer.fit, start, watch.sweeps))[0], True) if watch.arrived else (cap, False)
        outcomes[name] = min(outcome, outcomes.get(name, outcome), key=lambda pair: (pair[0], not pair[1]))
        cap = min(cap, 0.05 + 1.5 * outcome[0])  # the margin covers the cost of being followed
    return outcomes


def _quicker_threads(peer: Peer, threads: int) -> int:
    """One BLAS thread or all: NumPy's and SciPy's pools can fight for the cores."""

    def seconds(count: int) -> float:
        with threadpool_limits(count, "blas"):
            return min(timed(partial(peer.fit, 0, 2))[0] for _ in range(2))

    return min({1, threads}, key=seconds)
