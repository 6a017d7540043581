"""What CP and Tucker models share: a pair of arrays, the report of its fit, and rebuilding part of the tensor."""

import abc
import copy
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.alignment import aligned
from .._base.arrays import Array, DType, as_observed, working_dtype
from .._base.atomic import FilePath
from .._base.checks import check_mode
from .._base.labels import Labels, dims_in, dims_of
from .._base.memory import require_memory
from .._base.threads import thread_count
from .._base.warnings import warn_of_empty_slices
from . import conversions
from .record import CONVERGED, Report

type Rows = slice | Array

_SAME_ERROR = 1e-5  # two starts agree if their errors differ by less than this fraction


class Model(abc.ABC):
    """A decomposition. It unpacks and indexes as a pair, the second of which is `factors`.

    Attributes
    ----------
    factors : list of ndarray
        One matrix for each mode.
    error : float or None
        ‖x − model‖ / ‖x‖ over the observed entries of the tensor that was fitted. None for a model built by hand.
    stop_reason : str or None
        "exact", "tol" or "factor_tol" if the fit converged, "direct" for a HOSVD, or else "max_iter", "time_limit",
        "callback" or "degenerate".
    history : ndarray
        The error after each iteration of the run that gave this model.
    start_errors : ndarray
        The error at which each start ended. The start that led to this model, and any that ended in the same minimum,
        have its final error.
    auto_ridge : float
        The ridge that the fit added to keep the model bounded in the missing entries. It is 0 if none was needed.
    degenerate : bool
        Whether parts of the model were growing without bound when the fit ended.
    missing : float
        The share of the entries that were missing.
    empty_slices : tuple of (mode, index)
        The slices that were missing altogether. The model is zero there.
    labels : Labels or None
        If the tensor was an xarray DataArray: the `dims`, `coords` and `units` of its modes, and its `auxiliary`
        coordinates.
    options : mapping
        The options of the fit, with their defaults filled in.
    """

    factors: list[Array]
    error: float | None = None
    stop_reason: str | None = None
    history: Array = np.empty(0)
    start_errors: Array = np.empty(0)
    auto_ridge: float = 0.0
    degenerate: bool = False
    missing: float = 0.0
    empty_slices: tuple[tuple[int, int], ...] = ()
    labels: Labels | None = None
    options: Mapping[str, Any] = MappingProxyType({})

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the tensor."""
        return tuple(map(len, self.factors))

    @property
    def converged(self) -> bool:
        """Whether the fit met a tolerance, or needed none."""
        return self.stop_reason in CONVERGED

    @property
    def n_iter(self) -> int:
        """The length of `history`."""
        return len(self.history)

    @property
    def agreeing_starts(self) -> int:
        """How many starts ended at this model's error."""
        return int(np.count_nonzero(np.abs(self.start_errors - (self.error or 0)) <= _SAME_ERROR * (self.error or 0)))

    def __len__(self) -> int:
        return 2

    def __iter__(self) -> Iterator[Any]:
        return iter(self._pair())

    def __getitem__(self, index: int) -> Any:
        return self._pair()[index]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._summary())})"

    def __getstate__(self) -> Any:
        from .._files.saved.pickles import get_model_state

        return get_model_state(self)

    def __setstate__(self, state: Any) -> None:
        from .._files.saved.pickles import set_model_state

        set_model_state(self, state)

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate._set_attributes(self._get_attributes())
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = object.__new__(type(self))
        duplicate._set_attributes(copy.deepcopy(self._get_attributes(), memo))
        return duplicate

    def to_tensor(self, index: Any = None, *, threads: int | None = None) -> Any:
        """The tensor that the model stands for, or ``tensor[index]`` without building the rest.

        Examples
        --------
        >>> model = polyad.CPModel([2], [[[1], [2]], [[1], [10], [100]]])
        >>> model.to_tensor(np.s_[1, :2])
        array([ 4., 40.])
        """
        if index is None:
            return self._build_checked([slice(None)] * len(self.factors), threads)
        items = index if isinstance(index, tuple) else (index,)
        if all(_is_basic(item) for item in items):
            rows, within = _split_basic_index(items, self.shape)
            return self._build_checked(rows, threads)[within]
        modes = np.indices(self.shape, sparse=True)
        coordinates = [np.broadcast_to(mode, self.shape)[items] for mode in modes]
        rows_used, places = zip(*(np.unique(c, return_inverse=True) for c in coordinates), strict=True)
        if math.prod(map(len, rows_used)) <= 16 * coordinates[0].size:
            return self._build_checked(rows_used, threads)[tuple(p.reshape(coordinates[0].shape) for p in places)]
        points, step = np.reshape(coordinates, (len(modes), -1)), 256
        entries = [self._entries(points[:, first : first + step]) for first in range(0, points.shape[1], step)]
        return np.concatenate(entries).reshape(coordinates[0].shape)

    def transform(self, new: ArrayLike, mode: int | str = 0, *, threads: int | None = None) -> Array:
        """The scores of new samples: the rows of factor `mode` that fit them best, given the rest of the model.

        The samples may have missing entries of their own. One with fewer observed entries than the rank gives a
        `MissingDataWarning`. The model's `nonneg` and `l2` apply to their scores.

        Parameters
        ----------
        new : array_like
            Samples stacked along `mode`, or one sample without that mode. If the model has labels, a DataArray is
            aligned with it by name, and must have its coordinates in the other modes.
        mode : int or str
            The model's mode of the samples.
        threads : int, optional
            The most threads to use.

        Returns
        -------
        ndarray
            A row for each sample, or a vector for one. For CP, the weights are folded in.

        Examples
        --------
        >>> model = polyad.CPModel([2], [[[1], [2]], [[0.6], [0.8]]])
        >>> model.transform([[3, 4], [6, 8]]).round(9)
        array([[ 5.],
               [10.]])
        """
        shape = self.shape
        dims = dims_of(self.labels) or dims_in(new)
        mode = check_mode(mode, len(shape), dims=dims if len(dims) == len(shape) else ())
        samples = as_observed(aligned(new, "new", self.labels, mode), "new")
        single = samples.ndim == len(shape) - 1
        stacked = np.expand_dims(samples, mode) if single else samples
        if stacked.ndim != len(shape) or stacked.shape != (*shape[:mode], stacked.shape[mode], *shape[mode + 1 :]):
            raise ValueError(
                f"new has shape {samples.shape} and the model has shape {shape}; they may differ only in mode {mode}"
            )
        try:
            scores = self._scores(stacked, working_dtype(stacked, self.factors[0]), mode, thread_count(threads))
        except ValueError as error:  # C++ calls every tensor x
            raise ValueError(re.sub(r"\bx\b", "new", str(error))) from None
        if not scores.all():
            blank = np.flatnonzero(~scores.any(axis=1)).tolist()
            warn_of_empty_slices([(mode, i) for i in blank if np.isnan(stacked[(slice(None),) * mode + (i,)]).all()])
        return scores[0] if single else scores

    def save(self, path: FilePath) -> None:
        """Write the model at exactly this path. An old file is replaced whole or not at all.

        `polyad.load_model` reads each of the formats, which the suffix picks:

        - ``.mat``: a MATLAB file with the arrays, the error, and the modes' names, coordinates and units.
        - ``.tns`` or ``.txt``: Tensor Toolbox text with the arrays of a real CP model.
        - ``.npz`` or any other: everything, options and report included, in a file that NumPy alone can read.
        """
        from .._files.models import save

        save(self, path)

    def plot(self, **options: Any) -> Any:
        """Draw the factors. The options and the result are those of `polyad.plot.factors`."""
        from ..plot import factors

        return factors(self, **options)

    def to_xarray(self) -> Any:
        """An xarray Dataset with the input's dimension names and coordinates, or else ``mode_0``, ``mode_1``, ….

        It holds ``weights`` or ``core``, and ``factor_<dim>`` for each mode. Their columns run along ``component``
        for CP, and ``component_<dim>`` for Tucker. A name that the input already uses gains an underscore.

        Examples
        --------
        >>> polyad.CPModel([2], [[[1], [2]], [[1], [10], [100]]]).to_xarray()["factor_mode_1"].dims
        ('mode_1', 'component')
        """
        return conversions.to_xarray(self)

    def to_pyttb(self) -> Any:
        """A copy in double precision, as a pyttb ``ktensor`` or ``ttensor``. The model must be real.

        Examples
        --------
        >>> polyad.CPModel([2], [[[1], [2]], [[1], [10], [100]]]).to_pyttb().ncomponents
        1
        """
        return conversions.to_pyttb(*self._pair())

    def _build_checked(self, rows: Sequence[Rows], threads: int | None) -> Array:
        shape = tuple(
            len(range(size)[part]) if isinstance(part, slice) else len(part)
            for size, part in zip(self.shape, rows, strict=True)
        )
        dtype = self.factors[0].dtype
        require_memory(math.prod(shape) * dtype.itemsize, "a tensor of shape {}", shape)
        return self._build(rows, threads) if all(shape) else np.empty(shape, dtype)

    def _get_attributes(self) -> dict[str, Any]:
        return vars(self)

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    def _set_report(self, report: Report) -> None:
        self.error, self.stop_reason, self.history = report.error, report.stop_reason, report.history
        self.degenerate, self.missing, self.empty_slices = report.degenerate, report.missing, report.empty_slices
        self.start_errors, self.auto_ridge = report.start_errors, report.auto_ridge

    def _fit_summary(self) -> list[str]:
        parts = [] if self.error is None else [f"error={self.error:.6g}"]
        if self.missing:
            parts.append(f"{100 * self.missing:.3g}% missing")
        if self.stop_reason not in (None, "direct"):
            outcome = "converged" if self.converged else f"stopped by {self.stop_reason}"
            parts.append(f"{outcome} after {self.n_iter} iteration{'s' * (self.n_iter != 1)}")
        if len(self.start_errors) > 1:
            parts.append(f"{self.agreeing_starts} of {len(self.start_errors)} starts agree")
        if self.auto_ridge:
            parts.append(f"auto_ridge={self.auto_ridge:.2g}")
        return parts

    @abc.abstractmethod
    def _pair(self) -> tuple[Array, list[Array]]: ...

    @abc.abstractmethod
    def _summary(self) -> list[str]: ...

    @abc.abstractmethod
    def _build(self, rows: Sequence[Rows], threads: int | None) -> Array:
        """The subtensor of these rows of each factor."""

    @abc.abstractmethod
    def _entries(self, points: Array) -> Array:
        """The entries at the indices in the columns of `points`."""

    @abc.abstractmethod
    def _scores(self, samples: Array, dtype: DType, mode: int, threads: int) -> Array: ...


def as_pair(model: Any, name: str, first: str) -> tuple[Any, Any]:
    """The two parts of a model of ours or of another library."""
    if pair := conversions.pyttb_pair(model, name):
        return pair
    try:
        head, factors = model
    except TypeError, ValueError:
        raise TypeError(f"{name} is {type(model).__name__}; it must be a model or a ({first}, factors) pair") from None
    return head, factors


def labels_of_model(model: Any) -> Labels | None:
    """Only ours have any."""
    return model.labels if isinstance(model, Model) else None


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or (isinstance(item, slice | int | np.integer) and type(item) is not bool)


def _split_basic_index(items: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[list[slice], tuple[Any, ...]]:
    """The rows of each mode that an index of integers and slices selects, and the index into that subtensor."""
    named = sum(item is not None and item is not Ellipsis for item in items)
    if named > len(shape) or items.count(Ellipsis) > 1:
        raise IndexError(f"the index {items} does not fit a tensor of shape {shape}")
    rows: list[slice] = []
    for item in items:
        if item is Ellipsis:
            rows += [slice(None)] * (len(shape) - named)
        elif isinstance(item, slice):
            rows.append(item)
        elif item is not None:
            size = shape[len(rows)]
            if not -size <= item < size:
                raise IndexError(f"index {item} is outside mode {len(rows)}, of size {size}")
            rows.append(slice(int(item) % size, int(item) % size + 1))
    within = tuple(slice(None) if isinstance(i, slice) else i if i is None or i is Ellipsis else 0 for i in items)
    return rows + [slice(None)] * (len(shape) - len(rows)), within
