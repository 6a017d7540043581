"""Views and stored dtypes that the products read in place."""

import tracemalloc

import numpy as np
import pytest

import polyad
import reference as ref

VIEWS = {
    "every second": lambda x: x[..., ::2],
    "every third, reversed": lambda x: x[::-1, ..., ::-3],
    "cropped": lambda x: x[1:, 1:, 1:-1],
    "short rows": lambda x: x[..., :3],
    "permuted": lambda x: x.transpose(1, 2, 0),
    "transposed and cropped": lambda x: x.T[:, 1:],
    "one slice": lambda x: x[:, 1:2],
    "windows": lambda x: np.lib.stride_tricks.sliding_window_view(x[:, 0], 40, axis=1),
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("stored", ["f8", "f4", "c16", ">c8", "i2", "u1", "f2"])
@pytest.mark.parametrize("shape", [(5, 4, 45), (130, 101, 60), (3, 11, 9001)])
def test_products_of_a_view(view, stored, shape):
    rng = np.random.default_rng(0)
    x = VIEWS[view](np.abs(20 * ref.normal(rng, shape)).astype(stored))
    if x.dtype.kind == "c" and x.flags.writeable:
        x.imag = rng.random(x.shape)
    dtype = polyad.hadamard([x[:1, :1, :1]]).dtype
    dense, factors = ref.wide(x.astype(dtype)), ref.random_factors(rng, x.shape, 3, dtype)
    assert polyad.norm(x) == pytest.approx(np.linalg.norm(dense.ravel()), rel=1e-12)
    for mode in range(3):
        found = polyad.mttkrp(x, factors, mode), polyad.mode_product(x, factors[mode].T, mode)
        expected = ref.mttkrp(dense, factors, mode), ref.mode_product(dense, factors[mode].T, mode)
        assert max(map(ref.distance, found, expected, strict=True)) < ref.tolerance(dtype)
    product = polyad.multi_mode_product(x, [factors[0][:, 0], None, factors[2].T])
    expected = np.einsum("ijk,i,kr->jr", dense, factors[0][:, 0], factors[2], optimize=True)
    assert ref.distance(product, expected) < ref.tolerance(dtype)


@pytest.mark.parametrize("shape", [(9, 8, 14), (40, 300, 400)])
@pytest.mark.parametrize("share", [0, 0.2])
def test_transform_of_a_view(shape, share):
    x = ref.with_gaps(0, ref.normal(np.random.default_rng(0), shape), share)[:, 1:, ::2]
    model = polyad.CPModel(None, ref.random_factors(np.random.default_rng(1), x.shape, 3))
    for mode in range(3):
        assert ref.distance(model.transform(x, mode), model.transform(x.copy(), mode)) < 1e-12


def test_a_large_view_is_not_copied():
    x = np.ones((100, 100, 200))[..., ::2]
    tracemalloc.start()
    try:
        assert polyad.mttkrp(x, [np.ones((100, 1))] * 3, 0)[0, 0] == 1e4
        assert polyad.norm(x) == 1e3
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("rows", [1, 3, 8])
def test_slices_a_power_of_two_apart(dtype, rows):
    rng = np.random.default_rng(0)
    x, matrix = ref.normal(rng, (37, 8, 512), dtype), ref.normal(rng, (rows, 37), dtype)
    assert ref.distance(polyad.mode_product(x, matrix, 0), ref.mode_product(x, matrix, 0)) < ref.tolerance(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [16, 17, 19, 4099])
def test_narrow_products_along_the_last_mode(dtype, length):
    rng = np.random.default_rng(0)
    x = ref.normal(rng, (1100, length), dtype)
    for rows in range(1, 10):
        matrix = ref.normal(rng, (rows, length), dtype)
        assert ref.distance(polyad.mode_product(x, matrix, 1), ref.mode_product(x, matrix, 1)) < ref.tolerance(dtype)


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("inner", [2, 3, 9])
def test_long_products_of_narrow_slabs(dtype, inner):
    rng = np.random.default_rng(0)
    x, matrix = ref.normal(rng, (50, 301, inner), dtype), ref.normal(rng, (150, 301), dtype)
    assert ref.distance(polyad.mode_product(x, matrix, 1), ref.mode_product(x, matrix, 1)) < ref.tolerance(dtype)
