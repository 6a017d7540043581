import numpy as np
import pytest
import tensorly as tl
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from polyad import multilinear_rank, outer, rank_bounds

every_dtype = pytest.mark.parametrize("dtype", "fdFD")
EXAMPLE = np.dstack([[[1, 2, 0], [0, 1, 0], [1, 0, -1], [-1, 0, 0]], [[0, 1, 0], [1, 0, 0], [1, 2, 0], [0, 0, 1]]])


def with_ranks(ranks, dtype):
    rng = np.random.default_rng(0)

    def gaussian(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype in "FD" else 0)

    return tl.tenalg.multi_mode_dot(gaussian(*ranks), [gaussian(rank + 3, rank) for rank in ranks]).astype(dtype)


def cp_tensor(factors):
    return sum(map(outer, zip(*(np.transpose(factor) for factor in factors), strict=True)))


def test_example():
    assert multilinear_rank(EXAMPLE) == (4, 3, 2)
    assert rank_bounds(EXAMPLE) == (4, 5)


def test_rank_depends_on_the_field():
    x = np.dstack([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]])
    assert_allclose(cp_tensor([[[1, 0, 1], [0, 1, -1]], [[1, 0, 1], [0, 1, 1]], [[1, 1, 0], [-1, 1, 1]]]), x)
    c = np.array([[1, 1], [-1j, 1j]])
    a, b = c / np.sqrt(2), c.conj() / np.sqrt(2)
    assert_allclose(cp_tensor([a, b, c]), x, atol=1e-15)
    assert_allclose(cp_tensor([a, b, c * [[1], [-1]]]), x * [1, -1], atol=1e-15)
    assert rank_bounds(x) == rank_bounds(x.astype(complex)) == (2, 3)


@every_dtype
@pytest.mark.parametrize(
    ("ranks", "bounds"),
    [
        ((3, 3), (3, 3)),
        ((1, 1, 1), (1, 1)),
        ((3, 1, 3), (3, 3)),
        ((2, 2, 2), (2, 3)),
        ((3, 3, 3), (3, 5)),
        ((5, 4, 3), (5, 12)),
        ((9, 3, 3), (9, 9)),
        ((2, 2, 2, 2), (2, 6)),
    ],
)
def test_tucker_tensors(dtype, ranks, bounds):
    x = with_ranks(ranks, dtype)
    assert multilinear_rank(x) == ranks
    assert rank_bounds(x, threads=1) == rank_bounds(x.T) == bounds


@pytest.mark.parametrize(("dtype", "scale"), [("d", 1e200), ("D", 1e-200), ("F", 1e20), ("f", 1e-30)])
def test_units_do_not_matter(dtype, scale):
    assert multilinear_rank(with_ranks((2, 3, 4), dtype) * scale) == (2, 3, 4)


def test_small_terms_count():
    assert multilinear_rank(cp_tensor([np.diag([1, 1e-5, 1e-10]), np.eye(3), np.eye(3)])) == (3, 3, 3)


def test_zero_tensor():
    assert multilinear_rank(np.zeros((2, 3, 4))) == (0, 0, 0)
    assert rank_bounds(np.zeros((2, 3, 4))) == (0, 0)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(1, 5), st.integers(0, 1000))
def test_bounds_of_a_sum_of_rank_one_terms(shape, terms, seed):
    rng = np.random.default_rng(seed)
    x = cp_tensor([rng.integers(-3, 4, (size, terms)) for size in shape])
    assert multilinear_rank(x) == tuple(np.linalg.matrix_rank(tl.unfold(x, n)) for n in range(x.ndim))
    lower, upper = rank_bounds(x)
    assert lower <= terms
    assert lower <= upper <= x.size // max(shape)


@pytest.mark.parametrize("function", [multilinear_rank, rank_bounds])
def test_bad_input(function):
    for x, message in ([1, 2], "2 modes"), ([[1, np.nan]], "NaN"), ([[1, np.inf]], "(?i)inf"):
        with pytest.raises(ValueError, match=message):
            function(x)
    with pytest.raises(ValueError, match="threads is 0"):
        function(EXAMPLE, threads=0)
