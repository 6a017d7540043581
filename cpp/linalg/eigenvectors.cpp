#include "linalg/eigenvectors.h"

#include <Eigen/Eigenvalues>
#include <memory>
#include <numeric>

#include "base/execution.h"
#include "linalg/orthonormal.h"

namespace polyad {
namespace {

// The columns of a conjugate pair are the two parts of a vector whose phase rounding decides. This turns them to the
// axes of their ellipse.
void turn_pairs(Eigen::MatrixXd& vectors, const Eigen::VectorXcd& values) {
  for (Index j = 0; j + 1 < values.size(); ++j) {
    if (values[j].imag() == 0) continue;
    const Eigen::VectorXd u = vectors.col(j), v = vectors.col(j + 1);
    const double angle = std::atan2(2 * u.dot(v), u.squaredNorm() - v.squaredNorm()) / 2;
    vectors.col(j) = std::cos(angle) * u + std::sin(angle) * v;
    vectors.col(++j) = std::cos(angle) * v - std::sin(angle) * u;
  }
}

}  // namespace

template <class W>
Matrix<W> eigenvectors(const Matrix<W>& a) {
  const auto shared = std::make_shared<ColumnMajor<W>>(a);
  run_uninterruptible(100.0 * a.size() * a.rows(), [shared] {
    using Solver = std::conditional_t<is_complex<W>, Eigen::ComplexEigenSolver<ColumnMajor<W>>,
                                      Eigen::EigenSolver<ColumnMajor<W>>>;
    ColumnMajor<W>& m = *shared;
    const Solver solver(m);
    if (solver.info() != Eigen::Success) return void(m.setIdentity());
    if constexpr (is_complex<W>) {
      m = solver.eigenvectors();
    } else {
      m = solver.pseudoEigenvectors();
      turn_pairs(m, solver.eigenvalues());
    }
    if (!(m.squaredNorm() < 1e200)) return void(m.setIdentity());
    std::vector<Index> order(m.cols());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index j) { return solver.eigenvalues()[j].real(); });
    m = m(Eigen::placeholders::all, order).eval();
  });
  return *shared;
}

#define INSTANTIATE(W) template Matrix<W> eigenvectors(const Matrix<W>&);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
