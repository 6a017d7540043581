"""Inputs that break tensor libraries. Each right answer holds with default options."""

import numpy as np
import pytest
import tensorly.datasets

import polyad
import reference as ref


def single_one():
    x = np.zeros((3, 3, 3))
    x[1, 2, 0] = 1
    return x


def assert_exact(x, model, dtype=np.float64):
    assert all(np.isfinite(factor).all() for factor in model.factors)
    assert ref.cp_error(x, model) < ref.zero(dtype)
    assert model.error < ref.zero(dtype)
    assert model.converged
    assert not model.degenerate


@pytest.mark.parametrize("method", ["auto", "als"])
@pytest.mark.parametrize(
    ("x", "rank"),
    [
        (np.ones((2, 3, 4)), 2),
        (np.ones((40, 5)), 3),
        (np.ones((60, 50, 40)), 4),
        (single_one(), 2),
        (np.random.default_rng(0).standard_normal((10, 2, 2)), 5),
        (np.ones((1, 1, 1)), 3),
        (ref.planted_cp(0, (1, 5, 1, 6), 2), 2),
        (np.einsum("i,j,k->ijk", [1, 2, 3, 4], [1, 3, 5], [2, 7, 11]).astype(np.uint8), 1),
        (np.ones((2, 3, 4), bool), 1),
        (ref.planted_cp(0, (6, 5, 4), 2, np.complex128), 2),
        (ref.planted_cp(0, (6, 5, 4), 1, np.complex128), 1),
    ],
    ids=lambda value: f"{value.dtype}{value.shape}" if isinstance(value, np.ndarray) else None,
)
def test_singular_integer_and_complex_tensors(x, rank, method):
    for seed in range(10):
        assert_exact(x, polyad.cp(x, rank, method=method, seed=seed))


@pytest.mark.parametrize("dtype", ref.DTYPES)
def test_the_zero_tensor(dtype):
    model = polyad.cp(np.zeros((3, 4, 5), dtype), 2)
    assert (model.error, model.converged) == (0, True)
    assert not model.to_tensor().any()
    np.testing.assert_allclose(np.linalg.norm(model.factors[1], axis=0), 1, rtol=1e-6)


@pytest.mark.parametrize("shape", [(6, 5, 4), (60, 50, 40)], ids=str)
@pytest.mark.parametrize("init", ["auto", "svd", "random"])
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float64, s) for s in (1e-12, 1e200, 1e-200, 1e300, 1e-305)] + [(np.float32, 1e20), (np.complex64, 1e-30)],
)
def test_units(dtype, scale, init, shape):
    x = ref.planted_cp(0, shape, 2, dtype) * scale
    assert_exact(x, polyad.cp(x, 2, init=init), dtype)
    noisy = ref.planted_cp(0, shape, 2, dtype, noise=0.1)
    assert polyad.cp(noisy * scale, 2, init=init).error == pytest.approx(polyad.cp(noisy, 2).error, rel=1e-5)


def test_layouts_give_one_result(tmp_path, capfd):
    x = ref.planted_cp(0, (6, 7, 8), 3, noise=0.05)
    expected = polyad.cp(x, 3)
    for stored in ref.layouts(x, tmp_path).values():
        model = polyad.cp(stored, 3)
        assert model.error == pytest.approx(expected.error, rel=1e-8)
        assert all(ref.distance(*pair) < 1e-5 for pair in zip(model.factors, expected.factors, strict=True))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("noise", [1e-1, 1e-3, 1e-5, 1e-9])
def test_the_reported_error_is_the_true_one(dtype, noise):
    x = ref.planted_cp(0, (30, 40, 50), 3, dtype, noise)
    model = polyad.cp(x, 3)
    assert model.error == pytest.approx(ref.cp_error(x, model), rel=1e-6)
    assert model.error < max(noise, 1e-6 * ref.is_single(dtype))


def test_arguments_and_the_global_random_state_are_untouched(rng):
    x = ref.planted_cp(0, (6, 5, 4), 2, noise=0.1)
    weights, factors = np.array([-2.0, 3.0]), ref.random_factors(rng, x.shape, 2)
    arguments = [x, weights, *factors]
    before, state = [a.copy() for a in arguments], np.random.get_state()[1].copy()  # noqa: NPY002
    model = polyad.cp(x, 2, init=(weights, factors), fixed_modes=1)
    polyad.cp(x, 2, seed=None)
    assert all(map(np.array_equal, arguments, before, strict=True))
    assert not any(np.shares_memory(a, b) for a in arguments for b in model.factors)
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_start_at_any_scale_or_with_a_zero_column(rng):
    x = ref.planted_cp(0, (6, 5, 4), 2)
    a, b, c = ref.random_factors(rng, x.shape, 2)
    assert_exact(x, polyad.cp(x, 2, init=(None, [a * 1e250, b * [1e250, 0], c * 1e-250])))


def test_serology():
    x = tensorly.datasets.load_covid19_serology().tensor
    for seed in range(10):
        assert polyad.cp(x, 2, seed=seed).error == pytest.approx(0.5058983, abs=1e-7)


X = np.ones((2, 3, 4))
START = (None, [np.ones((2, 1)), np.ones((3, 1)), np.ones((4, 1))])


def with_entry(value):
    x = np.asfortranarray(X)
    x[1, 0, 2] = value
    return x


@pytest.mark.parametrize(
    ("x", "rank", "options", "error", "message"),
    [
        (with_entry(np.inf), 1, {}, ValueError, r"x\[1, 0, 2\] is infinite"),
        (np.full((9, 9), 3e38, np.float32), 1, {}, ValueError, "too large"),
        (np.ones((2, 0, 3)), 1, {}, ValueError, "mode 1 is empty"),
        (np.ones(5), 1, {}, ValueError, "at least 2 modes"),
        ([[1, 2], [3]], 1, {}, ValueError, "rectangular"),
        ([["a", "b"]], 1, {}, TypeError, "dtype"),
        (X.astype(object), 1, {}, TypeError, "dtype object"),
        (X, 0, {}, ValueError, "rank is 0"),
        (X, -1, {}, ValueError, "rank is -1"),
        (X, 2.5, {}, TypeError, "rank is 2.5"),
        (X, True, {}, TypeError, "rank is True"),
        (X, 10**7, {}, MemoryError, "rank-10000000"),
        (X, 10**30, {}, MemoryError, "rank"),
        (X, 2, {"init": START}, ValueError, "factors of shapes"),
        (X, 1, {"init": 3}, TypeError, "init is int"),
        (X, 1, {"init": "best"}, ValueError, "init is 'best'"),
        (X, 4, {"init": "gevd"}, ValueError, "no shorter than the rank"),
        (X, 1, {"init": ([1j], START[1])}, TypeError, "complex"),
        (X, 1, {"init": ([np.nan], START[1])}, ValueError, "NaN"),
        (X, 1, {"init": START, "starts": 2}, ValueError, "starts is 2"),
        (X, 1, {"starts": 0}, ValueError, "starts is 0"),
        (X, 1, {"starts": "many"}, ValueError, "starts is 'many'"),
        (X, 1, {"fixed_modes": [0]}, ValueError, "with fixed_modes"),
        (X, 1, {"init": START, "fixed_modes": [0, 1, 2]}, ValueError, "one mode free"),
        (X, 1, {"init": START, "fixed_modes": [3]}, ValueError, "fixed_modes is 3"),
        (X, 1, {"method": "fast"}, ValueError, "method is 'fast'"),
        (X, 1, {"l2": -1}, ValueError, "l2 is -1"),
        (X, 1, {"tol": np.nan}, ValueError, "tol is nan"),
        (X, 1, {"max_iter": 0}, ValueError, "max_iter is 0"),
        (X, 1, {"time_limit": "1"}, TypeError, "time_limit"),
        (X, 1, {"seed": -1}, ValueError, "seed is -1"),
        (X, 1, {"threads": 0}, ValueError, "threads is 0"),
        (X, 1, {"callback": 1}, TypeError, "callback"),
        (X, 1, {"progress": "yes"}, TypeError, "progress"),
    ],
)
def test_nonsense(x, rank, options, error, message):
    with pytest.raises(error, match=message):
        polyad.cp(x, rank, **options)


@pytest.mark.parametrize("options", [{}, {"method": "als", "tol": 0, "max_iter": 2}])
@pytest.mark.parametrize("noise", [0.02, 0.3])
def test_a_large_single_precision_fit_reports_its_true_error(noise, options):
    factors = ref.random_factors(np.random.default_rng(0), (170, 160, 160), 4)
    x = ref.with_noise(np.random.default_rng(1), ref.cp_tensor(np.ones(4), factors), noise).astype(np.float32)
    model = polyad.cp(x, 4, **options)
    assert model.error == pytest.approx(ref.cp_error(x, model), rel=2e-7)


@pytest.mark.parametrize("method", ["auto", "als"])
@pytest.mark.parametrize(("dtype", "cosine"), [(np.float32, None), (np.float32, 0.7), (np.complex64, None)])
def test_a_large_single_precision_fit_stops_where_double_precision_does(dtype, cosine, method):
    x = ref.planted_cp(2, (170, 160, 160), 3, dtype, noise=0.1, cosine=cosine)
    model = polyad.cp(x, 3, method=method, starts=1)
    assert model.stop_reason == "tol"
    assert model.error == pytest.approx(ref.cp_error(x, model), rel=1e-5)
    assert model.error == pytest.approx(polyad.cp(ref.wide(x), 3, init=model).error, rel=2e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.complex128])
@pytest.mark.parametrize("view", [np.s_[:, :, ::2], np.s_[::-1, 1:, :60]])
@pytest.mark.parametrize("order", "CF")
def test_a_large_view_is_copied_alike_on_any_number_of_threads(dtype, view, order):
    x = np.random.default_rng(0).integers(9, size=(70, 71, 120)).astype(dtype, order=order)[view]
    one, three = (polyad.cp(x, 2, method="als", tol=0, max_iter=2, threads=count) for count in (1, 3))
    assert all(map(np.array_equal, one.factors, three.factors, strict=True))
    assert three.error == pytest.approx(ref.cp_error(x, three), rel=1e-5)


@pytest.mark.parametrize(("dtype", "weakest", "floor"), [(np.float32, 1e-4, 1e-6), (np.float64, 1e-9, 1e-13)])
def test_rounding_in_the_compression_hides_no_weak_component(dtype, weakest, floor):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        factors = [rng.standard_normal((size, 4)) for size in (60, 70, 80)]
        model = polyad.cp(np.einsum("r,ir,jr,kr->ijk", [1, 1, 1, weakest], *factors).astype(dtype), 4)
        assert model.error < floor
        assert len(model.start_errors) == 1
