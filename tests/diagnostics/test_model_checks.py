"""core_consistency and outliers, which fit nothing."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyad
from reference import DTYPES, cp_tensor, is_single, layouts, normal, planted_cp, random_factors, unfold, with_noise


def problem(seed, shape=(5, 6, 4), rank=3, dtype=np.float64, gaps=0.0):
    rng = np.random.default_rng(seed)
    model = rng.uniform(0.5, 2, rank), random_factors(rng, shape, rank, dtype)
    x = with_noise(rng, cp_tensor(*model), 0.2).astype(dtype)
    x[rng.random(shape) < gaps] = np.nan
    return x, model


def plain_consistency(x, model):
    weights, factors = model
    lengths = [np.linalg.norm(f, axis=0) for f in factors]
    unit = [f / length for f, length in zip(factors, lengths, strict=True)]
    design = functools.reduce(np.kron, [unit[0] * weights * np.prod(lengths, axis=0), *unit[1:]])
    target, seen = np.zeros((len(weights),) * x.ndim), ~np.isnan(x.ravel())
    np.fill_diagonal(target, 1)
    change = np.linalg.lstsq(design[seen], (x.ravel() - design @ target.ravel())[seen])[0]
    return 100 * (1 - np.linalg.norm(change) ** 2 / len(weights))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("gaps", [0, 0.25])
@pytest.mark.parametrize("shape", [(9, 7), (5, 6, 4), (2, 6, 7), (4, 3, 5, 4)])
def test_against_numpy(shape, dtype, gaps):
    x, model = problem(1, shape, 3, dtype, gaps)
    assert 100 - polyad.core_consistency(x, model) == pytest.approx(100 - plain_consistency(x, model), rel=1e-3)
    for mode, factor in enumerate(model[1]):
        found, close = polyad.outliers(x, model, mode), 1e-4 if is_single(dtype) else 1e-10
        squares = np.nansum(abs(unfold(x - cp_tensor(*model), mode)) ** 2, axis=1)
        np.testing.assert_allclose(found.residual, squares / squares.sum(), close)
        np.testing.assert_allclose(found.leverage, np.diag(factor @ np.linalg.pinv(factor)).real, close)


@pytest.mark.filterwarnings("ignore")
def test_against_tlviz():
    tlviz = pytest.importorskip("tlviz")
    x = planted_cp(0, (9, 8, 7), 3, noise=0.2)
    models = [polyad.cp(x, rank) for rank in (3, 4)]
    for model in models:
        assert polyad.core_consistency(x, model) == pytest.approx(tlviz.model_evaluation.core_consistency(model, x))
        found = polyad.outliers(x, model, 1)
        np.testing.assert_allclose(found.leverage, tlviz.outliers.compute_leverage(model.factors[1]))
        np.testing.assert_allclose(found.residual, tlviz.outliers.compute_slabwise_sse(model.to_tensor(), x, mode=1))
    expected = tlviz.factor_tools.factor_match_score(*models, consider_weights=False)
    assert polyad.factor_match(*models)[0] == pytest.approx(expected)


@given(st.integers(0, 999), st.sampled_from([1e-200, 1.0, 1e200]), st.sampled_from([np.float64, np.complex128]))
def test_one_model_has_one_value_at_any_units(seed, unit, dtype):
    x, (weights, factors) = problem(seed, dtype=dtype, gaps=0.1 * (seed % 2))
    rng = np.random.default_rng(seed)
    scales, order = normal(rng, (3, 3), dtype), rng.permutation(3)
    same = (
        (unit * weights / scales.prod(axis=0))[order],
        [(f * s)[:, order] for f, s in zip(factors, scales, strict=True)],
    )
    expected = polyad.core_consistency(x, (weights, factors))
    assert polyad.core_consistency(unit * x, same) == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(polyad.outliers(unit * x, same), polyad.outliers(x, (weights, factors)), 1e-7)


def test_layouts_and_masks(tmp_path):
    x, model = problem(2, gaps=0.1)
    expected = polyad.core_consistency(x, model), polyad.outliers(x, model, -1)
    masked = np.ma.array(np.nan_to_num(x, nan=99), mask=np.isnan(x))
    for stored in [*layouts(x, tmp_path).values(), masked]:
        assert polyad.core_consistency(stored, model) == pytest.approx(expected[0])
        np.testing.assert_allclose(polyad.outliers(stored, model, -1), expected[1])
        np.testing.assert_array_equal(np.ma.filled(stored, np.nan), x)


def test_empty_components():
    factors, x = [np.eye(2)] * 3, np.zeros((2, 2, 2))
    assert polyad.core_consistency(x, ([0, 0], factors)) == 0
    assert not np.any(polyad.outliers(x, ([0, 0], factors)))
    x[0, 0, 0] = 1
    assert polyad.core_consistency(x, ([1, 0], factors)) == 50
    assert polyad.outliers(x, ([1, 0], factors)).leverage.tolist() == [1, 0]


@pytest.mark.parametrize("call", [polyad.core_consistency, polyad.outliers, polyad.jackknife])
def test_bad_arguments(call):
    x, model = problem(0)
    with pytest.raises(ValueError, match=r"model has shape \(5, 6, 4\) and x has shape \(4, 6, 4\)"):
        call(x[1:], model)
    with pytest.raises(ValueError, match="x holds infinity"):
        call(x * np.inf, model)
    with pytest.raises(ValueError, match="missing"):
        call(x * np.nan, model)
    with pytest.raises(TypeError, match="model is int"):
        call(x, 3)
