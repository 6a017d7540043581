"""A smaller Tucker model from a larger one, without the tensor."""

import copy
import math

import numpy as np

from .._algebra.kernels import mode_product
from .._base.arrays import as_dense
from .._base.memory import spare_bytes
from .._base.threads import thread_count
from .._models.readers import TuckerReader
from .._models.record import Report
from .._models.tucker import TuckerModel
from .._native import core
from .policy import NO_SEARCH
from .tucker import NO_SWEEPS, check_max_error


def truncate(model: TuckerModel, max_error: float, threads: int | None) -> TuckerModel:
    """Takes the HOSVD of the core, within the share of `max_error` that the model has not yet spent."""
    dtype = model.core.dtype
    if model.missing:
        raise ValueError(
            "this model was fitted with missing data, so a smaller one's error is unknown without x; "
            "fit it again with polyad.tucker at lower ranks"
        )
    bound, spent = check_max_error(max_error, dtype), model.error or model._error_bound
    if bound < spent:
        raise ValueError(f"max_error is {max_error!r}; it must be at least the model's own error, {spent:.6g}")
    # A projection is orthogonal to its residual, so errors add in squares. Otherwise the triangle inequality holds.
    orthogonal = model._input_bytes is not None
    size = math.sqrt(max(1 - spent**2, 1e-30)) if orthogonal else 1 + spent  # ‖model‖ / ‖x‖, or a bound on it
    room = math.sqrt(bound**2 - spent**2) if orthogonal else bound - spent
    allowed = room / size - 2 * float(np.finfo(dtype).eps)
    if allowed < 8 * np.finfo(dtype).eps:
        return copy.deepcopy(model)

    dense, bases = model._orthonormal_form(threads)
    ranks = [core.KEEP_MODE if basis is None else core.CHOOSE_RANK for basis in bases]
    plan = core.plan_tucker(dtype, core.HosvdOptions(ranks, allowed, True, 0.0), NO_SEARCH, NO_SWEEPS.rule(), True, [])
    packed, numbers = plan.begin(as_dense(dense, dtype), None, spare_bytes(), thread_count(threads), {}, b"").conclude()
    report = Report.read(numbers, dense.ndim)
    smaller, rotations = TuckerReader(dense.shape, dtype, ranks, {}, None).unpack(packed, report)
    if smaller.shape == model.ranks:
        return copy.deepcopy(model)
    for mode, (basis, rotation) in enumerate(zip(bases, rotations, strict=True)):
        if basis is not None and rotation is not None:
            bases[mode] = mode_product(basis, rotation.T, 1, threads=threads)
    result = TuckerModel.from_fit(smaller, bases, report._replace(start_errors=np.empty(0)), model._input_bytes)
    result.labels, result.options = model.labels, {"ranks": None, "max_error": bound}
    if orthogonal:
        result.error = math.hypot(spent, report.error * size)
    else:
        result.error, result._error_bound = None, spent + report.error * size
    return result
