"""Tucker with missing data."""

import warnings

import numpy as np
import pytest

import polyad
import reference as ref


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize(
    ("shape", "ranks", "share", "order"),
    [
        ((30, 30, 30), (3, 3, 3), 0.9, "C"),
        ((12, 9, 11), (2, 3, 4), 0.4, "F"),
        ((9, 8, 7, 9), (2, 2, 2, 2), 0.8, "C"),
        ((40, 30), (3, 3), 0.4, "F"),
    ],
    ids=str,
)
def test_gaps_are_recovered(shape, ranks, share, order, dtype):
    for seed in range(3):
        truth = ref.planted_tucker(seed, shape, ranks, dtype)
        model = polyad.tucker(np.asarray(ref.with_gaps(seed, truth, share), order=order), ranks)
        assert max(model.error, ref.distance(model.to_tensor(), truth)) < ref.zero(dtype)


@pytest.mark.parametrize("ranks", [(3, 4, 2), (None, 4, 2), (None, None, 2)], ids=str)
def test_filling_the_gaps_from_the_result_changes_nothing(ranks):
    x = ref.with_gaps(0, ref.planted_tucker(0, (12, 11, 20), (3, 4, 2), noise=0.2), 0.3)
    model = polyad.tucker(x, ranks, tol=1e-12)
    fitted = model.to_tensor()
    assert model.error == pytest.approx(ref.observed_error(x, fitted), rel=1e-10)
    refit = polyad.tucker(np.where(np.isnan(x), fitted, x), ranks, tol=1e-13)
    assert ref.distance(refit.core, model.core) < 1e-4
    assert ref.distance(refit.to_tensor(), fitted) < 1e-5


def test_truncate_needs_the_tensor():
    with pytest.raises(ValueError, match="missing data"):
        polyad.tucker(ref.with_gaps(0, ref.planted_tucker(0, (6, 6, 6), (2, 2, 2)), 0.1), 2).truncate(0.5)


@pytest.mark.parametrize(("size", "share"), [(30, 0.9), (20, 0.8)])
def test_a_start_that_swells_inside_the_gaps_is_not_the_answer(size, share):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = ref.cp_tensor(1, ref.random_factors(rng, (size,) * 3, 3))
        model = polyad.tucker(np.where(rng.random(truth.shape) < share, np.nan, truth), 3)
        assert ref.distance(model.to_tensor(), truth) < 1e-9


def test_a_fit_to_a_narrow_band_is_right_or_says_that_it_is_not():
    _, j, k = np.indices((30, 30, 30))
    outcomes = set()
    for seed in range(8):
        truth = ref.planted_cp(seed, (30, 30, 30), 3)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = polyad.tucker(np.where(abs(j - k) > 6, np.nan, truth), 3)
        assert [warning.category for warning in caught] == [polyad.DegeneracyWarning] * model.degenerate
        assert model.degenerate or ref.distance(model.to_tensor(), truth) < 1e-8
        outcomes.add(model.degenerate)
    assert False in outcomes


def test_a_rank_above_the_product_of_the_others_changes_nothing(rng):
    x = np.where(rng.random((6, 5, 4)) < 0.05, np.nan, rng.standard_normal((6, 5, 4)))
    surplus, useful = (polyad.tucker(x, (rank, 2, 1), tol=0, max_iter=5) for rank in (3, 2))
    assert surplus.ranks == (3, 2, 1)
    np.testing.assert_allclose(surplus.factors[0].T @ surplus.factors[0], np.eye(3), atol=1e-12)
    assert surplus.error == pytest.approx(useful.error, rel=0.05)
    assert surplus.error == pytest.approx(polyad.tucker(x * (1 + 2e-16), (3, 2, 1), tol=0, max_iter=5).error, rel=1e-9)
