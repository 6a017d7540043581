#include "cp/solver.h"

namespace polyad {

template <class W>
void CpSolver<W>::begin(CpTarget<W>& target, CpPoint<W> point) {
  state_.emplace(CpState<W>{target, objective_, std::move(point.model), point.estimate});
  for (int mode = 0; mode < state_->model.order(); ++mode) target.set_factor(mode, state_->model.factors[mode]);
  als_.begin(*state_);
  extrapolation_.restart();
  gauss_newton_.restart(point.pace);
  divergence_ = std::move(point.divergence).value_or(Divergence(precision_));
  has_large_residual_ = false;
  sweeps_ = 0;
  last_gain_ = kInconclusive;
}

// An ALS sweep, after which Gauss-Newton takes over if ALS has become slow. With a large error it converges only
// linearly, so where its steps are costly, extrapolated sweeps take over instead.
template <class W>
Progress CpSolver<W>::sweep(const StopRule& rule) {
  constexpr int kFirstSweeps = 3;
  constexpr double kSlowRatio = 0.2, kFirstDamping = 3e-3;
  Progress progress = als_.sweep(rule);
  ++sweeps_;
  const double previous_gain = std::exchange(last_gain_, progress.gain);
  if (method_ == CpMethod::als || objective_.free_modes.size() < 2 || sweeps_ < kFirstSweeps) return progress;
  const bool slow = progress.gain < 1 && progress.gain > kSlowRatio * previous_gain;
  if (slow || method_ == CpMethod::gauss_newton) {
    has_large_residual_ = method_ == CpMethod::automatic && is_gauss_newton_costly_ && progress.error > kLargeError;
    if (!has_large_residual_) gauss_newton_.restart({kFirstDamping});
    if (progress.gain < rule.tol) progress.gain = kInconclusive;
  }
  return progress;
}

// With a ridge, a weak component can sit at a local minimum that costs more than it gains. There its residual has inner
// product l2 w^(2/F) with it, so dropping it changes the objective by w² − l2 (F − 2) w^(2/F).
template <class W>
bool CpSolver<W>::drop_unprofitable_component() {
  const double count = objective_.free_modes.size();
  for (double& weight : state_->model.weights) {
    if (objective_.l2 == 0 || weight < 1e-6 || 1 >= objective_.l2 * (count - 2) * objective_.balance(weight)) continue;
    weight = 0;
    state_->estimate = state_->exact_estimate(state_->model);
    gauss_newton_.restart(gauss_newton_.pace());
    return true;
  }
  return false;
}

template <class W>
Progress CpSolver<W>::step(const StopRule& rule) {
  const double previous_error = state_->estimate.error();
  Progress progress = extrapolates()                     ? extrapolation_.step(als_, rule)
                      : gauss_newton_.pace().damping > 0 ? gauss_newton_.step(*state_, rule)
                                                         : sweep(rule);
  cg_iteration_count_ = gauss_newton_.take_cg_iteration_count();
  has_large_residual_ &= progress.error > kLargeError;
  if (progress.gain < rule.tol && drop_unprofitable_component()) progress = {state_->estimate.error(), kInconclusive};
  // A component can also grow without cancelling, where the data is missing.
  const double hidden = state_->target.has_gaps() ? observed_share_ * state_->model.weights.squaredNorm() : 0;
  divergence_.record(std::max(hidden, cancellation(state_->model, precision_)), progress.error);
  // Just above rounding, extrapolated sweeps gain and lose at random, and would never meet a tolerance.
  const bool wanders = extrapolates() && progress.error >= previous_error;
  if (progress.error <= (wanders ? 8 : 2) * rounding_error(state_->model)) progress.verdict = StopReason::exact;
  if (method_ != CpMethod::als && can_diverge() && divergence_.certain()) progress.verdict = StopReason::degenerate;
  return progress;
}

// The Gram structure that makes Gauss-Newton cheap is lost with gaps, and its steps know no bounds.
template <class W>
bool CpSolver<W>::extrapolates() const {
  return (has_large_residual_ || objective_.is_constrained(state_->target)) && method_ != CpMethod::als &&
         objective_.free_modes.size() > 1;
}

// A best fit exists with a ridge, with one free factor, and for a matrix without gaps.
template <class W>
bool CpSolver<W>::can_diverge() const {
  return objective_.l2 == 0 && objective_.free_modes.size() > 1 &&
         (state_->model.order() > 2 || state_->target.has_gaps());
}

template <class W>
CpPoint<W> CpSolver<W>::end(StopReason reason) {
  extrapolation_.restart();                             // frees the sweeps that it remembers
  const double margin = precision_ < 1e-12 ? 1e3 : 16;  // for a fit that is not well conditioned
  const bool exact = state_->estimate.error() <= margin * rounding_error(state_->model);
  const bool degenerate =
      reason == StopReason::degenerate || (can_diverge() && divergence_.suspected(exact, extrapolates()));
  return {std::move(state_->model), state_->estimate, gauss_newton_.pace(),
          std::move(divergence_),   degenerate,       exact && !degenerate};
}

template <class W>
void CpSolver<W>::archive(Archive& archive, CpTarget<W>& target) {
  if (archive.restores()) state_.emplace(CpState<W>{target, objective_, {}});
  archive(state_->model, state_->estimate);
  if (archive.restores()) als_.begin(*state_);
  archive(als_, extrapolation_, divergence_, has_large_residual_, sweeps_, last_gain_);
  gauss_newton_.archive(archive, *state_);
}

#define INSTANTIATE(W) template class CpSolver<W>;
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
