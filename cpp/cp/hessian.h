// The Gauss-Newton matrix JᴴJ of a CP model. It depends on the factors' Grams alone, so a solve never reads the tensor.
#pragma once

#include "cp/state.h"
#include "linalg/normal_equations.h"

namespace polyad {

// The unknowns δ_n are changes to each free factor with the weights folded in, stacked in one matrix. Then
//   (JᴴJ δ)_n = δ_n V_n + A_n Σ_{m≠n} V_nm * (δ_mᵀ conj(A_m)),
// where V_n and V_nm are Hadamard products of the Grams of all modes but n, and but n and m.
template <class W>
class Hessian {
 public:
  struct Solution {
    double predicted;      // the fall of the objective in the linearised model
    double damping_share;  // how much of the curvature along the step is damping
  };

  void set_model(const CpModel<W>& model, const CpObjective& objective);

  // Returns the number of conjugate-gradient iterations since the last call.
  long take_iteration_count() { return std::exchange(iteration_count_, 0); }

  // The rows of the k-th free mode.
  Range rows(Index k) const { return {offsets_[k], offsets_[k + 1]}; }
  Index total_rows() const { return offsets_.back(); }

  // V_n plus the ridge, for the k-th free mode.
  const Matrix<W>& diagonal_block(Index k) const { return blocks_[k]; }

  // Solves (JᴴJ + ridge + damping) step = descent by conjugate gradients, preconditioned by the diagonal blocks.
  // Damping, like the ridge, measures a step in factors that share each weight equally. The solve ends when an
  // iteration adds less than `looseness` times their average to the predicted fall.
  Solution solve(Matrix<W>& step, const Matrix<W>& descent, double damping, double looseness);

 private:
  void multiply_direction();
  void precondition_residual();

  long iteration_count_ = 0;
  std::vector<Index> offsets_;
  std::vector<MatrixView<W>> factors_;
  RowVector<double> metric_;
  Matrices<W> blocks_, damped_blocks_, inverse_blocks_, couplings_, overlaps_;
  Matrix<W> residual_, direction_, product_, coupled_;
  PseudoInverse<W> inverse_;
};

}  // namespace polyad
