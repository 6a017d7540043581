"""What is loaded is what was saved, private state included."""

import datetime
import decimal
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import polyad

DTYPES = [np.float32, np.float64, np.complex64, np.complex128, np.uint8]
STATE = {
    polyad.CPModel: "weights start_errors nonneg fixed_modes l2 _ridge",
    polyad.TuckerModel: "core _error_bound _kept_modes _input_bytes compression_ratio",
}
SHARED = "factors error stop_reason history degenerate missing empty_slices labels options "


def assert_same(a, b):
    if isinstance(a, np.ndarray):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if a.dtype.kind in "OT":
            assert list(map(repr, a)) == list(map(repr, b))
        else:
            assert a.tobytes() == b.tobytes()
    elif isinstance(a, list | tuple):
        assert (type(a), len(a)) == (type(b), len(b))
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif type(a) in STATE:
        assert type(a) is type(b)
        for name in (SHARED + STATE[type(a)]).split():
            assert_same(getattr(a, name), getattr(b, name))
    else:
        assert a == b


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except (ValueError, TypeError, MemoryError) as error:
        return type(error), str(error)


def reloaded(result, folder):
    result.save(folder / "saved.npz")
    with np.load(folder / "saved.npz", allow_pickle=False) as file:
        assert all(isinstance(file[name], np.ndarray) for name in file)
    loaded = polyad.load_model(folder / "saved.npz")
    assert repr(loaded) == repr(result)
    if type(result) in STATE:
        assert_same(result, loaded)
    else:
        head = "weights" if isinstance(result, polyad.CPBatch) else "cores"
        for name in ("errors", "converged", "n_iter", "degenerate", "failures", "factors", head):
            assert_same(outcome(getattr, result, name), outcome(getattr, loaded, name))
        for index in range(len(result)):
            assert_same(outcome(result.__getitem__, index), outcome(loaded.__getitem__, index))
    loaded.save(folder / "again.npz")
    return loaded


def tensor(rng, shape, dtype):
    x = 9 * rng.random(shape)
    return (x + 1j * rng.random(shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("saved")


shapes = st.lists(st.integers(1, 4), min_size=2, max_size=4).map(tuple)
FITS = [
    (polyad.cp, polyad.cp_batch, {"rank": 3, "max_iter": 5}),
    (polyad.cp, polyad.cp_batch, {"rank": 1, "l2": 0.01, "starts": 2, "seed": 2**64 - 1}),
    (polyad.tucker, polyad.tucker_batch, {"max_error": 0.3}),
    (polyad.tucker, polyad.tucker_batch, {"ranks": {0: 2}, "max_iter": 5}),
    (polyad.tucker, polyad.tucker_batch, {"ranks": {}, "max_iter": 5}),
]


@given(shapes, st.sampled_from(DTYPES), st.sampled_from(FITS))
def test_any_model(folder, shape, dtype, fit):
    with warnings.catch_warnings(action="ignore"):
        model = fit[0](tensor(np.random.default_rng(0), shape, dtype), **fit[2])
    reloaded(model, folder)


@given(
    st.lists(st.tuples(shapes, st.sampled_from(DTYPES)), min_size=1, max_size=3),
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["", "", "", "zero", "gap", "inf", "text"])), min_size=1),
    st.sampled_from(FITS),
)
def test_any_batch(folder, kinds, items, fit):
    rng, xs = np.random.default_rng(0), []
    for kind, flaw in items:
        x = tensor(rng, *kinds[kind % len(kinds)])
        if flaw in ("gap", "inf"):
            x = x * np.float32(1)
            x[0] = np.nan if flaw == "gap" else np.inf
        xs.append("text" if flaw == "text" else 0 * x if flaw == "zero" else x)
    with warnings.catch_warnings(action="ignore"):
        batch = fit[1](xs, **fit[2])
    pickle.dumps(reloaded(batch, folder))


def test_constraints_still_apply_to_new_samples(rng, tmp_path):
    x, init = rng.random((6, 5, 4)), (None, [3 * rng.random((n, 2)) for n in (6, 5, 4)])
    options = {"nonneg": [0], "l2": 0.05, "fixed_modes": 2, "init": init}
    model = polyad.cp(x, 2, **options)
    assert_same(reloaded(model, tmp_path).transform(x - 0.4), model.transform(x - 0.4))
    reloaded(polyad.cp_batch([x, x * np.inf, 2 * x], 2, **options), tmp_path)


def test_models_without_a_fit_of_their_own(rng, tmp_path):
    x = rng.random((6, 5, 4))
    by_hand = polyad.CPModel([1j, 2], [np.asfortranarray(rng.random((n, 2))) for n in (3, 4)])
    bounded = polyad.cp(x, 2).to_tucker().truncate(0.9)
    assert bounded._error_bound > 0
    for model in (by_hand, by_hand.to_tucker(), bounded, polyad.hosvd(x).truncate(0.3)):
        reloaded(model, tmp_path)


def test_a_long_identity_takes_no_room(rng, tmp_path):
    model = polyad.hosvd(rng.random((1_000_000, 2), np.float32), (None, 1))
    tracemalloc.start()
    model.save(tmp_path / "long.npz")
    loaded = polyad.load_model(tmp_path / "long.npz")
    assert loaded.to_xarray()["factor_mode_0"].shape == (1_000_000, 1_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8
    assert (tmp_path / "long.npz").stat().st_size < 4.1e6
    assert_same(loaded.to_tensor(np.s_[-5:]), model.to_tensor(np.s_[-5:]))


def objects(*items):
    return np.fromiter(items, object)


@pytest.mark.parametrize(
    "values",
    [
        np.array([1.5, np.nan, 3], np.float32),
        np.array([1, 2, 2**64 - 1], np.uint64),
        np.array(["α", "", "long name"]),
        np.array([b"a", b"b", b"c"]),
        np.array(["a", "b\0", "é"], "T"),
        objects("α", "", "c"),
        objects("a\0", None, float("nan")),
        objects(2**80, True, ("a", (1, b"\xff"))),
        objects(1j, decimal.Decimal("0.10"), np.datetime64("2027-01")),
        objects(datetime.date(2027, 1, 4), datetime.time(1, 2), datetime.timedelta(-1, 2, 3)),
        objects(datetime.datetime(2027, 1, 4, tzinfo=datetime.UTC), pd.NA, pd.NaT),
        objects(*pd.date_range("2026-10-25 00:00", periods=3, freq="2h", tz="Europe/Oslo")),
        objects(*pd.to_timedelta([1, 2, 3], "s")),
        pd.date_range("2027", periods=3),
        pd.date_range("2027", periods=3, tz="UTC"),
        pd.to_timedelta([1, 2, 3], "s"),
        pd.period_range("2027-01", periods=3, freq="M"),
        pd.interval_range(0, 3),
        pd.Categorical(["a", "b", "a"]),
    ],
)
def test_coordinates(values, rng, tmp_path):
    x = xr.DataArray(rng.random((3, 4)), dims=["s/../é", "t"], coords={"s/../é": values})
    x = x.assign_coords(length=("t", np.arange(4), {"units": "µm"}))
    loaded = reloaded(polyad.cp(x, 1), tmp_path)
    assert list(map(str, loaded.to_xarray()["s/../é"].to_index())) == list(map(str, x["s/../é"].to_index()))


def test_climate_calendars(rng, tmp_path):
    pytest.importorskip("cftime")
    days = xr.date_range("2027-02-29", periods=3, calendar="360_day", use_cftime=True)
    polyad.cp(xr.DataArray(rng.random((3, 4)), {"day": days}, ["day", "t"]), 1).save(tmp_path / "model.npz")
    assert list(polyad.load_model(tmp_path / "model.npz").labels.coords[0]) == list(days)


def test_labelled_batches(rng, tmp_path):
    xs = xr.DataArray(rng.random((5, 3, 4)), {"run": list("vwxyz"), "a": [7, 8, 9]}, ["run", "a", "b"])
    xs = xs.assign_coords(day=("run", range(5)), kind=("b", list("ppqq")))
    assert reloaded(polyad.cp_batch(xs, 1), tmp_path)[3].labels.auxiliary[0][:2] == ("kind", 1)
    reloaded(polyad.cp_batch(xs * np.inf, 1), tmp_path)
    reloaded(polyad.tucker_batch([xs[0], xs[1].values, xs[2].T, xs[3, :2], xs[4]], 1), tmp_path)


def test_the_path_is_exact_and_a_failed_save_leaves_the_old_file(rng, tmp_path):
    x = xr.DataArray(rng.random((2, 3)), dims=["a", "b"])
    polyad.cp(x, 1).save(str(tmp_path / "model"))
    before = (tmp_path / "model").read_bytes()
    with pytest.raises(TypeError, match="the coordinates 'a' hold frozenset"):
        polyad.cp(x.assign_coords(a=objects(frozenset(), frozenset("a"))), 1).save(tmp_path / "model")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", before)]
    with pytest.raises(FileNotFoundError, match="cannot write"):
        polyad.cp(x, 1).save(tmp_path / "absent" / "model.npz")
    with pytest.raises(TypeError, match="path is int"):
        polyad.load_model(3)
