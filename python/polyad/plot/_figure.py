"""Make a figure with a grid of panels."""

import math
from collections.abc import Sequence
from typing import Any

from .._base.checks import check_flag, check_nonnegative
from .._base.extras import require
from ._types import Axes, Figure

_PANEL = (22, 17)  # in font sizes, so that larger type gets more room


def setting(name: str) -> Any:
    """One of the user's rcParams."""
    return require("matplotlib", "plot").rcParams[name]


def new_figure(
    panels: int,
    columns: int,
    figsize: tuple[float, float] | None,
    pyplot: bool,
    scale: float = 1,
    margin: tuple[float, float] = (0, 0),
    widths: Sequence[float] | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. `margin` is room for legends and long names, in font sizes."""
    rows, em = math.ceil(panels / columns), setting("font.size") / 72
    widths = widths or [1] * columns
    if figsize is not None:
        figsize = _check_size(figsize)
    else:
        width, height = em * (scale * sum(widths) * _PANEL[0] + margin[0]), em * (scale * rows * _PANEL[1] + margin[1])
        own = list(setting("figure.figsize"))
        if own != require("matplotlib", "plot").rcParamsDefault["figure.figsize"]:
            # A journal's style sets the size of a single panel, into which a grid would collapse.
            width, height = own if panels == 1 else (max(own[0], 0.7 * width), max(own[1], 0.7 * height))
        figsize = (width, height)
    if check_flag(pyplot, "pyplot"):
        from ._notebook import ShownOnce

        figure = require("matplotlib.pyplot", "plot").figure(
            figsize=figsize, layout="constrained", FigureClass=ShownOnce
        )
    else:
        figure = require("matplotlib.figure", "plot").Figure(figsize=figsize, layout="constrained")
    grid = figure.add_gridspec(rows, columns, width_ratios=widths, wspace=0.05, hspace=0.05)
    return figure, [figure.add_subplot(grid[place]) for place in range(panels)]


def _check_size(figsize: Any) -> tuple[float, float]:
    try:
        width, height = (check_nonnegative(side, "figsize") for side in figsize)
    except TypeError, ValueError:
        width = height = 0
    if not (width and height):
        raise ValueError(f"figsize is {figsize!r}; it must be a positive width and height, in inches")
    return width, height
