"""CP with missing data."""

import numpy as np
import pytest
import tensorly.datasets
from hypothesis import given
from hypothesis import strategies as st

import polyad
import reference as ref


@pytest.mark.parametrize("call", [polyad.cp, polyad.tucker])
def test_what_lies_under_a_mask_has_no_effect(call):
    truth = ref.planted_cp(0, (6, 5, 4), 2)
    x = ref.with_gaps(0, truth, 0.2)
    mask, expected = np.isnan(x), call(x, 2)
    assert ref.distance(expected.to_tensor(), truth) < 1e-10
    assert expected.missing == mask.mean()
    assert f"{100 * mask.mean():.3g}% missing" in repr(expected)
    for hidden in (0, -999, np.nan, np.inf):
        masked = np.ma.array(np.where(mask, hidden, truth), mask=mask)
        before = masked.data.copy()
        assert np.array_equal(call(masked, 2).to_tensor(), expected.to_tensor())
        assert np.array_equal(call(list(masked), 2).to_tensor(), expected.to_tensor())
        assert np.array_equal(masked.data, before, equal_nan=True)


def test_masked_integers():
    x = np.ma.masked_equal(np.einsum("i,j,k->ijk", [1, 2, 3], [1, 3, 5], [2, 7]), 30)
    assert ref.distance(polyad.cp(x, 1).to_tensor(), x.data) < 1e-10


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize(
    ("shape", "rank", "share"),
    [((15, 15, 15), 2, 0.8), ((30, 30, 30), 3, 0.9), ((9, 8, 7, 9), 3, 0.7), ((40, 30), 3, 0.4)],
    ids=str,
)
def test_gaps_are_recovered(shape, rank, share, dtype):
    for seed in range(5):
        truth = ref.planted_cp(seed, shape, rank, dtype)
        model = polyad.cp(ref.with_gaps(seed, truth, share), rank, seed=seed)
        assert max(model.error, ref.distance(model.to_tensor(), truth)) < ref.zero(dtype)


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(7, 6, 5), (5, 4, 6, 3), (70, 60, 50), (3, 500, 40)], ids=str)
def test_a_sweep_solves_each_row_over_its_observed_entries(rng, shape, order, dtype):
    x = np.asarray(ref.with_gaps(0, ref.planted_cp(0, shape, 3, dtype, noise=0.3), 0.3), order=order)
    factors = [ref.wide(f) for f in ref.random_factors(rng, shape, 3, dtype)]
    model = polyad.cp(x, 3, method="als", init=(None, factors), tol=0, max_iter=2)
    for mode in list(range(x.ndim)) * 2:
        design = ref.khatri_rao(ref.others(factors, mode))
        factors[mode] = np.array(
            [np.linalg.lstsq(design[~np.isnan(row)], row[~np.isnan(row)])[0] for row in ref.unfold(x, mode)]
        )
    assert ref.distance(model.to_tensor(), ref.cp_tensor(1, factors)) < 100 * ref.tolerance(dtype)
    assert model.error == pytest.approx(ref.observed_error(x, ref.cp_tensor(*model)), rel=1e-8)


@pytest.mark.parametrize("call", [polyad.cp, polyad.tucker])
def test_a_slice_or_everything_missing(call):
    x = ref.planted_cp(0, (6, 5, 4), 2)
    x[:, 3] = np.nan
    with pytest.warns(polyad.MissingDataWarning, match="slice 3 of mode 1"):
        model = call(x, 2)
    assert not model.factors[1][3].any()
    assert model.error < 1e-10
    with pytest.raises(ValueError, match="every entry of x is missing"):
        call(x * np.nan, 2)
    with pytest.warns(polyad.MissingDataWarning):
        assert call(x * 0, 2).error == 0
    x[0, 0, 0] = np.inf
    with pytest.raises(ValueError, match=r"x\[0, 0, 0\] is infinite"):
        call(x, 2)


@pytest.mark.parametrize(
    "call", [polyad.hosvd, polyad.multilinear_rank, polyad.rank_bounds, polyad.estimate_rank, polyad.tucker]
)
def test_calls_that_cannot_honour_gaps_name_one_that_can(call):
    x = ref.with_gaps(0, np.ones((4, 4, 4)), 0.2)
    for value in (x, np.ma.masked_invalid(x)):
        with pytest.raises(ValueError, match=r"cannot handle missing data.*polyad\.tucker"):
            call(value)


def test_gauss_newton_refuses_gaps():
    with pytest.raises(ValueError, match="gauss_newton"):
        polyad.cp(ref.with_gaps(0, np.ones((4, 4, 4)), 0.2), 1, method="gauss_newton")


def test_best_rank1():
    truth = ref.planted_cp(0, (6, 5, 4), 1)
    assert (
        ref.distance(polyad.best_rank1(np.ma.masked_invalid(ref.with_gaps(0, truth, 0.3))).to_tensor(), truth) < 1e-10
    )


@pytest.mark.parametrize("call", [polyad.cp, polyad.tucker])
@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("order", "CF")
def test_transform_with_gaps_of_its_own(call, dtype, order):
    x = ref.planted_cp(0, (8, 9, 10), 3, dtype) * 1e20
    model = call(x, 3)
    new = np.asarray(ref.with_gaps(1, x, 0.5), order=order)
    assert ref.distance(model.transform(new, 1), model.transform(x, 1)) < 10 * ref.tolerance(dtype)
    new[:, 4] = np.nan
    with pytest.warns(polyad.MissingDataWarning, match="slice 4 of mode 1"):
        assert not model.transform(np.ma.masked_invalid(new), 1)[4].any()


def test_threads_change_no_bit():
    x = ref.with_gaps(0, np.abs(ref.planted_cp(0, (70, 60, 50), 2)), 0.3)
    for call in (lambda **o: polyad.cp(x, 4, nonneg=True, **o), lambda **o: polyad.tucker(x, 4, **o)):
        assert np.array_equal(*(call(threads=n, tol=0, max_iter=8).to_tensor() for n in (1, 5)))


@pytest.mark.filterwarnings("ignore::polyad.MissingDataWarning", "ignore::polyad.DegeneracyWarning")
@given(
    shape=st.lists(st.integers(1, 6), min_size=2, max_size=4),
    rank=st.integers(1, 6),
    share=st.sampled_from([0, 0.1, 0.5, 0.9]),
    nonneg=st.sampled_from([False, True, [0], [-1]]),
    l2=st.sampled_from([0, 1e-3]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_any_combination_is_finite_and_feasible_and_reports_its_true_error(shape, rank, share, nonneg, l2, dtype):
    x = ref.with_gaps(rank, ref.normal(np.random.default_rng(rank), shape, dtype) + dtype(1), share)
    x.flat[0] = 1
    model = polyad.cp(x, rank, nonneg=nonneg, l2=l2, tol=0, max_iter=15)
    assert all(model.factors[mode].min() >= 0 for mode in model.nonneg)
    rounding = 1e-14 * (1 + float(model.weights[0]))
    assert model.error == pytest.approx(ref.observed_error(x, ref.cp_tensor(*model)), rel=1e-7, abs=rounding)
    assert model.error <= 1 + 1e-6


def test_il2():
    x = tensorly.datasets.load_IL2data().tensor
    assert polyad.cp(x, 3, nonneg=True).error < 0.2497895 + 1e-6
    assert polyad.tucker(x, 3).error < 0.2024006 + 1e-6
    with pytest.warns(polyad.DegeneracyWarning):
        assert polyad.cp(x, 3).error == pytest.approx(0.2363, abs=3e-4)


@pytest.mark.parametrize("weights", [(1, 3e-2, 1e-3), (1, 1e-2, 1e-4), (1, 1, 1e-3)], ids=str)
@pytest.mark.parametrize("size", [15, 40])
def test_a_weak_component_is_not_lost(size, weights):
    for seed in range(4):
        truth = ref.cp_tensor(np.array(weights), ref.random_factors(np.random.default_rng(seed), (size,) * 3, 3))
        assert ref.distance(polyad.cp(ref.with_gaps(seed, truth, 0.3), 3).to_tensor(), truth) < 1e-10


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(300, 40), (30, 21, 17), (9, 8, 7, 11), (3, 70_000, 2)])
def test_sweeps_with_few_gaps_solve_each_row_exactly(dtype, order, shape):
    rng = np.random.default_rng(0)
    x = ref.with_gaps(0, ref.normal(rng, shape, dtype), 0.005)
    x[0, 2:] = np.nan if x[0].size < 0.02 * x.size else x[0, 2:]  # fibers whose gaps are most of them
    start = ref.random_factors(rng, shape, 2, dtype)
    factors = [ref.wide(factor) for factor in start]
    for mode in 2 * list(range(x.ndim)):
        data, design = ref.unfold(ref.wide(x), mode), ref.khatri_rao(ref.others(factors, mode))
        grams = np.einsum("ij,jr,js->irs", ~np.isnan(data), design, design.conj(), optimize=True)
        factors[mode] = np.einsum("ir,irs->is", np.nan_to_num(data) @ design.conj(), np.linalg.pinv(grams))
    model = polyad.cp(np.asarray(x, order=order), 2, method="als", init=(None, start), tol=0, max_iter=2)
    assert ref.distance(model.to_tensor(), ref.cp_tensor(np.ones(2), factors)) < 100 * ref.tolerance(dtype)


def test_a_component_that_lies_in_a_few_gaps_gets_no_score_from_rounding():
    x = np.ones((60, 50, 2))
    x[0, 0] = np.nan
    spike = np.eye(50)[0] * 0.7
    factors = [np.ones((60, 2)), np.column_stack([np.ones(50), spike]), np.array([[1, 0.3], [1, 0.9]])]
    model = polyad.cp(x, 2, init=(None, factors), fixed_modes=[1, 2], tol=0, max_iter=1)
    assert ref.distance(model.to_tensor(), np.ones(x.shape)) < 1e-12
