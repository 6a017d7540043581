"""`save` by suffix, and saved models given to the wrong reader."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import polyad
import reference as ref

X = ref.planted_cp(0, (4, 5, 6), 2, noise=0.1)


@pytest.mark.parametrize(
    ("fit", "name"), [(polyad.cp, "x.mat"), (polyad.cp, "x.tns"), (polyad.cp, "x.TXT"), (polyad.tucker, "x.mat")]
)
def test_an_export_loads(tmp_path, fit, name):
    model = fit(xr.DataArray(X, {"i": list("abcd")}, ["i", "j", "k"]), 2)
    model.save(tmp_path / name)
    loaded = polyad.load_model(tmp_path / name)
    assert not (tmp_path / name).read_bytes().startswith(b"PK")
    assert type(loaded) is type(model)
    assert_allclose(loaded.to_tensor(), model.to_tensor())
    if name == "x.mat":
        assert (loaded.error, loaded.labels.dims) == (model.error, ("i", "j", "k"))
        assert loaded.labels.coords[0].tolist() == list("abcd")


@pytest.mark.parametrize(("fit", "name"), [(polyad.tucker, "x.tns"), (polyad.cp_batch, "x.mat")])
def test_a_refused_export_leaves_no_file(tmp_path, fit, name):
    with pytest.raises(ValueError, match=r"\.npz"):
        fit(X, 1).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fit", [polyad.cp, polyad.tucker, polyad.cp_batch, polyad.tucker_batch])
@pytest.mark.parametrize("x", [X, np.stack([X, X])], ids=["three-way", "four-way"])
def test_load_tensor_points_to_load_model(tmp_path, fit, x):
    fit(x, 1).save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="load_model"):
        polyad.load_tensor(tmp_path / "model.npz")
