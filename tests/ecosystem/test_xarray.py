"""Dimension names and coordinates: kept, usable as modes, and never misread."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import polyad

DIMS = ("sample", "emission", "time")


def labelled():
    """A cube, so that no shape check can notice modes in the wrong order."""
    rng = np.random.default_rng(0)
    values = polyad.CPModel(None, rng.random((3, 6, 2)) ** 2).to_tensor() + 1e-3 * rng.random((6, 6, 6))
    coords = {
        "sample": list("abcdef"),
        "emission": ("emission", np.linspace(300.1, 400, 6), {"units": "nm"}),
        "site": ("sample", list("nnnsss")),
    }
    return xr.DataArray(values, coords, DIMS)


X = labelled()
CP, TUCKER = polyad.cp(X, 2), polyad.tucker(X, {"emission": 2, "time": 2})


@pytest.mark.parametrize(
    "fit",
    [
        lambda: CP,
        lambda: TUCKER,
        CP.to_tucker,
        lambda: polyad.hosvd(X).truncate(0.1),
        lambda: polyad.best_rank1(X),
        lambda: polyad.estimate_rank(X, 0.05),
        lambda: polyad.rank_sweep(X, [1, 2], mode="time", nonneg=["emission"])[2],
        lambda: polyad.cp_batch(X.expand_dims(run=2), 1)[1],
    ],
)
def test_every_model_gives_the_labels_back(fit):
    model = fit()
    dataset = model.to_xarray()
    rebuilt = xr.dot(*dataset.data_vars.values(), dim=[dim for dim in dataset.dims if dim not in DIMS])
    xr.testing.assert_allclose(rebuilt.transpose(*DIMS), X.copy(data=model.to_tensor()))
    assert dataset["emission"].attrs == {"units": "nm"}


def test_default_names_and_a_copy():
    model = polyad.CPModel([2], [[[1], [2]], [[3]]])
    dataset = model.to_xarray()
    assert dict(dataset.sizes) == {"component": 1, "mode_0": 2, "mode_1": 1}
    dataset["factor_mode_0"][:] = 0
    assert model.factors[0].all()


@given(st.permutations(["component", "component_", "weights", "core", "a", "factor_a", "component_a"]))
def test_the_inputs_names_win_a_clash(names):
    x = xr.DataArray(X.values, {names[0]: range(6), names[3]: (names[1], range(6))}, names[:3])
    for model in (polyad.cp(x, 1), polyad.hosvd(x, 2)):
        dataset = model.to_xarray()
        assert len(dataset.data_vars) == 4
        assert [dataset[name].shape for name in names[:4]] == [(6,)] * 4


def test_the_levels_of_a_multi_index_are_kept():
    index = pd.MultiIndex.from_product([["u", "v"], [1, 2, 3]], names=["well", "repeat"])
    x = X.assign_coords(xr.Coordinates.from_pandas_multiindex(index, "time"))
    assert polyad.cp(x, 1).to_xarray()["repeat"].values.tolist() == [1, 2, 3] * 2


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ModuleNotFoundError, match=r"needs xarray.*'labels' extra"):
        CP.to_xarray()


@pytest.mark.parametrize(
    "call",
    [
        polyad.unfold,
        lambda x, mode: polyad.unfold(x, [mode, 0]),
        lambda x, mode: polyad.mode_product(x, np.arange(6), mode),
        lambda x, mode: polyad.multi_mode_product(x, {mode: np.arange(6), 0: np.eye(6)[:2]}),
        lambda x, mode: polyad.mttkrp(x, CP.factors, mode),
        lambda x, mode: polyad.split_half(x, 2, mode, nonneg=[mode]),
        lambda x, mode: polyad.outliers(x, tuple(CP), mode),
        lambda x, mode: polyad.jackknife(x, tuple(CP), mode, fixed_modes=[mode], nonneg=[mode]).influence,
        lambda x, mode: polyad.CPModel(*CP).transform(x, mode),
    ],
)
def test_modes_by_name(call):
    assert_array_equal(call(X, "emission"), call(X.values, 1))
    with pytest.raises(ValueError, match="'colour'; it must be one of 'sample'"):
        call(X, "colour")
    with pytest.raises(TypeError, match="only a DataArray's modes have names"):
        call(X.values, "emission")


def test_a_model_lends_its_names():
    assert_array_equal(polyad.outliers(X.values, CP, "time"), polyad.outliers(X.values, CP, 2))
    assert_array_equal(CP.transform(X.values, "time"), CP.transform(X.values, 2))
    assert polyad.factor_match(CP, polyad.cp(X[:4], 2), skip_modes="sample")[0] > 0.99


@pytest.mark.parametrize("order", list(itertools.permutations(DIMS)))
def test_alignment_by_name(order):
    turned = X.transpose(*order)
    assert polyad.core_consistency(turned, CP) == polyad.core_consistency(X, CP)
    for model, (mode, dim) in itertools.product((CP, TUCKER), enumerate(DIMS)):
        scores = model.transform(X.values, mode)
        assert_allclose(model.transform(turned.rename({dim: "new"}), dim), scores, atol=1e-9)
        assert_allclose(model.transform(turned.isel({dim: 3}), mode), scores[3], atol=1e-9)
    assert_allclose(CP.transform([turned.sel(sample=name) for name in "ab"]), CP.transform(X[:2]), atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CP.transform(X.rename(time="day")), r"must have \('emission', 'time'\)"),
        (lambda: CP.transform(X.isel(time=0)), "must have"),
        (lambda: CP.transform(X[:, ::-1]), "different coordinates along 'emission'"),
        (lambda: CP.transform(X[:, :3]), "new has shape"),
        (lambda: polyad.core_consistency(X[::-1], CP), "different coordinates along 'sample'"),
        (lambda: polyad.outliers(X.T, CP), "same order"),
        (lambda: polyad.jackknife(X.T, CP), "same order"),
        (lambda: polyad.factor_match(CP, polyad.cp(X.T, 2)), "same order"),
        (lambda: polyad.inner(X, X.T), "same order"),
        (lambda: polyad.hadamard([X.values, X, X.T]), "same order"),
        (lambda: polyad.mode_product(X, TUCKER.to_xarray()["factor_sample"], 0), "its last must be 'sample'"),
        (lambda: polyad.mttkrp(X, [None, *[CP.to_xarray()["factor_time"]] * 2], 0), "its first must be 'emission'"),
    ],
)
def test_names_that_disagree_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_coordinates_may_differ_by_rounding():
    assert_array_equal(CP.transform(X.assign_coords(emission=X.emission.astype(np.float32))), CP.transform(X))
