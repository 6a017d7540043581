"""Which of a file's variables is the tensor, and how an unfolded one is folded."""

import itertools
import math
import operator
from collections.abc import Iterable

from .readers.contents import UNNAMED, Contents, Refusal, Shape, Variable, as_sizes
from .readers.toolbox_objects import A_MODEL

_LONGEST_LISTING = 30


def listing(items: Iterable[str]) -> str:
    shown = list(items)
    if len(shown) > _LONGEST_LISTING:
        shown[_LONGEST_LISTING:] = [f"and {len(shown) - _LONGEST_LISTING:,} more"]
    return ", ".join(shown) or "none"


def resolve(contents: Contents, name: str) -> str:
    """HDF5's names may be written with a leading slash."""
    return name if name in contents.variables or name == "/" else name.removeprefix("/")


def choose_tensor(contents: Contents, variable: str | None, shape: Shape | None) -> Variable:
    if UNNAMED in contents.variables:
        if variable is not None:
            raise Refusal(f"holds one array without a name, but variable is {variable!r}")
        name, tensor = "an array", contents.variables[UNNAMED]
        if not tensor.is_numeric:
            raise Refusal(f"holds no numbers: its dtype is {tensor.dtype}")
    else:
        name = _only_tensor(contents, shape) if variable is None else _named(contents, variable)
        tensor = contents.variables[name]
        if shape is None and name == "X" and (sizes := _dimx(contents)):
            return _folded(tensor, name, sizes, "DimX", fortran=True)
    fortran = contents.from_matlab or (name == "X" and "DimX" in contents.variables)
    return tensor if shape is None else _folded(tensor, name, shape, "shape", fortran)


def _dimx(contents: Contents) -> Shape | None:
    """The N-way toolbox keeps a tensor as a matrix X, with its shape in DimX."""
    x, sizes = contents.variables.get("X"), contents.variables.get("DimX")
    if x is None or sizes is None or len(x.shape) > 2 or not x.is_numeric:
        return None
    return as_sizes(sizes.values(), "DimX")


def _named(contents: Contents, variable: str) -> str:
    name = resolve(contents, variable)
    if name in contents.unreadable:
        raise Refusal(f"has no numeric variable {variable!r}: that is {contents.unreadable[name]}")
    if name not in contents.variables:
        raise _choice(contents, f"has no numeric variable {variable!r}")
    if not contents.variables[name].is_numeric:
        raise _choice(contents, f"has no numeric variable {variable!r}: that holds text or records")
    return name


def _only_tensor(contents: Contents, shape: Shape | None) -> str:
    """The only variable of order 3 or more, or failing any such the only matrix."""
    names = contents.variables.keys()
    if "polyad_format" in names:
        raise Refusal(f"holds {A_MODEL}")
    is_model = bool({"weights", "core"} & names) and any(name.startswith("factor") for name in names)
    parts = (*(f"{name}." for name in contents.unreadable), *(("core", "weights", "factor") if is_model else ()))
    arrays = {
        name: array
        for name, array in contents.variables.items()
        if array.is_numeric and array.size and not name.startswith(parts)
    }
    folds = shape is None and _dimx(contents) is not None
    found = [name for name, array in arrays.items() if len(array.shape) > 2 or (folds and name == "X")]
    if shape is not None:
        found = [name for name, array in arrays.items() if array.size == math.prod(shape)] or found
    if not found and (is_model or A_MODEL in contents.unreadable.values()):
        raise Refusal(f"holds {A_MODEL}")
    if not found and not (contents.from_matlab and contents.unreadable):  # the tensor may be one of those
        found = [
            name
            for name, array in arrays.items()
            if len(array.shape) == 2 and not (contents.from_matlab and array.is_vector)
        ]
    if len(found) != 1:
        raise _choice(contents, "does not hold exactly one tensor")
    return found[0]


def _choice(contents: Contents, problem: str) -> Refusal:
    arrays = sorted(contents.variables.items(), key=lambda item: len(item[1].shape) < 3)
    message = f"{problem}; choose a variable from its numeric arrays: "
    message += listing(f"{name} {array.shape}" for name, array in arrays if array.is_numeric)
    if contents.unreadable:
        message += ". Not read: " + listing(f"{name} ({what})" for name, what in contents.unreadable.items())
    return Refusal(message)


def _folded(tensor: Variable, name: str, shape: Shape, source: str, fortran: bool) -> Variable:
    if shape == tensor.shape:
        return tensor
    problem = f"holds {name} of shape {tensor.shape}, but {source} is {shape}"
    if math.prod(shape) != tensor.size:
        raise Refusal(f"{problem}, which has {math.prod(shape):,} entries and not {tensor.size:,}")
    stored, wanted = ([size for size in sizes if size > 1] for sizes in (tensor.shape, shape))
    if len(stored) > 2 and stored != wanted:
        raise Refusal(f"{problem}; only a matrix or a vector can be folded")
    if len(stored) == 2 and stored[0] not in itertools.accumulate(wanted, operator.mul):
        raise Refusal(f"{problem}; the rows must be the first mode, or the first few")
    return Variable.deferred(shape, tensor.dtype, lambda: tensor.values().reshape(shape, order="F" if fortran else "C"))
