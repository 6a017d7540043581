"""The tensors of PyTorch and pyttb. Whoever holds one has imported its library, so nothing is imported here."""

import math
import sys
from typing import Any

import numpy as np

from .memory import require_memory


def is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def from_foreign(value: Any, name: str) -> Any:
    """Such a tensor as an ndarray, which is a view where one is possible. Anything else comes back as it is."""
    if is_instance(value, "torch", "Tensor"):
        return _from_torch(value, name)
    if is_instance(value, "pyttb", "tensor"):
        return value.data
    if is_instance(value, "pyttb", "sptensor"):
        _require_dense(value.shape, 8, name)
        dense = np.zeros(value.shape, value.vals.dtype, order="F")
        if value.vals.size:
            dense[tuple(value.subs.T)] = value.vals.ravel()
        return dense
    if isinstance(value, list | tuple) and value and not np.isscalar(value[0]):
        return [from_foreign(item, name) for item in value]
    return value


def _from_torch(tensor: Any, name: str) -> Any:
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a PyTorch tensor on device '{tensor.device}'; polyad needs it on the CPU: .cpu()")
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        _require_dense(tensor.shape, tensor.dtype.itemsize, name)
        tensor = tensor.to_dense()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    # NumPy lacks these types.
    if tensor.dtype == torch.complex32:
        tensor = tensor.to(torch.complex64)
    elif tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32, torch.float64):
        tensor = tensor.float()
    return tensor.resolve_conj().resolve_neg().numpy()


def _require_dense(sizes: Any, itemsize: int, name: str) -> None:
    shape = tuple(map(int, sizes))
    require_memory(math.prod(shape) * itemsize, "a dense copy of the sparse {}, of shape {},", name, shape)
