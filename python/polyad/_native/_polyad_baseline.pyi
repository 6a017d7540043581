"""The interface of the compiled module, which is the same for every instruction set."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from .._base.arrays import Array, DType

eigen_version: tuple[int, int, int]
vector_bits: int

def norm(x: Array, dtype: DType, threads: int, /) -> float: ...
def unit_columns(matrix: Array, /) -> tuple[Array, Array]: ...
def column_cosines(a: Array, b: Array, /) -> Array | None: ...
def independence(matrix: Array, sets: Array, /) -> Array: ...
def khatri_rao(matrices: Sequence[Array], threads: int, /) -> Array: ...
def mode_products(
    x: Array, dtype: DType, matrices: Sequence[Array], modes: Sequence[int], threads: int, /
) -> Array: ...
def mttkrp(x: Array, others: Sequence[Array], mode: int, threads: int, /) -> Array: ...
def solve_normal_equations(
    rhs: Array, others: Sequence[Array], ordinary_only: bool, threads: int, /
) -> Array | None: ...

class StopRule:
    def __init__(self, tol: float, factor_tol: float, max_iter: int, time_limit: float, /) -> None: ...

class SearchOptions:
    def __init__(self, *, start_count: int, exchanges: bool, adds_ridge: bool, seed: int) -> None: ...

class Fit:
    def advance(self, seconds: float, /) -> bool: ...
    def get_state(self) -> dict[str, Array]: ...
    def get_solver_cache(self) -> bytes: ...
    def latest(self) -> tuple[int, float] | None: ...
    def conclude(self) -> tuple[Array, Array]: ...

class Partition:
    fortran: bool
    def __init__(self, mode: int, bounds: Sequence[int], self_index: int, fortran: bool, group: object, /) -> None: ...

class Plan:
    def begin(
        self,
        x: Array,
        partition: Partition | None,
        spare_bytes: int,
        threads: int,
        state: dict[str, Array],
        solver_cache: bytes,
        /,
    ) -> Fit: ...

def fingerprint(x: Array, partition: Partition | None, threads: int, /) -> int: ...

SOLVER_REVISION: int
STOP_REASONS: list[str]

type BatchRecords = tuple[Array, Array, Array, dict[int, tuple[bool, str]]]

def run_batch(
    stacks: Sequence[Array],
    plans: Sequence[Plan | None],
    threads: int,
    spare_bytes: int,
    watch: Callable[[int, Callable[[], BatchRecords]], None] | None,
    /,
) -> BatchRecords: ...

class CpMethod:
    auto: ClassVar[CpMethod]
    als: ClassVar[CpMethod]
    gauss_newton: ClassVar[CpMethod]

class StartKind:
    random: ClassVar[StartKind]
    positive: ClassVar[StartKind]
    svd: ClassVar[StartKind]
    gevd: ClassVar[StartKind]

class CpObjective:
    def __init__(self, free_modes: Sequence[int], l2: float, nonneg_modes: Sequence[int], /) -> None: ...

class CpOptions:
    def __init__(
        self,
        *,
        rank: int,
        method: CpMethod,
        objective: CpObjective,
        first_kinds: Sequence[StartKind],
        repeated_kinds: Sequence[StartKind],
        grows: bool,
        core_sizes: Sequence[int],
        seed: int,
    ) -> None: ...

def plan_cp(
    dtype: DType,
    options: CpOptions,
    search: SearchOptions,
    rule: StopRule,
    weights: Sequence[float],
    factors: Sequence[Array],
    /,
) -> Plan: ...
def cp_scores(
    x: Array, dtype: DType, factors: Sequence[Array], mode: int, nonneg: bool, ridge: Sequence[float], threads: int, /
) -> Array: ...

KEEP_MODE: int
CHOOSE_RANK: int

class HosvdOptions:
    def __init__(self, ranks: Sequence[int], max_error: float, sequential: bool, slack: float, /) -> None: ...

def plan_tucker(
    dtype: DType, start: HosvdOptions, search: SearchOptions, rule: StopRule, widen: bool, bases: Sequence[Array], /
) -> Plan: ...
def tucker_scores(x: Array, design: Array, mode: int, design_unit: float, threads: int, /) -> Array: ...
def multilinear_rank(x: Array, max_error: float, threads: int, /) -> list[int]: ...
def find_undetermined(
    x: Array,
    dtype: DType,
    unknown_counts: Sequence[int],
    partition: Partition | None,
    spare_bytes: int,
    threads: int,
    /,
) -> tuple[list[tuple[int, int]], list[int], list[list[int]]]: ...
def find_undetermined_items(
    stacks: Sequence[Array],
    kind_of_item: Array,
    kinds: Sequence[tuple[DType, Sequence[int]]],
    spare_bytes: int,
    threads: int,
    /,
) -> list[int]: ...
