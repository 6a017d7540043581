"""The calls behind the checkpoints in fixtures/version_1. The files hold their fingerprints, so never change one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import polyad

DIRECTORY = Path(__file__).parent / "fixtures" / "version_1"


def make_tensor(*shape, dtype="d", order="C", missing=0, noise=1):
    """Whole numbers, so that every machine makes the same bits. One entry in `missing` is NaN."""
    i, j, k = np.indices(shape)
    x = (i % 7 + 1) * (j % 5 + 1) * (k % 3 + 1) * 9 + (i % 4) * (j % 3 - 1) * (k % 5) * 20
    x = x + noise * ((i * j + k * k * i + j * j * k) % 11)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * ((i % 3) * (j % 4 + 1) * (k % 2 + 1) * 30)
    if missing:
        x = np.where((i * i + 2 * j + 3 * k + i * j * k) % missing == 0, np.nan, x)
    return x.astype(dtype, order)


def make_factors(shape, rank):
    return [(np.arange(size)[:, None] * (np.arange(rank) + 2) + mode) % 5 + 1.0 for mode, size in enumerate(shape)]


def compute_error(x, prediction):
    x = x.astype(complex)
    observed = ~np.isnan(x)
    return np.linalg.norm((x - prediction)[observed]) / np.linalg.norm(x[observed])


def assert_state_matches_tensor(state, fit):
    """Each run has the documented form, and its error for fit.x is the last entry of its history."""
    is_single = fit.x.dtype.char in "fF"
    assert all(array.dtype.char in "dD" and array.flags.c_contiguous for array in state.values())
    assert (state["start_errors"].ndim, state["start_index"].ndim) == (1, 0)
    for prefix in {name.partition("/")[0] for name in state if "/" in name}:
        factors = [state.get(f"{prefix}/factor_{mode}", np.eye(size)) for mode, size in enumerate(fit.x.shape)]
        grams = [factor.conj().T @ factor for factor in factors]
        if fit.call is polyad.cp:
            prediction = np.einsum("r,ir,jr,kr->ijk", state[f"{prefix}/weights"], *factors)
            np.testing.assert_allclose([gram.diagonal() for gram in grams], 1, atol=1e-6)
        else:
            prediction = np.einsum("abc,ia,jb,kc->ijk", state[f"{prefix}/core"], *factors, optimize=True)
            assert all(np.allclose(gram, np.eye(len(gram)), atol=1e-6) for gram in grams)
        tolerances = {"rtol": 1e-3, "atol": 1e-6} if is_single else {"rtol": 1e-8}
        np.testing.assert_allclose(compute_error(fit.x, prediction), state[f"{prefix}/history"][-1], **tolerances)


class Fit(NamedTuple):
    call: Callable[..., Any]
    x: Any
    rank: Any
    options: dict[str, Any]

    def run(self, **options):
        return self.call(self.x, self.rank, **self.options | options)


SMALL, LARGE = (8, 7, 6), (28, 27, 26)
CP_INIT, TUCKER_INIT = (None, make_factors(SMALL, 2)), (np.ones((2, 2, 2)), make_factors(SMALL, 2))
RANDOM = {"init": "random"}
cp, tucker = polyad.cp, polyad.tucker

FITS = {
    "cp_float64": Fit(cp, make_tensor(*SMALL), 2, RANDOM),
    "cp_float32_fortran": Fit(cp, make_tensor(*SMALL, dtype="f", order="F"), 2, RANDOM),
    "cp_complex64_l2": Fit(cp, make_tensor(*SMALL, dtype="F"), 2, {"l2": 0.001}),
    "cp_complex128_missing": Fit(cp, make_tensor(*SMALL, dtype="D", order="F", missing=9), 2, RANDOM),
    "cp_float32_missing": Fit(cp, make_tensor(*SMALL, dtype="f", missing=9), 2, {"nonneg": [0]}),
    "cp_int16": Fit(cp, make_tensor(*SMALL, dtype="h"), 2, {"method": "als", "starts": 2}),
    "cp_given_init": Fit(cp, make_tensor(*SMALL), 2, {"init": CP_INIT}),
    "cp_fixed_mode": Fit(cp, make_tensor(*SMALL), 2, {"init": CP_INIT, "fixed_modes": [1]}),
    "cp_zero": Fit(cp, np.zeros((2, 3, 4)), 2, {}),
    "cp_core": Fit(cp, make_tensor(*LARGE), 2, RANDOM),
    "cp_core_complex64": Fit(cp, make_tensor(*LARGE, dtype="F", order="F"), 2, RANDOM),
    "cp_core_kept_mode": Fit(cp, make_tensor(60, 50, 6, dtype="f"), 2, RANDOM),
    "cp_core_missing": Fit(cp, make_tensor(*LARGE, missing=9), 2, {}),
    "cp_core_rivals": Fit(cp, make_tensor(*LARGE, noise=20), 3, RANDOM | {"starts": 6}),
    "hooi_float64": Fit(tucker, make_tensor(*SMALL, noise=20), (3, 2, 4), {}),
    "hooi_float32_fortran": Fit(tucker, make_tensor(*SMALL, dtype="f", order="F", noise=20), (3, 2, 4), {}),
    "hooi_complex64_kept_mode": Fit(tucker, make_tensor(*SMALL, dtype="F", noise=20), (2, None, 3), {}),
    "hooi_complex128_max_error": Fit(tucker, make_tensor(*SMALL, dtype="D", noise=20), None, {"max_error": 0.2}),
    "hooi_float32_widened": Fit(tucker, make_tensor(4, 5, 6, dtype="f"), None, {"max_error": 1e-5}),
    "hooi_given_init": Fit(tucker, make_tensor(*SMALL), None, {"init": TUCKER_INIT}),
    "hooi_zero_missing": Fit(tucker, 0 * make_tensor(*SMALL, missing=9), 2, {}),
    "tucker_missing": Fit(tucker, make_tensor(*SMALL, missing=5), 2, {}),
    "tucker_missing_float32": Fit(tucker, make_tensor(*SMALL, dtype="f", order="F", missing=9), (2, None, 3), {}),
    "tucker_missing_complex64": Fit(tucker, make_tensor(*SMALL, dtype="F", order="F", missing=9), (3, 2, 2), {}),
    "tucker_missing_surplus_rank": Fit(tucker, make_tensor(*SMALL, dtype="D", missing=9), (4, 1, 2), {}),
}

STACK = np.stack([make_tensor(4, 3, 5, noise=noise) for noise in range(1, 13)])
MIXED = [
    make_tensor(4, 5, 6),
    "text",
    make_tensor(3, 3, 3, dtype="f", order="F"),
    np.full((4, 5, 6), np.inf),
    make_tensor(4, 5, 6, dtype="h"),
    make_tensor(4, 5, 6, dtype="F", missing=9),
    np.where(np.arange(6) == 2, np.nan, make_tensor(4, 5, 6)),
    make_tensor(3, 4, 3, dtype="D"),
]
FIXED = {"init": (None, make_factors((4, 3, 5), 2)), "fixed_modes": [1], "l2": 0.001}
# The fingerprint reads each of these in two parts.
MANY_ITEMS = make_tensor(8200, 2, 2)
INTEGER_ITEMS = make_tensor(520, 64, 64, dtype="h")
BATCHES = {
    "cp_batch_many": Fit(polyad.cp_batch, MANY_ITEMS, 1, {"starts": 1}),
    "cp_batch_integers": Fit(polyad.cp_batch, INTEGER_ITEMS, 1, {"starts": 1}),
    "cp_batch_fixed_mode": Fit(polyad.cp_batch, STACK, 2, FIXED),
    "cp_batch_mixed": Fit(polyad.cp_batch, MIXED, 1, {}),
    "tucker_batch_max_error": Fit(polyad.tucker_batch, STACK.astype("f"), None, {"max_error": 0.05}),
    "tucker_batch_mixed": Fit(polyad.tucker_batch, MIXED, (2, None, 2), {}),
}

# By state: after how many callbacks the fit was stopped, or how many items were finished. None is a complete call.
STOPS = {
    "cp_float64": {"searching": 4, "between_starts": 9, "second_start": 13, "between_finishes": 20, "complete": None},
    "cp_float32_fortran": {"second_start": 11, "complete": None},
    "cp_complex64_l2": {"searching": 5, "between_starts": 20},
    "cp_complex128_missing": {"second_start": 40, "finishing": 182, "complete": None},
    "cp_float32_missing": {"searching": 4, "between_starts": 12},
    "cp_int16": {"finishing": 39},
    "cp_given_init": {"searching": 4, "complete": None},
    "cp_fixed_mode": {"searching": 4},
    "cp_zero": {"complete": None},
    "cp_core": {"between_starts": 9, "second_start": 14, "between_finishes": 29, "finishing": 30, "complete": None},
    "cp_core_complex64": {"second_start": 30},
    "cp_core_kept_mode": {"third_start": 50, "left_core": 86, "left_core_second_start": 89},
    "cp_core_missing": {"second_start": 23},
    "cp_core_rivals": {"finishing": 320, "between_finishes": 340, "finishing_rival": 345},
    "hooi_float64": {"searching": 2, "complete": None},
    "hooi_float32_fortran": {"searching": 2},
    "hooi_complex64_kept_mode": {"searching": 1},
    "hooi_complex128_max_error": {"searching": 2},
    "hooi_float32_widened": {"complete": None},
    "hooi_given_init": {"searching": 1},
    "hooi_zero_missing": {"complete": None},
    "tucker_missing": {"searching": 3, "between_starts": 7, "second_start": 20, "third_start": 120, "complete": None},
    "tucker_missing_float32": {"searching": 5, "complete": None},
    "tucker_missing_complex64": {"second_start": 30},
    "tucker_missing_surplus_rank": {"searching": 2, "second_start": 20},
    "cp_batch_many": {"partial": 5},
    "cp_batch_integers": {"partial": 3},
    "cp_batch_fixed_mode": {"partial": 5, "complete": None},
    "cp_batch_mixed": {"partial": 5, "complete": None},
    "tucker_batch_max_error": {"partial": 7},
    "tucker_batch_mixed": {"partial": 7, "complete": None},
}
