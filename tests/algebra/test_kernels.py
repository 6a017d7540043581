"""The C++ kernels against plain NumPy. tests/runtime/test_instruction_sets.py repeats this file on each module."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyad
import reference as ref

SHAPES = [(1, 1), (7, 5), (3, 1, 4), (1, 9, 1), (17, 6, 33), (2, 3, 4, 5, 6), (2, 1, 3, 1, 2, 2, 3)]
LARGE_SHAPES = [(70, 65, 81), (3, 300, 290), (310, 3, 270), (290, 310, 3), (4, 30000, 3), (21, 19, 23, 25), (3, 99991)]
every_dtype = pytest.mark.parametrize("dtype", ref.DTYPES)
both_orders = pytest.mark.parametrize("order", "CF")


def check(found, expected, dtype):
    assert found.dtype == dtype
    assert ref.distance(found, expected) < ref.tolerance(dtype)


def check_every_mode(rng, x, rank):
    factors = [ref.normal(rng, (size, rank), x.dtype) for size in x.shape]
    for mode in range(x.ndim):
        check(polyad.mttkrp(x, factors, mode), ref.mttkrp(x, factors, mode), x.dtype)
        for matrix in (factors[mode].T, factors[mode].T.copy()):
            check(polyad.mode_product(x, matrix, mode), ref.mode_product(x, matrix, mode), x.dtype)


@every_dtype
@both_orders
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_awkward_shapes_and_ranks(rng, shape, dtype, order):
    x = np.asarray(ref.normal(rng, shape, dtype), order=order)
    for rank in (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 33, 47, 64, 65):
        check_every_mode(rng, x, rank)


@every_dtype
@both_orders
@pytest.mark.parametrize("shape", LARGE_SHAPES, ids=str)
def test_shapes_that_are_blocked_and_threaded(rng, shape, dtype, order):
    x = np.asarray(ref.normal(rng, shape, dtype), order=order)
    for rank in (3, 19):
        check_every_mode(rng, x, rank)


@every_dtype
@both_orders
@pytest.mark.parametrize("short", [1, 2, 3, 4, 5, 7, 8, 9, 24, 70])
def test_thin_tensors_at_the_lowest_ranks(rng, short, dtype, order):
    for shape in [(short, 1237), (2, 601, short), (short, 150_001 // short)]:
        x = np.asarray(ref.normal(rng, shape, dtype), order=order)
        for rank in (1, 2, 3):
            check_every_mode(rng, x, rank)


@both_orders
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("shape", [(1000, 2), (1000, 3), (1000, 7), (1000, 24)], ids=str)
def test_nan_stays_in_its_row_of_a_thin_product(shape, rank, order):
    x = np.ones(shape, order=order)
    x[501, 1] = np.nan
    for mode, row in enumerate([501, 1]):
        result = polyad.mttkrp(x, [np.ones((size, rank)) for size in shape], mode)
        assert np.flatnonzero(np.isnan(result).any(axis=1)).tolist() == [row]


def test_infinity_at_the_end_of_a_row_stays_infinity():
    x = np.ones((100, 11), np.float32)
    x[51, -1] = np.inf
    assert polyad.mode_product(x, np.ones(11, np.float32), 1).tolist() == [11] * 51 + [np.inf] + [11] * 48


@pytest.mark.parametrize(("rows", "width"), [(2_000_000, 3), (2_000_000, 16), (2_000_000, 40), (600_000, 130)])
def test_rounding_does_not_grow_with_the_rows_that_are_summed(rows, width):
    x = np.full((rows, width), 0.1, np.float32)
    assert polyad.mode_product(x, np.ones(len(x), np.float32), 0) == pytest.approx([rows / 10] * width, rel=1e-5)


@every_dtype
@pytest.mark.parametrize("rank", [1, 2, 5])
@pytest.mark.parametrize("mode", [0, 1])
def test_normal_equations_with_a_long_factor_at_any_scale(rng, dtype, rank, mode):
    factors = [ref.normal(rng, (size, rank), dtype) for size in (70_001, 30)]
    other = ref.wide(factors[1 - mode])
    rhs = factors[mode] @ (other.T @ other.conj())
    for unit in (1, 1e-15, 1e15) if ref.is_single(dtype) else (1, 1e-140, 1e140):
        found = polyad.solve_normal_equations((rhs * unit).astype(dtype), [f * unit for f in factors], mode)
        check(found * unit, factors[mode], dtype)


@every_dtype
def test_ranks_wider_than_a_cache_block(rng, dtype):
    check_every_mode(rng, ref.normal(rng, (31, 40, 29), dtype), 290)


@given(
    shape=st.lists(st.integers(1, 9), min_size=2, max_size=5),
    rank=st.integers(1, 40),
    dtype=st.sampled_from(ref.DTYPES),
    order=st.sampled_from("CF"),
)
def test_any_shape(shape, rank, dtype, order):
    rng = np.random.default_rng(rank)
    check_every_mode(rng, np.asarray(ref.normal(rng, shape, dtype), order=order), rank)


@every_dtype
@pytest.mark.parametrize("sizes", [(5,), (1, 1), (3, 4), (4, 1, 3), (2, 3, 2, 3), (150, 130), (9000, 2, 3)], ids=str)
def test_khatri_rao(rng, sizes, dtype):
    for rank in (1, 3, 8, 17):
        matrices = [np.asarray(ref.normal(rng, (n, rank), dtype), order="CF"[n % 2]) for n in sizes]
        check(polyad.khatri_rao(matrices), ref.khatri_rao(matrices), dtype)


def test_khatri_rao_is_the_columnwise_kronecker_product_and_its_gram_is_a_hadamard_product(rng):
    a, b = rng.standard_normal((4, 3)), rng.standard_normal((5, 3))
    product = polyad.khatri_rao([a, b])
    np.testing.assert_allclose(product[:, 1], np.kron(a[:, 1], b[:, 1]))
    np.testing.assert_allclose(product.T @ product, polyad.hadamard([a.T @ a, b.T @ b]))


@every_dtype
@both_orders
def test_multi_mode_product(rng, dtype, order):
    x = np.asarray(ref.normal(rng, (4, 5, 6, 7), dtype), order=order)
    a, v, c = ref.normal(rng, (9, 4), dtype), ref.normal(rng, 5, dtype), ref.normal(rng, (2, 7), dtype)
    check(polyad.multi_mode_product(x, [a, v, None, c]), np.einsum("ijkl,ai,j,cl->akc", ref.wide(x), a, v, c), dtype)
    untouched = polyad.multi_mode_product(x, [None] * 4)
    assert np.array_equal(untouched, x)
    assert not np.shares_memory(untouched, x)


def test_multi_mode_product_shrinks_before_it_grows():
    # In the order given, the first product alone would take 320 GB.
    x = np.ones((1, 200_000))
    assert np.all(polyad.multi_mode_product(x, [np.ones((200_000, 1)), np.ones(200_000)]) == 200_000)


def test_a_vector_removes_its_mode(rng):
    x, v = rng.standard_normal((3, 1, 4)), rng.standard_normal(4)
    np.testing.assert_allclose(polyad.mode_product(x, v, -1), x @ v)
    assert polyad.mode_product(v, v, 0).shape == ()
    assert polyad.mode_product(v, v, 0) == pytest.approx(v @ v)


@every_dtype
@pytest.mark.parametrize("rank", [1, 4, 9, 21])
def test_solve_normal_equations_gives_the_least_squares_factor(rng, dtype, rank):
    x = ref.normal(rng, (11, 9, 13), dtype)
    factors = ref.random_factors(rng, x.shape, rank, dtype)
    for mode in range(3):
        expected = np.linalg.lstsq(ref.khatri_rao(ref.others(factors, mode)), ref.unfold(x, mode).T)[0].T
        check(polyad.solve_normal_equations(polyad.mttkrp(x, factors, mode), factors, mode), expected, dtype)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("rank", [6, 30])
def test_singular_normal_equations_give_the_solution_of_least_norm(rng, dtype, rank):
    x = ref.normal(rng, (5, 2, 2), dtype)
    factors = ref.random_factors(rng, x.shape, rank, dtype)
    factors[1][:, 0] = 0
    expected = ref.unfold(x, 0) @ np.linalg.pinv(ref.khatri_rao(factors[1:]).T)
    assert ref.distance(polyad.solve_normal_equations(polyad.mttkrp(x, factors, 0), factors, 0), expected) < 1e-10


def test_normal_equations_do_not_depend_on_the_lengths_of_columns(rng):
    a, b, c = ref.random_factors(rng, (4, 5, 6), 3)
    lengths = np.array([1e190, 1e180, 1e170])
    factors = [None, b * lengths, c * 1e-175]
    solution = polyad.solve_normal_equations(polyad.mttkrp(ref.cp_tensor(1, [a, b, c]), factors, 0), factors, 0)
    np.testing.assert_allclose(solution * (lengths * 1e-175), a)


@every_dtype
def test_norm_at_any_scale(rng, dtype):
    x = ref.normal(rng, (50, 70, 91), dtype)
    for scale in (1.0, 1e30, 1e-30) if ref.is_single(dtype) else (1.0, 1e300, 1e-300):
        assert polyad.norm(x * scale) / scale == pytest.approx(np.linalg.norm(ref.wide(x)), rel=ref.tolerance(dtype))


def test_layouts_give_one_result(rng, tmp_path):
    x = rng.standard_normal((4, 5, 6))
    factors = ref.random_factors(rng, x.shape, 3)
    for stored in ref.layouts(x, tmp_path).values():
        check(polyad.mttkrp(stored, factors, 1), ref.mttkrp(x, factors, 1), np.float64)
        check(polyad.mode_product(stored, factors[2].T, 2), ref.mode_product(x, factors[2].T, 2), np.float64)
    for stored in ref.layouts(factors[0], tmp_path).values():
        check(polyad.khatri_rao([stored, factors[1]]), ref.khatri_rao(factors[:2]), np.float64)


@pytest.mark.parametrize(
    ("tensor", "matrix", "result"),
    [("u1", "?", "f8"), ("f2", "f2", "f4"), ("f4", "f8", "f8"), ("f4", "c8", "c8"), ("f8", "c8", "c16")],
)
def test_dtypes_are_promoted(tensor, matrix, result):
    product = polyad.mode_product(np.full((2, 3), 200, tensor), np.ones((1, 3), matrix), 1)
    assert product.dtype == result
    assert np.all(product == 600)


def test_threads_change_no_bit(rng):
    x = rng.standard_normal((90, 100, 110))
    factors = ref.random_factors(rng, x.shape, 10)
    for mode in range(3):
        for call, operand in ((polyad.mttkrp, factors), (polyad.mode_product, factors[mode].T)):
            assert np.array_equal(call(x, operand, mode, threads=1), call(x, operand, mode, threads=5))


X, ONES = np.ones((2, 3, 4)), np.ones


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: polyad.mode_product(X, ONES((5, 4)), 1), ValueError, r"\(5, 4\).*\(2, 3, 4\).*mode 1"),
        (lambda: polyad.mode_product(X, ONES((1, 1, 3)), 1), ValueError, "matrix"),
        (lambda: polyad.mode_product(X, ONES(4), 3), ValueError, "mode is 3"),
        (lambda: polyad.multi_mode_product(X, [None, None]), ValueError, "one for each mode"),
        (lambda: polyad.multi_mode_product(X, [None, None, ONES(3)]), ValueError, r"operands\[2\].*mode 2"),
        (lambda: polyad.mttkrp(X, [None, ONES((3, 2)), ONES((5, 2))], 0), ValueError, r"\(5, 2\).*mode 2"),
        (lambda: polyad.mttkrp(X, [None, ONES((3, 2)), ONES((4, 3))], 0), ValueError, "columns"),
        (lambda: polyad.mttkrp(X, [None, None, ONES((4, 3))], 0), TypeError, r"factors\[1\]"),
        (lambda: polyad.khatri_rao([]), ValueError, "empty"),
        (lambda: polyad.khatri_rao([ONES((2, 2)), ONES((2, 3))]), ValueError, r"\(2, 3\).*\(2, 2\)"),
        (lambda: polyad.khatri_rao([ONES((10**5, 1))] * 5), MemoryError, "Khatri-Rao"),
        (lambda: polyad.mode_product(ONES((10**6, 1)), ONES((10**7, 1)), 1), MemoryError, "product"),
        (lambda: polyad.solve_normal_equations(ONES((2, 3)), [None, ONES((3, 2))], 0), ValueError, "columns"),
        (lambda: polyad.solve_normal_equations([[np.nan]], [None, ONES((3, 1))], 0), ValueError, "NaN"),
        (lambda: polyad.norm(np.ma.masked_equal([1.0, 2.0], 1)), ValueError, "masked"),
        (lambda: polyad.norm(X, threads=0), ValueError, "threads"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(3, 1031), (1031, 2), (700, 1), (1, 700), (130, 150), (3000, 20), (5, 90, 70)])
def test_long_and_thin_products(rng, shape, dtype):
    for order, rank in [("C", 1), ("F", 1), ("C", 2), ("F", 3), ("C", 40)]:
        x = np.asarray(ref.normal(rng, shape, dtype), order=order)
        factors = [ref.normal(rng, (size, rank), dtype) for size in shape]
        for mode, factor in enumerate(factors):
            assert ref.distance(polyad.mttkrp(x, factors, mode), ref.mttkrp(x, factors, mode)) < ref.tolerance(dtype)
            product = polyad.mode_product(x, factor.T, mode)
            assert ref.distance(product, ref.mode_product(x, factor.T, mode)) < ref.tolerance(dtype)


@pytest.mark.parametrize("columns", [1, 3])
def test_khatri_rao_of_many_short_factors(rng, columns):
    matrices = [rng.random((size, columns)) for size in (70, 5, 4, 3, 2, 9)]
    assert ref.distance(polyad.khatri_rao(matrices), ref.khatri_rao(matrices)) < 1e-14


@every_dtype
@pytest.mark.parametrize("rank", [32, 47, 130])
@pytest.mark.parametrize("cosine", [None, 0.99])
def test_normal_equations_of_high_rank(dtype, rank, cosine):
    rng = np.random.default_rng(rank)
    factors = ref.random_factors(rng, (140, 150, 160), rank, dtype, cosine)
    gram = np.prod([ref.wide(factor).T @ ref.wide(factor).conj() for factor in factors[1:]], axis=0)
    rhs = (factors[0] @ gram).astype(dtype)
    found = polyad.solve_normal_equations(rhs, factors, 0)
    assert ref.distance(found @ gram, rhs) < ref.tolerance(dtype)


def test_normal_equations_whose_right_side_has_a_norm_out_of_range():
    solution = polyad.solve_normal_equations(np.full((4, 2), 1e308), [None, 1e10 * np.eye(2)], 0)
    assert solution == pytest.approx(np.full((4, 2), 1e288))
