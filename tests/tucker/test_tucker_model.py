import pickle

import numpy as np
import pytest
import tensorly

import polyad
import reference as ref

X = ref.planted_tucker(0, (9, 10, 11), (3, 4, 5), noise=0.1)


def test_a_model_is_a_pair_with_the_textbook_unfolding():
    model = polyad.tucker(X, (3, 4, 5))
    core, (a, b, c) = model
    expected = b @ polyad.unfold(core, 1) @ polyad.kronecker([c, a]).T
    assert ref.distance(polyad.unfold(model.to_tensor(), 1), expected) < 1e-14
    assert ref.distance(tensorly.tucker_to_tensor(model), model.to_tensor()) < 1e-14
    assert repr(pickle.loads(pickle.dumps(model))) == repr(model)


@pytest.mark.parametrize(("dtype", "input_bytes", "model_bytes"), [("u1", 1, 8), ("f2", 2, 4), ("c16", 16, 16)])
def test_compression_is_in_bytes_of_the_inputs_own_dtype(dtype, input_bytes, model_bytes):
    model = polyad.hosvd(np.ones((10, 20, 30), dtype), (2, None, 3))
    assert model.compression_ratio == 6000 * input_bytes / ((2 * 20 * 3 + 10 * 2 + 30 * 3) * model_bytes)


def test_a_long_mode_that_is_kept_costs_no_square_matrix(rng):
    x = rng.standard_normal((300_000, 3, 2))
    model = pickle.loads(pickle.dumps(polyad.tucker(x, (None, 3, 2))))
    assert np.array_equal(model.factors[0][5:8, 5:8], np.eye(3))
    assert ref.distance(model.to_tensor(), x) < 1e-14


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("ranks", [None, (8, 8, 8), (7, None, 8)], ids=str)
def test_truncate_meets_its_bound_for_the_original_tensor(dtype, ranks):
    x = ref.planted_tucker(0, X.shape, (3, 4, 5), dtype, noise=0.1)
    model = polyad.hosvd(x, ranks)
    for bound in (0.1, 0.5, 0.8):
        previous, model = model, model.truncate(bound)
        assert model.core.size < previous.core.size
        assert model.error == pytest.approx(ref.tucker_error(x, model), rel=1e-5)
        assert model.error <= bound
    with pytest.raises(ValueError, match="the model's own error"):
        model.truncate(0.1)
    assert model.truncate(model.error).ranks == model.ranks


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("fitted", [True, False])
def test_transform_gives_the_scores_of_new_samples(rng, dtype, fitted):
    model = polyad.TuckerModel(ref.normal(rng, (2, 3, 4), dtype), [ref.normal(rng, (9, r), dtype) for r in (2, 3, 4)])
    model = polyad.tucker(model.to_tensor(), model.ranks) if fitted else model
    scores = ref.normal(rng, (5, 3), dtype)
    new = ref.tucker_tensor(model.core, [model.factors[0], scores, model.factors[2]]).astype(dtype)
    assert ref.distance(model.transform(new, mode=1), scores) < ref.tolerance(dtype)


def test_mismatched_parts():
    with pytest.raises(ValueError, match=r"\(2, 2\).*\(3, 1\)"):
        polyad.TuckerModel(np.ones((2, 2)), [np.ones((3, 2)), np.ones((3, 1))])


@pytest.mark.parametrize("second", [[0, 1e-12, 0, 0], [1, 2, 3, 4 + 1e-6], [2, 4, 6, 8], [0, 0, 0, 0], [0, 1e-4, 0, 0]])
def test_transform_agrees_with_an_svd_however_the_slices_of_the_core_depend(rng, second):
    core = np.array([[1.0, 2, 3, 4], second])
    new = rng.normal(size=(5, 4))
    expected = np.linalg.lstsq(core.T, new.T)[0].T
    assert ref.distance(polyad.TuckerModel(core, [np.eye(2), np.eye(4)]).transform(new), expected) < 1e-8
