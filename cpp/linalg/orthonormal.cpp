#include "linalg/orthonormal.h"

#include <Eigen/QR>
#include <memory>

#include "base/execution.h"
#include "base/random.h"
#include "kernels/multiply.h"
#include "linalg/cholesky.h"

namespace polyad {
namespace {

template <class W>
Matrix<W> householder(const Matrix<W>& a, bool wants_q) {
  const auto shared = std::make_shared<ColumnMajor<W>>(a);
  run_uninterruptible(4.0 * a.size() * a.cols(), [shared, wants_q] {
    ColumnMajor<W>& m = *shared;
    const Eigen::HouseholderQR<ColumnMajor<W>> qr(m);
    if (wants_q) {
      m.setIdentity();
      m.applyOnTheLeft(qr.householderQ());
    } else {
      m = qr.matrixQR().topRows(m.cols()).template triangularView<Eigen::Upper>();
    }
  });
  return *shared;
}

}  // namespace

// Q = a R⁻¹ with R from the Cholesky factor of aᴴa runs on the micro-kernel. It leaves an error of ε cond(a)², which
// a second round removes.
template <class W>
Matrix<W> orthonormalized(Matrix<W> a) {
  constexpr double kMaxCondition = 1e11;
  Matrix<W> root;
  for (int round = 0; round < 2; ++round) {
    const double condition = inverse_cholesky(root, product(view(a).adjoint(), view(a)));
    if (!(condition < kMaxCondition)) return householder(a, true);
    a = product(view(a), view(root));
    if (condition < a.cols() + 2) break;
  }
  return a;
}

template <class W>
Matrix<W> completed(const Matrix<W>& basis, Index columns) {
  Matrix<W> all = Random(0, 3).matrix<W>(basis.rows(), columns);
  all.leftCols(basis.cols()) = basis;
  all = orthonormalized(std::move(all));
  all.leftCols(basis.cols()) = basis;
  return all;
}

template <class W>
Matrix<W> outside_of(const Matrix<W>& basis, const Matrix<W>& next) {
  return next - product(view(basis), view(product(view(basis).adjoint(), view(next))));
}

template <class W>
Matrix<W> triangular_factor(const Matrix<W>& a) {
  return householder(a, false);
}

#define INSTANTIATE(W)                                               \
  template Matrix<W> orthonormalized(Matrix<W>);                     \
  template Matrix<W> completed(const Matrix<W>&, Index);             \
  template Matrix<W> outside_of(const Matrix<W>&, const Matrix<W>&); \
  template Matrix<W> triangular_factor(const Matrix<W>&);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
