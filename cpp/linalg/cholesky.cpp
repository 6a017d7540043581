#include "linalg/cholesky.h"

#include <Eigen/Cholesky>
#include <memory>

#include "base/execution.h"
#include "kernels/copy.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"

namespace polyad {

// Gaussian elimination on [v | I] in one array, giving L⁻¹ of v = L D Lᴴ: after step j, a row holds entries of L⁻¹ up
// to column j and the Schur complement beyond it. A sweep of a tiny fit has no time for Eigen's general routines.
template <class W, class Size>
static double eliminate(W* __restrict s, const W* __restrict v, Size n) {
  std::copy_n(v, n * n, s);
  for (Index j = 0; j < n; ++j) {
    W* const pivot_row = s + j * n;
    const double pivot = std::real(pivot_row[j]);
    if (!(pivot > 0)) return std::numeric_limits<double>::infinity();
    const double reciprocal = 1 / pivot;
    for (Index i = j + 1; i < n; ++i) {
      W* const row = s + i * n;
      const W factor = -row[j] * reciprocal;
      if (n <= 2 * simd::width<W>) {
        for (Index k = 0; k < n; ++k) row[k] += factor * pivot_row[k];
      } else {
        Eigen::Map<RowVector<W>>(row, n) += factor * Eigen::Map<const RowVector<W>>(pivot_row, n);
      }
      row[j] = factor;
    }
    if (n > 256) Execution::poll();
  }
  double condition = 0;
  for (Index j = 0; j < n; ++j) {  // W = L⁻ᴴ D^(-1/2), a column at a time
    const double scale = 1 / std::sqrt(std::real(s[j * n + j]));
    s[j * n + j] = 1;
    for (Index i = 0; i <= j; ++i) {
      const W entry = Eigen::numext::conj(s[j * n + i]) * scale;
      s[j * n + i] = 0;
      s[i * n + j] = entry;
      condition += std::real(v[i * n + i]) * Eigen::numext::abs2(entry);
    }
  }
  return condition;
}

// The same by halves, on the micro-kernel. With L = V₂₁ W₁₁, W₂₂ is the root of V₂₂ − L Lᴴ and W₁₂ = −W₁₁ Lᴴ W₂₂.
template <class W>
static bool root_by_halves(MatrixSpan<W> root, const MatrixView<W>& v) {
  const Index n = v.rows;
  if (n <= 16) {
    const Matrix<W> block = to_matrix<W>(v);
    Matrix<W> small(n, n);
    const bool definite = std::isfinite(eliminate(small.data(), block.data(), n));
    copy(root, view(small));
    return definite;
  }
  const Range first{0, ceil_div(n, 16) * 8}, second{first.end, n};
  if (!root_by_halves(root.block(first, first), v.block(first, first))) return false;
  const MatrixView<W> first_root = root.block(first, first).view();
  const Matrix<W> l_adjoint = product(first_root.adjoint(), v.block(first, second));
  const Matrix<W> negated = -l_adjoint;
  Matrix<W> schur = to_matrix<W>(v.block(second, second));
  multiply(span(schur), view(l_adjoint).adjoint(), view(negated), true);
  if (!root_by_halves(root.block(second, second), view(schur))) return false;
  parallel_multiply(root.block(first, second), first_root,
                    view(product(view(negated), root.block(second, second).view())));
  return true;
}

template <class W>
double inverse_cholesky(Matrix<W>& root, const Matrix<W>& v) {
  constexpr double kMildCondition = 1e3;  // multiplying by an inverse rounds worse than elimination beyond it
  const Index n = v.rows();
  if (n >= 32) {
    root.setZero(n, n);
    if (root_by_halves(span(root), view(v))) {
      const double condition = root.rowwise().squaredNorm().dot(v.diagonal().real());
      if (condition < kMildCondition * n) return condition;
    }
  }
  root.resize(n, n);
  return with_size(n, [&](auto size) { return eliminate(root.data(), v.data(), size); });
}

template <class W>
bool eigenvalues_exceed(Matrix<W> v, double bound) {
  v.diagonal().array() -= bound;
  const auto shared = std::make_shared<std::pair<Matrix<W>, bool>>(std::move(v), false);
  run_uninterruptible(1.0 * shared->first.size() * shared->first.rows(), [shared] {
    auto& [matrix, definite] = *shared;
    using ByColumns = Eigen::Matrix<W, Eigen::Dynamic, Eigen::Dynamic>;
    Eigen::Map<ByColumns> conjugate(matrix.data(), matrix.rows(), matrix.cols());
    definite = Eigen::LLT<Eigen::Ref<ByColumns>>(conjugate).info() == Eigen::Success;
  });
  return shared->second;
}

#define INSTANTIATE(W)                                            \
  template double inverse_cholesky(Matrix<W>&, const Matrix<W>&); \
  template bool eigenvalues_exceed(Matrix<W>, double);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
