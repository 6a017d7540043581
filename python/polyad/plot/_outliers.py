"""Each sample's residual against its leverage."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array, as_numbers, require_finite
from .._base.checks import check_count, check_mode
from .._base.labels import dims_of, labels_of
from .._diagnostics.outliers import Outliers
from .._diagnostics.outliers import outliers as find_outliers
from ._figure import new_figure, setting
from ._names import as_axis, as_text
from ._scales import MOST_POINTS
from ._style import GUIDE, LITERAL, labelled, legend, marker_size, series, shorten
from ._types import Axes, Figure

_UNUSUAL = 3  # times the mean
_LEADER: dict[str, Any] = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "shrinkA": 0}


def outliers(
    x: Any,
    model: Any = None,
    mode: int | str = 0,
    *,
    names: Sequence[Any] | Array | None = None,
    annotate: int = 6,
    threads: int | None = None,
    figsize: tuple[float, float] | None = None,
    pyplot: bool = True,
) -> Figure:
    """Each sample's share of the squared residual against its leverage, with names on those that stand out most.

    Dashed lines lie at three times the mean of each, where a sample can reach that. They are a rule of thumb.

    Parameters
    ----------
    x : array_like or Outliers
        The tensor, or the result of `polyad.outliers`.
    model : CPModel or (weights, factors), optional
        A model of the tensor. With a result, it only supplies the names.
    mode : int or str
        The mode of the samples.
    names : sequence, optional
        One for each sample. By default the coordinates of that mode, or else the indices.
    annotate : int
        How many samples to name: those with the largest multiple of the mean, in either measure.
    threads : int, optional
        The most threads to use.
    figsize : (float, float), optional
        Width and height in inches.
    pyplot : bool
        If False, pyplot does not hold the figure, so it needs no closing and `pyplot.show` passes it over.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = polyad.CPModel([1], [[[1], [1], [2]], [[1], [1]]])
    >>> figure = outliers([[1, 1], [4, -2], [3, 1]], model, names=["a", "b", "c"], annotate=1, pyplot=False)
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['b']
    """
    annotate = check_count(annotate, "annotate", 0)
    labels = labels_of(x) or getattr(model, "labels", None)
    if labels:
        mode = check_mode(mode, len(labels.dims), dims=dims_of(labels))
        names = labels.coords[mode] if names is None else names
    if not isinstance(x, Outliers):
        if model is None:
            raise TypeError("model is None; give a tensor and its model, or the result of polyad.outliers")
        x = find_outliers(x, model, mode, threads=threads)
    points = as_numbers(x, "x").T * (1.0, 100.0)
    require_finite(points, "x")
    count, means = len(points), points.mean(axis=0)
    names = as_axis(np.arange(count) if names is None else names, "names", count)
    multiples = (points / np.where(means > 0, means, 1)).max(axis=1)

    figure, (axes,) = new_figure(1, 1, figsize, pyplot, scale=1.3, margin=(0, 1))
    unusual = multiples > _UNUSUAL
    for place, group in enumerate((~unusual, unusual)):
        style: dict[str, Any] = series(place) | {
            "linestyle": "none",
            "markeredgewidth": 0,
            "rasterized": count > MOST_POINTS,
        }
        style |= {"alpha": 0.6, "markersize": marker_size()} if count > 100 else {"markersize": marker_size(1)}
        axes.plot(*points[group].T, clip_on=False, **style)
    reach = points.max(axis=0)
    for side, (line, most) in enumerate(((axes.axvline, 1), (axes.axhline, 100))):
        if 0 < (limit := _UNUSUAL * means[side]) < most:
            line(limit, linestyle="--", label=f"{_UNUSUAL} × mean", **GUIDE)
            reach[side] = max(reach[side], limit)
    reach = 1.1 * np.where(reach > 0, reach, 1)
    chosen = np.argsort(-multiples, kind="stable")[:annotate]
    texts = [shorten(as_text(names[index])) for index in chosen]
    for index, text in zip(chosen, texts, strict=True):  # room for each name to the right of its point
        reach[0] = max(reach[0], points[index, 0] / max(0.6, 0.95 - 0.024 * len(text)))
    axes.set(xlabel="Leverage", xlim=(0, reach[0]), ylim=(0, reach[1]))
    axes.locator_params(axis="x", nbins=5)
    axes.set_ylabel("Share of squared residual (%)", **LITERAL)
    _name_points(axes, points, chosen, texts, reach)
    if entries := labelled(axes):
        legend(axes, entries, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, fontsize="small")
    return figure


def _name_points(axes: Axes, points: Array, chosen: Array, names: Sequence[str], reach: Array) -> None:
    """Puts each name in the place beside its point that covers least. Lengths are in font sizes, and estimated."""
    em = 0.833 * setting("font.size")  # "small"
    panel = 0.95 * np.array(axes.bbox.size) * 72 / axes.figure.dpi / em
    spots = points / reach * panel
    taken: list[tuple[Array, Array]] = []
    for index, name in zip(chosen, names, strict=True):
        half = np.array([0.32 * len(name) + 0.1, 0.6])
        options = []
        for gap in (0.4, 1.6, 2.8, 4.2, 5.6):
            for way in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)):
                centre = spots[index] + (half + gap) * way
                cost = (np.abs(spots - centre) < half + 0.25).all(axis=1).sum() + gap / 3
                cost += 100 * sum((np.abs(other - centre) < size + half).all() for other, size in taken)
                cost += 1000 * ((centre < half).any() or (centre + half > panel).any())
                options.append((cost, gap, way, centre))
        _, gap, way, centre = min(options, key=lambda option: option[0])
        taken.append((centre, half))
        axes.annotate(
            name,
            tuple(points[index]),
            (way[0] * (gap + 0.1) * em, way[1] * (gap + 0.1) * em),
            textcoords="offset points",
            ha=("center", "left", "right")[way[0]],
            va=("center", "bottom", "top")[way[1]],
            fontsize="small",
            arrowprops=_LEADER | {"relpos": (0.5 - way[0] / 2, 0.5 - way[1] / 2)} if gap > 1 else None,
            in_layout=False,
            **LITERAL,
        )
