// One start of a CP fit: the model so far and how good it is. Every kind of step advances this.
#pragma once

#include "base/estimate.h"
#include "cp/target.h"

namespace polyad {

// Minimise ‖x / ‖x‖ − model‖² + l2 Σ ‖free factor‖². The penalty is least when the F free factors share each weight
// equally, so it is l2 F Σ weight^(2/F).
struct CpObjective {
  std::vector<int> free_modes;  // ascending
  double l2 = 0;
  std::vector<int> nonneg_modes{};  // among the free ones

  bool is_nonneg(int mode) const { return std::ranges::count(nonneg_modes, mode) > 0; }

  // By bounds, or by gaps in the target.
  template <class W>
  bool is_constrained(const CpTarget<W>& target) const {
    return target.has_gaps() || !nonneg_modes.empty();
  }

  // The first free mode that may take any sign, or -1.
  int signed_mode() const {
    const auto found = std::ranges::find_if(free_modes, [this](int mode) { return !is_nonneg(mode); });
    return found == free_modes.end() ? -1 : *found;
  }

  double penalty(const RowVector<double>& weights) const {
    const double count = free_modes.size();
    return l2 > 0 ? l2 * count * weights.array().pow(2 / count).sum() : 0;
  }

  // ‖a column with its share of the weight‖² / ‖that column with all of the weight‖²
  double balance(double weight) const { return std::pow(std::max(weight, 1e-30), 2.0 / free_modes.size() - 2); }
};

template <class W>
struct CpState {
  CpTarget<W>& target;
  const CpObjective& objective;
  CpModel<W> model;
  Estimate estimate{};

  // Hands the target the free factors of `candidate`.
  void show(const CpModel<W>& candidate) {
    for (const int mode : objective.free_modes) target.set_factor(mode, candidate.factors[mode]);
  }

  // The error from the MTTKRP of any mode: ⟨x, model⟩ = Σ_r weight_r ⟨column r, mttkrp column r⟩.
  Estimate quick_estimate(const CpModel<W>& candidate, int mode, const Matrix<W>& mttkrp,
                          double squared_model_norm) const {
    const Matrix<W>& factor = candidate.factors[mode];
    double inner = 0;
    for_blocks({0, factor.rows()}, 256, [&](Range rows) {
      for (Index r = 0; r < factor.cols(); ++r) {
        double sum = 0;
        for (Index i = rows.begin; i < rows.end; ++i)
          sum += std::real(Eigen::numext::conj(factor(i, r)) * mttkrp(i, r));
        inner += candidate.weights[r] * sum;
      }
    });
    return {1 - 2 * inner + squared_model_norm, noise(candidate), objective.penalty(candidate.weights)};
  }

  Estimate exact_estimate(const CpModel<W>& candidate) const {
    return {target.squared_error(candidate, false), 0, objective.penalty(candidate.weights)};
  }

  double noise(const CpModel<W>& candidate) const {
    return (2 * target.precision() + 6 * epsilon<double>)*(1 + candidate.weights.squaredNorm());
  }
};

}  // namespace polyad
