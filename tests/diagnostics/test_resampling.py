"""split_half and jackknife."""

import numpy as np
import pytest

import polyad
import reference as ref
from reference import DTYPES, cp_tensor, planted_cp, random_factors, w_tensor


@pytest.mark.parametrize("dtype", DTYPES)
def test_halves_agree_on_real_components_only(dtype):
    x = planted_cp(0, (9, 21, 8), 2, dtype, noise=0.1)
    assert polyad.split_half(x, 2, 1) > 0.99
    assert polyad.split_half(x, 3, 1) < 0.9
    assert polyad.split_half(np.asfortranarray(x), 2, -2) == pytest.approx(polyad.split_half(x, 2, 1), abs=1e-4)


def test_halves_of_a_matrix_show_that_it_is_not_unique():
    assert polyad.split_half(planted_cp(0, (30, 20), 4), 4, init="random") < 0.95


def test_halves_with_gaps_and_nonneg(rng):
    x = cp_tensor(1, [rng.random((size, 2)) for size in (12, 9, 8)])
    x[rng.random(x.shape) < 0.2] = x[3] = x[1:, 4] = np.nan  # only one half sees row 4 of mode 1
    assert polyad.split_half(1e-200 * x, 2, nonneg=True) > 0.999


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_jackknife_against_separate_fits(rng, dtype, gaps):
    x = planted_cp(1, (6, 8, 5), 2, dtype, noise=0.1)
    x[rng.random(x.shape) < gaps] = np.nan
    model = polyad.cp(x, 2)
    found, replicates = polyad.jackknife(x, model, 1), []
    for i in range(8):
        fitted = polyad.cp(np.delete(x, i, 1).astype(np.promote_types(dtype, float)), 2, tol=1e-13)
        score, order = polyad.factor_match(model, fitted, skip_modes=1)
        assert found.influence[i] == pytest.approx(1 - score, rel=0.01)
        columns = fitted.factors[2][:, order]
        replicates.append(columns * np.sign(np.sum(columns.conj() * model.factors[2], axis=0)))
    np.testing.assert_allclose(found.standard_errors[2], np.sqrt(7 * np.var(replicates, axis=0)), 1e-3)
    assert found.standard_errors[1] is None


def test_jackknife_estimates_the_spread_over_repeated_experiments(rng):
    truth = None, random_factors(rng, (60, 6, 5), 2)
    xs = cp_tensor(1, truth[1]) + 0.2 * rng.normal(size=(100, 60, 6, 5))
    models = [polyad.cp(x, 2, init=truth) for x in xs]
    columns = [abs(m.factors[1][:, polyad.factor_match(truth, m)[1]]) for m in models]
    errors = polyad.jackknife(xs[0], models[0]).standard_errors[1]
    assert errors.mean() == pytest.approx(np.std(columns, axis=0).mean(), rel=0.25)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_jackknife_keeps_constraints_at_any_units(rng, unit):
    factors = [rng.random((size, 2)) for size in (8, 6, 5)]
    factors[1][0] = -1  # held at zero in every fit
    x = cp_tensor(1, factors) + 0.01 * rng.normal(size=(8, 6, 5))
    x[:, 0] = -0.1
    plain, scaled = (polyad.jackknife(y, polyad.cp(y, 2, nonneg=True)).standard_errors[1] for y in (x, unit * x))
    assert not plain[0].any()
    assert plain[1:].any()
    np.testing.assert_allclose(scaled, plain, 1e-2)


def test_samples_without_data_do_not_count():
    x = planted_cp(1, (8, 6, 5), 2, noise=0.1)
    weights, factors = model = polyad.cp(x, 2)
    padded = np.insert(x, 3, np.nan, axis=0), (weights, [np.insert(factors[0], 3, 0, axis=0), *factors[1:]])
    found, expected = polyad.jackknife(*padded), polyad.jackknife(x, model)
    np.testing.assert_allclose(found.standard_errors[1], expected.standard_errors[1], 1e-6)
    assert found.influence[3] == 0


def test_one_warning():
    x = planted_cp(1, (8, 6, 5), 3, noise=0.3)
    with pytest.warns(polyad.ConvergenceWarning, match="2 of 2 fits") as caught:
        polyad.split_half(x, 3, max_iter=1)
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(polyad.ConvergenceWarning, match="8 of 8 fits") as caught:
        polyad.jackknife(x, polyad.cp(x, 2), max_iter=1)
    assert [warning.filename for warning in caught] == [__file__]
    x = np.tile(w_tensor(), (2, 1, 1))
    with pytest.warns(polyad.DegeneracyWarning):
        model = polyad.cp(x, 2)
    with pytest.warns(polyad.DegeneracyWarning, match="of 4 fits") as caught:
        polyad.jackknife(x, model)
    assert len(caught) == 1


def test_bad_arguments():
    x = np.ones((1, 3, 4))
    model = polyad.cp(x, 1)
    with pytest.raises(ValueError, match=r"mode is 0.*a split needs at least 2"):
        polyad.split_half(x, 1)
    with pytest.raises(ValueError, match=r"mode is 0.*a jackknife needs at least 2"):
        polyad.jackknife(x, model)
    with pytest.raises(TypeError, match="init is CPModel"):
        polyad.split_half(x, 1, 1, init=model)
    with pytest.raises(TypeError, match="starts is not an option"):
        polyad.jackknife(x, model, 1, starts=3)
    with pytest.raises(TypeError, match="model is complex"):
        polyad.jackknife(x, ([1j], model.factors), 1)


def test_a_fixed_factor_has_no_spread():
    x = ref.planted_cp(0, (8, 6, 5), 2, noise=0.1)
    model = polyad.cp(x, 2, init=polyad.cp(x, 2), fixed_modes=[1])
    assert polyad.jackknife(x, model).standard_errors[1].max() < 1e-12


def test_a_sweep_by_gauss_newton():
    assert polyad.rank_sweep(ref.planted_cp(0, (8, 6, 5), 2, noise=0.1), [1, 2], method="gauss_newton").suggested == 2
