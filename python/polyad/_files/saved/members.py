"""The named arrays of the saved format, held in memory and checked as they are read."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._base.arrays import Array, DType


class Writer:
    def __init__(self) -> None:
        self.members: dict[str, Array] = {}

    def put(self, name: str, value: Any) -> None:
        self.members[name] = np.asarray(value)

    def put_json(self, name: str, value: Any) -> None:
        self.put(name, json.dumps(value).encode("ascii"))


class Reader:
    def __init__(self, members: Mapping[str, Any]) -> None:
        self._members = members

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def array(self, name: str, kinds: str, shape: Sequence[int | None]) -> Array:
        """A member whose dtype is of one of these kinds. None in `shape` allows any size."""
        if name not in self._members:
            raise ValueError(f"{name} is missing")
        return self._load_member(name, kinds, shape)

    def floats(self, name: str, shape: Sequence[int | None]) -> Array:
        """Weights, a core or a factor."""
        array = self.array(name, "fc", shape)
        if array.dtype.char not in "fdFD" or not array.size:
            raise ValueError(f"{name} has dtype {array.dtype} and shape {array.shape}")
        return array

    def indices(self, name: str, shape: Sequence[int | None], end: int, first: int = 0) -> Array:
        """Integers in ``range(first, end)``."""
        array = self.array(name, "iu", shape)
        if array.size and not (first <= int(array.min()) and int(array.max()) < end):
            raise ValueError(f"{name} holds values outside {first} to {end - 1}")
        return array.astype(np.int64, copy=False)

    def scalar(self, name: str, kinds: str) -> Any:
        return self.array(name, kinds, ()).item()

    def json(self, name: str, *types: type) -> Any:
        value = json.loads(self.scalar(name, "S"))
        if not isinstance(value, types):
            raise ValueError(f"{name} holds a {type(value).__name__}")
        return value

    def _load_member(self, name: str, kinds: str, shape: Sequence[int | None]) -> Array:
        array: Array = self._members[name]
        check_member(name, array.dtype, array.shape, kinds, shape)
        return array


def check_member(name: str, dtype: DType, found: tuple[int, ...], kinds: str, shape: Sequence[int | None]) -> None:
    if dtype.kind not in kinds or not dtype.itemsize:
        raise ValueError(f"{name} has dtype {dtype}")
    if len(found) != len(shape) or any(size not in (None, n) for size, n in zip(shape, found, strict=True)):
        raise ValueError(f"{name} has shape {found}, not {str(tuple(shape)).replace('None', 'any')}")
