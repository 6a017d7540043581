"""Models in other programs' formats: MATLAB files and Tensor Toolbox text."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._base.arrays import Array
from .._base.labels import Labels
from .._models.cp import CPModel
from .._models.model import Model
from .._models.tucker import TuckerModel
from .choosing import listing
from .readers.contents import Contents, Refusal, blaming
from .readers.formats import format_of, read_contents
from .readers.text import Lines, open_text
from .readers.toolbox_objects import MODEL_CLASSES
from .readers.toolbox_text import read_ktensor

_LARGEST_MATLAB_VARIABLE = 2**31 - 2**16


def write_matlab(file: BinaryIO, model: Model) -> None:
    """Write `weights` or `core`, and the cell `factors`: the arguments of MATLAB's ``ktensor`` or ``ttensor``.

    Where the model has them, `relative_error`, `mode_names`, `mode_coordinates` and `mode_units` go with them.
    """
    import scipy.io

    first, factors = model
    if max(first.nbytes, sum(factor.nbytes for factor in factors)) > _LARGEST_MATLAB_VARIABLE:
        raise ValueError("the model is too large for a MATLAB file, whose variables hold 2 GiB; save it as .npz")
    variables: dict[str, Any] = {"weights" if isinstance(model, CPModel) else "core": first, "factors": _cell(factors)}
    if model.error is not None:
        variables["relative_error"] = model.error  # `error` would hide MATLAB's function
    if model.labels is not None:
        variables["mode_names"], variables["mode_units"] = _cell(model.labels.dims), _cell(model.labels.units)
        variables["mode_coordinates"] = _cell([_for_matlab(axis) for axis in model.labels.coords])
    scipy.io.savemat(file, variables, oned_as="column")


def _cell(items: Sequence[Any]) -> Array:
    cell = np.empty((len(items), 1), object)
    for place, item in enumerate(items):
        cell[place, 0] = item
    return cell


def _for_matlab(axis: Array | None) -> Array:
    if axis is None:
        return np.empty((0, 0))
    return axis if axis.dtype.kind in "biuf" else _cell([str(label) for label in axis])


def write_tensor_toolbox(file: BinaryIO, model: Model) -> None:
    """Write a real CP model as the ``ktensor`` text that ``import_data`` reads, with every digit.

    Examples
    --------
    >>> import io
    >>> file = io.BytesIO()
    >>> write_tensor_toolbox(file, polyad.CPModel([2], [[[1]], [[0.5]]]))
    >>> file.getvalue().split(b"\\n")[:6]
    [b'ktensor', b'2', b'1 1', b'1', b'2', b'matrix']
    """
    if not isinstance(model, CPModel):
        raise ValueError("Tensor Toolbox text has no form for a Tucker model; save it as .mat or .npz")
    if any(np.iscomplexobj(array) for array in (model.weights, *model.factors)):
        raise ValueError("Tensor Toolbox text cannot hold complex numbers; save the model as .mat or .npz")
    file.write(f"ktensor\n{len(model.shape)}\n{' '.join(map(str, model.shape))}\n{model.rank}\n".encode())
    np.savetxt(file, model.weights[None], fmt="%.17g")
    for factor in model.factors:
        file.write(f"matrix\n2\n{len(factor)} {model.rank}\n".encode())
        np.savetxt(file, factor, fmt="%.17g")


def read_foreign_model(path: Path) -> CPModel | TuckerModel:
    """The model in ``ktensor`` text, or in a MATLAB file: from `write_matlab`, or a ``ktensor`` or ``ttensor``."""
    with blaming(path), contextlib.ExitStack() as stack:
        kind = format_of(path)
        if kind == "ktensor":
            return CPModel(*read_ktensor(Lines(stack.enter_context(open_text(path)))))
        if kind not in ("v4", "v5", "v7.3"):
            raise Refusal("is not a saved model, ktensor text or a MATLAB file; for a tensor, use polyad.load_tensor")
        return _matlab_model(read_contents(path, stack, None, None))


def _matlab_model(contents: Contents) -> CPModel | TuckerModel:
    variables = contents.variables
    places = {"weights": ("weights", "factors"), "core": ("core", "factors")}
    for name, kind in contents.classes.items():
        if kind in MODEL_CLASSES:
            places[name] = (f"{name}.lambda" if kind == "ktensor" else f"{name}.core", f"{name}.u")
    found = {name: place for name, place in places.items() if place[0] in variables and place[1] + "{1}" in variables}
    if len(found) > 1:
        raise Refusal(f"holds several models ({listing(found)}); save one to a file of its own")
    if not found:
        unread = "".join(f". {name} is {what}" for name, what in itertools.islice(contents.unreadable.items(), 3))
        raise Refusal(
            "holds no model: it needs a ktensor, a ttensor, or weights or core with a cell named factors; "
            f"for a tensor, use polyad.load_tensor{unread}"
        )
    ((first, cell),) = found.values()
    names = (f"{cell}{{{place}}}" for place in itertools.count(1))
    present = itertools.takewhile(lambda name: name in variables or name in contents.unreadable, names)
    factors = [_numbers(contents, name) for name in present]
    values = _numbers(contents, first)
    model: CPModel | TuckerModel
    if first.endswith("core"):  # MATLAB drops trailing modes of size 1
        model = TuckerModel(values.reshape(values.shape + (1,) * (len(factors) - values.ndim)), factors)
    else:
        model = CPModel(values.ravel(), factors)
    if cell == "factors":
        model.labels = _labels(contents, model.shape)
        if "relative_error" in variables:
            model.error = float(_numbers(contents, "relative_error").item())
    return model


def _numbers(contents: Contents, name: str) -> Array:
    if name in contents.unreadable or not contents.variables[name].is_numeric:
        raise Refusal(f"has a model whose {name} is {contents.unreadable.get(name, 'text')}")
    return contents.variables[name].values()


def _labels(contents: Contents, shape: tuple[int, ...]) -> Labels | None:
    """Those that `write_matlab` wrote, unless the model has since been changed so that they do not fit."""

    def vector(name: str, size: int) -> Array | None:
        variable = contents.variables.get(name)
        return variable.values().ravel() if variable is not None and variable.size == size else None

    dims, units = vector("mode_names", len(shape)), vector("mode_units", len(shape))
    if dims is None or units is None:
        return None
    coords = tuple(vector(f"mode_coordinates{{{place}}}", size) for place, size in enumerate(shape, 1))
    return Labels(tuple(map(str, dims)), coords, tuple(map(str, units)))
