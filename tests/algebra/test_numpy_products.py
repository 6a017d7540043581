import functools
import itertools
import tracemalloc

import numpy as np
import pytest
import pyttb
import tensorly as tl
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from polyad import hadamard, inner, kronecker, outer, unfold, vectorize

every_dtype = pytest.mark.parametrize("dtype", "fdFD")


def draw(shapes, dtype="d"):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape) + 1j * rng.normal(size=shape) for shape in shapes]
    return [(array if dtype in "FD" else array.real).astype(dtype) for array in arrays]


def assert_close(actual, expected, dtype="d"):
    assert actual.dtype == dtype
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= 50 * np.finfo(dtype).eps * np.linalg.norm(expected)


def khatri_rao(a, b):
    return np.einsum("ir,jr->ijr", a, b).reshape(-1, a.shape[1])


def test_squared_norm_of_the_example():
    x = np.dstack([[[1, 2, 0], [0, 1, 0], [1, 0, -1], [-1, 0, 0]], [[0, 1, 0], [1, 0, 0], [1, 2, 0], [0, 0, 1]]])
    assert inner(x, x) == 17


@every_dtype
@pytest.mark.parametrize("shape", [(1,), (2, 3, 4), (32, 32), (41, 1, 37, 53)])
def test_inner_in_every_pair_of_layouts(dtype, shape):
    x, noise = draw([shape] * 2, dtype)
    y = x + noise
    expected = np.sum(x.astype("D").conj() * y)
    layouts = [np.asarray, np.asfortranarray, lambda a: a[::-1].copy()[::-1], lambda a: a.astype(">" + dtype)]
    for first, second in itertools.product(layouts, repeat=2):
        assert_close(inner(first(x), second(y)), expected, dtype)


def test_inner_conjugates_its_first_argument():
    assert inner([1j], [1]) == -1j
    assert inner([1], [1j]) == 1j


@pytest.mark.parametrize("dtypes", ["ff", "dd", "FF", "DD", "fD", "Bd"])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_inner_copies_nothing(dtypes, orders):
    x, y = (np.ones((100, 110, 120), dtype, order) for dtype, order in zip(dtypes, orders, strict=True))
    tracemalloc.start()
    total = inner(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == x.size
    assert peak < y.nbytes / 10


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", "fF")
def test_inner_keeps_single_precision_on_long_sums(order, dtype):
    x = np.full((200, 200, 201), 0.1, dtype)
    assert complex(inner(x, np.asarray(x, order=order))) == pytest.approx(x.size * 0.01, rel=2e-6)


@every_dtype
def test_products_follow_their_definitions(dtype):
    vectors = draw([3, 1, 4, 2], dtype)
    assert_close(outer(vectors), np.einsum("i,j,k,l->ijkl", *vectors), dtype)
    a, b, c = draw([(3, 4)] * 3, dtype)
    assert_close(hadamard([a, np.asfortranarray(b), c]), a * b * c, dtype)
    a, b, c = draw([(2, 3), (4, 1), (3, 5)], dtype)
    assert_close(kronecker([a, b, np.asfortranarray(c)]), np.kron(np.kron(a, b), c), dtype)


def test_agrees_with_peers():
    x, y = draw([(3, 4, 5)] * 2)
    assert_allclose(inner(x, y), tl.tenalg.inner(x, y))
    assert_allclose(inner(x, y), pyttb.tensor(np.asfortranarray(x)).innerprod(pyttb.tensor(np.asfortranarray(y))))
    vectors, matrices = draw([3, 4, 5]), draw([(2, 3), (4, 2), (3, 3)])
    assert_close(outer(vectors), tl.tenalg.outer(vectors))
    assert_close(kronecker(matrices), tl.tenalg.kronecker(matrices))


@every_dtype
def test_khatri_rao_identities(dtype):
    a, b = draw([(4, 3), (5, 3)], dtype)
    product = khatri_rao(a, b)
    assert_close(hadamard([a.T @ a, b.T @ b]), product.T @ product, dtype)
    assert_close(np.hstack([kronecker([a[:, [r]], b[:, [r]]]) for r in range(3)]), product, dtype)


@every_dtype
def test_unfoldings_of_cp_and_tucker_models(dtype):
    weights, *factors = draw([3, (2, 3), (4, 3), (5, 3), (3, 3)], dtype)
    cp = sum(weights[r] * outer([factor[:, r] for factor in factors]) for r in range(3))
    (core,) = draw([(3, 3, 3, 3)], dtype)
    tucker = np.einsum("pqrs,ip,jq,kr,ls->ijkl", core, *factors)
    for n, factor in enumerate(factors):
        others = (factors[:n] + factors[n + 1 :])[::-1]
        assert_close(unfold(cp, n), factor * weights @ functools.reduce(khatri_rao, others).T, dtype)
        assert_close(unfold(tucker, n), factor @ unfold(core, n) @ kronecker(others).T, dtype)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.sampled_from("fdFD"))
def test_rank_one_properties(shape, dtype):
    vectors = draw(shape, dtype)
    x = outer(vectors)
    assert_close(vectorize(x), kronecker([vector[:, None] for vector in vectors[::-1]])[:, 0], dtype)
    assert_close(inner(x, x), np.prod([np.vdot(vector, vector) for vector in vectors]), dtype)


@pytest.mark.parametrize(("product", "shape"), [(outer, 3), (hadamard, (2, 3)), (kronecker, (2, 3))])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_results_own_their_data(product, shape, count):
    operands = draw([shape] * count)
    result = product(operands)
    assert not any(np.shares_memory(result, operand) for operand in operands)
    assert_array_equal(operands, draw([shape] * count), strict=True)


@pytest.mark.parametrize(("dtypes", "working"), [("BB", "d"), ("ee", "f"), ("fB", "d"), ("fF", "F"), ("Fd", "D")])
def test_operands_are_promoted_before_they_multiply(dtypes, working):
    a, b = (np.full((1, 1), 255, dtype) for dtype in dtypes)
    for result in inner(a, b), outer([a[0], b[0]]), hadamard([a, b]), kronecker([a, b]):
        assert result.dtype == working
        assert result.item() == 255**2


def test_nan_spreads_to_the_entries_that_depend_on_it():
    assert_array_equal(outer([[1, np.nan], [2]]), [[2], [np.nan]])
    assert np.isnan(inner([1, np.nan], [1, 1]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: inner(np.ones((2, 3)), np.ones((3, 2))), ValueError, r"\(2, 3\).*\(3, 2\)"),
        (lambda: inner([1], ["a"]), TypeError, "y has dtype"),
        (lambda: inner(np.ma.masked_equal([0, 1], 0), [1, 1]), ValueError, "x has masked"),
        (lambda: outer([]), ValueError, "vectors is empty"),
        (lambda: outer([[1], np.eye(2)]), ValueError, r"vectors\[1\] has shape \(2, 2\)"),
        (lambda: outer([1, 2]), ValueError, "must be a vector"),
        (lambda: hadamard([np.ones((2, 3)), np.ones((1, 3))]), ValueError, r"\(1, 3\).*\(2, 3\)"),
        (lambda: hadamard(np.eye(2)), ValueError, "must be a sequence"),
        (lambda: kronecker(3), TypeError, "matrices is int"),
        (lambda: kronecker([np.eye(2), [1, 2]]), ValueError, r"matrices\[1\].*must be a matrix"),
        (lambda: outer([np.ones(1000)] * 8), MemoryError, "outer product"),
        (lambda: kronecker([np.ones((100, 100))] * 6), MemoryError, "Kronecker product"),
        (lambda: hadamard([np.broadcast_to(1.0, (10**7, 10**7))] * 2), MemoryError, "Hadamard product"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
