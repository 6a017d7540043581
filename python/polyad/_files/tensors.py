"""Reading a tensor from a file of any format, whole or in parts. Nothing is ever unpickled.

The readers are imported at the first call, to keep ``import polyad`` quick.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._base.arrays import Array, as_list
from .._base.atomic import FilePath, as_path
from .._base.checks import check_count
from .._base.labels import Labels
from .readers.contents import Refusal, Variable, blaming


def load_tensor(
    path: FilePath,
    variable: str | None = None,
    shape: Sequence[int] | None = None,
    *,
    axes: Iterable[str | None] | Mapping[str, str | None] | None = None,
) -> Any:
    """The tensor in a NumPy, MATLAB, HDF5, NetCDF-4, Tensor Toolbox, FROSTT or long-format CSV file.

    Parameters
    ----------
    path : path
        The file. An ``.npy`` file is mapped, read-only.
    variable : str, optional
        Which array to take. By default, the only one of order 3 or more (``X`` folded by ``DimX`` counts), or failing
        any such the only matrix.
    shape : sequence of int, optional
        The true size of a sparse tensor, or the shape into which to fold a matrix: in Fortran order for MATLAB and
        Tensor Toolbox files, and in C order for the others.
    axes : sequence or dict, optional
        For each mode: the name of a vector in the file, which gives the mode its name and coordinates; or just a
        name; or None. A dict maps each mode's name to a vector's name or to None.

    Returns
    -------
    ndarray or xarray.DataArray
        A DataArray where there are labels: for CSV, and when `axes` is given.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "run.npz")
    ...     np.savez(path, x=np.ones((4, 3, 2)), nm=[250, 260, 270])
    ...     x = polyad.load_tensor(path, axes=["sample", "nm", "day"])
    >>> x.dims, x.nm.values
    (('sample', 'nm', 'day'), array([250, 260, 270]))
    """
    from .axes import labelled

    with contextlib.ExitStack() as stack:
        tensor, labels = _open(path, variable, shape, axes, stack)
        with blaming(path):
            return tensor.values() if labels is None else labelled(tensor.values(), labels)


class StoredTensor:
    """A tensor in an open file. Indexing it with slices gives an ndarray."""

    def __init__(self, path: FilePath, variable: Variable, labels: Labels | None) -> None:
        self._path, self._variable = path, variable
        self.shape, self.dtype, self.labels = variable.shape, variable.dtype, labels

    def __getitem__(self, index: slice | tuple[slice, ...]) -> Array:
        part = index if isinstance(index, tuple) else (index,)
        if len(part) > len(self.shape) or not all(isinstance(cut, slice) and cut.indices(0)[2] > 0 for cut in part):
            raise TypeError(f"index is {index!r}; it must be at most {len(self.shape)} slices, with positive steps")
        with blaming(self._path):
            return self._variable.read(part + (slice(None),) * (len(self.shape) - len(part)))


@contextlib.contextmanager
def open_tensor(
    path: FilePath, variable: str | None = None, shape: Sequence[int] | None = None, *, axes: Any = None
) -> Iterator[StoredTensor]:
    """The tensor that `load_tensor` would give, to be read in parts.

    Only the part asked for is read from ``.npy``, HDF5 and MATLAB v7.3 files, unless the tensor has to be folded.
    Other formats are read whole, once.
    """
    with contextlib.ExitStack() as stack:
        yield StoredTensor(path, *_open(path, variable, shape, axes, stack))


def _open(
    path: FilePath, variable: str | None, shape: Sequence[int] | None, axes: Any, stack: contextlib.ExitStack
) -> tuple[Variable, Labels | None]:
    from .axes import check_axes, labels_from
    from .choosing import choose_tensor
    from .readers.formats import read_contents

    if shape is not None:
        shape = tuple(check_count(size, f"shape[{mode}]") for mode, size in enumerate(as_list(shape, "shape")))
    entries = None if axes is None else check_axes(axes)
    file = as_path(path, "path")
    if variable is not None and not isinstance(variable, str):
        raise TypeError(f"variable is {variable!r}; it must be a name")
    with blaming(path):
        contents = read_contents(file, stack, variable if entries is None else None, shape)
        tensor = choose_tensor(contents, variable, shape)
        if contents.labels and tensor.shape != tuple(len(axis) for axis in contents.labels.coords if axis is not None):
            raise Refusal("takes its shape from its labels; leave out shape")
        return tensor, contents.labels if entries is None else labels_from(contents, entries, tensor.shape)
