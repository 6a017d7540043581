"""What the diagnostics share: their tensor and model, checked, and the residual between them."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._algebra.kernels import norm
from .._base.alignment import aligned, require_same_order
from .._base.arrays import Array, as_dense, as_observed, require_finite, working_dtype
from .._base.labels import dims_in, dims_of
from .._models.cp import CPModel, as_cp_pair, normalized
from .._models.model import labels_of_model


def as_data(x: ArrayLike) -> Array:
    """`x` as dense data in its working dtype, with NaN in its gaps."""
    array = as_observed(x, "x", 2)
    array = as_dense(array, working_dtype(array))
    if is_complete(array):
        return array
    if np.isinf(array).any():
        raise ValueError("x holds infinity; every entry must be finite, or NaN if it is missing")
    if np.isnan(array).all():
        raise ValueError("every entry of x is missing; at least one must be observed")
    return array


def is_complete(x: Array) -> bool:
    """Whether every entry is finite, found in one quick pass. One thread is within any caller's limit."""
    return math.isfinite(norm(x, threads=1))


def shared_dims(x: ArrayLike, model: Any) -> tuple[str, ...]:
    """The names of the modes, from either. Their orders must agree, or a mode's number would mean two things."""
    dims, labels = dims_in(x), labels_of_model(model)
    require_same_order(dims, "x", dims_of(labels), "model")
    aligned(x, "x", labels)
    return dims or dims_of(labels)


def as_unit_model(model: Any, name: str, x: Array | None = None) -> CPModel:
    """The same tensor in double precision, with unit (or zero) columns and nonnegative weights. It must fit `x`."""
    weights, factors = as_cp_pair(model, name)
    require_finite(weights, name)
    dtype = np.promote_types(working_dtype(weights, *factors), np.float64)
    pairs = [normalized(factor, name) for factor in factors]
    factors = [
        pairs[0][0] * np.where(weights == 0, 1, np.sign(weights.astype(dtype))),
        *(pair[0] for pair in pairs[1:]),
    ]
    lengths = np.array([np.abs(weights.astype(dtype)), *(pair[1] for pair in pairs)])
    mantissas, exponents = np.frexp(lengths)  # a partial product could overflow
    unit = CPModel(np.ldexp(mantissas.prod(axis=0), exponents.sum(axis=0)), factors)
    if x is not None and unit.shape != x.shape:
        raise ValueError(f"{name} has shape {unit.shape} and x has shape {x.shape}; they must be equal")
    return unit


def observed_slices(x: Array, mode: int) -> Array:
    """Whether each slice along `mode` has an entry that is not missing."""
    return ~np.asarray(np.isnan(x).all(axis=tuple(n for n in range(x.ndim) if n != mode)))


def observed_samples(x: Array, mode: int, purpose: str) -> Array:
    """The indices of those slices, of which there must be two."""
    samples = np.flatnonzero(observed_slices(x, mode))
    if len(samples) < 2:
        raise ValueError(f"mode is {mode}, along which x has data for 1 sample; {purpose} needs at least 2")
    return samples


def residual(x: Array, model: CPModel, threads: int | None) -> Array:
    """x − model in a new array of x's precision and order, with 0 in the gaps."""
    dtype = np.result_type(x.dtype, np.complex64) if model.factors[0].dtype.kind == "c" else x.dtype
    step = 1 if x.flags.c_contiguous else -1  # reversing the modes of a model gives its tensor in Fortran order
    narrow = CPModel(model.weights.astype(np.finfo(dtype).dtype), [f.astype(dtype) for f in model.factors[::step]])
    difference: Array = narrow.to_tensor(threads=threads).transpose(range(x.ndim)[::step])
    np.subtract(x, difference, out=difference)
    if not is_complete(difference):
        np.copyto(difference, 0, where=np.isnan(x))
    return difference


def column_space(factor: Array) -> tuple[Array, Array]:
    """The left singular vectors and the singular values, without those that are rounding."""
    vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
    kept = values > values[0] * max(factor.shape) * np.finfo(np.float64).eps
    return vectors[:, kept], values[kept]
