"""The singular values of a Tucker model's unfoldings."""

from typing import Any

import numpy as np

from .._algebra.kernels import multi_mode_product
from .._algebra.unfolding import unfold
from .._base.arrays import Array, require_finite
from ._figure import new_figure
from ._names import PerMode, merge_labels
from ._parts import parts_of
from ._scales import log_axis, whole_ticks
from ._style import labelled, legend, legend_width, marker_size, series
from ._types import Figure


def singular_values(
    model: Any, *, dims: PerMode = None, figsize: tuple[float, float] | None = None, pyplot: bool = True
) -> Figure:
    """The singular values of each unfolding of the tensor that a Tucker model stands for, on a logarithmic axis.

    Those of an exact HOSVD are the data's own, and show where to truncate. A mode whose factor is the identity is
    left out.

    Parameters
    ----------
    model : TuckerModel or (core, factors)
        The model. Its factors need not be orthonormal.
    dims : sequence or mapping, optional
        The names of the modes, in place of those in the model's `labels`.
    figsize : (float, float), optional
        Width and height in inches.
    pyplot : bool
        If False, pyplot does not hold the figure, so it needs no closing and `pyplot.show` passes it over.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = singular_values(polyad.hosvd([[0, 3], [4, 0], [0, 0]], 2), pyplot=False)
    >>> figure.axes[0].lines[0].get_ydata().round(9)
    array([4., 3.])
    """
    given = parts_of(model)
    if not given.is_tucker:
        raise TypeError("model is a CP model; it must be a Tucker model, such as polyad.hosvd or to_tucker() gives")
    modes = given.fitted_modes()
    labels = merge_labels(given.labels, given.shape, dims)
    require_finite(given.head, "model's core")
    triangles: list[Array | None] = [None] * len(given.factors)
    for mode in modes:
        factor = given.factors[mode]
        require_finite(factor, f"model's factor {mode}")
        triangles[mode] = np.linalg.qr(factor.astype(np.promote_types(factor.dtype, np.float64))).R
    core = multi_mode_product(given.head, triangles)  # of the same tensor, with orthonormal factors
    spectra = [np.linalg.svd(unfold(core, mode), compute_uv=False) for mode in modes]
    curves = [(np.arange(1, len(values) + 1), values) for values in spectra]

    names = [labels.dims[mode] for mode in modes]
    figure, (axes,) = new_figure(1, 1, figsize, pyplot, scale=1.2, margin=(legend_width(names), 0))
    heights, longest = log_axis(axes, curves), max(map(len, spectra))
    marks = labelled(axes)
    entries = []
    for mode, name, (x, _), y in zip(modes, names, curves, heights, strict=True):
        style: dict[str, Any] = series(mode) | ({"markevery": [-1]} if longest > 40 else {})
        entries.append((axes.plot(x, y, markersize=marker_size(0.6), **style)[0], name))
    axes.set(xlabel="Singular value number", ylabel="Singular value")
    whole_ticks(axes.xaxis)
    legend(figure, [*entries, *marks], loc="outside right upper")
    return figure
