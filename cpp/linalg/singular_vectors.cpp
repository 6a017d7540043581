#include "linalg/singular_vectors.h"

#include <Eigen/SVD>
#include <memory>

#include "base/parallel.h"
#include "kernels/copy.h"
#include "linalg/orthonormal.h"

namespace polyad {
namespace {

template <class W>
Matrix<W> merged(const Matrix<W>& upper, const Matrix<W>& lower) {
  if (upper.size() == 0) return lower;
  Matrix<W> stacked(upper.rows() + lower.rows(), upper.cols());
  stacked << upper, lower;
  return triangular_factor(stacked);
}

// The R of xᵀ = Q R for some columns of x, from the R of each half. Rounding grows with the depth of that tree alone.
template <class T>
Matrix<Wide<T>> triangle_of(const Unfolding<T>& x, Range cols, double scale) {
  const Index n = x.rows.size();
  if (cols.size() <= std::max<Index>(16 * n, 4096 / n) && (cols.size() <= 4 * n || cols.size() * n <= (1 << 19))) {
    Matrix<Wide<T>> block = Matrix<Wide<T>>::Zero(std::max(cols.size(), n), n);
    gather_transposed(span(block).row_block({0, cols.size()}), x, cols, scale);
    return triangular_factor(block);
  }
  Matrix<Wide<T>> halves[2];
  const auto factor_half = [&](Index half) { halves[half] = triangle_of(x, cols.part(half, 2), scale); };
  if (cols.size() * 16 > x.cols.size() && cols.size() * n * n > kTaskWork) {
    parallel_for(2, factor_half);
  } else {
    for (const Index half : {0, 1}) factor_half(half);
  }
  return merged(halves[0], halves[1]);
}

// The same tree, over the processes. The first one ends up with the result, and a sum passes it to the others.
template <class W>
void merge_across(const Distribution& x, Matrix<W>& triangle) {
  const Index processes = x.partition->processes(), self = x.partition->self;
  Matrix<W> received(triangle.rows(), triangle.cols());
  for (Index gap = 1; gap < processes; gap *= 2) {
    const bool receives = self % (2 * gap) == 0 && self + gap < processes;
    Shape sent_bytes(processes), received_bytes(processes);
    if (self % (2 * gap) == gap) sent_bytes[self - gap] = triangle.size() * sizeof(W);
    if (receives) received_bytes[self + gap] = triangle.size() * sizeof(W);
    x.partition->exchange(triangle.data(), sent_bytes, received.data(), received_bytes);
    if (receives) triangle = merged(triangle, received);
  }
  if (self > 0) triangle.setZero();
  x.sum(triangle.data(), triangle.size());
}

template <class W>
SingularVectors<W> of_square(const Matrix<W>& a) {
  const auto result = std::make_shared<SingularVectors<W>>(SingularVectors<W>{a, {}});
  run_uninterruptible(10.0 * a.size() * a.rows(), [result] {
    const ColumnMajor<W> square = result->left;
    const Eigen::BDCSVD<ColumnMajor<W>, int{Eigen::ComputeFullU} | int{Eigen::DisableQRDecomposition}> svd(square);
    *result = {svd.matrixU(), svd.singularValues().transpose()};
  });
  return std::move(*result);
}

}  // namespace

template <class T>
SingularVectors<Wide<T>> singular_vectors(const SharedMatrix<T>& x, double scale) {
  Matrix<Wide<T>> triangle;
  x.for_whole_columns(
      [&](const Unfolding<T>& part) { triangle = merged(triangle, triangle_of(part, {0, part.cols.size()}, scale)); });
  if (triangle.size() == 0) triangle.setZero(x.rows, x.rows);
  if (x.x.partition) merge_across(x.x, triangle);
  return of_square<Wide<T>>(triangle.transpose());
}

#define INSTANTIATE(T) template SingularVectors<Wide<T>> singular_vectors(const SharedMatrix<T>&, double);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
