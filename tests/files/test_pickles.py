import copy
import pickle
from fractions import Fraction

import numpy as np
import pytest
import xarray as xr
from stored_results import describe_result

import polyad

X = xr.DataArray(np.random.default_rng(0).random((3, 4, 5, 6)), {"i": [Fraction(n, 3) for n in range(4)]}, list("nijk"))
FITS = {
    "cp": lambda: polyad.cp(X[0], 1, l2=0.01),
    "tucker": lambda: polyad.tucker(X[0], (2, None, 2)),
    "cp_batch": lambda: polyad.cp_batch([X[0], "text", X[1, :2]], 1),
    "tucker_batch": lambda: polyad.tucker_batch(X, max_error=0.3),
}


def round_trip(result):
    return pickle.loads(pickle.dumps(result))


class Subclass(polyad.CPModel):
    pass


@pytest.mark.parametrize("duplicate", [round_trip, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("name", FITS)
def test_labels_and_added_attributes_survive(name, duplicate):
    result = FITS[name]()
    result.owner = result
    found = duplicate(result)
    assert describe_result(found) == describe_result(result)
    assert found.owner is (result if duplicate is copy.copy else found)


@pytest.mark.parametrize("name", FITS)
def test_a_pickle_names_no_record_class(name):
    pickled = pickle.dumps(FITS[name]())
    assert b"Records" not in pickled
    assert b"Reader" not in pickled


@pytest.mark.parametrize("name", ["cp", "tucker"])
def test_only_a_shallow_copy_shares_arrays(name):
    model = FITS[name]()
    assert copy.copy(model).factors[0] is model.factors[0]
    assert not np.shares_memory(copy.deepcopy(model).factors[0], model.factors[0])


@pytest.mark.parametrize("name", ["cp", "tucker"])
def test_a_model_that_the_saved_format_cannot_hold_survives(name):
    model = FITS[name]()
    model.factors[0] = np.ones((4, 3), int)
    assert describe_result(round_trip(model)) == describe_result(model)


def test_a_subclass_survives():
    assert type(round_trip(Subclass([1], [[[1]], [[2]]]))) is Subclass
