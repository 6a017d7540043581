"""PyTorch tensors as input."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polyad
from polyad._base.arrays import as_tensor

torch = pytest.importorskip("torch")
X = np.arange(24.0).reshape(2, 3, 4) % 7


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64, torch.complex128])
def test_a_tensor_that_requires_grad_is_read_in_place(dtype):
    x = torch.nn.Parameter(torch.tensor(X, dtype=dtype))
    assert as_tensor(x).ctypes.data == x.data_ptr()
    assert polyad.cp(x, 1).error == polyad.cp(x.detach().numpy(), 1).error


def test_lazy_views():
    x = torch.tensor(1j * X).conj()
    assert_array_equal(as_tensor(x), -1j * X)
    assert_array_equal(as_tensor(x.imag), -X)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float8_e4m3fn])
def test_narrow_floats_become_single(dtype):
    assert_array_equal(as_tensor(torch.tensor(X).to(dtype)), X.astype(np.float32), strict=True)


def test_lists_and_models_of_tensors():
    x = torch.tensor(X, requires_grad=True)
    assert_array_equal(as_tensor(list(x)), X)
    model = polyad.cp(X, 1)
    init = torch.tensor(model.weights), [torch.tensor(factor, requires_grad=True) for factor in model.factors]
    assert polyad.cp(x, 1, init=init).error == pytest.approx(model.error)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_sparse_tensor_is_made_dense():
    assert_array_equal(as_tensor(torch.tensor(X).to_sparse()), X)


def test_another_device_is_refused():
    with pytest.raises(TypeError, match=r"x is a PyTorch tensor on device 'meta'.*\.cpu\(\)"):
        polyad.cp(torch.empty(2, 3, device="meta"), 1)
