"""Files and pickles that commit 163eced wrote. Every later version must open them whole, so never write them again."""

import json
import pickle
from fractions import Fraction

import pytest
from stored_results import DIRECTORY, describe_result

import polyad

EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
SAVED, PICKLED = (sorted(path.stem for path in DIRECTORY.glob(pattern)) for pattern in ("*.npz", "*.pkl"))


def load_pickle(name):
    return pickle.loads((DIRECTORY / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_result_opens(name):
    assert describe_result(polyad.load_model(DIRECTORY / f"{name}.npz")) == EXPECTED[name]


@pytest.mark.parametrize("name", PICKLED)
def test_a_pickle_opens_and_pickles_again(name):
    result = load_pickle(name)
    assert describe_result(result) == EXPECTED[name]
    assert describe_result(pickle.loads(pickle.dumps(result))) == EXPECTED[name]


@pytest.mark.parametrize("name", SAVED)
def test_an_unpickled_result_can_be_saved(name, tmp_path):
    load_pickle(name).save(tmp_path / "saved.npz")
    assert describe_result(polyad.load_model(tmp_path / "saved.npz")) == EXPECTED[name]


@pytest.mark.parametrize("name", ["cp_objects", "tucker_batch_objects"])
def test_a_pickle_keeps_added_attributes(name):
    assert load_pickle(name).note == {"ratio": Fraction(1, 3)}


def test_a_pickled_rank_sweep_keeps_its_rows():
    sweep = load_pickle("rank_sweep")
    for row, expected in zip(sweep.rows(), EXPECTED["rank_sweep_rows"], strict=True):
        assert {name: row[name] for name in expected} == expected
    assert sweep.suggested == 2
    assert "core consistency" in repr(sweep)
