"""What `holdout` selects, and that the refits never see it."""

import numpy as np
import pytest
import xarray as xr

import polyad
from polyad._diagnostics.folds import draw_folds
from reference import planted_cp

X = planted_cp(0, (12, 10, 8), 2, noise=0.3)
MASK = np.random.default_rng(0).random(X.shape) < 0.2


def get_held_out_errors(x, ranks, **options):
    return np.array([row["held_out_error"] for row in polyad.rank_sweep(x, ranks, **options).rows()])


def test_the_error_is_that_of_a_fit_without_the_entries():
    predicted = polyad.cp(np.where(MASK, np.nan, X), 2).to_tensor()
    expected = np.linalg.norm((X - predicted)[MASK]) / np.linalg.norm(X[MASK])
    assert get_held_out_errors(X, [2], holdout=MASK) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_predictions_do_not_depend_on_the_held_out_values(is_sparse):
    # For fixed predictions p, ‖c v − p‖² is a quadratic in c whose second difference is 2 ‖v‖².
    x = np.maximum(X - X.std() / 2, 0) if is_sparse else X
    squares = [
        (scale * get_held_out_errors(np.where(MASK, scale * x, x), range(1, 6), holdout=MASK)) ** 2
        for scale in (1, 2, 3)
    ]
    np.testing.assert_allclose(squares[0] - 2 * squares[1] + squares[2], 2, rtol=1e-9)


@pytest.mark.parametrize("mode", range(3))
def test_folds_are_disjoint_whole_fibers(rng, mode):
    counts = np.zeros(X.shape, int)
    for fold in draw_folds(X, mode, rng):
        mask = np.zeros(X.shape, bool)
        mask[tuple(fold)] = True
        np.testing.assert_array_equal(mask.any(mode), mask.all(mode))
        counts += mask
    assert counts.max() == 1


def test_modes_by_name():
    x = xr.DataArray(X, dims=["sample", "time", "<gene>"])
    sweep = polyad.rank_sweep(x, [1, 2, 3], holdout="time", mode="<gene>")
    assert sweep.rows() == polyad.rank_sweep(X, [1, 2, 3], holdout=-2, mode=2).rows()
    assert (sweep.suggested, sweep.holdout, sweep.split_mode) == (2, 1, 2)
    assert "held-out error (fibers along mode time)" in repr(sweep)
    assert "split-half (mode &lt;gene&gt;)" in sweep._repr_html_()
    with pytest.raises(ValueError, match="same order"):
        polyad.rank_sweep(x, [1], holdout=x.T > 1)
    with pytest.raises(ValueError, match="one of 'sample', 'time'"):
        polyad.rank_sweep(x, [1], holdout="tmie")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize("mode", range(3))
def test_auto_finds_the_mode_of_correlated_noise(rng, mode, dtype, order):
    noise = 0.1 * X.std() * rng.normal(size=X.shape)
    x = planted_cp(0, X.shape, 2) + noise
    assert polyad.rank_sweep(x.astype(dtype, order), [2]).holdout == "entries"
    assert polyad.rank_sweep((x + np.roll(noise, 1, mode)).astype(dtype, order), [2]).holdout == mode


@pytest.mark.parametrize(
    ("holdout", "error", "message"),
    [
        ("fibers", ValueError, "holdout is 'fibers'; it must be 'auto', 'entries', a mode"),
        (3, ValueError, "holdout is 3; a tensor of order 3"),
        (0.1, TypeError, "holdout is 0.1"),
        (True, TypeError, "holdout is True"),
        (None, TypeError, "holdout is None"),
        ([0, 1], TypeError, "holdout has dtype int"),
        ([[True], []], ValueError, "ragged"),
        (MASK[0], ValueError, r"holdout has shape \(10, 8\)"),
        (np.zeros_like(MASK), ValueError, "no observed entry"),
        (MASK | (np.arange(8) == 5), ValueError, "slice 5 of mode 2"),
    ],
)
def test_invalid_holdout(holdout, error, message):
    with pytest.raises(error, match=message):
        polyad.rank_sweep(X, [1], holdout=holdout)


def test_a_matrix_has_no_fibers_to_hold_out():
    with pytest.raises(ValueError, match="each fiber is a whole slice"):
        polyad.rank_sweep(X[0], [1], holdout=0)
