"""Dense tensor decompositions and the algebra under them."""

import importlib
from typing import TYPE_CHECKING

from ._algebra.kernels import khatri_rao, mode_product, mttkrp, multi_mode_product, norm, solve_normal_equations
from ._algebra.products import hadamard, inner, kronecker, outer
from ._algebra.unfolding import fold, unfold, vectorize
from ._base.warnings import ConvergenceWarning, DegeneracyWarning, MissingDataWarning
from ._batch.calls import cp_batch, tucker_batch
from ._config import __version__, show_config
from ._diagnostics.consistency import core_consistency
from ._diagnostics.halves import split_half
from ._diagnostics.jackknife import Jackknife, jackknife
from ._diagnostics.matching import factor_match
from ._diagnostics.outliers import Outliers, outliers
from ._diagnostics.sweep import rank_sweep
from ._diagnostics.table import RankSweep
from ._files.models import load_model
from ._files.tensors import load_tensor
from ._fit.cp import cp
from ._fit.tucker import hosvd, tucker
from ._models.batch import CPBatch, TuckerBatch
from ._models.cp import CPModel
from ._models.tucker import TuckerModel
from ._rank.bounds import rank_bounds
from ._rank.estimate import best_rank1, estimate_rank
from ._rank.kruskal import kruskal_rank
from ._rank.multilinear import multilinear_rank
from ._rank.tables import max_rank, typical_ranks
from ._rank.uniqueness import Uniqueness, uniqueness

__all__ = [
    "CPBatch",
    "CPModel",
    "ConvergenceWarning",
    "DegeneracyWarning",
    "Jackknife",
    "MissingDataWarning",
    "Outliers",
    "RankSweep",
    "TuckerBatch",
    "TuckerModel",
    "Uniqueness",
    "__version__",
    "best_rank1",
    "core_consistency",
    "cp",
    "cp_batch",
    "estimate_rank",
    "factor_match",
    "fold",
    "hadamard",
    "hosvd",
    "inner",
    "jackknife",
    "khatri_rao",
    "kronecker",
    "kruskal_rank",
    "load_model",
    "load_tensor",
    "max_rank",
    "mode_product",
    "mttkrp",
    "multi_mode_product",
    "multilinear_rank",
    "norm",
    "outer",
    "outliers",
    "rank_bounds",
    "rank_sweep",
    "show_config",
    "solve_normal_equations",
    "split_half",
    "tucker",
    "tucker_batch",
    "typical_ranks",
    "unfold",
    "uniqueness",
    "vectorize",
]

if not TYPE_CHECKING:  # a checker would take every misspelt name for one of these

    def __getattr__(name):
        if name in ("mpi", "plot"):  # they need extras, and are slow to import
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
