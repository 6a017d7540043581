"""Families of planted problems for the accuracy suite. Each draws its shape and ranks from the generator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import Generator

from bench.tensors import Array, Shape, add_noise, cp_tensor, random_factors, tucker_tensor, with_gaps

type RankRelation = Literal["below", "at", "above"]
type FactorKind = Literal["gaussian", "collinear", "sparse", "localised"]
type NoiseKind = Literal["gaussian", "poisson", "uneven"]
type MissingKind = Literal["none", "random", "block", "fibers", "band"]


@dataclass(frozen=True)
class Problem:
    x: Array
    rank: int
    true_factors: list[Array]  # with the weights in the first, and the strongest component first
    nonneg: bool = False
    is_tucker: bool = False


def draw_shape(rng: Generator, smallest: int = 15, largest: int = 70) -> Shape:
    """Of order 3, or for one in five of order 4 with about as many entries."""
    if rng.random() < 0.2:
        return tuple(rng.integers(round(smallest**0.8), round(largest**0.75), 4).tolist())
    return tuple(rng.integers(smallest, largest, 3).tolist())


def draw_factors(rng: Generator, shape: Shape, rank: int, kind: FactorKind) -> list[Array]:
    if kind in ("gaussian", "collinear"):
        factors = random_factors(rng, shape, rank, rng.uniform(0.5, 0.9) if kind == "collinear" else None)
    elif kind == "sparse":
        factors = [rng.gamma(1, size=(n, rank)) * (rng.random((n, rank)) < 0.2) + 1e-9 for n in shape]
    else:
        offsets = [np.linspace(0, 1, n)[:, None] - rng.random(rank) for n in shape]
        factors = [np.exp(-0.5 * (offset / rng.uniform(0.03, 0.12, rank)) ** 2) for offset in offsets]
    order = np.argsort(-np.prod([np.linalg.norm(factor, axis=0) for factor in factors], axis=0))
    return [factor[:, order] for factor in factors]


def apply_noise(rng: Generator, x: Array, kind: NoiseKind, level: float) -> Array:
    if kind == "poisson":
        return rng.poisson(x).astype(float)
    if kind == "gaussian":
        return add_noise(rng, x, level)
    noise = rng.standard_normal(x.shape) * rng.lognormal(0, 1, x.shape[-1])
    return x + level * np.linalg.norm(x) / np.linalg.norm(noise) * noise


def apply_missing(rng: Generator, x: Array, kind: MissingKind) -> Array:
    if kind in ("none", "random"):
        return x if kind == "none" else with_gaps(rng, x, rng.uniform(0.1, 0.6))
    rows, columns = np.linspace(0, 1, x.shape[0])[:, None], np.linspace(0, 1, x.shape[1])
    is_missing = {
        "block": (rows < 0.5) & (columns < 0.48),
        "fibers": rng.random(x.shape[:2]) < 0.3,
        "band": np.abs(rows - columns) > 0.17,
    }[kind]
    x = x.copy()
    x[is_missing] = np.nan
    return x


def draw_cp(
    relation: RankRelation,
    factor_kind: FactorKind,
    noise: NoiseKind,
    missing: MissingKind,
    nonneg: bool,
    rng: Generator,
) -> Problem:
    is_large = relation == "below" or noise == "poisson"
    true_rank = int(rng.integers(10, 21) if is_large else rng.integers(2, 7))
    rank = {
        "below": int(rng.integers(2, max(2, true_rank // 2) + 1)),
        "at": true_rank,
        "above": true_rank + int(rng.integers(1, 3)),
    }[relation]
    shape = draw_shape(rng, 30, 90) if is_large and missing == "none" else draw_shape(rng, 15, 45)
    factors = draw_factors(rng, shape, true_rank, factor_kind)
    level = float(rng.choice([0.0, 0.1] if relation == "below" else [0.02, 0.1, 0.3]))
    x = apply_noise(rng, cp_tensor(np.ones(true_rank), factors), noise, level)
    return Problem(apply_missing(rng, x, missing), rank, factors, nonneg)


def draw_few_nonzeros(rng: Generator) -> Problem:
    shape, count = tuple(rng.integers(10, 20, rng.integers(3, 6)).tolist()), int(rng.integers(10, 25))
    factors = [np.eye(size)[:, rng.integers(size, size=count)] for size in shape]
    factors[0] *= 1 + np.arange(count)[::-1] / 4
    return Problem(cp_tensor(np.ones(count), factors), count, factors)


def draw_weak_component(rng: Generator) -> Problem:
    factors = random_factors(rng, draw_shape(rng, 14, 24), 3)
    factors[0] *= [1, 1e-3, 1e-6]
    return Problem(with_gaps(rng, cp_tensor(np.ones(3), factors), 0.2), 3, factors)


def draw_tucker_below(factor_kind: FactorKind, missing: MissingKind, rng: Generator) -> Problem:
    problem = draw_cp("below", factor_kind, "gaussian", missing, False, rng)
    return replace(problem, rank=min(problem.rank, 5), is_tucker=True)


def draw_tucker(surplus: int, noise_level: float, missing: MissingKind, rng: Generator) -> Problem:
    """A core and factors that are uniform in (0, 1), so that all but one singular value of each mode are small."""
    shape, rank = tuple(rng.integers(18, 36, 3).tolist()), int(rng.integers(2, 5))
    core, factors = rng.random((rank,) * 3), [rng.random((size, rank)) for size in shape]
    x = apply_missing(rng, add_noise(rng, tucker_tensor(core, factors), noise_level), missing)
    return Problem(x, rank + surplus, factors, is_tucker=True)


FAMILIES: dict[str, Callable[[Generator], Problem]] = {
    "CP below the rank": partial(draw_cp, "below", "gaussian", "gaussian", "none", False),
    "CP below, sparse": partial(draw_cp, "below", "sparse", "gaussian", "none", False),
    "CP below, sparse, nonneg": partial(draw_cp, "below", "sparse", "gaussian", "none", True),
    "CP below, localised, nonneg": partial(draw_cp, "below", "localised", "uneven", "none", True),
    "CP below, missing at random": partial(draw_cp, "below", "gaussian", "gaussian", "random", False),
    "CP of sparse counts": partial(draw_cp, "at", "sparse", "poisson", "none", False),
    "CP of sparse counts, nonneg": partial(draw_cp, "at", "sparse", "poisson", "none", True),
    "CP of few nonzeros": draw_few_nonzeros,
    "CP with a weak component, missing at random": draw_weak_component,
    "CP at the rank": partial(draw_cp, "at", "gaussian", "gaussian", "none", False),
    "CP at, collinear": partial(draw_cp, "at", "collinear", "gaussian", "none", False),
    "CP at, uneven noise": partial(draw_cp, "at", "gaussian", "uneven", "none", False),
    "CP at, localised, nonneg": partial(draw_cp, "at", "localised", "gaussian", "none", True),
    "CP at, missing block": partial(draw_cp, "at", "gaussian", "gaussian", "block", False),
    "CP at, localised, missing fibers, nonneg": partial(draw_cp, "at", "localised", "gaussian", "fibers", True),
    "CP at, observed band": partial(draw_cp, "at", "gaussian", "gaussian", "band", False),
    "CP above the rank": partial(draw_cp, "above", "gaussian", "gaussian", "none", False),
    "CP above, localised, nonneg": partial(draw_cp, "above", "localised", "gaussian", "none", True),
    "Tucker below the rank": partial(draw_tucker_below, "gaussian", "none"),
    "Tucker below, sparse": partial(draw_tucker_below, "sparse", "none"),
    "Tucker below, missing at random": partial(draw_tucker_below, "gaussian", "random"),
    "Tucker at the rank": partial(draw_tucker, 0, 0.02, "none"),
    "Tucker at, missing block": partial(draw_tucker, 0, 0.0, "block"),
    "Tucker at, missing fibers": partial(draw_tucker, 0, 0.005, "fibers"),
    "Tucker above the rank": partial(draw_tucker, 1, 0.02, "none"),
}
