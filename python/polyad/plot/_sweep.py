"""The diagnostics of a rank sweep, by rank."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .._diagnostics.table import RankSweep
from ._figure import new_figure
from ._scales import log_axis, whole_ticks
from ._style import GUIDE, flag, labelled, legend, marker_size, series
from ._types import Axes, Figure

_BELOW_ZERO = -12  # where a negative core consistency goes: it can reach −1e15, and only its sign matters


def rank_sweep(sweep: RankSweep, *, figsize: tuple[float, float] | None = None, pyplot: bool = True) -> Figure:
    """The errors, core consistency and split-half agreement at each rank, with the suggested rank.

    Degenerate and unconverged models are marked. A value that the tensor is too small for leaves a gap.

    Parameters
    ----------
    sweep : RankSweep
        The result of `polyad.rank_sweep`.
    figsize : (float, float), optional
        Width and height in inches.
    pyplot : bool
        If False, pyplot does not hold the figure, so it needs no closing and `pyplot.show` passes it over.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> x = np.random.default_rng(0).random((6, 5, 4))
    >>> figure = rank_sweep(polyad.rank_sweep(x, [1, 2]), pyplot=False)
    >>> [axes.get_ylabel() for axes in figure.axes]
    ['Relative error', 'Core consistency (%)', 'Split-half agreement']
    """
    if not isinstance(sweep, RankSweep):
        raise TypeError(f"sweep is {type(sweep).__name__}; it must be the result of polyad.rank_sweep")
    rows = sweep.rows()
    ranks, error, held_out, consistency, halves = (
        np.array([row[key] for row in rows], np.float64)
        for key in ("rank", "error", "held_out_error", "core_consistency", "split_half")
    )
    count = 2 if np.isnan(halves).all() else 3
    figure, panels = new_figure(count, count, figsize, pyplot, margin=(0, 2 if count == 3 else 4))

    error, held_out = log_axis(panels[0], [(ranks, error), (ranks, held_out)])
    _curve(panels[0], rows, error, "Relative error", label="Fitted")
    if not np.isnan(held_out).all():
        style: dict[str, Any] = series(1) | {"linestyle": "--", "fillstyle": "none", "zorder": 1.9}
        panels[0].plot(ranks, held_out, markersize=marker_size(1), label="Held out", **style)

    _curve(panels[1], rows, np.where(consistency < 0, _BELOW_ZERO, consistency), "Core consistency (%)")
    ticks = [_BELOW_ZERO] * bool((consistency < 0).any()) + [0, 25, 50, 75, 100]
    panels[1].set_yticks(ticks, [str(tick) if tick >= 0 else "< 0" for tick in ticks], usetex=False)
    panels[1].set_ylim(ticks[0] - 6, 106)
    if ticks[0] < 0:
        panels[1].axhline(0, **GUIDE)
    if count == 3:
        _curve(panels[2], rows, halves, "Split-half agreement")
        panels[2].set_ylim(-0.06, 1.06)

    for axes in panels:
        suggested: dict[str, Any] = GUIDE | {"linewidth": 10, "alpha": 0.3, "solid_capstyle": "butt"}
        axes.axvline(sweep.suggested, label=f"Suggested rank: {sweep.suggested}", **suggested)
        pad = max(0.5, 0.05 * (ranks.max() - ranks.min()))
        axes.set(xlabel="Rank", xlim=(ranks.min() - pad, ranks.max() + pad))
        whole_ticks(axes.xaxis, 10 if ranks.max() <= 10 else "auto")
    entries = sorted(labelled(*panels), key=lambda entry: entry[1] not in ("Fitted", "Held out"))
    legend(figure, entries, loc="outside upper center", ncols=len(entries) if count == 3 else 3)
    return figure


def _curve(axes: Axes, rows: list[dict[str, Any]], y: Array, title: str, label: str | None = None) -> None:
    ranks = np.array([row["rank"] for row in rows])
    axes.plot(ranks, y, markersize=marker_size(), label=label, **series(0))
    degenerate = np.array([row["degenerate"] for row in rows], bool)
    unconverged = ~degenerate & ~np.array([row["converged"] for row in rows], bool)
    for marked, state in ((unconverged, "Unconverged"), (degenerate, "Degenerate")):
        flag(axes, ranks[marked].tolist(), y[marked].tolist(), state)
    axes.set_ylabel(title, usetex=False)
