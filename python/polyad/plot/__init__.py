"""Plots of models and diagnostics. Each returns a matplotlib Figure; matplotlib is imported by the first call."""

from ._convergence import convergence
from ._factors import factors
from ._outliers import outliers
from ._singular_values import singular_values
from ._sweep import rank_sweep

__all__ = ["convergence", "factors", "outliers", "rank_sweep", "singular_values"]
