"""Logarithmic axes that have a place for zero, axes of whole numbers, and lines too long to draw in full."""

import math
from collections.abc import Sequence

import numpy as np

from .._base.arrays import Array
from .._base.extras import require
from ._style import ink, marker_size
from ._types import Axes, Axis

MOST_POINTS = 8000  # of a line: several for each dot of a printed page's width


def log_axis(axes: Axes, curves: Sequence[tuple[Array, Array]]) -> list[Array]:
    """Makes the y axis logarithmic, and returns the heights at which to draw these (x, y) curves.

    Zeros go a decade below all else, with a mark. If there are only zeros, the axis stays linear.
    """
    x, y = (np.concatenate(part).astype(np.float64) for part in zip(*curves, strict=True))
    positive = y[y > 0]
    if not positive.size:
        axes.set_ylim(-0.05, 1)
        return [values for _, values in curves]
    floor, zero = positive.min() / 10, y == 0
    low, high = floor if zero.any() else positive.min(), positive.max()
    axes.set_yscale("log")
    if high / 1.001 < low:  # matplotlib cannot find limits for a constant
        axes.set_ylim(low / 1.1, high * 1.1)
    if high / 100 < low:  # too few powers of ten to read the axis by
        ticker = require("matplotlib.ticker", "plot")
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)) if high / 6 > low else ticker.AutoLocator())
        axes.yaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    if zero.any():
        at = np.unique(x[zero])
        axes.plot(at, np.full(len(at), floor), "v", color=ink(), markersize=marker_size(1.2), label="Zero", zorder=3)
    return [np.where(values == 0, floor, values.astype(np.float64)) for _, values in curves]


def whole_ticks(axis: Axis, most: int | str = "auto") -> None:
    ticker = require("matplotlib.ticker", "plot")
    axis.set_major_locator(ticker.MaxNLocator(most, integer=True, min_n_ticks=1, steps=(1, 2, 5, 10)))


def outline(y: Array) -> Array:
    """The indices of the points to draw: all, or the ends and the extremes of each short run, which keeps peaks."""
    if len(y) <= MOST_POINTS:
        return np.arange(len(y))
    run = math.ceil(2 * len(y) / MOST_POINTS)
    runs = np.pad(y, (0, -len(y) % run), mode="edge").reshape(-1, run)
    first, gaps = run * np.arange(len(runs)), np.isnan(runs)
    lowest, highest = np.where(gaps, np.inf, runs).argmin(axis=1), np.where(gaps, -np.inf, runs).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(y) - 1], first + lowest, first + highest]))
