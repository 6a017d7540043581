"""What holds for every model, whatever the tensor and the options."""

import pickle

import numpy as np
import pytest
from drawn_fits import CALLS, Call, Tensor, working_dtype
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import reference


def rounding(model):
    return 2e-5 if reference.is_single(model.factors[0].dtype) else 1e-11


def assert_true_error(call, model):
    x, (weights, factors) = call.tensor.observed(), model
    fitted = (reference.cp_tensor if call.name == "cp" else reference.tucker_tensor)(weights, factors)
    # Large components that cancel, or hide in the gaps, carry rounding errors of their own size.
    growth = max(1, float(np.abs(weights).max()) / (np.nanmax(np.abs(x)) or 1))
    assert model.error == pytest.approx(reference.observed_error(x, fitted), rel=1e-6, abs=rounding(model) * growth)


@pytest.mark.parametrize("name", CALLS)
@given(data=st.data())
def test_finite_factors_the_true_error_and_untouched_inputs(name, data):
    call = data.draw(CALLS[name])
    x, keywords = call.tensor.build(), call.keywords()
    before = pickle.dumps((x, keywords)), x.strides, x.flags.writeable
    model = call.fit(x, **keywords)
    assert (pickle.dumps((x, keywords)), x.strides, x.flags.writeable) == before

    assert model.shape == x.shape
    assert {factor.dtype for factor in model.factors} == {working_dtype(x.dtype)}
    for array in (model[0], *model.factors, model.history):
        assert np.isfinite(array).all()
        assert not np.may_share_memory(array, x)
    assert_true_error(call, model)
    assert model.missing == pytest.approx(call.tensor.mask().mean())
    assert model.n_iter <= keywords.get("max_iter", 0)


@given(CALLS["cp"])
def test_a_cp_model_is_in_standard_form_and_keeps_its_constraints(call):
    weights, factors = model = call.fit(call.tensor.build())
    fixed, nonneg = call.options.get("fixed_modes", []), call.options.get("nonneg", False)
    assert weights.dtype.kind == "f"
    assert (weights >= 0).all()
    assert fixed or (np.diff(weights) <= 0).all()
    for mode, factor in enumerate(factors):
        if mode in fixed:
            assert_array_equal(factor, call.keywords()["init"][1][mode].astype(factor.dtype))
            continue
        assert_allclose(np.linalg.norm(factor, axis=0)[weights > 0], 1, atol=rounding(model))
        if nonneg is True or mode in (nonneg or []):
            assert (factor >= 0).all()


@given(CALLS["tucker"] | CALLS["hosvd"])
def test_a_tucker_model_is_orthonormal_and_keeps_its_bound(call):
    model = call.fit(call.tensor.build())
    for factor in map(reference.wide, model.factors):
        assert_allclose(factor.conj().T @ factor, np.eye(factor.shape[1]), atol=rounding(model))
    exact = call.size is None and call.given is None
    assert model.error <= call.options.get("max_error", rounding(model) if exact else 1 + rounding(model))


@given(CALLS["cp"].filter(lambda call: call.given is None) | CALLS["hosvd"])
def test_units_do_not_change_the_error(call):
    tensor = call.tensor._replace(dtype="f8", pattern="noisy")
    errors = [call.fit(tensor._replace(scale=scale).build()).error for scale in (0, -3, 3)]
    assert errors == pytest.approx([errors[0]] * 3, abs=1e-6)


@pytest.mark.parametrize("scale", [-3, 0, 3])
def test_a_start_in_other_units_is_not_wiped_out_by_the_ridge(scale):
    for seed in range(40):
        tensor = Tensor((9, 8, 7), "f8", "noisy", scale, None, "c", seed)
        assert Call("cp", tensor, 3, {"l2": 1e-3, "max_iter": 20}, 3).fit(tensor.build()).error < 0.9
