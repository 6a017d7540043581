import itertools
import math
import tracemalloc

import numpy as np
import pytest
import pyttb
import tensorly as tl
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from polyad import fold, unfold, vectorize

CONVENTIONS = ["kolda", "cyclic", "c"]
EXAMPLE = np.dstack([[[1, 2, 0], [0, 1, 0], [1, 0, -1], [-1, 0, 0]], [[0, 1, 0], [1, 0, 0], [1, 2, 0], [0, 0, 1]]])
LAYOUTS = {
    "c": lambda x: x,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "read-only": lambda x: np.broadcast_to(x, x.shape),
}


def counting(shape, dtype=np.float64):
    x = np.arange(math.prod(shape)).reshape(shape).astype(dtype)
    return x * (1 + 2j) if x.dtype.kind == "c" else x


def by_definition(x, rows, convention):
    rest = [n for n in range(x.ndim) if n not in rows]
    if convention == "cyclic" and rows:
        rest.sort(key=lambda n: (n - rows[-1]) % x.ndim)
    if convention == "c":
        rows, rest = rows[::-1], rest[::-1]
    index = np.indices(x.shape)

    def position(fastest_first):
        offset, step = np.zeros(x.shape, int), 1
        for n in fastest_first:
            offset, step = offset + step * index[n], step * x.shape[n]
        return offset, step

    (i, height), (j, width) = position(rows), position(rest)
    matrix = np.empty((height, width), x.dtype)
    matrix[i, j] = x
    return matrix


def test_cyclic_example():
    expected = [
        [[1, 2, 0, 0, 1, 0], [0, 1, 0, 1, 0, 0], [1, 0, -1, 1, 2, 0], [-1, 0, 0, 0, 0, 1]],
        [[1, 0, 0, 1, 1, 1, -1, 0], [2, 1, 1, 0, 0, 2, 0, 0], [0, 0, 0, 0, -1, 0, 0, 1]],
        [[1, 0, 1, -1, 2, 1, 0, 0, 0, 0, -1, 0], [0, 1, 1, 0, 1, 0, 2, 0, 0, 0, 0, 1]],
    ]
    for mode, matrix in enumerate(expected):
        assert unfold(EXAMPLE, mode, "cyclic").tolist() == matrix
        assert_array_equal(fold(matrix, mode, (4, 3, 2), "cyclic"), EXAMPLE)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_mode_follows_the_definition(dtype, convention, layout):
    x = counting((2, 3, 4, 5, 6), dtype)
    for mode in range(-5, 5):
        matrix = unfold(LAYOUTS[layout](x), mode, convention)
        assert_array_equal(matrix, by_definition(x, (mode % 5,), convention), strict=True)
        assert_array_equal(fold(LAYOUTS[layout](matrix), mode, x.shape, convention), x, strict=True)
    assert_array_equal(vectorize(LAYOUTS[layout](x)), np.concatenate(list(unfold(x, 0).T)), strict=True)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.sampled_from(CONVENTIONS), st.data())
def test_any_row_modes_round_trip(shape, convention, data):
    modes = st.permutations(range(len(shape)))
    x = counting(shape).transpose(data.draw(modes))
    rows = tuple(data.draw(modes)[: data.draw(st.integers(0, x.ndim))])
    matrix = unfold(x, rows, convention)
    assert_array_equal(matrix, by_definition(x, rows, convention), strict=True)
    assert_array_equal(fold(matrix, rows, x.shape, convention), x, strict=True)


def test_agrees_with_tensorly():
    x = counting((2, 3, 4, 5))
    for mode in range(4):
        assert_array_equal(unfold(x, mode, "c"), tl.unfold(x, mode))
        assert_array_equal(fold(tl.unfold(x, mode), mode, x.shape, "c"), x)
    assert_array_equal(unfold(x, (2, 0), "c"), tl.base.matricize(x, [2, 0]))


def test_agrees_with_pyttb():
    x = counting((2, 3, 4, 5))
    peer = pyttb.tensor(np.asfortranarray(x))
    for rows in itertools.chain(itertools.permutations(range(4), 1), itertools.permutations(range(4), 2)):
        assert_array_equal(unfold(x, rows), peer.to_tenmat(np.array(rows)).data)
    for mode in range(4):
        assert_array_equal(unfold(x, mode, "cyclic"), peer.to_tenmat(np.array([mode]), cdims_cyclic="fc").data)


def test_views_where_the_strides_allow():
    x = counting((2, 3, 4))
    fortran = np.asfortranarray(x)
    for mode in (0, 2):
        assert np.shares_memory(unfold(x, mode, "c"), x)
        assert np.shares_memory(unfold(fortran, mode), fortran)
    assert np.shares_memory(vectorize(fortran), fortran)
    for convention, layout in itertools.product(CONVENTIONS, ["c", "fortran", "strided", "reversed"]):
        matrix = LAYOUTS[layout](counting((3, 8)))
        assert np.shares_memory(fold(matrix, 1, x.shape, convention), matrix)


@pytest.mark.parametrize("dtype", ["f8", ">f8", "i8"])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_at_most_one_copy(dtype, convention):
    x = counting((40, 50, 60), dtype)
    tracemalloc.start()
    unfold(x, 1, convention)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * x.nbytes


@pytest.mark.parametrize(("given_dtype", "working"), [("?", "d"), ("u1", "d"), ("i8", "d"), ("f2", "f")])
def test_working_dtype(given_dtype, working):
    x = np.ones((2, 3), given_dtype)
    assert unfold(x, 1).dtype == fold(x, 0, (2, 3, 1)).dtype == vectorize(x).dtype == working


def test_only_a_copy_has_to_fit_in_memory():
    x = np.broadcast_to(np.arange(2.0)[:, None, None], (2, 10**7, 10**7))
    assert unfold(x, 0).shape == (2, 10**14)
    with pytest.raises(MemoryError, match="GiB"):
        unfold(x, 1)
    with pytest.raises(MemoryError, match="GiB"):
        vectorize(x)
    with pytest.raises(MemoryError, match="GiB"):
        fold(np.broadcast_to(1, (10**7, 10**7)), 0, (10**7, 10**7))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: unfold(EXAMPLE, 3), ValueError, "mode is 3"),
        (lambda: unfold(EXAMPLE, -4), ValueError, "mode is -4"),
        (lambda: unfold(EXAMPLE, True), TypeError, "mode is True"),
        (lambda: unfold(EXAMPLE, 1.0), TypeError, "mode is 1.0"),
        (lambda: unfold(EXAMPLE, (0, -3)), ValueError, "twice"),
        (lambda: unfold(EXAMPLE, 0, "f"), ValueError, "convention is 'f'"),
        (lambda: unfold(np.ones((2, 0)), 0), ValueError, "mode 1 is empty"),
        (lambda: unfold([["a"]], 0), TypeError, "x has dtype"),
        (lambda: vectorize(np.ma.masked_equal(EXAMPLE, 0)), ValueError, "masked"),
        (lambda: fold(np.ones((4, 6)), 1, (4, 3, 2)), ValueError, r"\(4, 6\).*\(4, 3, 2\).*mode 1.*\(3, 8\)"),
        (lambda: fold(np.ones(24), 0, (4, 3, 2)), ValueError, "must be a matrix"),
        (lambda: fold(np.ones((4, 6)), 0, (4, -1, 2)), ValueError, "shape is -1"),
        (lambda: fold(np.ones((4, 6)), 0, 24), TypeError, "shape is int"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
