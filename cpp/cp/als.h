// Alternating least squares.
#pragma once

#include "cp/state.h"
#include "linalg/extrapolation.h"

namespace polyad {

template <class W>
class Als final : public Alternation {
 public:
  void begin(CpState<W>& state);

  // Sets each free factor in turn to the best one given the others.
  Progress sweep(const StopRule& rule) override;

  void pack(std::vector<double>& point) const override;
  void leap(const std::vector<double>& point) override;
  double retreat_if_worse() override;

  void archive(Archive& archive) { archive(revivals_left_); }

 private:
  void solve(int mode, bool weighted);
  double fall_by_solution(int mode) const;
  bool revive();

  CpState<W>* state_ = nullptr;
  NormalEquations<W> equations_;
  FactorUpdate<W> update_;
  Matrix<W> columns_;
  RowVector<double> ridge_, lengths_;
  Index revivals_left_ = 0;
  CpModel<W> before_leap_;
  Estimate estimate_before_leap_;
};

// The factor of `mode`, weights included and in the units of x, that is best given the other factors of `model`.
template <class T>
Matrix<Wide<T>> best_factor(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model, int mode, bool nonneg,
                            const RowVector<double>& ridge);

}  // namespace polyad
