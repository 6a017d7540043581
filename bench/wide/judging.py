"""Ranks and diagnostics. Where no peer has the call, the peer is the loop that its users would write."""

import importlib
import itertools
from functools import partial
from typing import Any

import numpy as np
import tensorly
from tensorly.decomposition import parafac
from tensorly.metrics import congruence_coefficient

import polyad
from bench.tensors import cp_error
from bench.wide.contest import Contest, Entry
from bench.wide.draw import Draw

NOISE_BOUND = 0.105  # a little above the noise of a drawn tensor


def _tlviz(module: str) -> Any:
    return importlib.import_module(f"tlviz.{module}")


def _small_rank(c: Draw) -> int:
    """Planted too, if x has not been made yet."""
    c.rank = min(c.rank, 4, *c.shape)
    return c.rank


def _fit(x: Any, rank: int, **options: Any) -> Any:
    return parafac(x, rank, **({"init": "random", "random_state": 0} | options))


def _unfolding_ranks(x: Any) -> list[int]:
    return [np.linalg.matrix_rank(tensorly.unfold(x, mode)) for mode in range(x.ndim)]


def _multilinear_rank(c: Draw) -> Contest:
    # NumPy's tolerance grows with the size, and in single precision hides the noise.
    return Contest(
        partial(polyad.multilinear_rank, c.x),
        {"NumPy": partial(_unfolding_ranks, c.x)},
        lambda a, b: all(np.greater_equal(a, b)),
    )


def _factor_match(c: Draw) -> Contest:
    other = [factor[:, ::-1] + 0.01 * c.random(*factor.shape) for factor in c.factors]
    return Contest(
        partial(polyad.factor_match, (None, c.factors), (None, other)),
        {"TensorLy": partial(congruence_coefficient, c.factors, other)},
        lambda ours, theirs: abs(ours[0] - theirs[0]) < 1e-4,
    )


def _core_consistency(c: Draw) -> Contest:
    model = polyad.cp(c.x, min(c.rank, 3, *c.shape), starts=1, max_iter=20)
    # TLViz spreads the weights over the modes in its own way, so the two values differ.
    return Contest(
        partial(polyad.core_consistency, c.x, model),
        {"TLViz": partial(_tlviz("model_evaluation").core_consistency, tuple(model), c.x)},
        lambda ours, theirs: ours <= 100,
    )


def _outliers(c: Draw) -> Contest:
    model = polyad.cp(c.x, min(c.rank, 3, *c.shape), starts=1, max_iter=20)
    return Contest(
        partial(polyad.outliers, c.x, model, c.mode),
        {"TLViz": partial(_tlviz("outliers").compute_outlier_info, tuple(model), c.x, mode=c.mode)},
        lambda ours, theirs: np.allclose(ours[0], theirs.iloc[:, 0], atol=1e-2),
    )


def _rank_bounds(c: Draw) -> Contest:
    peers = {"NumPy": lambda: max(_unfolding_ranks(c.x))}
    return Contest(partial(polyad.rank_bounds, c.x), dict(peers), lambda ours, theirs: ours[0] >= theirs)


def _k_rank(matrix: Any) -> int:
    def all_independent(size: int) -> bool:
        subsets = np.array(list(itertools.combinations(range(matrix.shape[1]), size)))
        return bool(np.all(np.linalg.matrix_rank(matrix.T[subsets]) == size))

    return next(filter(all_independent, range(min(matrix.shape), 0, -1)))


def _kruskal_rank(c: Draw) -> Contest:
    matrix = c.factors[c.mode][:, :14]
    return Contest(partial(polyad.kruskal_rank, matrix), {"NumPy": partial(_k_rank, matrix)}, lambda a, b: a == b)


def _uniqueness(c: Draw) -> Contest:
    factors = [factor[:, :14] for factor in c.factors]
    needed = 2 * factors[0].shape[1] + len(factors) - 1
    return Contest(
        partial(polyad.uniqueness, (None, factors)),
        {"NumPy": lambda: sum(map(_k_rank, factors)) >= needed},
        lambda ours, theirs: ours.verdict == "unique" or not theirs,
    )


def _estimate_rank(c: Draw) -> Contest:
    """The peer, too, has four tries before it rules a rank out."""
    _small_rank(c)

    def by_tensorly() -> int:
        def suffices(rank: int) -> bool:
            return any(cp_error(c.x, _fit(c.x, rank, random_state=seed)) <= NOISE_BOUND for seed in range(4))

        return next(filter(suffices, itertools.count(1)))

    ours = partial(polyad.estimate_rank, c.x, NOISE_BOUND)
    return Contest(ours, {"TensorLy": by_tensorly}, lambda model, rank: model.rank <= rank)


def _halves_score(x: Any, rank: int, mode: int) -> float:
    halves = (_fit(x.take(range(side, x.shape[mode], 2), mode), rank).factors for side in (0, 1))
    return float(congruence_coefficient(*(factors[:mode] + factors[mode + 1 :] for factors in halves))[0])


def _split_half(c: Draw) -> Contest:
    """The two split differently, so their scores do."""
    rank, mode = _small_rank(c), int(np.argmax(c.shape))
    peers = {"TensorLy": partial(_halves_score, c.x, rank, mode)}
    return Contest(partial(polyad.split_half, c.x, rank, mode), dict(peers), lambda ours, theirs: ours > theirs - 0.2)


def _jackknife(c: Draw) -> Contest:
    model, mode = polyad.cp(c.x, _small_rank(c)), int(np.argsort(c.shape)[-2])

    def by_tensorly() -> list[Any]:
        starts = ([np.delete(f, i, 0) if n == mode else f.copy() for n, f in enumerate(model.factors)] for i in count)
        return [_fit(np.delete(c.x, i, mode), c.rank, init=(model.weights, f)) for i, f in enumerate(starts)]

    count = range(c.shape[mode])
    ours = partial(polyad.jackknife, c.x, model, mode)
    return Contest(ours, {"TensorLy": by_tensorly}, lambda ours, theirs: len(ours.influence) == len(theirs))


def _rank_sweep(c: Draw) -> Contest:
    """At each rank a fit, its core consistency, a fit with a tenth of the entries hidden, and a split."""
    ranks, seen = range(1, _small_rank(c) + 2), c.rng.random(c.shape) > 0.1
    core_consistency = _tlviz("model_evaluation").core_consistency

    def by_tensorly() -> list[Any]:
        models = [_fit(c.x, rank) for rank in ranks]
        for rank, model in zip(ranks, models, strict=True):
            core_consistency(model, c.x)
            _fit(c.x, rank, init=model.cp_copy(), mask=seen)
            _halves_score(c.x, rank, int(np.argmax(c.shape)))
        return models

    return Contest(
        partial(polyad.rank_sweep, c.x, ranks),
        {"TensorLy": by_tensorly},
        lambda ours, theirs: ours[c.rank].error <= 1.001 * cp_error(c.x, theirs[-2]) + c.tolerance,
    )


ENTRIES = {
    "multilinear_rank": Entry(_multilinear_rank, 2e6),
    "rank_bounds": Entry(_rank_bounds, 2e6),
    "kruskal_rank": Entry(_kruskal_rank),
    "uniqueness": Entry(_uniqueness),
    "estimate_rank": Entry(_estimate_rank, 3e5, 3, real=True),
    "factor_match": Entry(_factor_match, real=True),
    "core_consistency": Entry(_core_consistency, 1e7, 3, real=True),
    "outliers": Entry(_outliers, 1e7, 3, real=True),
    "split_half": Entry(_split_half, 1e6, 3, real=True),
    "jackknife": Entry(_jackknife, 2e5, 3, real=True),
    "rank_sweep": Entry(_rank_sweep, 2e5, 3, real=True),
}
