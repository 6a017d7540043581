"""MATLAB files of every version, and models exchanged with MATLAB and Tensor Toolbox."""

import io

import h5py
import numpy as np
import pytest
import pyttb
import scipy.io
import scipy.sparse
import xarray
from scipy.io.matlab import MatlabObject

import polyad
from polyad import load_tensor
from polyad._files.foreign_models import read_foreign_model, write_matlab, write_tensor_toolbox
from polyad._files.tensors import open_tensor

X = np.arange(24.0).reshape(2, 3, 4)


class Object(dict):
    """A MATLAB object of the old kind, as Tensor Toolbox's are. A plain dict is a struct, and a list is a cell."""

    def __init__(self, kind, **fields):
        super().__init__(fields)
        self.kind = kind


def for_scipy(value):
    if isinstance(value, Object):
        record = np.empty((1, 1), [(name, object) for name in value])
        record[0, 0] = tuple(map(for_scipy, value.values()))
        return MatlabObject(record, value.kind)
    if isinstance(value, list):
        return np.fromiter(map(for_scipy, value), object)
    return {name: for_scipy(item) for name, item in value.items()} if isinstance(value, dict) else value


def put_v73(group, name, value):
    if isinstance(value, dict):
        kind, item = getattr(value, "kind", "struct"), group.create_group(name)
        for field, inner in value.items():
            put_v73(item, field, inner)
    elif isinstance(value, list):
        store = group.file.require_group("#refs#")
        references = [put_v73(store, str(len(store)), inner).ref for inner in value]
        kind, item = "cell", group.create_dataset(name, data=[references], dtype=h5py.ref_dtype)
    else:
        kind, data = "double", np.atleast_2d(value)
        if isinstance(value, str):
            kind, data = "char", np.frombuffer(value.encode("utf-16-le"), "<u2")[None]
        elif data.dtype.kind == "c":
            data = np.rec.fromarrays([data.real, data.imag], names="real,imag")
        elif data.dtype == bool:
            kind, data = "logical", data.astype("u1")
        item = group.create_dataset(name, data=data.T)
    item.attrs["MATLAB_class"] = np.bytes_(kind)
    return item


def write(path, version, **variables):
    if version != "7.3":
        scipy.io.savemat(path, for_scipy(variables), format=min(version, "5"), do_compression=version == "7")
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put_v73(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


@pytest.fixture(params=["5", "7", "7.3"])
def mat(request, tmp_path):
    return lambda **variables: write(tmp_path / "x.mat", request.param, **variables)


@pytest.mark.parametrize("x", [X, X.astype("f4"), X.astype("i2"), X + 1j, (X + 1j).astype("c8"), X > 5])
def test_types_and_orientation(mat, x):
    path = mat(x=x, y=X[0], note="text")
    np.testing.assert_array_equal(load_tensor(path), x, strict=True)
    with open_tensor(path) as stored:
        assert (stored.shape, stored.dtype) == (x.shape, x.dtype)
        np.testing.assert_array_equal(stored[1:, :2], x[1:, :2], strict=True)


@pytest.mark.parametrize("version", ["4", "5", "7.3"])
@pytest.mark.parametrize("x", [X, X + 1j])
def test_folding(tmp_path, version, x):
    path, unfolded = tmp_path / "x.mat", x.reshape(2, 12, order="F")
    np.testing.assert_array_equal(load_tensor(write(path, version, X=unfolded, DimX=(2.0, 3, 4), y=X[0])), x)
    np.testing.assert_array_equal(load_tensor(write(path, version, m=unfolded, v=X[0, 0]), shape=x.shape), x)
    np.testing.assert_array_equal(load_tensor(path), unfolded)
    with pytest.raises(ValueError, match=r"DimX is \(2, 3, 5\)"):
        load_tensor(write(path, version, X=unfolded, DimX=(2, 3, 5)))
    with pytest.raises(ValueError, match="DimX that is not a list of sizes"):
        load_tensor(write(path, version, X=unfolded, DimX=(2, 1.5, 8)))


def test_structs_cells_and_text(mat):
    path = mat(run={"x": X + 1j, "nm": (5.0, 6, 7)}, names=["é", "two"], note="text")
    x = load_tensor(path, axes={"who": "names", "nm": "run.nm", "day": None})
    np.testing.assert_array_equal(x, X + 1j)
    assert (list(x.who.values), list(x.nm.values)) == (["é", "two"], [5, 6, 7])
    with pytest.raises(ValueError, match="holds text"):
        load_tensor(path, "note")
    with pytest.raises(ValueError, match=r"c\{1\} \(2, 3, 4\), c\{2\}"):
        load_tensor(mat(c=[X, -X]))
    np.testing.assert_array_equal(load_tensor(path, "c{2}"), -X)


def test_toolbox_tensors(mat):
    np.testing.assert_array_equal(load_tensor(mat(T=Object("tensor", data=X, size=X.shape)), "T"), X)
    assert load_tensor(mat(T=Object("tensor", data=X[0], size=(3, 4, 1)))).shape == (3, 4, 1)
    sparse = Object("sptensor", subs=np.argwhere(X) + 1.0, vals=X[X != 0][:, None], size=X.shape)
    np.testing.assert_array_equal(load_tensor(mat(S=sparse)), X)
    with pytest.raises(MemoryError, match=r"x\.mat"):
        load_tensor(mat(S=Object("sptensor", **sparse | {"size": (1e6, 1e6, 1e6)})))


def test_a_matrix_does_not_stand_in_for_what_cannot_be_read(tmp_path):
    with pytest.raises(ValueError, match="sparse matrix"):
        load_tensor(write(tmp_path / "x.mat", "5", s=scipy.sparse.eye(3).tocsc(), y=X[0]))
    with h5py.File(write(tmp_path / "x.mat", "7.3", t=np.ones((6, 1), "u4"), y=X[0]), "r+") as file:
        file["t"].attrs.update(MATLAB_class=np.bytes_("table"), MATLAB_object_decode=3)
    with pytest.raises(ValueError, match="MATLAB table object"):
        load_tensor(tmp_path / "x.mat")


def test_toolbox_models(mat):
    factors = [X[:, 0, :2], X[0, :, :2], X[1, :2].T]
    core = X[:, :2, :2]
    for stored, model in [
        (Object("ktensor", u=factors, **{"lambda": (2.0, 3)}), polyad.CPModel([2, 3], factors)),
        (
            Object("ttensor", core=Object("tensor", data=core, size=core.shape), u=factors),
            polyad.TuckerModel(core, factors),
        ),
    ]:
        path = mat(M=stored)
        np.testing.assert_array_equal(read_foreign_model(path).to_tensor(), model.to_tensor())
        with pytest.raises(ValueError, match="load_model"):
            load_tensor(path)
    with pytest.raises(ValueError, match="load_tensor"):
        read_foreign_model(mat(x=X))


def assert_same(a, b):
    for ours, theirs in zip([a[0], *a[1]], [b[0], *b[1]], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
@pytest.mark.parametrize("rank", [1, 2, (2, 2, 1), (2, None, 2)])
def test_export_to_matlab(tmp_path, rng, dtype, rank):
    data = (rng.random((3, 3, 3)) + (1j * rng.random((3, 3, 3)) if dtype == "c16" else 0)).astype(dtype)
    x = xarray.DataArray(data, dims=["who", "λ", "day"], coords={"who": ["a", "bb", "007"], "λ": [1.5, 2, 3]})
    model = polyad.cp(x, rank, max_iter=3, tol=0, l2=0.01) if isinstance(rank, int) else polyad.hosvd(x, rank)
    with open(path := tmp_path / "m.mat", "wb") as file:
        write_matlab(file, model)
    theirs = scipy.io.loadmat(path)
    first = theirs["weights"].ravel() if isinstance(rank, int) else theirs["core"]
    assert_same((first, theirs["factors"].ravel()), model)
    back = read_foreign_model(path)
    assert_same(back, model)
    assert (type(back), back.error, back.labels.dims) == (type(model), model.error, x.dims)
    assert [axis if axis is None else list(axis) for axis in back.labels.coords] == [
        ["a", "bb", "007"],
        [1.5, 2, 3],
        None,
    ]
    with pytest.raises(ValueError, match="load_model"):
        load_tensor(path)


@pytest.mark.parametrize("rank", [1, 3])
def test_export_to_tensor_toolbox(tmp_path, rng, rank):
    model = polyad.CPModel(rng.random(rank) * 1e-200, [rng.standard_normal((size, rank)) for size in (4, 1, 5)])
    with open(path := tmp_path / "m.tns", "wb") as file:
        write_tensor_toolbox(file, model)
    theirs = pyttb.import_data(str(path))
    assert_same((theirs.weights, theirs.factor_matrices), model)
    assert_same(read_foreign_model(path), model)
    pyttb.export_data(theirs, str(path))
    assert_same(read_foreign_model(path), model)
    with pytest.raises(ValueError, match="load_model"):
        load_tensor(path)


def test_what_tensor_toolbox_text_cannot_hold():
    with pytest.raises(ValueError, match="Tucker"):
        write_tensor_toolbox(io.BytesIO(), polyad.hosvd(X))
    with pytest.raises(ValueError, match="complex"):
        write_tensor_toolbox(io.BytesIO(), polyad.CPModel([1], [[[1j]], [[1]]]))


@pytest.mark.parametrize("version", ["4", "5"])
def test_no_damaged_byte_crashes_the_interpreter(tmp_path, run_python, version):
    variables = {"X": X.reshape(2, 12), "DimX": X.shape, "t": "text"}
    nested = {"s": {"c": [1j, "a"], "o": Object("thing", f=1)}} if version == "5" else {}
    path = write(tmp_path / "x.mat", version, **variables, **nested)
    script = f"""
        path = {str(path)!r}
        with open(path, "r+b", buffering=0) as file:
            for place, byte in enumerate(file.read()):
                for value in (0, 14, byte ^ 8, 255, byte):
                    file.seek(place)
                    file.write(bytes([value]))
                    try:
                        polyad.load_tensor(path)
                    except (ValueError, MemoryError) as error:
                        assert path in str(error)
    """
    run_python(script)
