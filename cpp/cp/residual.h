// The residual x / ‖x‖ − model of a CP model, which is zero in the missing entries.
#pragma once

#include "base/deadline.h"
#include "base/random.h"
#include "cp/state.h"

namespace polyad {

struct ResidualEntry {
  double value = 0;  // its real part
  Index offset = 0;  // in the whole tensor
};

// The `count` entries at which x exceeds the model most, or with `either_sign` differs from it most, largest first. If
// there are too few, the rest are zero.
template <class T>
std::vector<ResidualEntry> find_largest_residuals(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model, Index count,
                                                  bool either_sign);

struct ResidualProbe {
  Index component_count;
  double error;        // of the model
  double weak_weight;  // the iterations end early if every weight stays far below this
};

// Rank-1 approximations of the residual that respect the signs of `objective`, each by its own power iteration. Half
// begin at the largest entries, and half at random. A weight is the inner product with the residual.
template <class T>
CpModel<Wide<T>> find_residual_components(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model,
                                          const CpObjective& objective, ResidualProbe probe, Random& random,
                                          Deadline& deadline);

// A model of the shape and rank of `model` whose components are the largest entries of x. Its squared error is
// 1 − ‖weights‖².
template <class T>
CpModel<Wide<T>> make_greedy_model(const ScaledTensor<T>& x, CpModel<Wide<T>> model, const CpObjective& objective);

// The fraction of each component's squared norm that lies in the observed entries.
template <class T>
RowVector<double> compute_observed_fractions(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model);

}  // namespace polyad
