"""The error of one fit or several, by iteration."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.checks import check_flag
from .._diagnostics.table import RankSweep
from .._models.batch import CPBatch, TuckerBatch
from .._models.model import Model
from ._figure import new_figure
from ._names import as_items, as_text
from ._scales import log_axis, outline, whole_ticks
from ._style import PALETTE, flag, labelled, legend, legend_width, marker_size, series
from ._types import Artist, Figure

_MOST_NAMED = 2 * len(PALETTE)


def convergence(
    models: Any,
    *,
    names: Sequence[Any] | None = None,
    excess: bool = False,
    figsize: tuple[float, float] | None = None,
    pyplot: bool = True,
) -> Figure:
    """The error after each iteration, on a logarithmic axis.

    A fit that is degenerate or unconverged ends in a mark. One without iterations, such as a HOSVD, is a point at
    iteration 0. More than 16 fits are drawn alike, without names.

    Parameters
    ----------
    models : model, sequence or mapping of models, RankSweep, CPBatch or TuckerBatch
        The fits. The failed items of a batch are left out.
    names : sequence of str, optional
        One for each fit. By default the keys of a mapping, or else the indices.
    excess : bool
        Subtract each fit's lowest error, which shows the rate at which it converged.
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
    >>> figure = convergence({"CP": polyad.cp(x, 1), "HOSVD": polyad.hosvd(x, 2)}, pyplot=False)
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['CP', 'HOSVD']
    """
    fits, excess = _named_fits(models, names), check_flag(excess, "excess")
    curves = []
    for _, model in fits:
        errors = model.history if model.n_iter else np.array([model.error])
        steps = np.arange(len(errors)) + bool(model.n_iter)
        if excess:  # the end is zero by construction, which says nothing
            count = max(1, int(errors.argmin()))
            steps, errors = steps[:count], (errors - errors.min())[:count]
        kept = outline(errors)
        curves.append((steps[kept], errors[kept]))

    crowd, alone = len(fits) > _MOST_NAMED, isinstance(models, Model) and names is None
    shown = [] if alone else [f"{len(fits)} fits"] if crowd else [name for name, _ in fits]
    margin = legend_width([*shown, "Unconverged"]) if shown else 0
    figure, (axes,) = new_figure(1, 1, figsize, pyplot, scale=1.2, margin=(margin, max(0, 1.6 * len(shown) - 14)))
    heights = log_axis(axes, curves)
    dense = crowd or max(steps[-1] for steps, _ in curves) > 30
    lines: list[Artist] = []
    for place, ((steps, _), y) in enumerate(zip(curves, heights, strict=True)):
        style = series(0) | {"alpha": 0.4, "linewidth": 0.7} if crowd else series(place)
        style |= {"linestyle": "none"} if len(y) == 1 else {"markevery": [-1] if dense else None}
        lines += axes.plot(steps, y, markersize=marker_size(0.6), **style)
    states = ["Degenerate" if m.degenerate else "" if m.converged else "Unconverged" for _, m in fits]
    for state in ("Unconverged", "Degenerate"):
        marked = [place for place in range(len(fits)) if states[place] == state]
        flag(axes, [curves[place][0][-1] for place in marked], [heights[place][-1] for place in marked], state)
    axes.set(xlabel="Iteration", ylabel="Relative error above its lowest" if excess else "Relative error")
    whole_ticks(axes.xaxis)
    if shown:
        legend(figure, [*zip(lines, shown, strict=False), *labelled(axes)], loc="outside right upper")
    elif marks := labelled(axes):
        legend(axes, marks, loc="best")
    return figure


def _named_fits(models: Any, names: Sequence[Any] | None) -> list[tuple[str, Model]]:
    failed: Any = ()
    if isinstance(models, Model):
        models = [models]
    elif isinstance(models, CPBatch | TuckerBatch):
        failed = models.failures
    elif np.iterable(models) and not isinstance(models, Mapping):
        models = list(models)
    elif not isinstance(models, Mapping):
        raise TypeError(f"models is {type(models).__name__}; it must be a fitted model, or several")
    keys = list(models) if isinstance(models, Mapping) else list(range(len(models)))
    if names is None:
        prefix = "Rank " if isinstance(models, RankSweep) else "" if isinstance(models, Mapping) else "Fit "
        names = [prefix + as_text(key) for key in keys]
    named = zip(as_items(names, "names", len(keys), "fit"), keys, strict=True)
    fits = [(as_text(name), models[key]) for name, key in named if key not in failed]
    if not fits:
        raise ValueError("models holds no fit; it must hold at least one")
    for _, model in fits:
        if not isinstance(model, Model):
            raise TypeError(f"models holds {type(model).__name__}; only a model fitted by polyad has a history")
        if model.error is None and not model.n_iter:
            raise ValueError(f"models holds {model!r}, which has no error or history; it must come from a fit")
    return fits
