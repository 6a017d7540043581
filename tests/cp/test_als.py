"""`method="als"` is the textbook iteration."""

import numpy as np
import pytest
import pyttb
from hypothesis import given
from hypothesis import strategies as st
from tensorly.decomposition import parafac

import polyad
import reference as ref


def sweeps(x, factors, count, **options):
    return polyad.cp(x, factors[0].shape[1], method="als", init=(None, factors), tol=0, max_iter=count, **options)


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape", [(9, 8), (7, 6, 5), (6, 1, 7, 5), (2, 3, 4, 5, 6), (50, 45, 55), (4, 900, 30)], ids=str
)
def test_iterates_are_those_of_dense_least_squares(rng, shape, order, dtype):
    x = np.asarray(ref.planted_cp(0, shape, 3, dtype, noise=0.3), order=order)
    start = ref.random_factors(rng, shape, 3, dtype)
    model, expected = sweeps(x, start, 4), ref.als(x, start, 4)
    assert model.factors[0].dtype == dtype
    assert ref.distance(model.to_tensor(), expected[-1]) < 100 * ref.tolerance(dtype)
    np.testing.assert_allclose(model.history, [ref.distance(t, x) for t in expected], rtol=100 * ref.tolerance(dtype))


def test_iterates_are_those_of_the_peers(rng):
    x = ref.planted_cp(0, (8, 9, 10), 4, noise=0.2)
    start = ref.random_factors(rng, x.shape, 4)
    ours = sweeps(x, start, 6).to_tensor()
    assert ref.distance(ours, ref.cp_tensor(*parafac(x, 4, n_iter_max=6, tol=0, init=(np.ones(4), list(start))))) < 1e-9
    theirs = pyttb.cp_als(pyttb.tensor(x), 4, stoptol=0, maxiters=6, init=pyttb.ktensor(start), printitn=0)[0]
    assert ref.distance(ours, theirs.double()) < 1e-9


def test_svd_start_is_that_of_the_unfoldings():
    x = ref.planted_cp(0, (8, 9, 10), 3, noise=0.2)
    expected = ref.als(x, [ref.leading_vectors(x, mode, 3) for mode in range(3)], 2)[-1]
    assert ref.distance(polyad.cp(x, 3, method="als", init="svd", tol=0, max_iter=2).to_tensor(), expected) < 1e-9


@pytest.mark.parametrize("fixed", [(1, 2), (0,), (1,), (-1,), (0, 3), (1, 2, 3)], ids=str)
def test_fixed_factors_come_back_as_given(rng, fixed):
    x = ref.planted_cp(0, (6, 5, 7, 4), 3, noise=0.1)
    start = ref.random_factors(rng, x.shape, 3)
    model = sweeps(x, start, 3, fixed_modes=fixed)
    assert all(np.array_equal(model.factors[mode], start[mode]) for mode in fixed)
    assert ref.distance(model.to_tensor(), ref.als(x, start, 3, [mode % 4 for mode in fixed])[-1]) < 1e-10
    assert model.error == pytest.approx(ref.cp_error(x, model), rel=1e-9)


@given(
    shape=st.lists(st.integers(1, 6), min_size=2, max_size=5),
    rank=st.integers(1, 9),
    dtype=st.sampled_from(ref.DTYPES),
    method=st.sampled_from(["als", "gauss_newton", "auto"]),
    exponent=st.integers(-25, 25),
)
def test_any_fit_is_finite_and_standard_and_reports_its_true_error(shape, rank, dtype, method, exponent):
    x = ref.normal(np.random.default_rng(rank), shape, dtype) * 10.0**exponent
    before = x.copy()
    model = polyad.cp(x, rank, method=method, tol=0, max_iter=8)
    assert np.array_equal(x, before)
    assert np.all(np.diff(model.weights) <= 0)
    assert model.weights[-1] >= 0
    for factor in model.factors:
        np.testing.assert_allclose(np.linalg.norm(factor, axis=0), 1, rtol=1e-5)
    for factor in model.factors[1:]:
        assert np.all(factor.real.max(axis=0) >= np.abs(factor).max(axis=0) * (1 - 1e-5))
    rounding = 1e-14 * (1 + float(model.weights[0]) / polyad.norm(x))
    assert model.error == pytest.approx(ref.cp_error(x, model), rel=1e-8, abs=rounding)
