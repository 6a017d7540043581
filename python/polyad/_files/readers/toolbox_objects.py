"""Tensor Toolbox's objects in a MATLAB file, put together from their fields."""

import numpy as np

from ..._base.arrays import Array
from .contents import Contents, Refusal, Variable, as_sizes
from .coordinates import as_indices, scatter

MODEL_CLASSES = ("ktensor", "ttensor")
A_MODEL = "a model; read it with polyad.load_model"


def assemble_tensors(contents: Contents) -> Contents:
    """Replaces the fields of each ``tensor`` and ``sptensor`` by the array."""
    for name, kind in contents.classes.items():
        if kind in ("tensor", "sptensor"):
            contents.variables[name] = (_dense if kind == "tensor" else _sparse)(contents, name)
        elif kind in ("tenmat", "sptenmat", "symtensor", "symktensor", "sumtensor"):
            contents.unreadable[name] = f"a Tensor Toolbox {kind}; convert it to a tensor before saving"
        elif kind in MODEL_CLASSES:
            contents.unreadable[name] = A_MODEL
    return contents


def _take(contents: Contents, name: str, field: str) -> Variable:
    variable = contents.variables.pop(f"{name}.{field}", None)
    if variable is None or not variable.is_numeric:
        raise Refusal(f"is damaged: the {contents.classes[name]} {name} has no numeric field {field!r}")
    return variable


def _dense(contents: Contents, name: str) -> Variable:
    data, size = _take(contents, name, "data"), _take(contents, name, "size")
    shape = as_sizes(size.values(), f"{name}.size") if data.size else data.shape
    if shape == data.shape:
        return data
    # MATLAB drops trailing modes of size 1, which the object remembers.
    return Variable.deferred(shape, data.dtype, lambda: data.values().reshape(shape, order="F"))


def _sparse(contents: Contents, name: str) -> Variable:
    subscripts, values, size = (_take(contents, name, field) for field in ("subs", "vals", "size"))
    shape = as_sizes(size.values(), f"{name}.size")

    def load() -> Array:
        indices = as_indices(subscripts.values().reshape(values.size, len(shape)))
        return scatter(list(indices.T), values.values().ravel(), shape, [1] * len(shape))

    return Variable.deferred(shape, np.result_type(values.dtype, float), load)
