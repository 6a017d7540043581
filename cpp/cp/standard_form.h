// One way to write a CP model, out of the many that scaling and permutation allow.
#pragma once

#include "cp/state.h"
#include "linalg/orientation.h"

namespace polyad {

// In every free mode but the first that may take any sign, the largest entry of each column becomes real and positive.
// The weights descend, unless a fixed factor sets the order. The Grams are dropped.
template <class W>
void standardize(CpModel<W>& model, const CpObjective& objective) {
  const std::vector<int>& modes = objective.free_modes;
  model.grams.clear();
  const int carrier = objective.signed_mode();
  for (const int mode : modes) {
    if (mode == carrier || objective.is_nonneg(mode)) continue;
    const RowVector<W> phases = orient_columns(model.factors[mode]);
    scale_columns(span(model.factors[carrier]), view(model.factors[carrier]), phases.data());
  }
  if (std::ssize(modes) < model.order()) return;
  const std::vector<Index> order = sort_by_weight(model);
  model.weights = model.weights(order).eval();
  for (Matrix<W>& factor : model.factors) factor = factor(Eigen::placeholders::all, order).eval();
}

}  // namespace polyad
