"""Checkpoints that version 1 of the format wrote. Every later polyad must resume them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from checkpoint_cases import BATCHES, DIRECTORY, FITS, STOPS, assert_state_matches_tensor, compute_error

import polyad
from polyad._checkpoint.container import Snapshot, read_container, write_container
from polyad._native import core

pytestmark = pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning", "ignore::polyad.MissingDataWarning")

FIXTURES = Path(__file__).parent / "fixtures"


def tensor(*shape, gaps=False):
    """Whole numbers, so that every machine makes the same bits: two components and some noise."""
    i, j, k = np.indices(shape)
    x = (i % 7 + 1) * (j % 5 + 1) * (k % 3 + 1) * 9 + (i % 4) * (j % 3 - 1) * (k % 5) * 20 + (i * j + k * k * i) % 11
    return np.where(gaps & ((i + 2 * j + 3 * k) % 9 == 0), np.nan, x)


CALLS = {
    "cp": lambda **options: polyad.cp(tensor(8, 7, 6), 2, method="gauss_newton", init="random", **options),
    "cp_on_a_core": lambda **options: polyad.cp(tensor(28, 27, 26), 2, init="random", **options),
    "cp_with_gaps": lambda **options: polyad.cp(tensor(8, 7, 6, gaps=True), 2, nonneg=[0], init="random", **options),
    "tucker": lambda **options: polyad.tucker(tensor(40, 7, 6), 3, tol=0, max_iter=20, **options),
    "tucker_with_gaps": lambda **options: polyad.tucker(tensor(8, 7, 6, gaps=True), 2, **options),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_stored_fit_goes_on(name, tmp_path):
    path, seen = shutil.copy(FIXTURES / f"{name}_v1.ckpt", tmp_path), []
    model = CALLS[name](checkpoint=path, callback=lambda iteration, error: seen.append(iteration))
    assert seen[0] == 5
    assert model.error == pytest.approx(CALLS[name]().error, rel=1e-6)


def test_a_stored_batch_comes_back(tmp_path):
    path, xs = Path(shutil.copy(FIXTURES / "batch_v1.ckpt", tmp_path)), [tensor(4, 5, 6), "text", tensor(3, 3, 3)]
    before = path.read_bytes()
    batch = polyad.cp_batch(xs, 1, checkpoint=path)
    np.testing.assert_allclose(batch.errors, polyad.cp_batch(xs, 1).errors, rtol=1e-6)
    assert path.read_bytes() == before


EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
BATCH_FILES = [f"{name}-{state}" for name in BATCHES for state in STOPS[name]]
WITHOUT_CURRENT_RUN = ("between_starts", "between_finishes", "left_core", "complete")


def copy_fixture(stem, directory):
    return Path(shutil.copy(DIRECTORY / f"{stem}.ckpt", directory))


def assert_error_is_as_low(model, expected_error):
    is_single = model.factors[0].dtype.char in "fF"
    assert model.error <= expected_error * (1 + (1e-4 if is_single else 1e-5)) + (1e-6 if is_single else 1e-12)


@pytest.mark.parametrize("stem", EXPECTED)
def test_a_version_1_fit_resumes(stem, tmp_path):
    (name, state), expected, steps = stem.split("-"), EXPECTED[stem], []
    path = copy_fixture(stem, tmp_path)
    model = FITS[name].run(checkpoint=path, callback=lambda *step: steps.append(step))
    if state not in WITHOUT_CURRENT_RUN:
        assert steps[0][0] == expected["iteration"] + 1
        assert steps[0][1] <= expected["error"] * 1.01
    assert_error_is_as_low(model, expected["final_error"])
    assert FITS[name].run(checkpoint=path).error == model.error


@pytest.mark.parametrize("stem", [stem for stem in EXPECTED if stem.endswith(("second_start", "finishing"))])
def test_another_solver_revision_resumes_from_the_state(stem, tmp_path):
    fit, path, steps = FITS[stem.split("-")[0]], tmp_path / "fit", []
    fit.run(checkpoint=path, callback=lambda iteration, error: iteration == 2)
    with open(path, "rb") as file:
        options, snapshot = read_container(file)
    assert snapshot.solver_revision == core.SOLVER_REVISION
    assert_state_matches_tensor(snapshot.state, fit)
    with open(path, "wb") as file:  # a solver that read this cache would raise
        write_container(file, options, Snapshot(snapshot.state, b"other", snapshot.solver_revision + 1))
    model = fit.run(checkpoint=path, callback=lambda *step: steps.append(step))
    assert steps[0][0] == 3
    assert_error_is_as_low(model, fit.run().error)


@pytest.mark.parametrize("stem", ["hooi_float64-searching", "tucker_batch_mixed-partial"])
def test_a_version_1_tucker_checkpoint_has_seed_0(stem, tmp_path):
    fit, path = (FITS | BATCHES)[stem.split("-")[0]], copy_fixture(stem, tmp_path)
    for name, value, implied in [("seed", 1, 0), ("starts", 2, "auto")]:
        with pytest.raises(ValueError, match=f"with {name} {implied!r}, not {value}"):
            fit.run(checkpoint=path, **{name: value})
    result = fit.run(checkpoint=path, seed=None)
    assert (result[0] if "batch" in stem else result).options["seed"] == 0


@pytest.mark.parametrize("stem", BATCH_FILES)
def test_a_version_1_batch_resumes(stem, tmp_path):
    fit, path = BATCHES[stem.split("-")[0]], copy_fixture(stem, tmp_path)
    expected = fit.run()
    for _ in range(2):  # the second call reads what the first wrote
        batch = fit.run(checkpoint=path)
        assert (len(batch), batch.failures) == (len(expected), expected.failures)
        for index in set(range(len(batch))[:12]) - set(batch.failures):
            model, x = batch[index], fit.x[index]
            assert (model.options, model.empty_slices) == (expected[index].options, expected[index].empty_slices)
            assert model.error == pytest.approx(expected[index].error, rel=1e-3, abs=1e-12)
            assert model.error == pytest.approx(compute_error(x, model.to_tensor()), rel=1e-4, abs=1e-12)
