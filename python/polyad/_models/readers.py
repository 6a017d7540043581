"""How to turn the record of a fit into a model. A reader is plain data, shared by the items of one shape."""

import dataclasses
from typing import Any

import numpy as np

from .._base.arrays import Array, DType
from .._base.labels import Labels
from .._native import core
from .cp import CPModel
from .record import Arrays, Report
from .tucker import TuckerModel
from .undetermined import count_tucker_unknowns


@dataclasses.dataclass
class CpReader:
    shape: tuple[int, ...]
    dtype: DType
    rank: int
    options: dict[str, Any]
    fixed: dict[int, Array]  # the fixed factors as they were given, which C++ holds with unit columns
    fixed_lengths: Array | float  # the product of their columns' lengths

    def count_details(self) -> int:
        return self.rank if self.options["l2"] else 0

    def count_unknowns(self) -> list[int]:
        """The unknowns in a row of each factor."""
        return [0 if mode in self.fixed else self.rank for mode in range(len(self.shape))]

    def unpack(self, packed: Array) -> tuple[Array, list[Array]]:
        """The weights and factors in the bytes of one result, or in each row of many."""
        arrays = Arrays(packed)
        factors = [arrays.take((size, self.rank), self.dtype) for size in self.shape]
        weights = arrays.take((self.rank,), np.finfo(self.dtype).dtype)
        for mode, factor in self.fixed.items():
            factors[mode] = np.broadcast_to(factor, factors[mode].shape).copy()
        return (weights / self.fixed_lengths).astype(weights.dtype) if self.fixed else weights, factors

    def model(self, packed: Array, numbers: Array, labels: Labels | None = None) -> CPModel:
        """It holds views of the record."""
        report, options = Report.read(numbers, self.count_details()), self.options
        model = CPModel.from_fit(*self.unpack(packed), report)
        model.nonneg, model.fixed_modes = tuple(options["nonneg"]), tuple(options["fixed_modes"])
        model.l2, model._ridge = options["l2"], report.details
        model.labels, model.options = labels, dict(options)
        return model


@dataclasses.dataclass
class TuckerReader:
    shape: tuple[int, ...]
    dtype: DType
    sizes: list[int]  # the ranks that were asked for: numbers, KEEP_MODE or CHOOSE_RANK
    options: dict[str, Any]
    input_bytes: int | None

    def count_details(self) -> int:
        return len(self.shape)

    def count_unknowns(self) -> list[int]:
        """The unknowns in a row of each factor. A mode kept whole counts 1: the core's slices along it are free."""
        kept = [size == core.KEEP_MODE for size in self.sizes]
        ranks = [self.shape[mode] if kept[mode] else max(size, 1) for mode, size in enumerate(self.sizes)]
        return [1 if kept[mode] else count_tucker_unknowns(ranks, mode) for mode in range(len(ranks))]

    def unpack(self, packed: Array, report: Report) -> tuple[Array, list[Array | None]]:
        """The core and factors in the bytes of one result, or in each row of many. None stands for the identity."""
        ranks = tuple(map(int, report.details))
        arrays = Arrays(packed)
        dense = arrays.take(ranks, self.dtype)
        modes = zip(self.shape, ranks, self.sizes, strict=True)
        return dense, [
            None if size == core.KEEP_MODE else arrays.take((length, rank), self.dtype) for length, rank, size in modes
        ]

    def model(self, packed: Array, numbers: Array, labels: Labels | None = None) -> TuckerModel:
        """It holds views of the record."""
        report = Report.read(numbers, self.count_details())
        model = TuckerModel.from_fit(*self.unpack(packed, report), report, self.input_bytes)
        model.labels, model.options = labels, dict(self.options)
        return model


type Reader = CpReader | TuckerReader
