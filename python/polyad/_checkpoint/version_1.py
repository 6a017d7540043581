"""Converts checkpoints of version 1 to the state of format 2. Frozen: it describes files, not today's solver.

A single fit is an untagged image of C++ fields, little-endian, in the order in which the functions below read them.
A batch is a list of chunks of records.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._algebra.kernels import norm
from .._base.arrays import Array, DType
from .._files.saved import version_1_records
from .._native import core

type State = dict[str, Array]

_STOPPING = ("tol", "factor_tol", "max_iter", "time_limit")
_OPTION_NAMES = {  # in the order in which the options' CRC-32 reads them
    "cp": ("rank", "method", "init", "starts", "nonneg", "l2", "fixed_modes", *_STOPPING, "seed"),
    "tucker": ("ranks", "init", "max_error", *_STOPPING),
}
_SEARCHING, _FINISHING = 1, 3  # of a CP fit's stages; 0 is between starts, and 2 between finishes


class Payload(NamedTuple):
    options: dict[str, Any]
    options_checksum: int | None  # of a batch
    parts: list[bytes]
    chunks: list[dict[str, Any]] | None  # of a batch: the kinds and the errors of each


def parse_payload(header: dict[str, Any], body: memoryview) -> Payload:
    options, end = dict(header["call"]), 0
    checksum = options.pop("options' checksum", None)
    parts = [bytes(body[end : (end := end + size)]) for size in header["sizes"]]
    return Payload(options, checksum, parts, header["notes"])


# Single fits


class _Run(NamedTuple):
    name: str  # "weights" or "core"
    head: Array
    factors: list[Array]  # empty for a mode that is kept whole
    history: Array


class _Decoder:
    def __init__(self, image: bytes, dtype: DType) -> None:
        self._image, self._offset = image, 0
        self.dtype, self.wide_dtype = dtype, np.promote_types(dtype, np.float64)

    def skip_bytes(self, byte_count: int) -> None:
        self._offset += byte_count

    def read_array(self, dtype: DType | str, count: int) -> Array:
        array: Array = np.frombuffer(self._image, np.dtype(dtype).newbyteorder("<"), count, self._offset)
        self._offset += array.nbytes
        return array

    def read_scalar(self, dtype: str) -> Any:
        return self.read_array(dtype, 1).item()

    def read_vector(self, dtype: str) -> Array:
        return self.read_array(dtype, self.read_scalar("i8"))

    def read_list[V](self, read_item: Callable[[], V]) -> list[V]:
        return [read_item() for _ in range(self.read_scalar("i8"))]

    def read_optional[V](self, read_item: Callable[[], V]) -> V | None:
        return read_item() if self.read_scalar("?") else None

    def read_matrix(self, dtype: DType | str) -> Array:
        row_count, column_count = self.read_array("i8", 2).tolist()
        return self.read_array(dtype, row_count * column_count).reshape(row_count, column_count)

    def read_matrices(self, dtype: DType) -> list[Array]:
        return self.read_list(lambda: self.read_matrix(dtype))

    def read_tensor(self, dtype: DType) -> Array:
        shape, fortran = self.read_vector("i8").tolist(), self.read_scalar("?")
        return self.read_array(dtype, math.prod(shape)).reshape(shape, order="F" if fortran else "C")

    def read_history(self) -> Array:
        history = self.read_vector("f8")
        self.skip_bytes(4)  # stop reason
        return history


def convert_fit(payload: Payload, slab: Array, gather: Callable[[Any], list[Any]], threads: int) -> State:
    """`slab` is this process's contiguous part of the tensor. All processes call this, and `gather` is collective."""
    norms, missing_flags = zip(*gather(_measure_slab(slab, threads)), strict=True)
    x_norm, has_missing, options = math.hypot(*norms), any(missing_flags), payload.options
    if x_norm == 0:  # such a fit has no iterations to lose
        return {}
    decoder = _Decoder(payload.parts[0], np.dtype(options["dtype"]))
    is_complete = decoder.read_scalar("?")
    if options["call"] == "cp":
        return _convert_cp(decoder, is_complete, x_norm, has_missing)
    if has_missing:
        return _convert_tucker_completion(decoder, is_complete, x_norm)
    return _convert_hooi(decoder, is_complete, options["ranks"] is None and (options["max_error"] or 0) < 1e-4)


def _measure_slab(slab: Array, threads: int) -> tuple[float, bool]:
    """The norm of the observed entries, and whether any is missing. Only one block is copied at a time."""
    entries, block_size, total, has_missing = slab.ravel("K"), 1 << 20, 0.0, False
    for first in range(0, entries.size, block_size):
        block = entries[first : first + block_size]
        if math.isnan(block_norm := norm(block, threads=threads)):
            block_norm, has_missing = norm(np.where(np.isnan(block), 0, block), threads=threads), True
        total = math.hypot(total, block_norm)
    return total, has_missing


def _build_state(current: _Run | None, minima: Sequence[_Run], start_errors: Any, start_index: int) -> State:
    arrays = {"start_errors": np.array(start_errors, np.float64), "start_index": np.array(start_index, np.float64)}
    for prefix, run in [("current", current), *((f"minimum_{index}", run) for index, run in enumerate(minima))]:
        if run is not None:
            arrays |= {f"{prefix}/{run.name}": run.head, f"{prefix}/history": run.history}
            arrays |= {f"{prefix}/factor_{mode}": factor for mode, factor in enumerate(run.factors) if factor.size}
    return {name: np.array(array, np.promote_types(array.dtype, "f8"), order="C") for name, array in arrays.items()}


def _convert_cp(decoder: _Decoder, is_complete: bool, x_norm: float, has_missing: bool) -> State:
    def read_model() -> tuple[Array, list[Array]]:
        weights, factors = decoder.read_matrix("f8").ravel(), decoder.read_matrices(decoder.wide_dtype)
        decoder.read_matrices(decoder.wide_dtype)  # Gram matrices
        return weights, factors

    def read_point() -> tuple[float, tuple[Array, list[Array]]]:
        """The key by which minima are ordered, and the model."""
        model, (squared_error, _, penalty) = read_model(), decoder.read_array("f8", 3).tolist()
        decoder.skip_bytes(16)  # damping
        decoder.read_optional(lambda: (decoder.read_array("f8", 2), decoder.read_vector("V16")))  # divergence
        _, is_exact = decoder.read_array("?", 2)
        return 0.0 if is_exact else squared_error + penalty, model

    def read_minimum() -> tuple[float, tuple[Array, list[Array]], Array]:
        minimum = *read_point(), decoder.read_history()
        decoder.read_vector("i8")  # its starts
        decoder.skip_bytes(9)  # its objective before finishing, and whether it is finished
        return minimum

    def skip_dimension_tree(dtype: DType) -> None:
        decoder.read_matrices(dtype)
        decoder.skip_bytes(8)

    decoder.skip_bytes(56)  # the search's stop rule and counters
    decoder.read_optional(read_point)  # a start that has taken no iteration
    decoder.read_optional(read_model)  # the trusted start
    stage, history = decoder.read_scalar("i4"), decoder.read_history()
    decoder.skip_bytes(8)
    for _ in range(1 + has_missing):
        skip_dimension_tree(decoder.dtype)
    decoder.skip_bytes(16)
    minima, start_errors = decoder.read_list(read_minimum), decoder.read_vector("f8")
    _, finishing_index = decoder.read_array("i8", 2).tolist()
    bases: list[Array] = []
    if decoder.read_scalar("?"):  # a compressed core
        bases = decoder.read_matrices(decoder.wide_dtype)
        decoder.read_tensor(decoder.wide_dtype)
        decoder.skip_bytes(8)
        skip_dimension_tree(decoder.wide_dtype)

    def build_run(model: tuple[Array, list[Array]], history: Array) -> _Run:
        """Weights are stored in units of ‖x‖. A factor with fewer rows than its basis is in the core's coordinates."""
        weights, factors = model
        for mode, basis in enumerate(bases):
            if len(factors[mode]) < len(basis):
                factors[mode] = basis @ factors[mode]
        return _Run("weights", weights * x_norm, factors, history)

    current = build_run(read_model(), history) if stage in (_SEARCHING, _FINISHING) else None
    if stage == _FINISHING:  # its model and history have been moved out
        del minima[finishing_index]
    minima.sort(key=lambda minimum: minimum[0])
    runs = [build_run(*minimum[1:]) for minimum in minima[: 1 if is_complete else None]]
    return _build_state(current, runs, start_errors, len(start_errors) + (stage == _SEARCHING))


def _convert_hooi(decoder: _Decoder, is_complete: bool, is_widened: bool) -> State:
    history = decoder.read_history()
    dense = decoder.read_tensor(decoder.wide_dtype if is_widened else decoder.dtype)
    run = _Run("core", dense, decoder.read_matrices(decoder.wide_dtype), history)
    return _build_state(None, [run], history[-1:], 1) if is_complete else _build_state(run, [], [], 1)


def _convert_tucker_completion(decoder: _Decoder, is_complete: bool, x_norm: float) -> State:
    def read_model() -> tuple[Array, list[Array]]:
        return decoder.read_tensor(decoder.wide_dtype), decoder.read_matrices(decoder.wide_dtype)

    def read_attempt() -> _Run:
        """Its history is its error alone. Cores are stored in units of the power of two at or below ‖x‖."""
        dense, bases = read_model()
        decoder.read_vector("i4")  # the reduced modes
        squared_error, *_ = decoder.read_array("f8", 4).tolist()
        unit = math.ldexp(1.0, min(max(math.frexp(x_norm)[1] - 1, -1020), 1020))
        return _Run("core", *_pad_to_ranks(dense * unit, bases, ranks), np.sqrt([max(0.0, squared_error)]))

    history = decoder.read_history()  # of all attempts
    decoder.skip_bytes(8)  # ridge
    ranks = decoder.read_vector("i8").tolist()
    read_model()  # the HOSVD
    attempt_count, best_score = decoder.read_scalar("i4"), decoder.read_scalar("f8")
    _, is_diverging, _ = decoder.read_array("?", 3)
    decoder.read_list(lambda: (decoder.read_vector("f8"), decoder.read_vector("f8")))  # extrapolation
    decoder.skip_bytes(23 + 1)  # the rest of that, and the flag of the latest attempt, which is always set
    latest, best = read_attempt(), decoder.read_optional(read_attempt)
    minima = [] if best is None else [best]
    start_errors, error = [run.history[0] for run in minima], latest.history[0]
    if is_complete:
        result = best if best is not None and best_score < error * (2 if is_diverging else 1) else latest
        result = result._replace(history=np.append(history[:-1], result.history))
        return _build_state(None, [result], [*start_errors, error], attempt_count)
    if minima and not math.isclose(error, history[-1], rel_tol=1e-12):  # the latest attempt has taken no iteration
        return _build_state(None, minima, start_errors, attempt_count - 1)
    return _build_state(latest._replace(history=history), minima, start_errors, attempt_count)


def _pad_to_ranks(dense: Array, bases: list[Array], ranks: list[int]) -> tuple[Array, list[Array]]:
    """A rank above the product of the others is stored reduced to that product."""
    padding = [rank - size for rank, size in zip(ranks, dense.shape, strict=True)]
    for mode, count in enumerate(padding):
        if count:  # Householder QR completes the basis even if these columns are dependent
            completed = np.linalg.qr(np.pad(bases[mode], [(0, 0), (0, count)])).Q
            bases[mode] = np.hstack([bases[mode], completed[:, -count:]])
    return np.pad(dense, [(0, count) for count in padding]), bases


# Batches


def convert_batch(
    payload: Payload,
    descriptions: Iterable[dict[str, Any]],
    get_layout: Callable[[tuple[int, ...], DType], Mapping[str, Any]],
) -> State:
    """A kind of item is a shape and a stored dtype. `descriptions` has the options of each, `get_layout` its layout."""
    texts = [
        repr({name: options[name] for name in ("call", "shape", "dtype", *_OPTION_NAMES[options["call"]], "start")})
        for options in descriptions
    ]
    if zlib.crc32(repr(sorted(texts)).encode()) != payload.options_checksum:
        raise ValueError("is from a fit with other options for some of its items")
    parts, kinds, failures = iter(payload.parts), dict[tuple[Any, str], int](), dict[int, tuple[str, str]]()
    packed, numbers, ends, kind_indices = b"", b"", np.zeros((1, 2), np.int64), np.empty(0, np.int64)
    for chunk in payload.chunks or ():
        failures |= {len(kind_indices) + index: (name, text) for index, name, text in chunk["errors"]}
        packed, numbers = packed + next(parts), numbers + next(parts)
        ends = np.vstack([ends, ends[-1] + np.frombuffer(next(parts), "<i8").reshape(-1, 2)])
        indices = [kinds.setdefault((tuple(shape), dtype), len(kinds)) for shape, dtype in chunk["kinds"]]
        kind_indices = np.append(kind_indices, np.array([*indices, -1])[np.frombuffer(next(parts), "<i4")])
    if not len(kind_indices):
        return {}
    layouts = [get_layout(shape, np.dtype(dtype)) for shape, dtype in kinds]
    is_cp = payload.options["call"] == "cp_batch"
    return version_1_records.convert_records(packed, numbers, ends, kind_indices, layouts, failures, is_cp)


def split_for_fingerprint(items: Any, span: range) -> Iterator[Any]:
    """The parts of a batch that its fingerprint is taken over. Format 2 keeps this definition."""
    if not isinstance(items, np.ndarray):
        return ([items[index]] for index in span)
    is_native = items.dtype.char in "fdFD" and items.dtype.isnative and not hasattr(items, "mask")
    is_in_place = is_native and items.flags.c_contiguous and items.flags.aligned
    count = 8192 if is_in_place else min(8192, max(1, (16 << 20) // (8 * items[0].size)))
    return (items[first : min(first + count, span.stop)] for first in span[::count])


def update_fingerprint(fingerprint: int, stack: Array, threads: int) -> int:
    """`stack` is one of those parts, in the dtype and order in which it is fitted."""
    bits = core.fingerprint(stack.ravel("K"), None, threads)
    return zlib.crc32(f"{stack.shape} {stack.dtype.str} {stack[0].flags.c_contiguous} {bits}".encode(), fingerprint)
