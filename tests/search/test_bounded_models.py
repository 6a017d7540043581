"""A model must not grow without bound where nothing is observed, and must say so if it is degenerate."""

import pickle

import matplotlib.cbook
import matplotlib.image
import numpy as np
import pytest

import polyad
import reference as ref

pytestmark = pytest.mark.filterwarnings("ignore::polyad.MissingDataWarning")


@pytest.fixture(scope="module")
def photograph():
    """The image, and a copy of which half is missing."""
    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:
        image = matplotlib.image.imread(file)[::14, ::14].astype(float)
    return image, np.where(np.random.default_rng(0).random(image.shape) < 0.5, np.nan, image)


def compute_hidden_error(model, image, x):
    return ref.distance(model.to_tensor()[np.isnan(x)], image[np.isnan(x)])


@pytest.mark.parametrize("options", [{}, {"starts": 1}, {"starts": 1, "seed": 1, "tol": 1e-5}], ids=str)
def test_cp_predicts_the_missing_pixels_as_well_as_a_chosen_ridge(photograph, options):
    image, x = photograph
    expected = compute_hidden_error(polyad.cp(x, 12, nonneg=True, l2=1e-3, starts=1), image, x)
    assert compute_hidden_error(polyad.cp(x, 12, nonneg=True, **options), image, x) < 1.3 * expected


def test_tucker_stays_bounded(photograph):
    image, x = photograph
    model = polyad.tucker(x, (10, 10, 3), starts=1)
    assert model.auto_ridge > 0
    assert compute_hidden_error(model, image, x) < 0.7


def test_the_ridge_is_reported_and_stored(photograph, tmp_path):
    batch = polyad.cp_batch([photograph[1], photograph[0]], 12, nonneg=True, starts=1)
    model = batch[0]
    assert (model.auto_ridge > 0, model.l2, batch[1].auto_ridge) == (True, 0, 0)
    assert f"auto_ridge={model.auto_ridge:.2g}" in repr(model)
    assert model.error == pytest.approx(ref.observed_error(photograph[1], model.to_tensor()))
    model.save(tmp_path / "model.npz")
    batch.save(tmp_path / "batch.npz")
    copies = [polyad.load_model(tmp_path / "model.npz"), polyad.load_model(tmp_path / "batch.npz")[0]]
    copies += [pickle.loads(pickle.dumps(model)), pickle.loads(pickle.dumps(batch))[0]]
    assert [copy.auto_ridge for copy in copies] == [model.auto_ridge] * 4


@pytest.mark.parametrize("options", [{"method": "als", "max_iter": 200}, {"max_iter": 200}], ids=str)
@pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning")
def test_a_fit_without_a_tolerance_gets_no_ridge(photograph, options):
    assert polyad.cp(photograph[1], 12, nonneg=True, tol=0, **options).auto_ridge == 0


@pytest.mark.parametrize("fit", [polyad.cp, polyad.tucker])
def test_an_exact_model_may_be_large_in_the_missing_entries(fit):
    factors = ref.random_factors(np.random.default_rng(0), (20, 18, 16), 2)
    factors[0][:10, 0] *= 4
    factors[1][:9, 0] *= 4
    truth = ref.cp_tensor(np.ones(2), factors)
    x = truth.copy()
    x[:10, :9] = np.nan
    assert ref.distance(fit(x, 2).to_tensor(), truth) < 1e-9


@pytest.mark.parametrize("offset", [1, 1e2, 1e5])
@pytest.mark.parametrize("seed", range(3))
def test_an_offset_hides_no_degeneracy(offset, seed):
    rng = np.random.default_rng(2)
    a, b, c = rng.normal(size=(3, 2, 20))
    x = ref.cp_tensor(np.ones(3), [a[[0, 0, 1]].T, b[[0, 1, 0]].T, c[[1, 0, 0]].T])
    with pytest.warns(polyad.DegeneracyWarning):
        assert polyad.cp(x + 0.01 * rng.normal(size=x.shape) + offset, 3, seed=seed).degenerate


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "try a lower rank, nonneg=True or a small l2"),
        ({"nonneg": [0]}, "try a lower rank or a small l2"),
        ({"method": "gauss_newton"}, "try a lower rank or a small l2"),
    ],
)
@pytest.mark.filterwarnings("ignore::polyad.ConvergenceWarning")
def test_the_advice_fits_the_options(options, advice):
    with pytest.warns(polyad.DegeneracyWarning, match=f"{advice}$"):
        polyad.cp(ref.w_tensor(), 2, **options)
    with pytest.warns(polyad.DegeneracyWarning, match=f"{advice}$"):
        polyad.cp_batch([ref.w_tensor()], 2, **options)


@pytest.mark.parametrize("seed", range(12))
def test_the_ridge_keeps_the_fit_of_a_noisy_tensor(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((8, 8, 8)) * (rng.random((8, 8, 8)) < 0.15)
    x[rng.random(x.shape) < 0.3] = np.nan
    two_largest = np.sort(np.nan_to_num(x).ravel() ** 2)[-2:].sum() / np.nansum(x**2)
    for model in (polyad.cp(x, 2), polyad.tucker(x, 2)):
        assert model.error**2 < 1 - two_largest
        assert np.abs(model.to_tensor()).max() < 10 * np.nanmax(np.abs(x))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning", "ignore::polyad.ConvergenceWarning")
def test_an_undetermined_tucker_core_stays_finite(seed):
    x = ref.with_gaps(seed, ref.normal(np.random.default_rng(seed), (4, 2, 4, 4), complex), 0.7)
    model = polyad.tucker(x, (1, 1, 4, 4), starts=4)
    assert model.error == pytest.approx(ref.observed_error(x, model.to_tensor()))
    assert model.error < 1
