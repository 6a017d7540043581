"""NumPy's formats, HDF5 and NetCDF-4; choosing a variable, axes, and reading in parts."""

import gzip
import pickle
import tracemalloc

import h5py
import numpy as np
import pytest

import polyad
from polyad import load_tensor
from polyad._files.tensors import open_tensor

X = np.arange(24.0).reshape(2, 3, 4)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_hdf5(attributes=(), **arrays):
    with h5py.File("x.h5", "w") as file:
        file.update(arrays)
        for name, value in dict(attributes).items():
            file["x"].attrs[name] = value
    return "x.h5"


def write_npz(**arrays):
    np.savez("x.npz", **arrays)
    return "x.npz"


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4"), X * 1j, X > 3])
def test_npy_is_mapped_and_read_only(x):
    np.save("x.npy", x)
    loaded = load_tensor("x.npy")
    np.testing.assert_array_equal(loaded, x, strict=True)
    assert isinstance(loaded.base, np.memmap)
    assert not loaded.flags.writeable


@pytest.mark.parametrize("write", [write_npz, write_hdf5])
def test_choosing_a_variable(write):
    np.testing.assert_array_equal(load_tensor(write(x=X, m=X[0], v=X[0, 0])), X)
    np.testing.assert_array_equal(load_tensor(write(m=X[0], v=X[0, 0])), X[0])
    np.testing.assert_array_equal(load_tensor(write(X=X.reshape(2, 12, order="F"), DimX=X.shape), "X"), X)
    path = write(a=X, b=-X)
    np.testing.assert_array_equal(load_tensor(path, "b"), -X)
    with pytest.raises(ValueError, match=r"choose a variable.*a \(2, 3, 4\), b \(2, 3, 4\)"):
        load_tensor(path)
    with pytest.raises(ValueError, match=r"no numeric variable 'c'.*a \(2, 3, 4\)"):
        load_tensor(path, "c")


def test_shape_folds_in_c_order():
    np.testing.assert_array_equal(load_tensor(write_npz(m=X.reshape(2, 12), y=X[0]), shape=(2, 3, 4)), X)
    for stored, shape, message in [
        ((2, 12), (2, 3, 5), "30 entries and not 24"),
        ((12, 2), (2, 3, 4), "rows must be the first mode"),
        ((2, 3, 4), (4, 3, 2), "only a matrix"),
    ]:
        with pytest.raises(ValueError, match=message):
            load_tensor(write_npz(m=X.reshape(stored)), shape=shape)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a file was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    trap = np.full((1, 1, 1), Trap())
    np.save("x.npy", trap)
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(trap))
    np.testing.assert_array_equal(load_tensor(write_npz(x=X, trap=trap)), X)
    for arguments in (["x.npy"], ["x.pkl"], ["x.npz", "trap"]):
        with pytest.raises(ValueError, match=r"pickle|no numbers"):
            load_tensor(*arguments)
    with pytest.raises(ValueError, match="pickled"):
        load_tensor("x.npz", axes=["trap", None, None])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(b"1 1 1 1"), "unpack it"),
        (b"CDF\x01\0\0\0\0", "NetCDF-3"),
        ("a,b,v\n".encode("utf-16"), "UTF-16"),
        ("a,b,v\né,1,1".encode("latin-1"), "not UTF-8"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a NumPy"),
        (b"1 2 3\n4 5 6\n", "may be a matrix"),
    ],
)
def test_other_files_are_named(tmp_path, data, message):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ValueError, match=f"^file .*{message}"):
        load_tensor("file")


def test_a_saved_model_points_to_load_model():
    with pytest.raises(ValueError, match="load_model"):
        load_tensor(write_npz(core=X, factor_0=np.eye(2), factor_1=np.eye(3), factor_2=np.eye(4)))


@pytest.mark.parametrize("arguments", [{"variable": 1}, {"shape": 3}, {"shape": [2.5]}, {"axes": "abc"}, {"axes": [1]}])
def test_wrong_types(arguments):
    with pytest.raises(TypeError, match=next(iter(arguments))):
        load_tensor(write_npz(x=X), **arguments)


@pytest.mark.parametrize("write", [write_npz, write_hdf5])
@pytest.mark.parametrize("variable", [None, "x"])
def test_axes(write, variable):
    path = write(x=X, EmAx=[5, 6, 7], who=np.array([b"a", b"b"]))
    x = load_tensor(path, variable, axes=["who", "EmAx", None])
    assert (x.dims, list(x.who.values), list(x.EmAx.values)) == (("who", "EmAx", "dim_2"), ["a", "b"], [5, 6, 7])
    x = load_tensor(path, variable, axes={"emax": None, "nm": "EmAx", "day": None})
    assert (x.dims, list(x.coords)) == (("emax", "nm", "day"), ["nm"])
    assert polyad.cp(x, 1).labels.dims == x.dims
    for axes, message in [
        (["sample", "EmAxx", None], "did you mean 'EmAx'"),
        (["EmAx", None, None], "length 2, for mode 0: who"),
        ({"a": "absent", "b": None, "c": None}, "no vector 'absent'"),
        (["sample", "EmAx"], "one for each mode"),
        (["a", "a", None], "distinct names"),
    ]:
        with pytest.raises(ValueError, match=message):
            load_tensor(path, variable, axes=axes)


def test_groups_units_and_complex_pairs():
    pairs = np.empty(X.shape, [("real", "f4"), ("imag", "f4")])
    pairs["real"], pairs["imag"] = X, 1
    with h5py.File("x.h5", "w") as file:
        file["run/x"], file["run/time"], file["note"], file["none"] = pairs, [1, 2], "text", h5py.Empty("f")
        file["run/time"].attrs["units"] = "s"
    np.testing.assert_array_equal(load_tensor("x.h5"), (X + 1j).astype("c8"), strict=True)
    assert load_tensor("x.h5", "/run/x", axes=["run/time", None, None]).time.units == "s"


@pytest.mark.parametrize(("stored", "unit"), [(np.array([b"nm"]), "nm"), (["µm"], "µm"), (h5py.Empty("S1"), None)])
def test_units_as_other_writers_store_them(stored, unit):
    with h5py.File("x.h5", "w") as file:
        file["x"], file["w"] = X, [1, 2]
        file["w"].attrs["units"] = stored
    assert load_tensor("x.h5", axes=["w", None, None]).w.attrs.get("units") == unit


@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.int16([-9, 2, 4]), {"_FillValue": -9, "scale_factor": 0.5, "add_offset": 10}, [np.nan, 11, 12]),
        (np.float32([1e20, 2, 4]), {"missing_value": [1e20, 4]}, [np.nan, 2, np.nan]),
        (np.float64([np.nan, 2, 4]), {"_FillValue": np.nan}, [np.nan, 2, 4]),
        (np.int16([1, 2, 4]), {"valid_range": [2, 3]}, [np.nan, 2, np.nan]),
        (np.int16([1, 2, 4]), {"valid_max": 2}, [1, 2, np.nan]),
        (np.int8([-1, -2, 4]), {"_Unsigned": "true", "_FillValue": np.int8(-1)}, [np.nan, 254, 4]),
    ],
)
def test_netcdf_coding(stored, attributes, expected):
    np.testing.assert_array_equal(load_tensor(write_hdf5(attributes, x=stored.reshape(1, 1, 3))).ravel(), expected)


def test_netcdf_entries_that_were_never_written():
    with h5py.File("x.nc", "w") as file:
        file["t"] = [1, 2]
        file["t"].make_scale()
        x = file.create_dataset("x", X.shape, "f4", fillvalue=9.96921e36)
        x.dims[0].attach_scale(file["t"])
        x[0] = X[0]
    np.testing.assert_array_equal(load_tensor("x.nc"), [X[0], X[1] * np.nan])
    with pytest.raises(ValueError, match="scale_factor"):
        load_tensor(write_hdf5({"scale_factor": "half"}, x=X))


def test_parts_of_a_dataset_larger_than_memory():
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", (10**5,) * 3, "f8", chunks=(8, 8, 8))[:2, :3, :4] = X
    with pytest.raises(MemoryError, match=r"x\.h5"):
        load_tensor("x.h5")
    with open_tensor("x.h5") as stored:
        assert (stored.shape, stored.dtype) == ((10**5,) * 3, float)
        np.testing.assert_array_equal(stored[1:2, :3, :4:2], X[1:, :, ::2])
        with pytest.raises(TypeError, match="slices"):
            stored[0]


def test_parts_of_other_formats():
    np.save("x.npy", X)
    for path in ("x.npy", write_npz(x=X)):
        with open_tensor(path) as stored:
            np.testing.assert_array_equal(stored[1:], X[1:])
            np.testing.assert_array_equal(stored[:, 3:], X[:, 3:])


def test_the_callers_errors_pass_through():
    with pytest.raises(KeyError), open_tensor(write_npz(x=X)):
        raise KeyError


def test_hdf5_is_not_copied():
    path = write_hdf5(x=np.ones((100, 100, 100)))
    load_tensor(path)
    tracemalloc.start()
    load_tensor(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8.5e6


def test_libraries_are_imported_only_when_used(run_python):
    np.save("x.npy", X)
    script = "import sys; polyad.load_tensor('x.npy'); print({'scipy', 'h5py', 'pandas', 'xarray'} & set(sys.modules))"
    assert run_python(script) == "set()"
