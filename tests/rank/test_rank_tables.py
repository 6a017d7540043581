import itertools

import numpy as np
import pytest

from polyad import max_rank, typical_ranks


def arrangements(shape):
    return {*itertools.permutations(shape), *itertools.permutations((*shape, 1))}


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 1), 1),
        ((7, 1), 1),
        ((7, 4), 4),
        ((2, 2, 2), 3),
        ((3, 3, 2), 4),
        ((9, 3, 2), 6),
        ((3, 3, 3), 5),
        ((4, 4, 4), None),
        ((2, 2, 2, 2), None),
    ],
)
def test_max_rank(shape, expected):
    assert {max_rank(sizes) for sizes in arrangements(shape)} == {expected}


def test_max_rank_of_two_slices():
    for i, j in itertools.product(range(1, 12), repeat=2):
        assert max_rank((i, j, 2)) == min(i, j) + min(i, j, max(i, j) // 2)
        assert max(typical_ranks((i, j, 2))) <= max_rank((i, j, 2))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((7, 1), (1,)),
        ((7, 4), (4,)),
        ((2, 2, 2), (2, 3)),
        ((5, 5, 2), (5, 6)),
        ((5, 3, 3), (5, 6)),
        ((12, 4, 3), (12,)),
        ((20, 4, 3), (12,)),
        ((3, 2, 2), (3,)),
        ((9, 4, 3), (9,)),
        ((11, 4, 3), (11,)),
        ((6, 3, 3), (6,)),
        ((8, 4, 3), (8, 9)),
        ((7, 4, 3), None),
        ((3, 3, 3), None),
        ((2, 2, 2, 2), None),
    ],
)
def test_typical_ranks(shape, expected):
    assert {typical_ranks(sizes) for sizes in arrangements(shape)} == {expected}


@pytest.mark.parametrize(("j", "rho"), [(5, 1), (6, 2), (12, 4), (24, 8), (16, 9), (32, 10), (64, 12), (256, 17)])
def test_hurwitz_radon_row(j, rho):
    for k in range(3, j + 1):
        i = j * k - j
        assert typical_ranks((i, j, k)) == ((i, i + 1) if k <= rho else (i,))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((2, 2, 2), (2, 3)),
        ((6, 6, 2), (6, 7)),
        ((3, 3, 3), (4,)),
        ((3, 3, 4), (4, 5)),
        ((3, 3, 5), (5, 6)),
        ((3, 3, 6), (6,)),
        ((2, 2, 3), (3,)),
        ((4, 4, 50), (10,)),
        ((4, 4), (4,)),
        ((1, 1, 5), (1,)),
        ((4, 4, 9), None),
        ((3, 3, 2, 2), None),
    ],
)
def test_symmetric_slices(shape, expected):
    assert {typical_ranks(sizes, symmetric_slices=True) for sizes in arrangements(shape)} == {expected}


def test_least_typical_rank_is_where_the_jacobian_fills_the_space():
    rng = np.random.default_rng(0)

    def dimension(shape, rank):
        blocks = []
        for _ in range(rank):
            vectors = [rng.normal(size=(size, 1)) for size in shape]
            for n, size in enumerate(shape):
                a, b, c = *vectors[:n], np.eye(size), *vectors[n + 1 :]
                blocks.append(np.kron(np.kron(a, b), c))
        return np.linalg.matrix_rank(np.hstack(blocks))

    for shape in itertools.product(range(2, 10), (2, 3, 4), (2, 3)):
        if ranks := typical_ranks(shape):
            assert dimension(shape, ranks[0] - 1) < np.prod(shape) == dimension(shape, ranks[0])


@pytest.mark.parametrize("table", [max_rank, typical_ranks])
@pytest.mark.parametrize(
    ("shape", "error"),
    [(3, TypeError), ((), ValueError), ((2, 0), ValueError), ((2, 2.5), TypeError), ((2, True), TypeError)],
)
def test_bad_shapes(table, shape, error):
    with pytest.raises(error, match="shape"):
        table(shape)


def test_bad_symmetry():
    for shape in (2, 3, 4), (3, 4), (3, 1):
        with pytest.raises(ValueError, match="I × I × K"):
            typical_ranks(shape, symmetric_slices=True)
    with pytest.raises(TypeError, match="symmetric_slices is 'yes'"):
        typical_ranks((3, 3, 3), "yes")
