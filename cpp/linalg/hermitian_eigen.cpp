#include "linalg/hermitian_eigen.h"

#include <Eigen/Eigenvalues>
#include <optional>

#include "base/parallel.h"
#include "base/random.h"
#include "linalg/orthonormal.h"

namespace polyad {
namespace {

// A real symmetric tridiagonal matrix with entries of at most about 1.
struct Tridiagonal {
  Eigen::VectorXd diagonal, off_diagonal;

  // x = (T − shift I)⁻¹ x, by elimination with row exchanges. A zero pivot counts as a tiny one.
  void solve_shifted(double shift, Eigen::VectorXd& x) const {
    const Index n = diagonal.size();
    const auto off = [&](Index i) { return i + 1 < n ? off_diagonal[i] : 0.0; };
    const auto guarded = [](double pivot) { return std::copysign(std::max(std::abs(pivot), epsilon<double>), pivot); };
    std::vector<std::array<double, 3>> upper(n);
    std::array<double, 3> row{diagonal[0] - shift, off(0), 0};
    for (Index i = 0; i + 1 < n; ++i) {
      std::array<double, 3> next{off(i), diagonal[i + 1] - shift, off(i + 1)};
      if (std::abs(next[0]) > std::abs(row[0])) {
        std::swap(row, next);
        std::swap(x[i], x[i + 1]);
      }
      upper[i] = {1 / guarded(row[0]), row[1], row[2]};
      const double factor = next[0] * upper[i][0];
      x[i + 1] -= factor * x[i];
      row = {next[1] - factor * row[1], next[2] - factor * row[2], 0};
    }
    upper[n - 1] = {1 / guarded(row[0]), 0, 0};
    double after = 0, after_next = 0;
    for (Index i = n - 1; i >= 0; --i) {
      x[i] = (x[i] - upper[i][1] * after - upper[i][2] * after_next) * upper[i][0];
      after_next = std::exchange(after, x[i]);
    }
  }

  // The largest entry of T z − z diag(values).
  double residual(const Matrix<double>& z, const double* values) const {
    double largest = 0;
    for (Index i = 0; i < z.rows(); ++i) {
      for (Index j = 0; j < z.cols(); ++j) {
        double entry = (diagonal[i] - values[j]) * z(i, j);
        if (i > 0) entry += off_diagonal[i - 1] * z(i - 1, j);
        if (i + 1 < z.rows()) entry += off_diagonal[i] * z(i + 1, j);
        if (!(std::abs(entry) <= largest)) largest = std::isnan(entry) ? 1 : std::abs(entry);
      }
    }
    return largest;
  }

  // Inverse iteration costs n for each vector, where Eigen's QR algorithm costs n³ for any number. Orthonormalising
  // between rounds separates vectors whose values coincide. Nothing is returned if it fails to.
  std::optional<Matrix<double>> inverse_iteration(const double* values, Index count) const {
    const Index n = diagonal.size();
    const double norm = std::max(1.0, std::abs(values[0]));
    Matrix<double> z = Random(0, 0).matrix<double>(n, count);
    for (int round = 1; round <= 4; ++round) {
      parallel_ranges(count, 50.0 * n * count, 8, [&](Range columns) {
        Eigen::VectorXd column;
        for (Index j = columns.begin; j < columns.end; ++j) {
          column = z.col(j);
          solve_shifted(values[j] + 4 * epsilon<double> * norm, column);
          z.col(j) = column / column.norm();
        }
      });
      if (!z.allFinite()) break;
      z = orthonormalized(std::move(z));
      if (round > 1 && residual(z, values) < 32 * epsilon<double> * norm) return z;
    }
    return std::nullopt;
  }

  // In descending order. The vectors are left empty unless they are wanted.
  std::pair<RowVector<double>, Matrix<double>> qr_algorithm(bool wants_vectors) const {
    Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
    solver.computeFromTridiagonal(diagonal, off_diagonal,
                                  wants_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    Matrix<double> vectors;
    if (wants_vectors) vectors = solver.eigenvectors().rowwise().reverse();
    return {solver.eigenvalues().reverse().transpose(), std::move(vectors)};
  }
};

}  // namespace

// In place: the rows of a are the columns of conj(a) = scale Q T Qᴴ, and end up holding the reflections of Q.
template <class W>
struct HermitianEigen<W>::Reduction {
  Matrix<W> storage;
  Eigen::Matrix<W, Eigen::Dynamic, 1> coefficients;
  Tridiagonal tridiagonal;
  RowVector<double> values;
  Matrix<double> tiny_vectors;  // of T, if it is so small that they come at little cost

  Eigen::Map<ColumnMajor<W>> matrix() { return {storage.data(), storage.rows(), storage.cols()}; }
};

template <class W>
HermitianEigen<W>::HermitianEigen(Matrix<W> a) : reduction_(std::make_shared<Reduction>()) {
  const Index n = a.rows();
  const double scale = std::max(a.diagonal().real().cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
  a *= 1 / scale;
  reduction_->storage = std::move(a);
  run_uninterruptible(3.0 * n * n * n, [r = reduction_, n] {
    auto matrix = r->matrix();
    r->coefficients.resize(n - 1);
    Eigen::internal::tridiagonalization_inplace(matrix, r->coefficients);
    r->coefficients = r->coefficients.conjugate();
    r->tridiagonal = {matrix.diagonal().real(), matrix.diagonal(-1).real()};
    constexpr Index kTiny = 12;
    std::tie(r->values, r->tiny_vectors) = r->tridiagonal.qr_algorithm(n <= kTiny);
  });
  values_ = reduction_->values * scale;
}

template <class W>
Matrix<W> HermitianEigen<W>::vectors(Index count) const {
  const Index n = values_.size();
  if (count == 0) return Matrix<W>(n, 0);
  const std::optional<Matrix<double>> found =
      reduction_->tiny_vectors.size() > 0 ? Matrix<double>(reduction_->tiny_vectors.leftCols(count))
                                          : reduction_->tridiagonal.inverse_iteration(reduction_->values.data(), count);
  const auto result = std::make_shared<ColumnMajor<W>>();
  if (found) *result = found->template cast<W>();
  run_uninterruptible(2.0 * n * n * (found ? count : 4 * n), [r = reduction_, result, n, count] {
    if (result->size() == 0) *result = r->tridiagonal.qr_algorithm(true).second.leftCols(count).template cast<W>();
    const auto reflections = r->matrix();
    result->applyOnTheLeft(Eigen::householderSequence(reflections, r->coefficients).setLength(n - 1).setShift(1));
  });
  return result->conjugate();
}

#define INSTANTIATE(W) template class HermitianEigen<W>;
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
