// Where a CP fit begins.
#pragma once

#include <optional>

#include "base/deadline.h"
#include "base/random.h"
#include "cp/state.h"

namespace polyad {

enum class StartKind {
  random,    // entries uniform in (-1, 1)
  positive,  // entries uniform in (0, 1), which suits nonnegative data
  svd,       // each unfolding's leading singular vectors, then random columns
  gevd,      // algebraic: exact for an exact tensor. Needs three modes; finds as many components as two allow
};

// `target` is that of x.
template <class T>
CpModel<Wide<T>> make_start(StartKind kind, const ScaledTensor<T>& x, CpTarget<Wide<T>>& target, Index rank,
                            Random& random);

// The algebraic start of this rank for the tensor that `model` stands for, computed on a core of rank^order entries.
template <class W>
CpModel<W> decompose_model(const CpModel<W>& model, Index rank, Random& random);

// For x with chained gaps: see Growth. Nothing, if it cannot reach all the data.
template <class T>
std::optional<CpModel<Wide<T>>> grown_start(const ScaledTensor<T>& x, CpTarget<Wide<T>>& target,
                                            const CpObjective& objective, Index rank, double observed_share,
                                            Random& random, Deadline& deadline);

// Moves a start into the nonnegative modes: turns each column to its more positive side, then clips it.
template <class W>
void make_feasible(CpModel<W>& model, const CpObjective& objective);

}  // namespace polyad
