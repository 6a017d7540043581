"""A file that is not as we wrote it gives a clear error, and never another model."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyad

FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("*_v1.npz"))
CP = Path(__file__).parent / "fixtures" / "cp_v1.npz"
each_fixture = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "broken.npz"


def members(fixture):
    with np.load(fixture) as file:
        return dict(file)


def assert_refused(path, message="damaged"):
    with pytest.raises(ValueError, match=f"broken.npz .*{message}"):
        polyad.load_model(path)


@each_fixture
@given(data=st.data())
def test_truncation(fixture, path, data):
    path.write_bytes(fixture.read_bytes()[: data.draw(st.integers(0, fixture.stat().st_size - 1))])
    assert_refused(path, "")


@each_fixture
def test_a_flipped_bit_is_found_or_changes_nothing(fixture, path, rng):
    intact, original = path.with_name("intact.npz"), fixture.read_bytes()
    polyad.load_model(fixture).save(intact)
    for place in rng.integers(len(original), size=150):
        content = bytearray(original)
        content[place] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        try:
            polyad.load_model(path).save(path)
        except ValueError:
            assert_refused(path, "")
        else:
            assert path.read_bytes() == intact.read_bytes()


@each_fixture
def test_every_member_is_needed_in_its_own_shape(fixture, path):
    arrays = members(fixture)
    for name, array in arrays.items():
        others = {other: value for other, value in arrays.items() if other != name}
        for change in ({}, {name: array[None]}, {name: np.zeros(array.shape, "i,i")}):
            np.savez(path, **others, **change)
            assert_refused(path)


@pytest.mark.parametrize(
    ("stem", "name", "value"),
    [
        ("cp", "weights", np.ones(3)),
        ("cp", "shape", [4, 3, 3]),
        ("cp", "nonneg", [3]),
        ("cp", "ridge", [1.0]),
        ("cp", "coords_0", [1]),
        ("cp", "kind", "train"),
        ("cp", "options", b"[]"),
        ("cp", "labels", b'{"dims": 3}'),
        ("tucker", "shape", [10**12, 3, 2]),
        ("tucker", "identity_modes", [1]),
        ("cp_batch", "n_iter", [2**62] * 4),
        ("cp_batch", "group", [0, 0, 0, 0]),
        ("cp_batch", "error", np.zeros(4)),
        ("cp_batch", "failures", b'[["SystemExit", ""]]'),
        ("cp_batch", "groups", b"[null, null]"),
    ],
)
def test_inconsistent_members(stem, name, value, path):
    np.savez(path, **members(CP.with_stem(f"{stem}_v1")) | {name: value})
    assert_refused(path)


@pytest.mark.parametrize("in_directory", [False, True])
def test_a_huge_declared_size_allocates_nothing(in_directory, path):
    np.savez(path, **{name: value for name, value in members(CP).items() if name != "history"})
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("history.npy", header.getvalue())
        archive.getinfo("history.npy").file_size += 8 * 10**13 * in_directory
    assert_refused(path, "history claims")


def test_nothing_is_unpickled(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    np.savez(path, **members(CP) | {"coords_0": np.array([Trap()] * 4)})
    assert_refused(path, "dtype object")
    assert not (tmp_path / "sprung").exists()


def test_a_newer_format(path):
    np.savez(path, polyad_format=2)
    assert_refused(path, "format 2, from a newer polyad")


def test_other_files(path):
    np.savez(path, x=np.ones((2, 2, 2)))
    assert_refused(path, "not a saved polyad model")
    with pytest.raises(FileNotFoundError):
        polyad.load_model(path.with_name("absent.npz"))


def test_compression_byte_order_and_unknown_members_are_no_damage(path):
    swapped = {name: array.astype(array.dtype.newbyteorder()) for name, array in members(CP).items()}
    np.savez_compressed(path, **swapped, notes="added later")
    assert np.array_equal(polyad.load_model(path).to_tensor(), polyad.load_model(CP).to_tensor())
