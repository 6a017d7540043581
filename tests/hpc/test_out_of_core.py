import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polyad
from polyad._fit import source

FITS = [
    lambda x: polyad.cp(x, 2, tol=0, max_iter=3),
    lambda x: polyad.cp(x, 2, nonneg=True, starts=1, max_iter=30, tol=1e-3),
    lambda x: polyad.tucker(x, (2, None, 3), tol=0, max_iter=2),
    lambda x: polyad.hosvd(x, max_error=1e-5),
    lambda x: polyad.hosvd(x, [None] * 3),
]


@pytest.fixture
def always_in_blocks(monkeypatch):
    monkeypatch.setattr(source, "_FEWEST_CONVERTED_IN_BLOCKS", 0)


def counts(shape, dtype, order="C"):
    rng = np.random.default_rng(0)
    x = polyad.CPModel(None, [rng.random((n, 2)) for n in shape]).to_tensor() * 50 + 5 * rng.random(shape)
    kind = np.dtype(dtype).kind
    return (x > 20 if kind == "b" else x - 9 * (kind == "i") + (1j * x[::-1] if kind == "c" else 0)).astype(
        dtype, order
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", ">u2", "i4", "u4", ">i8", "u8", "f2", ">f4", ">f8", ">c8", ">c16"]
)
def test_blocks_give_the_model_of_a_converted_copy(always_in_blocks, dtype, order):
    x = counts((9, 70, 11), dtype, order)
    working = x.astype(polyad.hosvd(x, 1).core.dtype)
    for fit in FITS[:1] + FITS[1 + (x.dtype.kind == "c") :]:
        found, expected = fit(x).to_tensor(), fit(working).to_tensor()
        assert_allclose(found, expected, atol=1e4 * np.finfo(working.dtype).eps * np.abs(expected).max())


def test_gaps_and_infinity_in_converted_data(always_in_blocks):
    x = counts((9, 600, 11), "f2")
    x[np.random.default_rng(0).random(x.shape) < 0.2] = np.nan
    for fit in FITS[:3]:
        assert fit(x).error == pytest.approx(fit(x.astype("f")).error, rel=1e-3)
    x[8, 500, 3] = np.inf
    with pytest.raises(ValueError, match=r"x\[8, 500, 3\] is infinite"):
        polyad.cp(x, 2)


def test_unaligned_data(always_in_blocks):
    x = counts((9, 8, 7), "f8")
    shifted = np.frombuffer(b"-" + x.tobytes(), offset=1).reshape(x.shape)
    assert FITS[0](shifted).error == pytest.approx(FITS[0](x).error, rel=1e-12)


@pytest.mark.parametrize("order", "CF")
def test_a_batch_converts_as_the_single_call_does(always_in_blocks, order):
    xs = counts((3, 60, 50, 300), "i2", order)
    for items in (xs, list(xs)):
        assert_array_equal(polyad.cp_batch(items, 1)[2].factors[2], polyad.cp(xs[2], 1).factors[2])


def test_large_integer_data_is_not_copied():
    x = np.random.default_rng(0).integers(255, size=(200, 150, 150), dtype=np.uint8)
    tracemalloc.start()
    polyad.cp(x, 2, tol=0, max_iter=1)
    polyad.hosvd(x, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_a_mapped_file_above_the_memory_cap(run_python, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "x.npy"
    a, b, c = (rng.integers(1, 6, n, np.uint8) for n in (300, 400, 400))
    np.save(path, a[:, None, None] * np.outer(b, c))  # 48 MB, or 384 MB as float64
    script = f"""
        import re, resource
        x = np.load({str(path)!r}, mmap_mode="r")
        used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + (150 << 20),) * 2)
        print(polyad.cp(x, 1, threads=2).error < 1e-10, polyad.tucker(x, 2, threads=2).error < 1e-10)
    """
    assert run_python(script, OPENBLAS_NUM_THREADS="1") == "True True"
