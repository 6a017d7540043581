// The product of an unfolding with its own adjoint, without forming the unfolding.
#pragma once

#include "kernels/shared_matrix.h"

namespace polyad {

// (scale x)(scale x)ᴴ, with the arithmetic in P, which is T or Wide<T>.
template <class T, class P>
Matrix<P> gram_of_rows(const Unfolding<T>& x, double scale);

template <class T, class P>
Matrix<Wide<T>> gram_of_rows(const SharedMatrix<T>& matrix, double scale) {
  if constexpr (std::is_same_v<P, Wide<T>>) {  // which needs no copy
    if (!matrix.x.partition) return gram_of_rows<T, P>(matrix.local, scale);
  }
  Matrix<Wide<T>> gram = Matrix<Wide<T>>::Zero(matrix.rows, matrix.rows);
  matrix.for_whole_columns(
      [&](const Unfolding<T>& part) { gram += gram_of_rows<T, P>(part, scale).template cast<Wide<T>>(); });
  matrix.x.sum(gram.data(), gram.size());
  return gram;
}

}  // namespace polyad
