#include "linalg/normal_equations.h"

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/multiply.h"
#include "kernels/norm.h"
#include "kernels/packet.h"
#include "linalg/cholesky.h"
#include "linalg/hermitian_eigen.h"
#include "linalg/orthonormal.h"

namespace polyad {

template <class W>
void gram_of_columns(Matrix<W>& gram, const MatrixView<W>& a) {
  parallel_multiply(gram, a.transpose(), a.conjugate());
}

template <class W>
void hadamard_of_others(Matrix<W>& v, const Matrices<W>& grams, int skip, int also_skip) {
  bool first = true;
  for (int mode = 0; mode < std::ssize(grams); ++mode) {
    if (mode == skip || mode == also_skip) continue;
    if (std::exchange(first, false)) {
      v = grams[mode];
    } else {
      v.array() *= grams[mode].array();
    }
  }
  if (first) v.setOnes(grams[0].rows(), grams[0].cols());
}

template <class W>
void PseudoInverse<W>::compute(const Matrix<W>& v, double precision) {
  const double cutoff = singular_cutoff(precision, v.rows());
  if (!(inverse_cholesky(root_, v) * cutoff < 1)) compute_singular(v, cutoff);
  adjoint_ = root_.adjoint();
}

// With V = D Q Λ Qᴴ D and D chosen for a unit diagonal, so that a short column is not taken for a dependent one,
// D⁻¹ Q Λ^(-1/2) on the nonzero eigenvalues solves the equations. Its projection off the null space has least norm.
template <class W>
void PseudoInverse<W>::compute_singular(const Matrix<W>& v, double cutoff) {
  const Index n = v.rows();
  Eigen::VectorXd scales(n);
  for (Index i = 0; i < n; ++i) scales[i] = std::real(v(i, i)) > 0 ? 1 / std::sqrt(std::real(v(i, i))) : 1;
  const HermitianEigen<W> eigen(scales.asDiagonal() * v * scales.asDiagonal());
  const Index rank = (eigen.values().array() > std::max(0.0, cutoff * eigen.values()[0])).count();
  const Matrix<W> vectors = scales.asDiagonal() * eigen.vectors(n);
  root_ = vectors.leftCols(rank) * eigen.values().head(rank).cwiseSqrt().cwiseInverse().asDiagonal();
  if (rank == 0 || rank == n || scales.maxCoeff() - scales.minCoeff() < 1e-12 * scales[0]) return;
  const Matrix<W> null = orthonormalized<W>(vectors.rightCols(n - rank));
  root_ -= product(view(null), view(product(view(null).adjoint(), view(root_))));
}

template <class W>
void PseudoInverse<W>::apply(MatrixSpan<W> out, const MatrixView<W>& rhs) const {
  parallel_ranges(rhs.rows, 2 * simd::work<W>(rhs.cols) * rhs.cols * rhs.rows, kRowGrain, [&](Range part) {
    Buffer<W> storage;
    for_blocks(part, std::max(4 * kRowGrain, 2048 / rhs.cols), [&](Range rows) {
      const MatrixSpan<W> half = storage.matrix(rows.size(), root_.cols());
      multiply(half, rhs.row_block(rows), view(root_));
      multiply(out.row_block(rows), half.view(), view(adjoint_));
    });
  });
}

template <class W>
void PseudoInverse<W>::to_matrix(Matrix<W>& out) const {
  parallel_multiply(out, view(root_), view(adjoint_));
}

// The Gram of 2^exponent times the factor, with an exponent that brings it near 1.
template <class T>
static Matrix<Wide<T>> scaled_gram(const MatrixView<T>& factor, int& exponent) {
  using W = Wide<T>;
  const auto gram_at = [&](double scale) {
    Matrix<W> gram = Matrix<W>::Zero(factor.cols, factor.cols);
    if (factor.cols == 1 && scale == 1) return gram.setConstant(std::pow(norm(factor.data, factor.rows), 2));
    const Index block = std::max<Index>(256, 2048 / factor.cols);
    const auto add_terms = [&](Range rows, Range terms, MatrixSpan<W> target) {
      Buffer<W> storage;
      for_blocks(terms, block, [&](Range part) {
        const MatrixSpan<W> wide = storage.matrix(part.size(), factor.cols);
        copy(wide, factor.row_block(part), scale);
        multiply(target, wide.view().col_block(rows).transpose(), wide.view().conjugate(), part.begin > terms.begin);
      });
    };
    parallel_sum(span(gram), factor.rows, simd::work<W>(factor.cols) * (factor.cols + 2) * factor.rows, add_terms);
    return gram;
  };
  Matrix<W> gram = gram_at(1);
  const double squares = std::real(gram.trace());
  const bool in_range = squares > 1e-100 && squares < 1e100;
  const double scale = unit_scale(in_range ? std::sqrt(squares) : norm(factor.data, factor.rows * factor.cols));
  exponent = std::ilogb(scale);
  if (in_range) return gram *= scale * scale;
  return gram_at(scale);
}

// Every operand is brought near unit norm by a power of two, and the result makes up for them all.
template <class T>
bool solve_normal_equations(MatrixSpan<T> out, const MatrixView<T>& rhs, const std::vector<MatrixView<T>>& others,
                            bool ordinary_only) {
  using W = Wide<T>;
  const double size = norm(rhs.data, rhs.rows * rhs.cols), scale = unit_scale(size);
  int exponent, total = -std::ilogb(scale);
  Matrices<W> grams;
  for (const MatrixView<T>& factor : others) {
    grams.push_back(scaled_gram(factor, exponent));
    total += 2 * exponent;
    const auto squares = grams.back().diagonal().real().array() * std::ldexp(1.0, -2 * exponent);
    if (ordinary_only && !(squares > 1e-8 && squares < 1e8).all()) return false;
  }
  Matrix<W> v;
  hadamard_of_others(v, grams, -1);
  const bool finite = std::isfinite(size) || Eigen::Map<const RowVector<T>>(rhs.data, rhs.rows * rhs.cols).allFinite();
  if (!finite || !std::isfinite(std::real(v.trace()))) return false;
  PseudoInverse<W> inverse;
  inverse.compute(v, epsilon<T>);
  if (ordinary_only && (inverse.is_singular() || !(size > 1e-15 && size < 1e15))) return false;
  parallel_ranges(rhs.rows, 2 * simd::work<W>(rhs.cols) * (rhs.cols + 2) * rhs.rows, kRowGrain, [&](Range part) {
    Buffer<W> storage;
    for_blocks(part, std::max(4 * kRowGrain, 2048 / rhs.cols), [&](Range rows) {
      const MatrixSpan<W> solution = storage.matrix(rows.size(), rhs.cols);
      copy(solution, rhs.row_block(rows), scale);
      inverse.apply(solution, solution.view());
      const int first = std::abs(total) > 1000 ? total / 2 : 0;  // or the scale itself is out of range
      if (first != 0) copy(solution, solution.view(), std::ldexp(1.0, first));
      copy(out.row_block(rows), solution.view(), std::ldexp(1.0, total - first));
    });
  });
  return true;
}

#define INSTANTIATE(W)                                                        \
  template void gram_of_columns(Matrix<W>&, const MatrixView<W>&);            \
  template void hadamard_of_others(Matrix<W>&, const Matrices<W>&, int, int); \
  template class PseudoInverse<W>;
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T) \
  template bool solve_normal_equations(MatrixSpan<T>, const MatrixView<T>&, const std::vector<MatrixView<T>>&, bool);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
