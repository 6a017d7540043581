#include "cp/gauss_newton.h"

#include "kernels/khatri_rao.h"
#include "kernels/multiply.h"

namespace polyad {
namespace {

constexpr double kLeastDamping = 1e-14, kMostDamping = 1e14;
constexpr long kQuickSteps = 12;

}  // namespace

template <class W>
void GaussNewton<W>::restart(Pace pace) {
  known_ = Gradient::none;
  damping_ = pace.damping;
  steps_ = pace.steps;
  damping_growth_ = 2;
  damping_needed_ = false;
}

template <class W>
void GaussNewton<W>::begin_gradient(CpState<W>& state, const CpModel<W>& model) {
  const int mode = state.objective.free_modes.front();
  state.show(model);
  state.target.mttkrp(mttkrp_, mode, std::min(model.order() - mode, model.order() - 1));
}

// gradient_ is the direction of descent: M_n − A_n diag(weights) (V_n + ridge).
template <class W>
void GaussNewton<W>::complete_gradient(CpState<W>& state) {
  const CpModel<W>& model = state.model;
  const RowVector<W> negated_weights = -model.weights.template cast<W>();
  hessian_.set_model(model, state.objective);
  gradient_.resize(hessian_.total_rows(), model.rank());
  for (Index k = 0; k < std::ssize(state.objective.free_modes); ++k) {
    const int mode = state.objective.free_modes[k];
    if (k > 0) state.target.mttkrp(mttkrp_, mode, model.order() - mode);
    const MatrixSpan<W> part = span(gradient_).row_block(hessian_.rows(k));
    part.eigen() = mttkrp_;
    columns_ = negated_weights.asDiagonal() * hessian_.diagonal_block(k);
    multiply(part, view(model.factors[mode]), view(columns_), true);
  }
}

template <class W>
void GaussNewton<W>::form_trial(const CpState<W>& state) {
  trial_ = state.model;
  const RowVector<W> unweight = state.model.weights.cwiseMax(1e-30).cwiseInverse().template cast<W>();
  for (Index k = 0; k < std::ssize(state.objective.free_modes); ++k) {
    const int mode = state.objective.free_modes[k];
    columns_.resizeLike(trial_.factors[mode]);
    scale_columns(span(columns_), view(step_).row_block(hessian_.rows(k)), unweight.data());
    columns_ += trial_.factors[mode];
    trial_.replace_factor(mode, columns_, lengths_);
    trial_.weights.array() *= lengths_.array();
  }
}

template <class W>
Progress GaussNewton<W>::step(CpState<W>& state, const StopRule& rule) {
  if (known_ == Gradient::none) {
    begin_gradient(state, state.model);
    const Estimate quick =
        state.quick_estimate(state.model, state.objective.free_modes.front(), mttkrp_, state.model.squared_norm());
    if (!std::isfinite(state.estimate.noise)) state.estimate = quick;
  }
  if (std::exchange(known_, Gradient::complete) != Gradient::complete) complete_gradient(state);

  // Rough solves do for a fit that ends soon. One that does not is in a narrow valley, which they would underrate.
  const double looseness = ++steps_ <= kQuickSteps ? 0.1 : 0.005;

  // A step that promises less than the tolerance ends the fit, unless it is only damping that holds it back.
  const double negligible =
      2 * std::max(rule.tol, epsilon<double>) * (state.estimate.objective() - state.estimate.noise);
  while (true) {
    const auto [predicted, damping_share] = hessian_.solve(step_, gradient_, damping_, looseness);
    if (predicted > std::max(0.0, negligible)) return try_step(state, rule, predicted);
    if (damping_share < 0.1 || damping_needed_ || damping_ <= kLeastDamping) return {state.estimate.error(), 0, 0};
    damping_ = std::max(kLeastDamping, damping_ / 100);
  }
}

template <class W>
Progress GaussNewton<W>::try_step(CpState<W>& state, const StopRule& rule, double predicted) {
  form_trial(state);
  begin_gradient(state, trial_);
  Estimate estimate = state.quick_estimate(trial_, state.objective.free_modes.front(), mttkrp_, trial_.squared_norm());
  if (predicted < 16 * state.estimate.noise) state.estimate = state.exact_estimate(state.model);
  if (predicted < 16 * estimate.noise || estimate.squared_error < 1e3 * estimate.noise)
    estimate = state.exact_estimate(trial_);

  // Nielsen's rule: less damping after a step that kept its promise, and ever more after steps that failed.
  const double kept_promise = (state.estimate.objective() - estimate.objective()) / predicted;
  damping_needed_ = !(kept_promise > 0.5);
  if (!(kept_promise > 0)) {
    damping_ = std::min(kMostDamping, damping_ * damping_growth_);
    damping_growth_ = std::min(1e3, 2 * damping_growth_);
    return {state.estimate.error(), damping_ < kMostDamping ? kInconclusive : 0};
  }
  damping_ = std::max(kLeastDamping, damping_ * std::max(0.2, 1 - std::pow(2 * kept_promise - 1, 3)));
  damping_growth_ = 2;

  Progress progress{estimate.error(), estimate.gain_over(state.estimate, rule.tol)};
  if (progress.gain < rule.tol) progress.gain = kInconclusive;
  if (rule.factor_tol >= 0) {
    progress.movement = 0;
    for (const int mode : state.objective.free_modes) {
      progress.movement =
          std::max(progress.movement, largest_column_change(trial_.factors[mode], state.model.factors[mode]));
    }
  }
  std::swap(state.model, trial_);
  state.estimate = estimate;
  known_ = Gradient::begun;
  return progress;
}

template <class W>
void GaussNewton<W>::archive(Archive& archive, const CpState<W>& state) {
  archive(known_, damping_, damping_growth_, steps_, damping_needed_, mttkrp_, gradient_);
  if (archive.restores() && known_ == Gradient::complete) hessian_.set_model(state.model, state.objective);
}

#define INSTANTIATE(W) template class GaussNewton<W>;
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
