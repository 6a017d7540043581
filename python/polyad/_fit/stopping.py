"""When a fit stops, and what it says if that was too soon."""

import math
from typing import NamedTuple

from .._base.arrays import DType
from .._base.checks import check_count, check_nonnegative
from .._base.warnings import ConvergenceWarning, warn
from .._models.model import Model
from .._native import core
from .options import Options

MAX_ITER = 1000
LIMITS = ("max_iter", "time_limit")  # the stop reasons that leave a fit unfinished


def is_single(dtype: DType) -> bool:
    return dtype.char in "fF"


def has_tolerance(options: Options) -> bool:
    """Whether these options, checked or not, ask a fit to converge."""
    return options.get("tol") != 0 or options.get("factor_tol") is not None


class Stopping(NamedTuple):
    """The stop options, checked and with their defaults filled in."""

    tol: float
    factor_tol: float | None
    max_iter: int
    time_limit: float | None

    @classmethod
    def check(cls, dtype: DType, options: Options) -> Stopping:
        tol, factor_tol, max_iter, time_limit = (options[name] for name in cls._fields)
        return cls(
            (1e-6 if is_single(dtype) else 1e-8) if tol is None else check_nonnegative(tol, "tol"),
            None if factor_tol is None else check_nonnegative(factor_tol, "factor_tol"),
            min(check_count(max_iter, "max_iter"), 2**62),
            None if time_limit is None or time_limit == math.inf else check_nonnegative(time_limit, "time_limit"),
        )

    def rule(self) -> core.StopRule:
        factor_tol = -1.0 if self.factor_tol is None else self.factor_tol
        return core.StopRule(
            self.tol, factor_tol, self.max_iter, math.inf if self.time_limit is None else self.time_limit
        )

    def cut_short(self, stop_reason: str | None) -> bool:
        """Whether a limit ended a fit that had a tolerance."""
        return stop_reason in LIMITS and has_tolerance(self._asdict())

    def warn_if_cut_short(self, model: Model) -> None:
        if self.cut_short(model.stop_reason):
            limit = self.max_iter if model.stop_reason == "max_iter" else self.time_limit
            warn(
                f"the fit reached {model.stop_reason}={limit} before it converged, at an error of {model.error:.6g}; "
                "raise that limit, or go on from this model with init=",
                ConvergenceWarning,
            )
