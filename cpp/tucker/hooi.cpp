#include "tucker/hooi.h"

#include "kernels/multiply.h"
#include "kernels/projection.h"
#include "linalg/leading_subspace.h"
#include "linalg/orientation.h"
#include "linalg/orthonormal.h"

namespace polyad {

// y is x projected on every other basis.
template <class T, class P>
template <class S>
void Hooi<T, P>::update_basis(const ScaledTensor<S>& y, int mode, const StopRule& rule) {
  using W = Wide<T>;
  Matrix<W>& basis = model_.bases[mode];
  Matrix<W> next = tracked_subspace(y, mode, basis, spares_[mode]);
  if (rule.factor_tol >= 0 || overshoot_ > 0) {
    const Matrix<W> outside = outside_of(basis, next);
    movement_ = std::max(movement_, outside.colwise().norm().maxCoeff());
    if (overshoot_ > 0) next = orthonormalized<W>(next + overshoot_ * outside);
  }
  orient_columns(next);
  basis = std::move(next);
  if (mode == model_.reduced_modes().back()) model_.core = whole_projection<P>(y, model_.bases, {mode});
}

// y is this process's slab, projected on every basis but those of `modes`. Each half of them shares the projection on
// the other half, so a sweep reads x twice at any order. Processes add their terms only when one mode is left.
template <class T, class P>
template <class S>
void Hooi<T, P>::update_modes(const TensorView<S>& y, std::span<const int> modes, const StopRule& rule) {
  const auto shrinkage = [&](std::span<const int> part) {
    double ratio = 1;
    for (const int mode : part) ratio *= static_cast<double>(model_.bases[mode].cols()) / x_.shape[mode];
    return ratio;
  };
  const auto partial_size = [&](std::size_t split) {
    return shrinkage(modes.first(split)) + shrinkage(modes.subspan(split));
  };
  std::size_t split = 1;
  for (std::size_t other = 2; other < modes.size(); ++other) {
    if (partial_size(other) < partial_size(split)) split = other;
  }
  const auto update_part = [&](std::span<const int> part, std::span<const int> rest) {
    Tensor<P> partial = projected<P>(y, x_, model_.bases, {rest.begin(), rest.end()});
    if (part.size() > 1) return update_modes(partial.view(), part, rule);
    std::vector<int> others = model_.reduced_modes();
    std::erase(others, part[0]);
    update_basis(Projection<P>(std::move(partial), x_, others).tensor(), part[0], rule);
  };
  update_part(modes.first(split), modes.subspan(split));
  update_part(modes.subspan(split), modes.first(split));
}

template <class T, class P>
Progress Hooi<T, P>::step(const StopRule& rule) {
  movement_ = 0;
  const std::vector<int> modes = model_.reduced_modes();
  if (modes.size() == 1) update_basis(x_, modes[0], rule);
  if (modes.size() > 1) update_modes(x_.local, modes, rule);
  const Estimate previous = std::exchange(estimate_, quick_estimate(x_, model_));
  if (!estimate_.suffices(previous, rule.tol)) estimate_ = exact_estimate(x_, model_, false);
  const bool exact = estimate_.squared_error <= rounding_energy(x_);
  return {estimate_.error(), relax(estimate_.gain_over(previous, rule.tol), rule), movement_,
          exact ? StopReason::exact : StopReason::none};
}

// Successive over-relaxation: once small gains shrink slowly, each basis moves further than to its best place. A sweep
// in which that raises the error is no convergence, and ends the over-relaxation for good. Returns the gain to report.
template <class T, class P>
double Hooi<T, P>::relax(double gain, const StopRule& rule) {
  constexpr double kSmallGain = 1e-3, kSlowRatio = 0.5, kOvershoot = 0.45;
  const double previous_gain = std::exchange(last_gain_, gain);
  if (overshoot_ > 0 && gain < 0) {
    overshoot_ = 0;
    may_overshoot_ = false;
    return kInconclusive;
  }
  const bool slow = gain < kSmallGain && gain > std::max(kSlowRatio * previous_gain, 10 * rule.tol);
  if (slow && may_overshoot_ && rule.tol > 0) overshoot_ = kOvershoot;
  return gain;
}

#define INSTANTIATE(T, P) template class Hooi<T, P>;
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
