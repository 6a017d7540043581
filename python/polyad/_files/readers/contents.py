"""What the reader of every format gives: named arrays that have not been read yet, or a refusal."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._base.arrays import Array, DType
from ..._base.atomic import FilePath
from ..._base.labels import Labels
from ..._base.memory import require_memory

type Shape = tuple[int, ...]
type Part = tuple[slice, ...]

MAX_ORDER = 64  # NumPy's
UNNAMED = ""  # the name of the array in a format that holds only one


class Refusal(ValueError):
    """Why a file cannot be read, as the rest of a sentence that begins with its name."""


@contextlib.contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Turns whatever goes wrong in reading a file into an error that names it."""
    try:
        yield
    except Refusal as error:
        raise ValueError(f"{path} {error}") from None
    except MemoryError as error:
        raise MemoryError(f"{path} is too large: {error}") from None
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is damaged, or its text is not UTF-8 ({error.reason}); save it as UTF-8") from None
    except Exception as error:  # damage gets a dozen types of error out of NumPy, zipfile, SciPy and h5py
        if isinstance(error, ImportError | FileNotFoundError | PermissionError | IsADirectoryError | BlockingIOError):
            raise
        raise ValueError(f"{path} is damaged: {' '.join(str(error).split()) or type(error).__name__}") from error


@dataclasses.dataclass(frozen=True)
class Variable:
    """An array in a file. `read` takes a slice for each mode, or none for everything."""

    shape: Shape
    dtype: DType
    read: Callable[[Part], Array]
    read_units: Callable[[], str] = str

    @classmethod
    def of(cls, array: Array) -> Variable:
        return cls(array.shape, array.dtype, lambda part: array[part] if part else array)

    @classmethod
    def deferred(cls, shape: Shape, dtype: Any, load: Callable[[], Array]) -> Variable:
        """One that can only be read whole. That happens once, when it is first wanted."""

        @functools.cache
        def whole() -> Array:
            require_room(shape, dtype)
            return load()

        return cls(shape, np.dtype(dtype), lambda part: whole()[part] if part else whole())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biufc"

    @property
    def is_vector(self) -> bool:
        """MATLAB's vectors are matrices with one row or column."""
        return len(self.shape) in (1, 2) and self.size in self.shape

    def values(self) -> Array:
        return self.read(())


@dataclasses.dataclass
class Contents:
    """The variables of one file."""

    variables: dict[str, Variable] = dataclasses.field(default_factory=dict)
    unreadable: dict[str, str] = dataclasses.field(default_factory=dict)  # what each of the others is
    classes: dict[str, str] = dataclasses.field(default_factory=dict)  # of MATLAB's objects
    from_matlab: bool = False
    labels: Labels | None = None


def require_room(shape: Shape, dtype: Any = float) -> None:
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, "a dense array of shape {}", shape)


def as_sizes(values: Array, name: str) -> Shape:
    """A shape that a file holds as an array, often of floats."""
    sizes = values.ravel().tolist() if values.dtype.kind in "iuf" and values.size <= MAX_ORDER else []
    if not sizes or not all(size >= 1 and float(size).is_integer() for size in sizes):
        raise Refusal(f"has a variable {name} that is not a list of sizes")
    return tuple(map(int, sizes))
