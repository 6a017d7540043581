"""The results of many fits, stored as their records and turned into models on demand."""

import abc
import copy
import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self, overload

import numpy as np

from .._base.arrays import Array
from .._base.atomic import FilePath
from .._base.labels import Labels
from . import record
from .cp import CPModel
from .model import Model
from .readers import Reader
from .tucker import TuckerModel, identity

_NAN_BYTE = 255  # all bits set is NaN in every floating type


class Records:
    """The records of consecutive items, end to end. An item that failed has a blank one, and an exception."""

    def __init__(self) -> None:
        self._packed, self._numbers = bytearray(), bytearray()
        self._ends = bytearray(16)  # of each item's bytes and numbers, after a pair of zeros
        self._kinds = bytearray()  # each item's index into `readers`
        self.readers: list[Reader] = []
        self.stack_labels: Labels | None = None  # of a stacked DataArray, its first dimension included
        self.item_labels: dict[int, Labels] = {}  # of the DataArrays in a sequence
        self.errors: dict[int, Exception] = {}
        self.undetermined: list[int] = []  # indices of items, for the warning of the call that fitted them

    @classmethod
    def blank(cls, sizes: Array, counts: Array, kinds: Array) -> Records:
        """Zeroed records of so many bytes and numbers each, to be filled in place."""
        records = cls()
        records._packed, records._numbers = bytearray(int(sizes.sum())), bytearray(8 * int(counts.sum()))
        records._ends += np.column_stack([sizes, counts]).cumsum(axis=0, dtype=np.int64).tobytes()
        records._kinds += kinds.astype(np.int32).tobytes()
        return records

    def __len__(self) -> int:
        return len(self._kinds) // 4

    def add(
        self,
        packed: Array,
        numbers: Array,
        ends: Array,
        kinds: Array,
        errors: dict[int, Exception],
        labels: dict[int, Labels],
    ) -> None:
        """Appends some items. A bytearray grows in place, so memory stays that of the results."""
        self.errors |= {len(self) + index: error for index, error in errors.items()}
        self.item_labels |= {len(self) + index: found for index, found in labels.items()}
        self._ends += (ends + np.array([len(self._packed), len(self._numbers) // 8])).tobytes()
        self._packed += packed.data
        self._numbers += numbers.data
        self._kinds += kinds.astype(np.int32).tobytes()

    @property
    def packed(self) -> Array:
        return np.frombuffer(self._packed, np.uint8)

    @property
    def numbers(self) -> Array:
        return np.frombuffer(self._numbers)

    @property
    def ends(self) -> Array:
        return np.frombuffer(self._ends, np.int64).reshape(-1, 2)

    @property
    def kinds(self) -> Array:
        return np.frombuffer(self._kinds, np.int32)

    def field(self, place: int) -> Array:
        """One of the first numbers of every report."""
        values: Array = self.numbers[self.ends[:-1, 1] + place]
        return values

    def get_details(self, items: Array, reader: Reader) -> Array:
        """A row of `Report.details` for each of these items, which are of the kind of `reader`."""
        firsts, numbers = self.ends[items, 1], self.numbers
        lengths = (numbers[firsts + record.ITERATIONS] + 2 * numbers[firsts + record.EMPTY_SLICES]).astype(np.int64)
        details: Array = numbers[(firsts + record.HEAD + lengths)[:, None] + np.arange(reader.count_details())]
        return details

    def labels(self, index: int) -> Labels | None:
        return self.stack_labels.without_first() if self.stack_labels else self.item_labels.get(index)

    def item(self, index: int) -> tuple[Any, Array, Array]:
        (first_byte, first_number), (end_byte, end_number) = self.ends[index : index + 2].tolist()
        return self.readers[self.kinds[index]], self.packed[first_byte:end_byte], self.numbers[first_number:end_number]


class Batch[M: Model](abc.ABC):
    """The models of many tensors. ``batch[i]`` is what the single call gives for item i, or raises its error.

    Attributes
    ----------
    errors : ndarray
        The error of each model, or NaN where the fit failed.
    converged : ndarray
        Whether each fit converged.
    failures : dict
        The index and the message of each item that could not be fitted.
    """

    def __init__(self, records: Records) -> None:
        self._records = records
        self.failures = {index: str(records.errors[index]) for index in sorted(records.errors)}
        self.errors: Array = records.field(record.ERROR)
        self.converged: Array = self._stopped_by(record.CONVERGED)

    def __len__(self) -> int:
        return len(self._records)

    @overload
    def __getitem__(self, index: int) -> M: ...
    @overload
    def __getitem__(self, index: slice) -> list[M]: ...
    def __getitem__(self, index: int | slice) -> M | list[M]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is outside a batch of {len(self)}")
        index = operator.index(index) % len(self)
        if error := self._records.errors.get(index):
            raise type(error)(f"item {index}: {error}")
        reader, packed, numbers = self._records.item(index)
        model: M = reader.model(packed.copy(), numbers.copy(), self._records.labels(index))
        return model

    def __iter__(self) -> Iterator[M]:
        return map(self.__getitem__, range(len(self)))

    def __getstate__(self) -> Any:
        from .._files.saved.pickles import get_batch_state

        return get_batch_state(self)

    def __setstate__(self, state: Any) -> None:
        from .._files.saved.pickles import set_batch_state

        set_batch_state(self, state)

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(self._get_attributes())
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = object.__new__(type(self))
        vars(duplicate).update(copy.deepcopy(self._get_attributes(), memo))
        return duplicate

    def __repr__(self) -> str:
        parts = [f"{len(self)} items", f"{self.converged.sum()} converged", f"{len(self.failures)} failed"]
        if len(self.failures) < len(self):
            parts.append(f"median error={np.nanmedian(self.errors):.6g}")
        return f"{type(self).__name__}({', '.join(parts)})"

    @property
    def n_iter(self) -> Array:
        """The iterations of each fit."""
        return self._records.field(record.ITERATIONS).astype(np.int64)

    @property
    def degenerate(self) -> Array:
        """Whether each model is degenerate."""
        return self._records.field(record.DEGENERATE).astype(bool)

    @property
    def factors(self) -> list[Array]:
        """For each mode, items × size × rank, with NaN for an item that failed."""
        return self._stacked[1]

    def save(self, path: FilePath) -> None:
        """Write every model and failure to an ``.npz`` file at exactly this path, for `polyad.load_model`."""
        from .._files.models import save

        save(self, path)

    @functools.cached_property
    def _stacked(self) -> tuple[Array, list[Array]]:
        return self._stack()

    @abc.abstractmethod
    def _stack(self) -> tuple[Array, list[Array]]: ...

    def _get_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_stacked"}

    def _stopped_by(self, reasons: Sequence[str]) -> Array:
        codes = [record.STOP_REASONS.index(reason) for reason in reasons]
        stopped: Array = np.isin(self._records.field(record.STOP_REASON), codes) & ~np.isnan(self.errors)
        return stopped

    def _rows(self) -> tuple[Any, Array, record.Report]:
        """The one reader of all items, their bytes as rows (NaN where a fit failed), and one of their reports."""
        records, fitted = self._records, ~np.isnan(self.errors)
        readers = [records.readers[kind] for kind in np.unique(records.kinds[fitted])]
        sizes = np.diff(records.ends[:, 0])[fitted]
        if len({(reader.shape, reader.dtype) for reader in readers}) != 1 or np.ptp(sizes):
            raise ValueError(
                "the models differ in shape, dtype or ranks, or none was fitted, so they do not stack; index the batch"
            )
        rows = records.packed.reshape(-1, sizes[0])
        if self.failures:
            rows, present = np.full((len(self), sizes[0]), _NAN_BYTE, np.uint8), rows
            rows[fitted] = present
        rows.flags.writeable = False
        reader, _, numbers = records.item(int(fitted.argmax()))
        return reader, rows, record.Report.read(numbers, reader.count_details())


class CPBatch(Batch[CPModel]):
    """The result of `cp_batch`: a `Batch` of `CPModel`. If the items have one shape, their arrays also come stacked."""

    @property
    def weights(self) -> Array:
        """Items × rank, with NaN for an item that failed."""
        return self._stacked[0]

    def _stack(self) -> tuple[Array, list[Array]]:
        reader, rows, _ = self._rows()
        weights, factors = reader.unpack(rows)
        return weights, factors


class TuckerBatch(Batch[TuckerModel]):
    """The result of `tucker_batch`: a `Batch` of `TuckerModel`. With one shape and ranks, arrays also come stacked."""

    @property
    def cores(self) -> Array:
        """The cores along a new first axis, with NaN for an item that failed."""
        return self._stacked[0]

    def _stack(self) -> tuple[Array, list[Array]]:
        reader, rows, report = self._rows()
        ranks = self._records.get_details(np.flatnonzero(~np.isnan(self.errors)), reader)
        if np.ptp(ranks, axis=0).any():
            raise ValueError("the models differ in ranks, so they do not stack; index the batch")
        cores, bases = reader.unpack(rows, report)
        factors = [
            np.broadcast_to(identity(n, cores.dtype), (len(self), n, n)) if b is None else b
            for n, b in zip(reader.shape, bases, strict=True)
        ]
        return cores, factors
