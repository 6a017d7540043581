import pickle

import numpy as np
import pytest
import tensorly

import polyad
import reference as ref

X = ref.planted_cp(0, (6, 7, 8), 3, noise=0.05)


def test_a_model_is_a_pair():
    model = polyad.cp(X, 3)
    weights, factors = model
    assert (model[0] is weights, model[-1] is factors, len(model)) == (True, True, 2)
    assert (model.shape, model.rank) == (X.shape, 3)
    assert ref.distance(tensorly.cp_to_tensor(model), model.to_tensor()) < 1e-14
    assert repr(model).startswith(f"CPModel(shape=(6, 7, 8), rank=3, error={model.error:.6g}, converged")


def test_pickle():
    model = polyad.cp(X, 3)
    copy = pickle.loads(pickle.dumps(model))
    assert repr(copy) == repr(model)
    assert np.array_equal(copy.to_tensor(), model.to_tensor())


def test_the_unfolding_and_the_frontal_slices_have_their_textbook_form(rng):
    weights, (a, b, c) = rng.random(2), ref.random_factors(rng, (3, 4, 5), 2)
    x = polyad.CPModel(weights, [a, b, c]).to_tensor()
    np.testing.assert_allclose(polyad.unfold(x, 1), b * weights @ polyad.khatri_rao([c, a]).T)
    np.testing.assert_allclose(x[:, :, 3], a * (weights * c[3]) @ b.T)


POINTS = np.random.default_rng(0).integers(6, size=(3, 2, 3))
INDICES = [
    np.s_[2],
    np.s_[-1, 3, 0],
    np.s_[..., 1],
    np.s_[1:4, ::-2],
    np.s_[None, :, np.int8(2), ..., None],
    np.s_[3:3],
    np.s_[[4, 0, 4]],
    np.s_[0, :, [1, 2]],
    np.s_[[], 1],
    np.s_[:, np.arange(7) % 2 == 0],
    np.ix_([0, 1], [2, 3], [4]),
    (np.arange(6),) * 3,
    tuple(POINTS),
    X > 1,
]


@pytest.mark.parametrize("index", INDICES, ids=range(len(INDICES)))
@pytest.mark.parametrize("model", [polyad.cp(X, 3), polyad.tucker(X, (2, None, 3))], ids=["cp", "tucker"])
def test_a_part_is_what_numpy_would_index(model, index):
    np.testing.assert_allclose(model.to_tensor(index), model.to_tensor()[index], atol=1e-13, strict=True)


def test_a_part_of_a_tensor_too_large_to_build():
    model = polyad.CPModel([2.0], [np.ones((10**5, 1))] * 3)
    assert model.to_tensor(np.s_[5, :3, -1]).tolist() == [2, 2, 2]
    assert np.all(model.to_tensor((np.arange(10**5),) * 3) == 2)
    with pytest.raises(MemoryError):
        model.to_tensor()
    with pytest.raises(IndexError, match="mode 1"):
        model.to_tensor((0, 10**5))


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("mode", [0, 1, -1])
def test_transform_gives_the_scores_of_new_samples(rng, dtype, mode):
    model = polyad.cp(ref.planted_cp(0, (6, 7, 8), 3, dtype), 3)
    factors = list(model.factors)
    factors[mode] = scores = ref.normal(rng, (4, 3), dtype)
    new = ref.cp_tensor(1, factors).astype(dtype)
    assert ref.distance(model.transform(new, mode), scores) < ref.tolerance(dtype)
    assert ref.distance(model.transform(new.take(2, mode), mode), scores[2]) < ref.tolerance(dtype)


def test_a_cp_model_is_a_tucker_model_with_a_superdiagonal_core():
    model = polyad.cp(X, 3)
    tucker = model.to_tucker()
    assert np.count_nonzero(tucker.core) == 3
    assert np.array_equal(np.einsum("iii->i", tucker.core), model.weights)
    assert ref.distance(tucker.to_tensor(), model.to_tensor()) < 1e-14
    smaller = tucker.truncate(0.6)
    assert smaller.core.size < 27
    assert smaller.error is None
    assert ref.tucker_error(X, smaller) <= 0.6
    assert ref.tucker_error(X, smaller.truncate(0.9)) <= 0.9


def test_bad_input():
    with pytest.raises(ValueError, match="one column for each weight"):
        polyad.CPModel([1, 2], [np.ones((3, 2)), np.ones((4, 3))])
    with pytest.raises(ValueError, match=r"\(2, 7, 9\).*\(6, 7, 8\).*mode 0"):
        polyad.cp(X, 3).transform(np.ones((2, 7, 9)))


@pytest.mark.parametrize("nonneg", [False, True])
@pytest.mark.parametrize("unit", [0, 1e-300, 1e-16, 1e14, 1e300])
def test_transform_does_not_depend_on_the_units(rng, unit, nonneg):
    x = rng.random((6, 5, 4))
    model = polyad.cp(x, 2, nonneg=nonneg)
    assert model.transform(unit * x) == pytest.approx(unit * model.transform(x), rel=1e-9, abs=0)
    x[1, 2, 3] = np.inf
    with pytest.raises(ValueError, match=r"\[1, 2, 3\] is infinite"):
        model.transform(x)


def test_transform_refuses_a_replaced_factor_of_another_rank():
    model = polyad.cp(X, 3)
    model.factors[2] = model.factors[2][:, :2]
    with pytest.raises(ValueError, match="column"):
        model.transform(X)


@pytest.mark.parametrize(("dtype", "unit"), [(np.float64, 1e-90), (np.float32, 1e-17), (np.float64, 1e90)])
def test_transform_with_components_in_very_different_units(rng, dtype, unit):
    factors = [ref.normal(rng, (size, 2), dtype) for size in (4, 5, 6)]
    units = np.array([1, unit], dtype)
    model = polyad.CPModel(None, [factors[0], factors[1] * units, factors[2] * units])
    scores = model.transform(ref.cp_tensor(np.ones(2), factors).astype(dtype))
    assert ref.distance(scores * units * units, factors[0]) < ref.tolerance(dtype)


def test_a_samples_scores_do_not_depend_on_gaps_in_another(rng):
    factors = [np.repeat(rng.normal(size=(size, 1)), 2, axis=1) for size in (4, 5, 6)]
    model, x = polyad.CPModel(None, [factors[0], factors[1] * [1, 10], factors[2]]), rng.normal(size=(4, 5, 6))
    complete = model.transform(x)
    x[3, 0, 0] = np.nan
    assert model.transform(x)[0] == pytest.approx(complete[0])
