"""The state that a checkpoint of version 1 converts to, checked against the tensor without running a fit."""

import json
import math

import numpy as np
import pytest
from checkpoint_cases import DIRECTORY, FITS, assert_state_matches_tensor

from polyad._checkpoint import version_1
from polyad._checkpoint.container import read_container

EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())


def convert_fixture(stem, slab=None, gather=lambda value: [value]):
    with open(DIRECTORY / f"{stem}.ckpt", "rb") as file:
        _, payload = read_container(file)
    return version_1.convert_fit(payload, FITS[stem.split("-")[0]].x if slab is None else slab, gather, 1)


@pytest.mark.parametrize("stem", EXPECTED)
def test_each_model_has_the_error_of_its_history(stem):
    name, stage = stem.split("-")
    state = convert_fixture(stem)
    if "zero" in name:
        assert state == {}
        return
    assert_state_matches_tensor(state, FITS[name])
    if stage in ("between_starts", "between_finishes", "left_core", "complete"):
        assert ("current/history" in state, "minimum_0/history" in state) == (False, True)
    else:
        history = state["current/history"]
        assert (len(history), history[-1]) == (EXPECTED[stem]["iteration"], EXPECTED[stem]["error"])
    if stage == "complete":
        assert "minimum_1/history" not in state
        assert state["minimum_0/history"][-1] == pytest.approx(EXPECTED[stem]["final_error"], rel=1e-3, abs=1e-6)
    errors = [state[name][-1] for name in sorted(state) if name.startswith("minimum") and name.endswith("history")]
    assert errors == sorted(errors)


@pytest.mark.parametrize(
    ("stem", "minimum_count", "ended_count", "start_index"),
    [
        ("cp_float64-searching", 0, 0, 1),
        ("cp_float64-between_starts", 1, 1, 1),
        ("cp_float64-second_start", 1, 1, 2),
        ("cp_core-finishing", 0, 2, 2),
        ("cp_core_rivals-between_finishes", 2, 6, 6),
        ("cp_core_rivals-finishing_rival", 1, 6, 6),
        ("hooi_float64-searching", 0, 0, 1),
        ("hooi_float64-complete", 1, 1, 1),
        ("tucker_missing-between_starts", 1, 1, 1),
        ("tucker_missing-third_start", 1, 1, 3),
    ],
)
def test_starts_and_minima_are_counted(stem, minimum_count, ended_count, start_index):
    state = convert_fixture(stem)
    assert sum(name.startswith("minimum") and name.endswith("history") for name in state) == minimum_count
    assert (len(state["start_errors"]), state["start_index"]) == (ended_count, start_index)


def test_a_surplus_rank_is_padded():
    state = convert_fixture("tucker_missing_surplus_rank-second_start")
    assert state["current/core"].shape == state["minimum_0/core"].shape == (4, 1, 2)


@pytest.mark.parametrize("stem", ["cp_float32_missing-searching", "tucker_missing-second_start"])
def test_the_norm_and_the_missing_entries_are_those_of_all_slabs(stem):
    x = FITS[stem.split("-")[0]].x
    other_slab = math.sqrt(np.nansum(x.astype(float) ** 2)), True
    state = convert_fixture(stem, x[:0], lambda value: [value, other_slab])
    for name, expected in convert_fixture(stem).items():
        np.testing.assert_allclose(state[name], expected, rtol=1e-7)
