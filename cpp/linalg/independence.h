// A quick proof that some columns of a matrix are independent.
#pragma once

#include "kernels/multiply.h"
#include "linalg/cholesky.h"

namespace polyad {

// For each of `count` sets of `size` column indices, a lower bound on the least squared singular value of those
// columns, or 0. It is within a factor of `size` for unit columns, and comes from a Gram matrix, with its rounding.
template <class W>
void bound_independence(double* bounds, const MatrixView<W>& a, const Index* sets, Index count, Index size) {
  Matrix<W> columns(a.rows, size), gram, root;
  for (Index set = 0; set < count; ++set, sets += size) {
    for (Index i = 0; i < a.rows; ++i) {
      for (Index k = 0; k < size; ++k) columns(i, k) = *a.at(i, sets[k]);
    }
    parallel_multiply(gram, view(columns).adjoint(), view(columns));
    bounds[set] = gram.diagonal().real().minCoeff() / inverse_cholesky(root, gram);
  }
}

}  // namespace polyad
