#include "cp/als.h"

#include <span>

#include "kernels/multiply.h"

namespace polyad {

template <class W>
void Als<W>::begin(CpState<W>& state) {
  state_ = &state;
  revivals_left_ = state.objective.nonneg_modes.empty() ? 0 : 10 + 2 * state.model.rank();
}

template <class W>
Progress Als<W>::sweep(const StopRule& rule) {
  CpState<W>& state = *state_;
  CpModel<W>& model = state.model;
  // The weights of a raw start mean nothing, and a ridge scaled by them could wipe the model out.
  const bool weighted = std::isfinite(state.estimate.squared_error);
  const bool sums_falls = weighted && rule.tol > 0 && state.target.averages_roundings() &&
                          state.objective.nonneg_modes.empty() && state.objective.l2 == 0;
  double movement = 0, fall = 0;

  for (const int mode : state.objective.free_modes) {
    state.target.normal_equations(equations_, model, mode);
    solve(mode, weighted);
    if (sums_falls) fall += fall_by_solution(mode);
    model.replace_factor(mode, columns_, model.weights);
    if (rule.factor_tol >= 0) movement = std::max(movement, largest_column_change(model.factors[mode], columns_));
    state.target.set_factor(mode, model.factors[mode]);
  }

  const int last = state.objective.free_modes.back();
  const double squared_norm =
      equations_.is_shared() ? model.squared_norm() : equations_.squared_norm_of(model.factors[last], model.weights);
  const Estimate previous =
      std::exchange(state.estimate, state.quick_estimate(model, last, equations_.rhs, squared_norm));
  if (!state.estimate.suffices(previous, rule.tol)) {
    // Two errors that cancel can take two more passes to tell apart. The sum of the falls does not cancel.
    Estimate& estimate = state.estimate;
    const double gain = fall / (2 * estimate.squared_error);
    if (sums_falls && estimate.averages_out(model.concentration()) && (gain < rule.tol || fall > estimate.noise)) {
      // Only sweeps with gaps or bounds begin with a leap, so this one cannot have raised the error.
      if (std::isfinite(previous.noise))
        estimate.squared_error = std::min(estimate.squared_error, previous.squared_error);
      return {estimate.error(), gain, movement};
    }
    estimate = state.exact_estimate(model);
  }
  if (revive()) return {state.estimate.error(), kInconclusive};
  return {state.estimate.error(), state.estimate.gain_over(previous, rule.tol), movement};
}

// Sets columns_ to the solution of the normal equations, weights included.
template <class W>
void Als<W>::solve(int mode, bool weighted) {
  CpModel<W>& model = state_->model;
  const CpObjective& objective = state_->objective;
  if (objective.l2 > 0) {
    ridge_ = model.weights.unaryExpr([&](double weight) {
      return objective.l2 * (weighted && (weight > 0 || revivals_left_ == 0) ? objective.balance(weight) : 1);
    });
  } else {
    ridge_.resize(0);
  }
  typename FactorUpdate<W>::Present present;
  if (weighted)
    present = [&model, mode](Matrix<W>& factor) { factor = model.factors[mode] * model.weights.asDiagonal(); };
  update_.solve(columns_, equations_, ridge_, objective.is_nonneg(mode), state_->target.precision(), present);
}

// Without bounds or a ridge, the squared error falls by Σ δ V δᴴ over the rows δ of the change in the factor.
template <class W>
double Als<W>::fall_by_solution(int mode) const {
  const CpModel<W>& model = state_->model;
  double fall = 0;
  for_blocks({0, columns_.rows()}, 1024, [&](Range rows) {
    const Matrix<W> change = columns_.middleRows(rows.begin, rows.size()) -
                             model.factors[mode].middleRows(rows.begin, rows.size()) * model.weights.asDiagonal();
    fall += std::real(product(view(change), view(equations_.gram)).cwiseProduct(change.conjugate()).sum());
  });
  return fall;
}

// A nonnegative component collapses where it would have to be negative. Pointing it at the largest residual leaves the
// model as it is, and the next sweep grows it from there.
template <class W>
bool Als<W>::revive() {
  CpModel<W>& model = state_->model;
  const CpObjective& objective = state_->objective;
  constexpr double kDeadWeight = 1e-30;
  Index dead;
  if (revivals_left_ == 0 || objective.free_modes.size() < 2 || model.weights.minCoeff(&dead) > kDeadWeight)
    return false;
  const auto [index, residual] = state_->target.largest_residual(model, objective.signed_mode() >= 0);
  revivals_left_ = residual == 0 ? 0 : revivals_left_ - 1;
  for (const int mode : objective.free_modes) {
    columns_ = model.factors[mode];
    columns_.col(dead).setZero();
    columns_(index[mode], dead) = residual < 0 && mode == objective.signed_mode() ? -1 : 1;
    model.replace_factor(mode, columns_, lengths_);
  }
  state_->show(model);
  return true;
}

// A sweep begins by replacing the first free factor and the weights, so only the other unit factors count.
template <class W>
void Als<W>::pack(std::vector<double>& point) const {
  point.clear();
  for (const int mode : std::span(state_->objective.free_modes).subspan(1)) {
    append_reals(point, state_->model.factors[mode].data(), state_->model.factors[mode].size());
  }
}

template <class W>
void Als<W>::leap(const std::vector<double>& point) {
  CpModel<W>& model = state_->model;
  before_leap_ = model;
  estimate_before_leap_ = state_->estimate;
  const double* next = point.data();
  for (const int mode : std::span(state_->objective.free_modes).subspan(1)) {
    columns_.resizeLike(model.factors[mode]);
    next = read_reals(columns_.data(), columns_.size(), next);
    if constexpr (!is_complex<W>) {
      if (state_->objective.is_nonneg(mode)) columns_ = columns_.cwiseMax(0);
    }
    model.replace_factor(mode, columns_, lengths_);
    state_->target.set_factor(mode, model.factors[mode]);
  }
}

template <class W>
double Als<W>::retreat_if_worse() {
  if (state_->estimate.objective() <= estimate_before_leap_.objective()) {
    for (Matrix<W>& factor : before_leap_.factors) {
      if (factor.size() * sizeof(W) > kHugePage) factor = {};  // before the extrapolation stores this sweep
    }
    return -1;
  }
  std::swap(state_->model, before_leap_);
  state_->estimate = estimate_before_leap_;
  state_->show(state_->model);
  return state_->estimate.error();
}

template <class T>
Matrix<Wide<T>> best_factor(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model, int mode, bool nonneg,
                            const RowVector<double>& ridge) {
  using W = Wide<T>;
  Matrix<W> factor = Matrix<W>::Zero(x.shape[mode], model.rank());
  if (x.norm == 0) return factor;
  const std::unique_ptr<CpTarget<W>> target = make_target(x, model.rank());
  for (int other = 0; other < x.order(); ++other)
    target->set_factor(other, other == mode ? factor : model.factors[other]);
  NormalEquations<W> equations;
  target->normal_equations(equations, model, mode);
  FactorUpdate<W>().solve(factor, equations, ridge, nonneg, target->precision());
  return factor * x.norm;
}

#define INSTANTIATE(W) template class Als<W>;
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T)                                                                             \
  template Matrix<Wide<T>> best_factor(const ScaledTensor<T>&, const CpModel<Wide<T>>&, int, bool, \
                                       const RowVector<double>&);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
