import numpy as np
import pytest

import polyad
import reference as ref

ROTATION = np.dstack([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]])


@pytest.mark.parametrize("dtype", ref.DTYPES)
def test_best_rank1_does_not_stick_at_a_saddle(dtype):
    for seed in range(10):
        weight = polyad.best_rank1(ref.w_tensor().astype(dtype), seed=seed).weights[0]
        assert weight == pytest.approx(2 / np.sqrt(3), rel=ref.tolerance(dtype) * 100)


def test_best_rank1_of_a_matrix_is_its_first_singular_triple(rng):
    x = rng.standard_normal((30, 20))
    assert polyad.best_rank1(x).weights[0] == pytest.approx(np.linalg.norm(x, 2), rel=1e-10)


def test_best_rank1_is_the_best_of_many_local_maxima():
    rng = np.random.default_rng(4)
    x = rng.standard_normal((5, 5, 5))
    found = [ref.distance(ref.als(x, ref.random_factors(rng, x.shape, 1), 40)[-1], x) for _ in range(40)]
    assert polyad.best_rank1(x).error <= min(found) + 1e-9 < max(found) - 1e-3


@pytest.mark.parametrize("dtype", ref.DTYPES)
def test_the_rank_depends_on_the_field(dtype):
    model = polyad.estimate_rank(ROTATION.astype(dtype))
    assert model.rank == (2 if np.dtype(dtype).kind == "c" else 3)
    assert ref.cp_error(ROTATION, model) < 2 * ref.zero(dtype)


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("max_error", [None, 1e-3])
def test_a_diverging_fit_is_not_exact(dtype, max_error):
    for seed in range(0, 40, 4):
        model = polyad.estimate_rank(ref.w_tensor().astype(dtype), max_error, seed=seed)
        assert (model.rank, model.degenerate) == (3, False)


@pytest.mark.parametrize(
    ("shape", "rank"), [((7, 6), 4), ((30, 20, 25), 7), ((5, 5, 5), 8), ((3, 4, 3, 4), 9)], ids=str
)
def test_the_planted_rank(shape, rank):
    assert polyad.estimate_rank(ref.planted_cp(0, shape, rank)).rank == rank
    assert polyad.estimate_rank(ref.planted_cp(0, shape, rank, noise=1e-3), max_error=1e-3).rank == rank


def test_limits(rng):
    assert polyad.estimate_rank(np.zeros((2, 3, 4))).error == 0
    with pytest.raises(ValueError, match="max_rank=100"):
        polyad.estimate_rank(rng.standard_normal((101, 20, 20)))
    with pytest.raises(ValueError, match="max_rank=5"):
        polyad.estimate_rank(rng.standard_normal((5, 5, 5)), max_rank=5)
