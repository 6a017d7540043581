// A CP model during a fit: Σ_r weights[r] a_r ∘ b_r ∘ ..., in units of ‖x‖, with unit columns.
#pragma once

#include "base/archive.h"

namespace polyad {

template <class W>
struct CpModel {
  RowVector<double> weights;
  Matrices<W> factors;
  Matrices<W> grams;  // factorᵀ conj(factor)

  CpModel() = default;
  // From columns of any moderate length, which move into the weights. Zero columns stay zero.
  explicit CpModel(Matrices<W> unnormalized);

  int order() const { return static_cast<int>(factors.size()); }
  Index rank() const { return weights.size(); }

  // Swaps in `columns` as the factor of `mode`, at unit length, and sets `lengths` to what they were. A column that
  // has vanished keeps its old direction, with length 0, so that the component can come back.
  void replace_factor(int mode, Matrix<W>& columns, RowVector<double>& lengths);

  // The real part of the inner product of two unit components.
  double congruence(Index r, Index s) const;
  double squared_norm() const;

  // For Estimate::averages_out: that of the entries of the factor in which the model's energy is least spread.
  double concentration() const;

  void archive(Archive& archive) { archive(weights, factors, grams); }
};

// The indices of the components, by descending weight.
template <class W>
std::vector<Index> sort_by_weight(const CpModel<W>& model) {
  std::vector<Index> order(model.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](Index r) { return model.weights[r]; });
  return order;
}

// The largest distance between a column of a and that column of b.
template <class W>
double largest_column_change(const Matrix<W>& a, const Matrix<W>& b);

}  // namespace polyad
