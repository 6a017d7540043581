"""The factors of a model, a panel for each mode."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array, as_list, require_finite
from .._base.checks import check_choice, check_count, check_modes
from .._base.extras import require
from .._diagnostics.inputs import as_unit_model
from ._figure import new_figure
from ._mode_axis import SHORT, ModeAxis
from ._names import PerMode, as_items, as_text, merge_labels, per_mode
from ._parts import Parts, parts_of
from ._scales import MOST_POINTS, outline
from ._style import GUIDE, legend, legend_width, marker_size, series
from ._types import Artist, Axes, Figure

_MOST_CP, _MOST_TUCKER = 8, 4  # orthogonal columns oscillate, so fewer can be told apart
_LEGEND_ROWS = 8  # for each row of panels
_KINDS = ("line", "markers", "bars")
_COMPLEX_PARTS: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "real": ("Real part", np.real),
    "imag": ("Imaginary part", np.imag),
    "abs": ("Magnitude", np.abs),
    "angle": ("Phase (rad)", np.angle),
}


def factors(
    model: Any,
    *,
    modes: int | str | Sequence[int | str] | None = None,
    components: int | Sequence[int] | None = None,
    names: Sequence[Any] | None = None,
    dims: PerMode = None,
    coords: PerMode = None,
    units: PerMode = None,
    kind: PerMode = None,
    parts: str | Sequence[str] | None = None,
    figsize: tuple[float, float] | None = None,
    pyplot: bool = True,
) -> Figure:
    """The columns of each factor against the coordinates of its mode.

    They are drawn as the model holds them, without the weights. A slice that was missing altogether leaves a gap.

    Parameters
    ----------
    model : CPModel, TuckerModel, (weights, factors) or (core, factors)
        The model.
    modes : int, str or sequence of them, optional
        The modes to draw. By default all, except those whose factor in a Tucker model is the identity.
    components : int or sequence of int, optional
        How many to draw, or which columns. By default at most the 8 largest of a CP model, or the first 4 of each
        Tucker factor. The legend says when some are left out.
    names : sequence of str, optional
        A name for every component of the model, drawn or not. By default its column's index.
    dims, coords, units : sequence or mapping, optional
        Each mode's name, coordinates (numbers, dates, durations or text) and unit, in place of the model's `labels`.
        Give an item or None for every mode, or a mapping from some modes or their names.
    kind : {"line", "markers", "bars"}, or a sequence or mapping of them, optional
        By default, lines for numbers, dates and long unlabelled modes, and bars or markers for the rest.
    parts : {"real", "imag", "abs", "angle"} or a sequence of them, optional
        A panel for each. By default a complex model gets "real" and "imag".
    figsize : (float, float), optional
        Width and height in inches.
    pyplot : bool
        If False, pyplot does not hold the figure, so it needs no closing and `pyplot.show` passes it over.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = polyad.CPModel([1], [[[1], [2]], [[1], [4], [2]]])
    >>> figure = factors(model, dims=["Sample", "Time"], coords={"Time": [0, 5, 20]}, units={1: "s"}, pyplot=False)
    >>> [axes.get_xlabel() for axes in figure.axes]
    ['Sample', 'Time (s)']
    """
    given = parts_of(model)
    order, rank = len(given.factors), max(given.factors[mode].shape[1] for mode in given.fitted_modes())
    labels = merge_labels(given.labels, given.shape, dims, coords, units)
    drawn = _chosen_modes(given, modes, labels.dims)
    chosen, heading = _chosen_components(given, components, max(given.factors[mode].shape[1] for mode in drawn))
    names = [as_text(name) for name in as_items(range(rank) if names is None else names, "names", rank, "component")]
    kinds = [kind] * order if isinstance(kind, str) else per_mode(kind, "kind", order, labels.dims)
    kinds = [None if item is None else check_choice(item, "kind", _KINDS) for item in kinds]
    views = _views(parts, any(factor.dtype.kind == "c" for factor in given.factors))

    panels = []
    for mode in drawn:
        factor = given.factors[mode]
        present = {place: column for place, column in enumerate(chosen) if column < factor.shape[1]}
        values = factor[:, list(present.values())]
        require_finite(values, f"model's factor {mode}")
        gaps = [index for where, index in getattr(model, "empty_slices", ()) if where == mode]
        axis = ModeAxis(
            len(factor), labels.dims[mode], labels.coords[mode], labels.units[mode], kinds[mode], len(present)
        )
        if axis.kind == "bars" and values.size > MOST_POINTS:
            raise ValueError(
                f"kind is 'bars' for mode {mode}, which would take {values.size} bars; use 'line' or 'markers'"
            )
        for title, view in views:
            heights = view(values).astype(np.float64)
            heights[gaps] = np.nan
            panels.append((axis, title, heights, present))

    columns = len(views) if len(views) > 1 else 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    depth = sum(max(axis.depth for axis, *_ in panels[row * columns : (row + 1) * columns]) for row in range(rows))
    legend_columns = math.ceil(len(chosen) / (_LEGEND_ROWS * rows))
    width = max(7, legend_columns * legend_width([names[column] for column in chosen]))
    widths = [max(axis.width for axis, *_ in panels[column::columns]) for column in range(columns)]
    figure, grid = new_figure(len(panels), columns, figsize, pyplot, margin=(width, depth), widths=widths)
    for axes, (axis, title, heights, present) in zip(grid, panels, strict=True):
        _draw(axes, axis, heights, {place: names[column] for place, column in present.items()})
        axes.set_ylabel(title)
    marked = any(axis.kind == "markers" or (axis.kind == "line" and len(axis.x) <= SHORT) for axis, *_ in panels)
    lined = any(axis.kind != "markers" for axis, *_ in panels)
    entries = [(_key(place, marked, lined), names[column]) for place, column in enumerate(chosen)]
    heading += "\n(degenerate fit)" if getattr(model, "degenerate", False) else ""
    legend(figure, entries, heading, loc="outside right upper", ncols=legend_columns)
    return figure


def _chosen_modes(given: Parts, modes: Any, dims: Sequence[str]) -> tuple[int, ...]:
    if modes is None:
        return given.fitted_modes()
    chosen = check_modes(modes, len(dims), "modes", dims)
    if not chosen or set(chosen) & set(given.identities):
        raise ValueError(
            f"modes is {modes!r}; it must name some of {given.fitted_modes()}, whose factors are not the identity"
        )
    return chosen


def _chosen_components(given: Parts, components: Any, rank: int) -> tuple[list[int], str]:
    """The columns to draw, and a heading for the legend that owns up to any that are left out."""
    if np.iterable(components) and not isinstance(components, str):
        chosen = [check_count(item, "an item of components", 0) for item in as_list(components, "components")]
        if max(chosen) >= rank or len(set(chosen)) < len(chosen):
            raise ValueError(f"components is {components!r}; it must name distinct columns from 0 to {rank - 1}")
        which = f"{len(chosen)} of {rank}"
    else:
        most = _MOST_TUCKER if given.is_tucker else _MOST_CP
        count = min(rank, most if components is None else check_count(components, "components"))
        if given.is_tucker or count == rank:
            chosen, which = list(range(count)), f"first {count} of {rank}"
        else:  # a pair, or a fit with a fixed factor, may be in any order
            sizes = as_unit_model((given.head, given.factors), "model").weights
            chosen, which = sorted(np.argsort(-sizes, kind="stable")[:count].tolist()), f"{count} largest of {rank}"
    return chosen, "Component" if len(chosen) == rank else f"Component\n({which})"


def _views(parts: Any, is_complex: bool) -> list[tuple[str, Callable[[Array], Array]]]:
    if parts is None and not is_complex:
        return [("Loading", np.real)]
    keys = ("real", "imag") if parts is None else [parts] if isinstance(parts, str) else as_list(parts, "parts")
    return [_COMPLEX_PARTS[check_choice(key, "parts", _COMPLEX_PARTS)] for key in keys]


def _draw(axes: Axes, axis: ModeAxis, heights: Array, names: dict[int, str]) -> None:
    """`names` goes from a series' place in the legend to its name, in the order of the columns of `heights`."""
    size = len(heights)
    ascending = np.argsort(axis.x, kind="stable")
    x = axis.x[ascending]
    for slot, (place, name) in enumerate(names.items()):
        y, style = heights[ascending, slot], series(place)
        if axis.kind == "bars":
            width = 0.8 / len(names)
            axes.bar(x + (slot + 0.5) * width - 0.4, y, width, color=style["color"], linewidth=0, label=name)
        elif axis.kind == "markers":
            dots = marker_size(0.7 if size <= 100 else 0.45 if size <= 2000 else 0.2)
            style |= {"linestyle": "none", "markeredgewidth": 0, "rasterized": size > MOST_POINTS}
            axes.plot(x, y, markersize=dots, label=name, **style)
        else:
            kept = outline(y)
            style |= {} if size <= SHORT else {"marker": "none"}
            axes.plot(x[kept], y[kept], markersize=marker_size(), label=name, **style)
    axes.axhline(0, **GUIDE)
    axis.apply(axes)


def _key(place: int, marked: bool, lined: bool) -> Artist:
    style = series(place) | ({} if marked else {"marker": "none"}) | ({} if lined else {"linestyle": "none"})
    key: Artist = require("matplotlib.lines", "plot").Line2D([], [], markersize=marker_size(), **style)
    return key
