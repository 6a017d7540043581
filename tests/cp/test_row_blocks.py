"""Fits with missing entries in which a mode is so long that its row Gram matrices are computed in blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import polyad

pytestmark = pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning")
RANK, LONG = 24, 2000  # a block has under 1000 rows at this rank
SHAPES = [(LONG, 9, 8), (9, LONG, 8), (9, 8, LONG), (LONG // 2, LONG // 2), (4, LONG, 5, 4)]


def draw_normal(rng, shape, dtype):
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def draw_tensor(rng, shape, fraction, dtype=float, order="C"):
    return np.asarray(np.where(rng.random(shape) < fraction, np.nan, draw_normal(rng, shape, dtype)), order=order)


def solve_rows(x, design, mode):
    """The least-squares rows for the unfolding of `mode`, where `design` has a row for each of its columns."""
    rows = np.moveaxis(x, mode, 0).reshape(x.shape[mode], -1)
    parts = ((design[~np.isnan(row)], row[~np.isnan(row)]) for row in rows)
    with threadpool_limits(1, "blas"):  # threads only slow down such small systems
        return np.array([np.linalg.solve(a.conj().T @ a, a.conj().T @ b) for a, b in parts])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    ("fraction", "dtype", "order"), [(0.3, "f8", "C"), (0.01, "f8", "F"), (0.3, "f4", "F"), (0.01, "c16", "C")]
)
def test_a_sweep_matches_row_by_row_least_squares(rng, shape, fraction, dtype, order):
    x = draw_tensor(rng, shape, fraction, dtype, order)
    factors = [draw_normal(rng, (size, RANK), np.promote_types(dtype, float)) for size in shape]
    init = None, [factor.astype(dtype) for factor in factors]
    model = polyad.cp(x, RANK, method="als", init=init, tol=0, max_iter=2)
    for mode in range(x.ndim):
        factors[mode] = solve_rows(x, polyad.khatri_rao(factors[:mode] + factors[mode + 1 :]), mode)
    residual = polyad.CPModel(None, factors).to_tensor() - x
    expected = np.sqrt(np.nansum(abs(residual) ** 2) / np.nansum(abs(x) ** 2, dtype=float))
    assert model.history[0] == pytest.approx(expected, rel=1e-4 if dtype == "f4" else 1e-9)


@pytest.mark.parametrize("order", "CF")
def test_scores_do_not_depend_on_the_number_of_samples(rng, order):
    x = draw_tensor(rng, (30 * LONG, 6, 5), 0.1, order=order)  # the right-hand side takes several blocks too
    model = polyad.CPModel(None, [rng.standard_normal((size, 10)) for size in (2, 6, 5)])
    assert_allclose(model.transform(x)[::100], model.transform(x[::100]), atol=1e-10)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("mode", range(3))
def test_tucker_scores_match_row_by_row_least_squares(rng, mode, order):
    x = draw_tensor(rng, SHAPES[mode], 0.2, order=order)
    model = polyad.hosvd(np.nan_to_num(x), RANK)
    design = np.linalg.pinv(model.factors[mode]) @ np.moveaxis(model.to_tensor(), mode, 0).reshape(LONG, -1)
    assert_allclose(model.transform(x, mode), solve_rows(x, design.T, mode), atol=1e-10)


@pytest.mark.parametrize(("call", "options"), [(polyad.cp, {}), (polyad.cp, {"nonneg": True}), (polyad.tucker, {})])
def test_the_thread_count_changes_no_bit(rng, call, options):
    x = draw_tensor(rng, SHAPES[2], 0.2)
    one, three = (call(x, RANK, tol=0, max_iter=4, threads=threads, **options) for threads in (1, 3))
    assert_array_equal(one.history, three.history)
    assert_array_equal(one.factors[2], three.factors[2])


def test_a_checkpoint_resumes_to_the_same_bits(rng, tmp_path):
    x, options = draw_tensor(rng, SHAPES[1], 0.2), {"tol": 0, "max_iter": 7}
    polyad.cp(x, RANK, checkpoint=tmp_path / "fit.ckpt", callback=lambda iteration, _: iteration == 4, **options)
    resumed = polyad.cp(x, RANK, checkpoint=tmp_path / "fit.ckpt", **options)
    assert_array_equal(resumed.factors[1], polyad.cp(x, RANK, **options).factors[1])
