"""TensorLy, TLViz and pyttb: our models in their functions, and theirs in ours."""

import numpy as np
import pytest
import pyttb
import scipy.sparse
import tensorly as tl
import tlviz
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from tensorly.metrics import congruence_coefficient

import polyad
from polyad._base.arrays import as_tensor
from polyad._models.model import as_pair

RNG = np.random.default_rng(0)
X = polyad.CPModel(None, [RNG.normal(size=(n, 2)) for n in (7, 6, 5)]).to_tensor() + 0.01 * RNG.normal(size=(7, 6, 5))
CP, TUCKER = polyad.cp(X, 2), polyad.tucker(X, (2, None, 3))


def test_tensorly_takes_our_models():
    dense = CP.to_tensor()
    assert_allclose(tl.cp_to_tensor(CP), dense)
    assert_allclose(tl.cp_to_unfolded(CP, 1), polyad.unfold(dense, 1, "c"))
    assert_allclose(tl.cp_tensor.cp_norm(CP), polyad.norm(dense))
    assert_allclose(tl.cp_normalize(CP).weights, CP.weights)
    assert_allclose(tl.cp_tensor.CPTensor(CP).to_tensor(), dense)
    assert_allclose(tl.cp_mode_dot(CP, np.eye(6), 1, copy=True).to_tensor(), dense)
    assert congruence_coefficient(CP.factors, CP.factors)[0] == pytest.approx(1)
    assert_allclose(tl.decomposition.parafac(X, 2, init=tuple(CP), n_iter_max=1).to_tensor(), dense, atol=1e-4)
    assert_allclose(tl.tucker_to_tensor(TUCKER), TUCKER.to_tensor())
    assert_allclose(tl.tucker_to_vec(TUCKER), TUCKER.to_tensor().ravel())
    assert tl.tucker_tensor.TuckerTensor(TUCKER).rank == TUCKER.ranks


def test_tlviz_takes_our_models():
    assert_allclose(tlviz.utils.cp_to_tensor(CP), CP.to_tensor())
    assert_allclose(tlviz.utils.tucker_to_tensor(TUCKER), TUCKER.to_tensor())
    assert tlviz.model_evaluation.relative_sse(CP, X) == pytest.approx(CP.error**2)
    assert tlviz.model_evaluation.core_consistency(CP, X) == pytest.approx(polyad.core_consistency(X, CP), abs=0.01)
    assert tlviz.factor_tools.factor_match_score(CP, CP) == pytest.approx(1)
    assert tlviz.factor_tools.degeneracy_score(CP) > -0.85
    assert_allclose(tlviz.utils.cp_to_tensor(tlviz.postprocessing.postprocess(CP, X)), CP.to_tensor())
    assert_allclose(tlviz.outliers.compute_outlier_info(CP, X).iloc[:, 0], polyad.outliers(X, CP).leverage)


def test_tlviz_draws_our_models():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure, axes = tlviz.visualisation.components_plot(CP)
    plt.close(figure)
    assert len(axes) == 3


def test_a_dataset_gives_tlvizs_labelled_factors():
    x = xr.DataArray(X, {"a": list("abcdefg"), "b": range(10, 16), "c": range(5)}, ["a", "b", "c"])
    model = polyad.cp(x, 2)
    dataset = model.to_xarray()
    pair = model.weights, [dataset[f"factor_{dim}"].to_pandas() for dim in x.dims]
    xr.testing.assert_allclose(tlviz.utils.cp_to_tensor(pair), x.copy(data=model.to_tensor()))
    assert polyad.factor_match(pair, tlviz.postprocessing.postprocess(model, x))[0] == pytest.approx(1)


@pytest.mark.parametrize("convert", [tl.cp_tensor.CPTensor, polyad.CPModel.to_pyttb])
def test_their_cp_models_go_wherever_ours_do(convert):
    theirs = convert(CP)
    assert polyad.cp(X, 2, init=theirs, max_iter=1, tol=0).error == pytest.approx(CP.error)
    assert polyad.factor_match(theirs, CP)[0] == pytest.approx(1)
    assert polyad.core_consistency(X, theirs) == pytest.approx(polyad.core_consistency(X, CP))
    assert polyad.uniqueness(theirs).verdict == "unique"
    assert_allclose(polyad.outliers(X, theirs), polyad.outliers(X, CP))
    assert_allclose(polyad.jackknife(X, theirs).influence, polyad.jackknife(X, CP).influence, atol=1e-9)


@pytest.mark.parametrize("convert", [tl.tucker_tensor.TuckerTensor, polyad.TuckerModel.to_pyttb])
def test_their_tucker_models_are_pairs(convert):
    assert_allclose(polyad.TuckerModel(*as_pair(convert(TUCKER), "init", "core")).to_tensor(), TUCKER.to_tensor())
    with pytest.raises(ValueError, match="init has weights of shape"):
        polyad.cp(X, 2, init=convert(TUCKER))


def test_a_ttensor_may_have_sparse_parts():
    theirs = TUCKER.to_pyttb()
    theirs.core, theirs.factor_matrices[1] = theirs.core.to_sptensor(), scipy.sparse.coo_matrix(np.eye(6))
    assert_allclose(polyad.TuckerModel(*as_pair(theirs, "init", "core")).to_tensor(), TUCKER.to_tensor())


def test_conversion_to_pyttb(caplog):
    for model in (CP, TUCKER, polyad.cp(X.astype(np.float32), 1), polyad.hosvd(X.astype(np.float32), 1)):
        theirs = model.to_pyttb()
        assert_allclose(theirs.full().data, model.to_tensor(), atol=1e-5)
        assert not np.shares_memory(theirs.factor_matrices[0], model.factors[0])
    assert not caplog.records
    with pytest.raises(TypeError, match="complex"):
        polyad.cp(1j * X, 1).to_pyttb()


def test_pyttb_tensors_go_in():
    dense = pyttb.tensor(X)
    assert np.shares_memory(as_tensor(dense), dense.data)
    assert polyad.cp(dense, 2).error == pytest.approx(CP.error)
    assert_array_equal(as_tensor(pyttb.tensor(X * (X > 0)).to_sptensor()), X * (X > 0))
    assert polyad.norm(pyttb.sptensor(shape=(2, 3))) == 0
    assert_allclose(polyad.cp_batch([dense, dense.to_sptensor()], 2).errors, CP.error)
    with pytest.raises(MemoryError, match="sparse x"):
        polyad.cp(pyttb.sptensor(shape=(10**5,) * 3), 1)


def test_importing_polyad_imports_none_of_them(run_python):
    script = """
        import sys
        polyad.cp([[1, 2], [3, 4]], 1)
        heavy = {"xarray", "pandas", "torch", "pyttb", "tensorly", "scipy", "matplotlib", "mpi4py", "polyad.plot"}
        print(heavy & set(sys.modules), hasattr(polyad, "absent"))
    """
    assert run_python(script) == "set() False"
