#include "cp/hessian.h"

#include "base/execution.h"
#include "kernels/multiply.h"

namespace polyad {
namespace {

template <class W>
auto reals(const Matrix<W>& m) {
  return Eigen::Map<const RowVector<double>>(reinterpret_cast<const double*>(m.data()),
                                             m.size() * (is_complex<W> ? 2 : 1));
}

template <class W>
double real_inner(const Matrix<W>& a, const Matrix<W>& b) {
  return reals(a).dot(reals(b));
}

}  // namespace

template <class W>
void Hessian<W>::set_model(const CpModel<W>& model, const CpObjective& objective) {
  const std::vector<int>& modes = objective.free_modes;
  const Index count = std::ssize(modes);
  for (Matrices<W>* matrices : {&blocks_, &damped_blocks_, &inverse_blocks_, &overlaps_}) matrices->resize(count);
  couplings_.resize(count * count);
  metric_ = model.weights.unaryExpr([&](double weight) { return objective.balance(weight); });
  offsets_.assign(1, 0);
  factors_.clear();
  for (Index k = 0; k < count; ++k) {
    factors_.push_back(view(model.factors[modes[k]]));
    offsets_.push_back(offsets_.back() + factors_[k].rows);
    hadamard_of_others(blocks_[k], model.grams, modes[k]);
    blocks_[k].diagonal() += objective.l2 * metric_.transpose();
    for (Index m = 0; m < k; ++m) hadamard_of_others(couplings_[k * count + m], model.grams, modes[k], modes[m]);
  }
  metric_ /= objective.balance(1 / std::sqrt(model.rank()));
}

template <class W>
void Hessian<W>::multiply_direction() {
  const Index count = std::ssize(factors_);
  for (Index k = 0; k < count; ++k) {
    parallel_multiply(overlaps_[k], view(direction_).row_block(rows(k)).transpose(), factors_[k].conjugate());
  }
  for (Index k = 0; k < count; ++k) {
    coupled_.setZero(direction_.cols(), direction_.cols());
    for (Index m = 0; m < count; ++m) {
      if (m != k)
        coupled_.array() += couplings_[std::max(k, m) * count + std::min(k, m)].array() * overlaps_[m].array();
    }
    const MatrixSpan<W> out = span(product_).row_block(rows(k));
    parallel_multiply(out, view(direction_).row_block(rows(k)), view(damped_blocks_[k]));
    multiply(out, factors_[k], view(coupled_), true);
  }
}

template <class W>
void Hessian<W>::precondition_residual() {
  for (Index k = 0; k < std::ssize(factors_); ++k) {
    parallel_multiply(span(product_).row_block(rows(k)), view(residual_).row_block(rows(k)), view(inverse_blocks_[k]));
  }
}

template <class W>
typename Hessian<W>::Solution Hessian<W>::solve(Matrix<W>& step, const Matrix<W>& descent, double damping,
                                                double looseness) {
  constexpr int kMaxIterations = 200;
  constexpr double kSolved = 1e-8;
  for (Index k = 0; k < std::ssize(factors_); ++k) {
    damped_blocks_[k] = blocks_[k];
    damped_blocks_[k].diagonal() += damping * metric_.transpose();
    inverse_.compute(damped_blocks_[k], epsilon<double>);
    inverse_.to_matrix(inverse_blocks_[k]);
  }
  step.setZero(descent.rows(), descent.cols());
  product_.resizeLike(descent);
  residual_ = descent;
  precondition_residual();
  direction_ = product_;
  double size = real_inner(residual_, product_), fall = 0;
  const double first_size = size;
  for (int iteration = 1; iteration <= kMaxIterations && size > 0; ++iteration) {
    ++iteration_count_;
    multiply_direction();
    const double curvature = real_inner(direction_, product_);
    if (!(curvature > 0)) break;
    const double length = size / curvature;
    step += length * direction_;
    fall += length * size;
    if (iteration * length * size < looseness * fall) break;
    residual_ -= length * product_;
    precondition_residual();
    const double previous_size = std::exchange(size, real_inner(residual_, product_));
    if (size < kSolved * first_size) break;
    direction_ = product_ + (size / previous_size) * direction_;
    if (step.size() > 4096) Execution::poll();
  }
  double damped = 0;
  for (Index i = 0; i < step.rows(); ++i) damped += damping * step.row(i).cwiseAbs2().dot(metric_);
  return {fall + damped, fall > 0 ? damped / fall : 0};
}

#define INSTANTIATE(W) template class Hessian<W>;
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
