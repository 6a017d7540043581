import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from polyad import kruskal_rank

every_dtype = pytest.mark.parametrize("dtype", "fdFD")


def gaussian(shape, dtype="d"):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imaginary if dtype in "FD" else real).astype(dtype)


def by_definition(matrix):
    count = matrix.shape[1]
    for size in range(1, count + 1):
        if any(np.linalg.matrix_rank(matrix[:, s]) < size for s in itertools.combinations(range(count), size)):
            return size - 1
    return count


@every_dtype
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (6, 6), (4, 9), (2, 30), (500, 80), (40, 41)])
def test_generic_matrices(dtype, shape):
    assert kruskal_rank(gaussian(shape, dtype)) == min(shape)


@every_dtype
@pytest.mark.parametrize("shape", [(6, 10), (2000, 8)])
@pytest.mark.parametrize("terms", range(6))
def test_a_column_that_combines_others(dtype, shape, terms):
    matrix = gaussian(shape, dtype)
    matrix[:, -1] = matrix[:, 1 : terms + 1] @ gaussian((terms,), dtype)
    assert kruskal_rank(matrix) == terms


@settings(derandomize=True, deadline=None, database=None)
@given(
    arrays(int, st.tuples(st.integers(1, 5), st.integers(1, 7)), elements=st.integers(-2, 2), fill=st.nothing()),
    st.sampled_from("fdFD"),
)
def test_small_integer_matrices(matrix, dtype):
    scaled = (matrix * gaussian(matrix.shape[1:], dtype)).astype(dtype)
    assert kruskal_rank(matrix) == kruskal_rank(scaled[:, ::-1]) == by_definition(matrix)


@every_dtype
def test_column_lengths_do_not_matter(dtype):
    scales = np.logspace(-30, 30, 7) if dtype in "fF" else np.logspace(-300, 300, 7)
    matrix = (gaussian((4, 7), dtype) * scales).astype(dtype)
    before = matrix.copy()
    assert kruskal_rank(matrix) == 4
    np.testing.assert_array_equal(matrix, before)


def test_tolerance_follows_the_dtype():
    matrix = np.array([[1, 1, 0], [0, 1e-10, 1]])
    assert kruskal_rank(matrix) == 2
    assert kruskal_rank(matrix.astype("f")) == 1


@pytest.mark.parametrize("terms", [0, 1, 2])
def test_small_dependent_sets_are_found_in_a_large_matrix(terms):
    matrix = gaussian((30, 60))
    matrix[:, -1] = matrix[:, 40 : 40 + terms].sum(axis=1)
    assert kruskal_rank(matrix) == terms


def test_the_largest_documented_search():
    assert kruskal_rank(gaussian((10, 20))) == 10


@pytest.mark.parametrize("shape", [(11, 22), (50, 100), (3, 100_000)])
def test_refuses_too_much_work(shape):
    with pytest.raises(ValueError, match=rf"k-rank from \d+ to {shape[0]};.*30,000,000"):
        kruskal_rank(gaussian(shape))


@pytest.mark.parametrize(
    ("matrix", "error", "message"),
    [
        ([1, 2], ValueError, "must be a matrix"),
        (np.ones((2, 0)), ValueError, "empty"),
        ([[1, np.nan]], ValueError, "matrix holds NaN"),
        ([[1, np.inf]], ValueError, "matrix holds infinity"),
        ([["a"]], TypeError, "matrix has dtype"),
    ],
)
def test_bad_input(matrix, error, message):
    with pytest.raises(error, match=message):
        kruskal_rank(matrix)
