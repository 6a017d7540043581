// Alternating least squares for a Tucker model over the observed entries.
#pragma once

#include "kernels/gram.h"
#include "kernels/projection.h"
#include "linalg/extrapolation.h"
#include "linalg/growth.h"
#include "linalg/leading_subspace.h"
#include "linalg/orientation.h"
#include "linalg/orthonormal.h"
#include "tucker/model.h"
#include "tucker/observed.h"

namespace polyad {

template <class W>
auto entries_of(const Tensor<W>& tensor) {
  return Eigen::Map<RowVector<W>>(tensor.data(), tensor.size());
}

// In double precision, and for x.scale x: each factor row by row, and then the core.
template <class T>
class ObservedAls final : public Alternation {
 public:
  using W = Wide<T>;

  explicit ObservedAls(const ScaledTensor<T>& x, TuckerModel<W> start = {}, Estimate estimate = {})
      : x_(x), model_(std::move(start)), modes_(model_.reduced_modes()), estimate_(estimate) {}

  const TuckerModel<W>& get_model() const { return model_; }

  void archive(Archive& archive) { archive(model_, modes_, estimate_, ridge_); }

  // The best core for the present factors. Projecting x with zeros in its gaps gives a poor one.
  void fit_core() {
    constexpr int kRounds = 8;
    for (int round = 0; round < kRounds && !modes_.empty(); ++round) estimate_ = improve_core();
  }

  // Adds `ridge` ‖model‖² to what the sweeps minimise.
  void set_ridge(double ridge) {
    ridge_ = ridge;
    estimate_.penalty = ridge * energy();
  }

  // ‖model‖², gaps included, over the ‖x‖² that is observed.
  double energy() const { return entries_of(model_.core).squaredNorm() / (x_.scaled_norm() * x_.scaled_norm()); }
  double error() const { return estimate_.error(); }

  Progress sweep(const StopRule& rule) override {
    double movement = 0;
    for (const int mode : modes_) {
      const Matrix<W> before = replace_basis(best_factor(mode, ridge_), mode);
      if (rule.factor_tol >= 0)
        movement =
            std::max(movement, outside_of(orthonormalized(before), model_.bases[mode]).colwise().norm().maxCoeff());
    }
    const Estimate previous = std::exchange(estimate_, modes_.empty() ? Estimate{0, 0} : improve_core());
    const bool exact = estimate_.squared_error <= rounding_energy(x_);
    return {estimate_.error(), estimate_.gain_over(previous, rule.tol), movement,
            exact ? StopReason::exact : StopReason::none};
  }

  // Replaces the model by one that is grown from a random block. Returns whether that reached all the data.
  bool grow(double observed_share, Random& random, Deadline& deadline) {
    Shape ranks;
    for (const Matrix<W>& basis : model_.bases) ranks.push_back(basis.cols());
    Growth<T> growth(x_, ranks, random, deadline);
    entries_of(model_.core) = random.matrix<W>(1, model_.core.size());
    const auto confine = [&](Matrix<W> factor, int mode) {
      growth.clear_outside(factor, mode);
      replace_basis(factor, mode);
    };
    for (const int mode : modes_) confine(random.matrix<W>(x_.shape[mode], ranks[mode]), mode);
    return growth.run([&] {
      for (const int mode : modes_) confine(best_factor(mode, kGrowthRidge * observed_share), mode);
      estimate_ = improve_core();
    });
  }

  void pack(std::vector<double>& point) const override {
    point.clear();
    append_reals(point, model_.core.data(), model_.core.size());
    for (const Matrix<W>& basis : model_.bases) append_reals(point, basis.data(), basis.size());
  }

  void leap(const std::vector<double>& point) override {
    pack(before_leap_);
    estimate_before_leap_ = estimate_;
    unpack(point);
  }

  double retreat_if_worse() override {
    if (estimate_.objective() <= estimate_before_leap_.objective()) return -1;
    unpack(before_leap_);
    estimate_ = estimate_before_leap_;
    return estimate_.error();
  }

 private:
  Matrix<W> best_factor(int mode, double ridge) const {
    Matrix<W> added;
    if (ridge > 0) added = ridge * gram_of_rows<W, W>(Unfolding<W>::of_mode(model_.core.view(), mode), 1);
    return best_rows(x_, design(model_.core, mode).view(), mode, added);
  }

  // The basis becomes that of `factor`, and the core takes the rest of it. Returns the old basis.
  Matrix<W> replace_basis(const Matrix<W>& factor, int mode) {
    Matrix<W> basis = orthonormalized(factor);
    model_.core = mode_product(model_.core.view(), view(product(view(basis).adjoint(), view(factor))), mode);
    return std::exchange(model_.bases[mode], std::move(basis));
  }

  void unpack(const std::vector<double>& point) {
    const double* next = read_reals(model_.core.data(), model_.core.size(), point.data());
    for (Matrix<W>& basis : model_.bases) next = read_reals(basis.data(), basis.size(), next);
  }

  std::vector<int> modes_but(int mode) const {
    std::vector<int> others = modes_;
    std::erase(others, mode);
    return others;
  }

  Tensor<W> design(const Tensor<W>& core, int mode) const {
    std::vector<ModeOperand<W>> operands;
    for (const int other : modes_but(mode))
      operands.push_back({other, view(model_.bases[other]).row_block(x_.own(other))});
    if (!x_.partition || x_.cuts_any(modes_)) return multi_mode_product(core.view(), std::move(operands));
    return multi_mode_product(own_slab(core, x_).view(), std::move(operands));
  }

  // The observed part of `weight` x − (the model with this core), projected on the factors; and its squared norm.
  // Both include the ridge.
  std::pair<Tensor<W>, double> projected_residual(const Tensor<W>& core, double weight) const {
    const int mode = *std::ranges::min_element(modes_, {}, [&](int m) { return 1.0 * core.shape[m] / x_.shape[m]; });
    Tensor<W> partial = design(core, mode);
    const double squares = x_.total(project_residual(partial, x_, weight, model_.bases[mode], mode));
    Tensor<W> descent = assembled(projected<W>(partial.view(), x_, model_.bases, modes_but(mode)), x_, modes_);
    entries_of(descent) -= ridge_ * entries_of(core);
    return {std::move(descent), squares + ridge_ * entries_of(core).squaredNorm()};
  }

  // A few conjugate-gradient steps. With orthonormal factors and scattered gaps, the equations are near the identity.
  Estimate improve_core() {
    constexpr int kMostSteps = 4;
    constexpr double kMinCurvature = 1e-12;
    auto [descent, squares] = projected_residual(model_.core, x_.scale);
    const double first_squares = squares;
    const Tensor<W> direction = scaled_copy<W>(descent, 1);
    double size = entries_of(descent).squaredNorm();
    const double first_size = size;
    for (int step = 0; step < kMostSteps && size > 1e-2 * first_size; ++step) {
      const auto [change, curvature] = projected_residual(direction, 0);
      // The eigenvalues lie between 0 and 1. Along a direction that no observed entry constrains, the descent is
      // rounding.
      if (!(curvature > kMinCurvature * entries_of(direction).squaredNorm())) break;
      entries_of(model_.core) += size / curvature * entries_of(direction);
      entries_of(descent) += size / curvature * entries_of(change);
      squares -= size * size / curvature;
      const double previous_size = std::exchange(size, entries_of(descent).squaredNorm());
      entries_of(direction) = entries_of(descent) + size / previous_size * entries_of(direction);
    }
    squares -= ridge_ * entries_of(model_.core).squaredNorm();
    return {std::max(squares, 1e-12 * first_squares) / (x_.scaled_norm() * x_.scaled_norm()), 0, ridge_ * energy()};
  }

  const ScaledTensor<T>& x_;
  TuckerModel<W> model_;
  std::vector<int> modes_;
  Estimate estimate_, estimate_before_leap_;
  std::vector<double> before_leap_;
  double ridge_ = 0;
};

}  // namespace polyad
