"""Many fits in one call."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import DType
from .._base.labels import dims_in
from .._base.warnings import ConvergenceWarning, DegeneracyWarning, MissingDataWarning, warn
from .._fit.checkpoint import open_checkpoint
from .._fit.cp import CpProblem, cp, suggest_remedies
from .._fit.group import ALONE, Group
from .._fit.options import RUNNING, Options, defaults_of, passed_on
from .._fit.problem import shared_seed
from .._fit.progress import Progress
from .._fit.stopping import LIMITS, has_tolerance
from .._fit.tucker import Ranks, TuckerProblem, tucker
from .._models import record
from .._models.batch import Batch, CPBatch, Records, TuckerBatch
from .._models.undetermined import BATCH_MESSAGE
from .run import BatchRun


def cp_batch(
    xs: ArrayLike | Iterable[ArrayLike],
    rank: int,
    *,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> CPBatch:
    """Fit a CP model to each of many tensors. Item i is ``cp(xs[i], rank, **options)``, to the bit.

    An item that cannot be fitted lands in `failures`, and costs no other item. Each kind of warning comes once, with
    a count.

    Parameters
    ----------
    xs : array_like or sequence of array_like
        Tensors stacked along axis 0, memory-mapped or not, or a sequence of tensors of any shapes.
    rank : int
        The number of components.
    executor : concurrent.futures.Executor, optional
        Send chunks of items to its workers, and fit none here.
    threads : int, optional
        The most threads to use. With an executor, the most for each chunk, and 1 by default.
    progress : bool, optional
        Whether to draw a bar. By default one appears after a second, on a terminal or in a notebook.
    **options
        Those of `cp`, except `callback`. `max_iter` and `time_limit` apply to each item. A `checkpoint` keeps
        the items that are finished.

    Examples
    --------
    >>> batch = polyad.cp_batch(np.random.default_rng(0).random((100, 4, 5, 6)), 1)
    >>> len(batch), batch.factors[2].shape, batch[7].shape
    (100, (100, 6, 1), (4, 5, 6))
    """
    return fit_cp_batch(xs, rank, options | {"threads": threads, "progress": progress}, ALONE, executor)


def tucker_batch(
    xs: ArrayLike | Iterable[ArrayLike],
    ranks: Ranks = None,
    *,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> TuckerBatch:
    """Fit a Tucker model to each of many tensors. Item i is ``tucker(xs[i], ranks, **options)``, to the bit.

    The other arguments are as for `cp_batch`.

    Examples
    --------
    >>> polyad.tucker_batch(np.random.default_rng(0).random((100, 4, 5, 6)), (1, 2, 2)).cores.shape
    (100, 1, 2, 2)
    """
    return fit_tucker_batch(xs, ranks, options | {"threads": threads, "progress": progress}, ALONE, executor)


def fit_cp_batch(xs: Any, rank: int, options: Options, group: Group, executor: Executor | None = None) -> CPBatch:
    batch = CPBatch(_fit_all(cp, CpProblem, xs, rank, options, group, executor))
    readers = batch._records.readers
    _warn_once(batch, suggest_remedies(readers[0].options, readers[0].dtype) if readers else "")
    return batch


def fit_tucker_batch(
    xs: Any, ranks: Ranks, options: Options, group: Group, executor: Executor | None = None
) -> TuckerBatch:
    ranks = list(ranks) if isinstance(ranks, Iterator) else ranks
    batch = TuckerBatch(_fit_all(tucker, TuckerProblem, xs, ranks, options, group, executor))
    _warn_once(batch, "try lower ranks")
    return batch


def _fit_all(
    single: Callable[..., Any], kind: Any, xs: Any, rank: Any, chosen: Options, group: Group, executor: Executor | None
) -> Records:
    options = defaults_of(single) | passed_on(chosen, single)
    threads, callback, progress, path = (options.pop(name) for name in RUNNING)
    if callback is not None:
        raise TypeError(f"a batch runs no Python for its items, so it takes no callback; polyad.{single.__name__} does")
    checkpoint = open_checkpoint(path, group)
    if "seed" in options:
        options["seed"] = shared_seed(options["seed"], checkpoint, group)
    make = functools.partial(_problem, kind, rank, _item_dims(xs), options)
    bar = Progress(progress, f"{single.__name__}_batch", group)
    return BatchRun(xs, make, group, checkpoint, bar).run(executor, threads)


def _problem(kind: Any, rank: Any, dims: Sequence[str], options: Options, shape: tuple[int, ...], stored: DType) -> Any:
    return kind(shape, stored, rank, dims, **options)


def _item_dims(xs: Any) -> Sequence[str]:
    """The names by which the options may give modes: those of a stack, or those that all items of a list share."""
    found = set(map(dims_in, xs)) if isinstance(xs, list | tuple) else {dims_in(xs)[1:]}
    return found.pop() if len(found) == 1 else ()


def _warn_once(batch: Batch[Any], remedies: str) -> None:
    records = batch._records
    should_converge = any(has_tolerance(reader.options) for reader in records.readers)
    findings = [
        (
            batch._stopped_by(LIMITS) & should_converge,
            ConvergenceWarning,
            "reached max_iter or time_limit before converging; see `converged`",
        ),
        (
            batch.degenerate,
            DegeneracyWarning,
            f"are degenerate; see `degenerate`, and {remedies}",
        ),
        (records.field(record.EMPTY_SLICES), MissingDataWarning, "lack a whole slice, in which the model is zero"),
        (np.ones(len(records.undetermined)), MissingDataWarning, BATCH_MESSAGE),
    ]
    for flags, category, text in findings:
        if count := np.count_nonzero(flags):
            warn(f"{count} of {len(batch)} fits {text}", category)
