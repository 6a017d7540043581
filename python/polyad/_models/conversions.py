"""Models as the objects of xarray and pyttb, and pyttb's as pairs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arrays import Array
from .._base.extras import require
from .._base.foreign import from_foreign, is_instance
from .._base.labels import Labels
from .._base.memory import require_memory

if TYPE_CHECKING:
    from .model import Model


def pyttb_pair(model: Any, name: str) -> tuple[Any, list[Any]] | None:
    """The parts of a ktensor or a ttensor, which do not unpack."""
    if is_instance(model, "pyttb", "ktensor"):
        return model.weights, model.factor_matrices
    if is_instance(model, "pyttb", "ttensor"):
        factors = [factor.toarray() if hasattr(factor, "toarray") else factor for factor in model.factor_matrices]
        return from_foreign(model.core, f"{name}'s core"), factors
    return None


def to_pyttb(head: Array, factors: list[Array]) -> Any:
    pyttb = require("pyttb", "test")
    if any(array.dtype.kind == "c" for array in (head, *factors)):
        raise TypeError("this model is complex, and pyttb's models are real")
    require_memory(8 * sum(f.size for f in factors), "a copy of factors of shapes {}", [f.shape for f in factors])
    head, *factors = (np.array(array, np.float64, order="F") for array in (head, *factors))
    if head.ndim == 1:
        return pyttb.ktensor(factors, head, copy=False)
    return pyttb.ttensor(pyttb.tensor(head, copy=False), factors, copy=False)


def to_xarray(model: Model) -> Any:
    xarray = require("xarray", "labels")
    head, factors = model
    order = len(factors)
    labels = model.labels or Labels(tuple(f"mode_{n}" for n in range(order)), (None,) * order, ("",) * order)
    taken: set[str] = set()

    def claim(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    # The input's names are claimed first, so it is ours that give way.
    dims = [claim(dim) for dim in labels.dims]
    axes = [*zip(dims, dims, labels.coords, labels.units, strict=True)]
    axes += [(claim(other.name), dims[other.mode], other.values, other.unit) for other in labels.auxiliary]
    coords: dict[str, Any] = {
        name: (dim, values.copy(), {"units": unit} if unit else {})
        for name, dim, values, unit in axes
        if values is not None
    }
    if head.ndim == 1:
        columns = [claim("component")] * order
        variables = {claim("weights"): (columns[:1], head.copy())}
    else:
        columns = [claim(f"component_{dim}") for dim in dims]
        variables = {claim("core"): (columns, head.copy())}
    for dim, column, factor in zip(dims, columns, factors, strict=True):
        # A large identity is a read-only view, which a copy would spell out.
        variables[claim(f"factor_{dim}")] = ([dim, column], factor.copy() if factor.flags.writeable else factor)
        coords[column] = np.arange(factor.shape[1])
    report = {"error": model.error, "stop_reason": model.stop_reason, "n_iter": model.n_iter}
    return xarray.Dataset(variables, coords, {name: value for name, value in report.items() if value is not None})
