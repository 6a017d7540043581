// The cosines between the columns of two matrices.
#pragma once

#include "kernels/copy.h"
#include "kernels/multiply.h"

namespace polyad {

// out = aᴴ b over the lengths of the columns, in double precision and in one pass. Returns false if a column is zero,
// not finite, or of a length whose square is near the ends of the range.
template <class T, class W = Wide<T>>
bool column_cosines(MatrixSpan<W> out, const MatrixView<T>& a, const MatrixView<T>& b) {
  RowVector<double> a_squares = RowVector<double>::Zero(a.cols), b_squares = RowVector<double>::Zero(b.cols);
  Buffer<W> a_storage, b_storage;
  for_blocks({0, a.rows}, std::max<Index>(128, 4096 / (a.cols + b.cols)), [&](Range rows) {
    const auto widened = [&](const MatrixView<T>& matrix, Buffer<W>& storage, RowVector<double>& squares) {
      const MatrixSpan<W> block = storage.matrix(rows.size(), matrix.cols);
      copy(block, matrix.row_block(rows));
      if (matrix.cols == 1) {
        squares[0] += Eigen::Map<RowVector<W>>(block.data, block.rows).squaredNorm();
      } else {
        squares += block.eigen().cwiseAbs2().colwise().sum();
      }
      return block.view();
    };
    multiply(out, widened(a, a_storage, a_squares).conjugate().transpose(), widened(b, b_storage, b_squares),
             rows.begin > 0);
    if (rows.begin > 0) Execution::poll();
  });
  const auto in_range = [](const auto& squares) { return (squares.array() > 1e-200 && squares.array() < 1e200).all(); };
  if (!in_range(a_squares) || !in_range(b_squares)) return false;
  const RowVector<double> b_lengths = b_squares.cwiseSqrt();
  for (Index i = 0; i < out.rows; ++i) out.eigen().row(i).array() /= std::sqrt(a_squares[i]) * b_lengths.array();
  return true;
}

}  // namespace polyad
