import numpy as np
import pytest
import pyttb
import tensorly.datasets
from hypothesis import given
from hypothesis import strategies as st

import polyad
import reference as ref

every_dtype = pytest.mark.parametrize("dtype", ref.DTYPES)
both_variants = pytest.mark.parametrize("sequential", [False, True])
both_calls = pytest.mark.parametrize("call", [polyad.hosvd, polyad.tucker])


def assert_orthonormal(model):
    for factor in model.factors:
        assert ref.distance(factor.conj().T @ factor, np.eye(factor.shape[1])) < ref.tolerance(factor.dtype)


def decaying(shape, dtype, decades):
    """Terms whose sizes fall evenly over some powers of ten."""
    rank = min(shape) + 5
    factors = ref.random_factors(np.random.default_rng(0), shape, rank, dtype)
    return ref.cp_tensor(np.logspace(0, -decades, rank), factors).astype(dtype)


@every_dtype
@both_variants
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("shape", "ranks", "noise"),
    [
        ((7, 6, 5), (3, 2, 4), 0.3),
        ((40, 3, 4), (5, 3, 2), 0.3),
        ((5, 6, 1, 7), (2, 3, 1, 3), 0.3),
        ((60, 50, 45), (20, 17, 9), 1.0),
        ((300, 20, 30), (4, 3, 5), 0.05),
        ((15, 500, 12), (4, 3, 5), 0.05),
    ],
    ids=str,
)
def test_against_the_svd_of_each_unfolding(shape, ranks, noise, order, sequential, dtype):
    x = np.asarray(ref.planted_tucker(0, shape, ranks, dtype, noise), order=order)
    model = polyad.hosvd(x, ranks, sequential=sequential)
    assert (model.ranks, model.core.dtype, model.converged, model.n_iter) == (ranks, dtype, True, 0)
    assert_orthonormal(model)
    expected = ref.tucker_tensor(*ref.hosvd(x, ranks, sequential))
    assert ref.distance(model.to_tensor(), expected) < (1e-4 if ref.is_single(dtype) else 1e-8)
    assert model.error == pytest.approx(ref.tucker_error(x, model), rel=1e-8)


@every_dtype
def test_untruncated_it_is_exact_and_all_orthogonal(rng, dtype):
    x = ref.normal(rng, (14, 25, 6), dtype)
    model = polyad.hosvd(x)
    assert ref.tucker_error(x, model) < ref.tolerance(dtype)
    for mode in range(3):
        gram = polyad.unfold(model.core, mode) @ polyad.unfold(model.core, mode).conj().T
        assert ref.distance(gram, np.diag(np.linalg.svd(ref.unfold(x, mode), compute_uv=False) ** 2)) < ref.tolerance(
            dtype
        )


@every_dtype
@pytest.mark.parametrize(("shape", "ranks"), [((9, 7), (3, 3)), ((30, 40, 50), (3, 7, 5)), ((200, 4, 3), (5, 4, 2))])
def test_the_exact_ranks_are_the_multilinear_rank(shape, ranks, dtype):
    x = ref.planted_tucker(0, shape, ranks, dtype)
    model = polyad.hosvd(x)
    assert model.ranks == polyad.multilinear_rank(x) == ranks
    assert model.error < (1e-6 if ref.is_single(dtype) else 1e-13)


@both_calls
def test_a_matrix_gives_the_truncated_svd(rng, call):
    x = rng.standard_normal((30, 20))
    u, s, vt = np.linalg.svd(x, full_matrices=False)
    model = call(x, 4)
    assert ref.distance(model.to_tensor(), u[:, :4] * s[:4] @ vt[:4]) < 1e-10
    assert model.error**2 == pytest.approx(np.sum(s[4:] ** 2) / np.sum(s**2))
    assert call(x, max_error=model.error * 1.0001).ranks == (4, 4)


@pytest.mark.parametrize(
    "values", [[1.0] * 40, [3.0] * 10 + [1.0] * 30, 1 + 1e-15 * np.arange(40), 0.4 ** np.arange(40)]
)
def test_repeated_and_graded_singular_values(rng, values):
    values = np.sort(values)[::-1]
    for u in (np.eye(40), np.linalg.qr(rng.standard_normal((40, 40)))[0]):
        x = u * values @ np.linalg.qr(rng.standard_normal((90, 40)))[0].T
        for rank in (5, 10, 30, 40):
            model = polyad.hosvd(x, (rank, None))
            assert_orthonormal(model)
            least = np.linalg.norm(values[rank:]) / np.linalg.norm(values)
            assert ref.tucker_error(x, model) == pytest.approx(least, rel=1e-8, abs=1e-14)


@every_dtype
@both_variants
@pytest.mark.parametrize("shape", [(30, 25, 28), (400, 12, 14), (12, 11, 13, 12)], ids=str)
def test_max_error_is_met_by_a_model_no_larger_than_pyttbs(shape, sequential, dtype):
    x = decaying(shape, dtype, 8 if ref.is_single(dtype) else 15)
    for bound in [0.5, 1e-2, 1e-4, 1e-5, 1e-6] + [1e-7, 1e-9, 1e-11, 1e-13] * (not ref.is_single(dtype)):
        model = polyad.hosvd(x, max_error=bound, sequential=sequential)
        assert ref.distance(model.to_tensor(), x) <= bound
        assert model.error == pytest.approx(ref.tucker_error(x, model), rel=1e-2)
        if x.dtype.kind == "f" and bound >= 1e-6:
            theirs = pyttb.hosvd(pyttb.tensor(ref.wide(x)), bound, verbosity=0, sequential=sequential)
            assert np.all(np.array(model.ranks) <= theirs.core.shape)


@both_calls
@pytest.mark.parametrize("options", [{"max_error": 1e-12}, {"ranks": 3}, {}], ids=str)
@pytest.mark.parametrize("shape", [(6, 5, 4), (200, 30, 20)], ids=str)
def test_terms_that_a_gram_matrix_cannot_see(rng, shape, options, call):
    x = ref.cp_tensor(np.array([1, 1e-5, 1e-10]), ref.random_factors(rng, shape, 3, cosine=0))
    model = call(x, **options)
    assert model.ranks == (3, 3, 3)
    assert max(model.error, ref.tucker_error(x, model)) < 1e-12


@both_calls
def test_ranks_above_a_size_or_above_the_product_of_the_others(rng, call):
    x = rng.standard_normal((6, 5, 4))
    model = call(x, (6, 5, 6))
    assert model.ranks == (6, 5, 4)
    assert max(model.error, ref.tucker_error(x, model)) < 1e-14
    model = call(x, (5, 2, 2))
    assert model.ranks == (5, 2, 2)
    assert_orthonormal(model)


@both_calls
@pytest.mark.parametrize("options", [{"max_error": 0.1}, {"ranks": 2}, {}], ids=str)
def test_the_zero_tensor(call, options):
    model = call(np.zeros((3, 4, 5)), **options)
    assert (model.error, model.converged, model.to_tensor().any()) == (0, True, False)
    assert_orthonormal(model)


@both_calls
@pytest.mark.parametrize("shape", [(6, 5, 4), (300, 20, 20)], ids=str)
@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1e200), ("c16", 1e-200), ("f4", 1e20), ("f4", 1e-30), ("c16", 1)])
def test_units(dtype, scale, shape, call):
    x = ref.planted_tucker(0, shape, (2, 2, 2), dtype) * scale
    model = call(x, 2)
    assert max(model.error, ref.tucker_error(x, model)) < ref.zero(dtype)


@both_calls
def test_layouts_give_one_result(tmp_path, call):
    x = ref.planted_tucker(0, (6, 7, 8), (2, 3, 4), noise=0.1)
    for stored in ref.layouts(x, tmp_path).values():
        assert ref.distance(call(stored, (2, 3, 4)).core, call(x, (2, 3, 4)).core) < 1e-9


@given(
    sizes=st.lists(st.tuples(st.integers(1, 7), st.none() | st.integers(1, 8)), min_size=2, max_size=4),
    dtype=st.sampled_from(ref.DTYPES),
    order=st.sampled_from("CF"),
)
def test_any_ranks(sizes, dtype, order):
    shape, ranks = zip(*sizes, strict=True)
    x = np.asarray(ref.normal(np.random.default_rng(0), shape, dtype), order=order)
    start, model = polyad.hosvd(x, ranks, sequential=True), polyad.tucker(x, ranks, tol=0, max_iter=3)
    assert model.ranks == tuple(min(size, rank or size) for size, rank in sizes)
    assert_orthonormal(model)
    assert model.error == pytest.approx(ref.tucker_error(x, model), rel=1e-7, abs=1e-14)
    assert model.error <= start.error + ref.tolerance(dtype)


@pytest.mark.parametrize(
    ("name", "ranks", "errors"),
    [("covid19_serology", 3, (0.474820, 0.4666329)), ("indian_pines", (30, 30, 10), (0.049078, 0.0483188))],
)
def test_real_data(name, ranks, errors):
    x = getattr(tensorly.datasets, f"load_{name}")().tensor
    assert polyad.hosvd(x, ranks).error == pytest.approx(errors[0], abs=1e-6)
    assert polyad.tucker(x, ranks).error == pytest.approx(errors[1], abs=1e-7)


@both_calls
@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.ones((2, 3)), {"ranks": (1, 1, 1)}, ValueError, "one for each mode"),
        (np.ones((2, 3)), {"ranks": (1, 0)}, ValueError, r"ranks\[1\] is 0"),
        (np.ones((2, 3)), {"ranks": 2.5}, TypeError, "ranks is 2.5"),
        (np.ones((2, 3)), {"ranks": True}, TypeError, "ranks is True"),
        (np.ones((2, 3)), {"ranks": 1, "max_error": 0.1}, ValueError, "one of them"),
        (np.ones((2, 3)), {"max_error": -1}, ValueError, "max_error is -1"),
        (np.ones((2, 3), "f4"), {"max_error": 1e-9}, ValueError, "at least 1e-06"),
        (np.full((2, 3), np.inf), {}, ValueError, "infinite"),
        (np.ones((2, 0)), {}, ValueError, "empty"),
        (np.ones((10**6, 2)), {"ranks": 10**6}, MemoryError, "Tucker"),
    ],
)
def test_nonsense(call, x, options, error, message):
    with pytest.raises(error, match=message):
        call(x, **options)
