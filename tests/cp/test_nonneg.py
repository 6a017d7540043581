"""Nonnegative CP."""

import numpy as np
import pytest
import scipy.optimize

import polyad
import reference as ref


def sparse_factors(seed, shape, rank):
    rng = np.random.default_rng(seed)
    return [np.maximum(rng.random((size, rank)) - 0.25, 0) for size in shape]


def fluorescence():
    """Three overlapping bands, with the region of scattered light cut out."""
    rng = np.random.default_rng(0)
    emission, excitation = np.arange(250.0, 450, 2)[:, None], np.arange(240.0, 300)[:, None]
    bands = [np.exp(-(((emission - [285, 305, 355]) / 25) ** 2)), np.exp(-(((excitation - [255, 272, 278]) / 14) ** 2))]
    truth = ref.cp_tensor(1, [rng.random((6, 3)), *bands])
    return truth, np.where(emission < excitation.T + 10, np.nan, ref.with_noise(rng, truth, 0.02))


@pytest.mark.parametrize("method", ["auto", "als"])
@pytest.mark.parametrize(
    ("share", "l2", "modes"), [(0, 0, True), (0.4, 0, True), (0.4, 0.01, True), (0, 0, (0, 2)), (0.2, 0, [1])]
)
def test_the_optimality_conditions_hold(rng, share, l2, modes, method):
    x = ref.with_gaps(0, ref.with_noise(rng, ref.cp_tensor(1, sparse_factors(0, (12, 11, 13), 3)), 0.3), share)
    model = polyad.cp(x, 3, nonneg=modes, l2=l2, method=method, tol=1e-13)
    size = np.linalg.norm(np.nan_to_num(x))
    factors = [factor * np.cbrt(model.weights / size) for factor in model.factors]
    residual = np.nan_to_num(ref.cp_tensor(1, factors) - x / size)
    assert model.error == pytest.approx(np.linalg.norm(residual), rel=1e-9)
    assert model.error < 0.31
    for mode, factor in enumerate(factors):
        gradient = ref.mttkrp(residual, factors, mode) + l2 * factor
        if mode in model.nonneg:
            assert factor.min() == 0
            gradient = np.minimum(gradient, factor)
        assert np.abs(gradient).max() < 1e-6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("shape", "rank"), [((10, 9, 8), 4), ((60, 50, 40), 6), ((8, 7, 9, 8), 3)], ids=str)
def test_exact_tensors(shape, rank, dtype):
    for seed in range(5):
        x = ref.cp_tensor(1, sparse_factors(seed, shape, rank)).astype(dtype)
        assert ref.cp_error(x, polyad.cp(x, rank, nonneg=True, seed=seed)) < ref.zero(dtype)


@pytest.mark.parametrize("init", ["auto", "random", "svd"])
def test_a_negative_tensor_with_one_nonnegative_mode(init):
    for seed in range(10):
        x = -ref.cp_tensor(1, [np.random.default_rng([seed, n]).random((n, 2)) for n in (6, 5, 4)])
        model = polyad.cp(x, 2, nonneg=[0], init=init, seed=seed)
        assert ref.cp_error(x, model) < 1e-10
        assert model.factors[0].min() >= 0
    assert polyad.cp(x, 2, nonneg=True, init=init).error == pytest.approx(1)


def test_a_collapsed_component_is_revived():
    factors = sparse_factors(0, (9, 8, 7), 2)
    for factor in factors:
        factor[0] = 0
    x = ref.cp_tensor(1, factors)
    start = [
        np.column_stack([factor[:, 0], np.eye(len(factor))[0]]) for factor in factors
    ]  # the second meets only zeros
    assert polyad.cp(x, 2, nonneg=True, init=(None, start)).error < 1e-10


def test_simulated_fluorescence_with_its_scatter_cut_out():
    truth, x = fluorescence()
    model = polyad.cp(x, 3, nonneg=True)
    assert model.error == pytest.approx(ref.observed_error(x, model.to_tensor()), rel=1e-9)
    assert model.error < ref.observed_error(x, truth)
    assert ref.observed_error(np.where(np.isnan(x), np.nan, truth), model.to_tensor()) < 0.005


@pytest.mark.parametrize("share", [0, 0.5])
def test_fixed_modes_and_transform_agree_with_scipys_nnls(rng, share):
    x = ref.with_gaps(0, rng.standard_normal((20, 6, 7)), share)
    start = ref.random_factors(rng, x.shape, 8)
    design = ref.khatri_rao(start[1:])
    expected = np.array(
        [scipy.optimize.nnls(design[~np.isnan(row)], row[~np.isnan(row)])[0] for row in ref.unfold(x, 0)]
    )
    model = polyad.cp(x, 8, nonneg=True, init=(None, start), fixed_modes=(1, 2))
    assert np.array_equal(model.factors[2], start[2])
    np.testing.assert_allclose(model.factors[0] * model.weights, expected, atol=1e-10)
    np.testing.assert_allclose(model.transform(x), expected, atol=1e-10)


def test_transform_applies_the_ridge():
    x = fluorescence()[1]
    model = polyad.cp(x, 3, nonneg=True, l2=0.01, tol=1e-13)
    assert ref.distance(model.transform(x), model.factors[0] * model.weights) < 1e-5


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        (complex, {"nonneg": True}, "complex"),
        (float, {"nonneg": [3]}, "a mode in nonneg is 3"),
        (float, {"nonneg": True, "method": "gauss_newton"}, "gauss_newton"),
    ],
)
def test_nonsense(dtype, options, message):
    with pytest.raises(ValueError, match=message):
        polyad.cp(np.ones((2, 3, 4), dtype), 1, **options)


def test_a_few_positive_entries_among_negative_ones():
    x = -np.ones((10, 10, 10))
    x[3, 4, 5], x[6, 7, 8] = 1, 2
    np.testing.assert_allclose(polyad.cp(x, 3, nonneg=True).to_tensor(), np.maximum(x, 0), atol=1e-12)


@pytest.mark.parametrize("value", [0, 1, None])
def test_a_bare_integer_is_ambiguous(value):
    with pytest.raises(TypeError, match="True, False or a sequence of modes"):
        polyad.cp(np.ones((2, 3)), 1, nonneg=value)


@pytest.mark.parametrize("share", [0, 0.3])
@pytest.mark.parametrize(("shape", "rank"), [((9, 12, 11), 13), ((9, 14, 15), 70), ((9, 5, 4), 40)], ids=str)
@pytest.mark.filterwarnings("ignore::polyad.MissingDataWarning")  # rank 40 exceeds the entries of a slice
def test_rows_of_high_rank_agree_with_scipy(rng, shape, rank, share):
    factors = [rng.random((size, rank)) for size in shape]
    x = ref.with_gaps(0, ref.with_noise(rng, ref.cp_tensor(1, sparse_factors(1, shape, rank)), 0.2), share)
    with pytest.warns(polyad.ConvergenceWarning):
        model = polyad.cp(x, rank, nonneg=True, init=(None, factors), fixed_modes=[1, 2], method="als", max_iter=1)
    basis = np.einsum("jr,kr->jkr", *factors[1:])
    for sample, fitted in zip(x, model.to_tensor(), strict=True):
        seen = ~np.isnan(sample)
        least = scipy.optimize.nnls(basis[seen], sample[seen])[1]
        assert np.linalg.norm((sample - fitted)[seen]) == pytest.approx(least, rel=1e-8)
    assert model.factors[0].min() == 0
