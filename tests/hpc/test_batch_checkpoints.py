"""Batches in checkpoint format 2, and the comparison of options by name."""

import errno
import shutil

import numpy as np
import pytest
import xarray as xr
from checkpoint_cases import BATCHES, DIRECTORY, MIXED, STACK, Fit

import polyad
from polyad._batch import chunks
from polyad._checkpoint import options
from polyad._checkpoint.container import read_container
from polyad._fit import checkpoint
from polyad._fit.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning", "ignore::polyad.MissingDataWarning")

LABELLED = [xr.DataArray(x, {"i": np.arange(4) + index}, ("i", "j", "k")) for index, x in enumerate(STACK)]
CASES = {name: fit for name, fit in BATCHES.items() if len(fit.x) < 100} | {
    "labels": Fit(polyad.cp_batch, LABELLED, 1, {}),
    "all_failed": Fit(polyad.cp_batch, ["text"] * 6, 1, {}),
}


def write_after_each_item(patch, item_limit=None):
    """Makes each chunk report its items one by one. After `item_limit` of them, it is interrupted."""
    run_batch = chunks.core.run_batch

    def run_in_steps(stacks, plans, threads, spare_bytes, watch):
        packed, numbers, ends, failures = records = run_batch(stacks, plans, threads, spare_bytes, None)
        for count in range(len(ends) + 1):
            byte_count, number_count = ends[count - 1] if count else (0, 0)
            failed = {index: failure for index, failure in failures.items() if index < count}
            prefix = packed[:byte_count], numbers[:number_count], ends[:count], failed
            watch(count, lambda prefix=prefix: prefix)
            if count == item_limit:
                raise KeyboardInterrupt
        return records

    patch.setattr(chunks.core, "run_batch", run_in_steps)
    patch.setattr(checkpoint.Checkpoint, "tick", checkpoint.Checkpoint.save)


def read_state(path):
    with open(path, "rb") as file:
        return read_container(file)[1].state


def assert_same_saved_file(batch, expected, directory):
    batch.save(directory / "found.npz")
    expected.save(directory / "expected.npz")
    assert (directory / "found.npz").read_bytes() == (directory / "expected.npz").read_bytes()


@pytest.mark.parametrize("name", CASES)
def test_an_interrupted_batch_resumes_to_the_bit(name, tmp_path, monkeypatch):
    fit, path, finished_count = CASES[name], tmp_path / "batch", 0
    for item_limit in (0, 2, 3):
        with monkeypatch.context() as patch:
            write_after_each_item(patch, item_limit)
            with pytest.raises(KeyboardInterrupt):
                fit.run(checkpoint=path)
        finished_count += item_limit
        assert len(read_state(path).get("error", ())) == finished_count
    with monkeypatch.context() as patch:
        write_after_each_item(patch)
        batch = fit.run(checkpoint=path)
    assert_same_saved_file(batch, fit.run(), tmp_path)
    assert_same_saved_file(fit.run(checkpoint=path), batch, tmp_path)


@pytest.mark.parametrize("name", ["cp_batch_fixed_mode", "tucker_batch_mixed"])
def test_the_state_holds_the_members_of_the_saved_batch(name, tmp_path):
    BATCHES[name].run(checkpoint=tmp_path / "batch").save(tmp_path / "saved.npz")
    state = read_state(tmp_path / "batch")
    with np.load(tmp_path / "saved.npz") as file:
        assert set(file) - set(state) == {"polyad_format", "kind", "labels", "label_sets", "labelled_items"}
        for member, array in state.items():
            np.testing.assert_array_equal(array, file[member], strict=True)


def test_a_batch_continues_after_a_failed_write(tmp_path, monkeypatch):
    def write_to_full_disk(file, options, snapshot):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = polyad.cp_batch(STACK, 1)
    write_after_each_item(monkeypatch)
    monkeypatch.setattr(checkpoint, "write_container", write_to_full_disk)
    with pytest.warns(RuntimeWarning, match="out of date"):
        batch = polyad.cp_batch(STACK, 1, checkpoint=tmp_path / "batch")
    assert_same_saved_file(batch, expected, tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_options_that_differ_only_for_a_later_item_are_rejected(version, tmp_path):
    path = tmp_path / "batch"
    if version == 1:
        shutil.copy(DIRECTORY / "cp_batch_mixed-partial.ckpt", path)
    else:
        polyad.cp_batch(MIXED, 1, checkpoint=path)
    with pytest.raises(ValueError, match=["other options for some", "tol 1e-06, not 1e-08"][version - 1]):
        polyad.cp_batch(MIXED, 1, tol=1e-8, checkpoint=path)  # the default of the first item, which is float64


@pytest.mark.parametrize("version", [1, 2])
def test_a_new_option_matches_at_the_value_that_held_before_it(version, tmp_path, monkeypatch):
    path, describe = tmp_path / "batch", Problem.description
    if version == 1:
        shutil.copy(DIRECTORY / "cp_batch_mixed-complete.ckpt", path)
    else:
        polyad.cp_batch(MIXED, 1, checkpoint=path)
    monkeypatch.setitem(options._IMPLIED_OPTIONS, "cp", options._IMPLIED_OPTIONS.get("cp", {}) | {"new": "old"})
    monkeypatch.setattr(Problem, "description", lambda self: describe(self) | {"new": "old"})
    assert list(polyad.cp_batch(MIXED, 1, checkpoint=path).failures) == [1, 3]
    monkeypatch.setattr(Problem, "description", lambda self: describe(self) | {"new": "other"})
    with pytest.raises(ValueError, match="with new 'old', not 'other'"):
        polyad.cp_batch(MIXED, 1, checkpoint=path)
