"""The starts of a fit: how many, of what kinds, and on what tensor. docs/solver.md gives the reasons."""

import math

from .._base.checks import check_choice, check_count
from .._native import core
from .stopping import Stopping

NO_SEARCH = core.SearchOptions(start_count=1, exchanges=False, adds_ridge=False, seed=0)

_LEAST_WORK_TO_COMPRESS = 3e4
_LEAST_ITERATIONS_TO_COMPRESS = 20

_Kind = core.StartKind
_NAMED = {"random": _Kind.random, "svd": _Kind.svd, "gevd": _Kind.gevd}
_RANDOM_KINDS = [_Kind.positive, _Kind.random]


def allows_algebraic_start(shape: tuple[int, ...], rank: int) -> bool:
    return len(shape) > 2 and sorted(shape)[-2] >= rank


def choose_core_sizes(shape: tuple[int, ...], rank: int, stopping: Stopping) -> list[int]:
    """The shape of a core with a few more directions than components, or [] if that would save too little."""
    if stopping.tol == 0 or stopping.max_iter < _LEAST_ITERATIONS_TO_COMPRESS:
        return []
    entries = math.prod(shape)

    def cut_to(size: int) -> list[int]:
        size = max(size, rank + 2 + rank // 4)
        return [length if length < 1.25 * size else size for length in shape]

    # A larger core distorts the problem less, and is taken where it still costs next to nothing.
    sizes = cut_to(16)
    if math.prod(sizes) > max(entries / 250, 1200):
        sizes = cut_to(8)
    pays = len(shape) > 2 and entries * rank >= _LEAST_WORK_TO_COMPRESS and 6 * math.prod(sizes) <= entries
    return sizes if pays else []


def check_starts(starts: int | str, is_given: bool) -> int | str:
    """`is_given` says whether init is a model."""
    checked = check_choice(starts, "starts", ["auto"]) if isinstance(starts, str) else check_count(starts, "starts")
    if is_given and checked not in ("auto", 1):
        raise ValueError(f"starts is {checked}; with a model as init it must be 1 or 'auto'")
    return checked


def make_search_options(
    starts: int | str, seed: int, stopping: Stopping, *, defaults_to_one: bool, is_plain: bool = False, l2: float = 0.0
) -> core.SearchOptions:
    """A plain fit, or one without a tolerance, takes the iterations of its starts and nothing else."""
    automatic_count = 1 if defaults_to_one or stopping.tol == 0 else 0
    count = automatic_count if isinstance(starts, str) else min(starts, 2**62)
    is_adaptive = stopping.tol > 0 and not is_plain
    return core.SearchOptions(
        start_count=count, exchanges=is_adaptive and count != 1, adds_ridge=is_adaptive and l2 == 0, seed=seed
    )


def choose_start_kinds(
    shape: tuple[int, ...], rank: int, init: str
) -> tuple[list[core.StartKind], list[core.StartKind]]:
    """The kinds of the first starts of a CP fit, and the kinds that then repeat."""
    algebraic = allows_algebraic_start(shape, rank)
    if check_choice(init, "init", ["auto", *_NAMED]) == "auto":
        if algebraic and sum(length > 1 for length in shape) > 2:
            return [_Kind.gevd, _Kind.random, _Kind.svd], [*_RANDOM_KINDS, _Kind.gevd]
        # An algebraic start of lower rank still solves a tensor whose rank was overestimated.
        return [_Kind.svd, *[_Kind.gevd] * (len(shape) > 2)], _RANDOM_KINDS
    if init == "gevd" and not algebraic:
        raise ValueError(
            f"init is 'gevd', x has shape {shape} and rank is {rank}; that start needs at least three modes, "
            "two of them no shorter than the rank"
        )
    return [_NAMED[init]], [_Kind.random]
