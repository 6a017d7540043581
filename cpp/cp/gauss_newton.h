// Damped Gauss-Newton (Levenberg-Marquardt) steps on all free factors at once.
#pragma once

#include "cp/hessian.h"
#include "cp/state.h"

namespace polyad {

// What Gauss-Newton has learned about a start.
struct Pace {
  double damping = 0;  // 0 until it takes over
  long steps = 0;
};

template <class W>
class GaussNewton {
 public:
  // Forgets the gradient, for a new model or target.
  void restart(Pace pace);
  Pace pace() const { return {damping_, steps_}; }

  long take_cg_iteration_count() { return hessian_.take_iteration_count(); }

  // Two passes over the tensor: one completes the gradient, and one tries the step and begins the next gradient.
  Progress step(CpState<W>& state, const StopRule& rule);

  void archive(Archive& archive, const CpState<W>& state);

 private:
  void begin_gradient(CpState<W>& state, const CpModel<W>& model);
  void complete_gradient(CpState<W>& state);
  void form_trial(const CpState<W>& state);
  Progress try_step(CpState<W>& state, const StopRule& rule, double predicted);

  enum class Gradient { none, begun, complete } known_ = Gradient::none;
  double damping_ = 0, damping_growth_ = 2;
  long steps_ = 0;
  bool damping_needed_ = false;  // the last step fell well short of its prediction
  Hessian<W> hessian_;
  Matrix<W> mttkrp_, gradient_, step_, columns_;
  CpModel<W> trial_;
  RowVector<double> lengths_;
};

}  // namespace polyad
