"""Describes a result by its public attributes, for comparison with fixtures/163eced/expected.json."""

import zlib
from pathlib import Path

import numpy as np

import polyad

DIRECTORY = Path(__file__).parent / "fixtures" / "163eced"
SHARED = "factors error stop_reason history degenerate missing empty_slices labels options "
ATTRIBUTES = {
    polyad.CPModel: SHARED + "weights start_errors nonneg fixed_modes l2 _ridge",
    polyad.TuckerModel: SHARED + "core compression_ratio _error_bound _kept_modes",
}


def describe_value(value):
    """As JSON holds it. An array of numbers is its dtype, its shape and the CRC-32 of its bytes."""
    if isinstance(value, np.ndarray):
        content = repr(value.tolist()) if value.dtype.kind == "O" else zlib.crc32(value.tobytes())
        return f"{value.dtype} {value.shape} {content}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(describe_value, value))})"
    return repr(dict(value) if hasattr(value, "keys") else value)


def describe_result(result):
    if isinstance(result, polyad.RankSweep):
        return {str(rank): describe_result(model) for rank, model in result.items()}
    if type(result) in ATTRIBUTES:
        return {name: describe_value(getattr(result, name)) for name in ATTRIBUTES[type(result)].split()}
    described = {name: describe_value(getattr(result, name)) for name in ("errors", "converged", "n_iter", "failures")}
    return described | {str(i): describe_result(result[i]) for i in range(len(result)) if i not in result.failures}
