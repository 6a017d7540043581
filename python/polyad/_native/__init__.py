"""The compiled module, in the best instruction set that this processor runs and that was built."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from . import _cpu

_LEVELS = ("baseline", "avx2", "avx512")
MODULE_PREFIX = "_polyad_"


def available_isas() -> list[str]:
    """The instruction sets that could be loaded here, best last."""
    return [isa for isa in _LEVELS[: _cpu.level + 1] if importlib.util.find_spec(f"{__name__}.{MODULE_PREFIX}{isa}")]


def _choose_isa() -> str:
    available, wanted = available_isas(), os.environ.get("POLYAD_ISA", "").strip().lower()
    if not available:
        raise ImportError("polyad was built only for instruction sets that this processor lacks; rebuild it for all")
    if wanted and wanted not in available:
        raise ImportError(f"POLYAD_ISA is {wanted!r}; this processor and build have {', '.join(available)}")
    return wanted or available[-1]


ISA = _choose_isa()

if TYPE_CHECKING:
    from . import _polyad_baseline as core
else:
    core = importlib.import_module(f"{__name__}.{MODULE_PREFIX}{ISA}")

__all__ = ["ISA", "MODULE_PREFIX", "available_isas", "core"]
