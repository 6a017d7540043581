// The products of each pair of a matrix's columns. Their sums over rows are the packed lower triangles of Gram
// matrices.
#pragma once

#include "base/distribution.h"

namespace polyad {

constexpr Index pair_count(Index rank) { return rank * (rank + 1) / 2; }

// Writes each row's products a_r conj(a_s) for s ≤ r to `out`, in the order of a lower triangle's rows.
template <class T>
MatrixView<T> write_column_pairs(T* out, const MatrixView<T>& a) {
  with_size<4>(a.cols, [&](auto rank) {
    T* __restrict next = out;
    for (Index i = 0; i < a.rows; ++i) {
      const T* row = a.at(i);
      for (Index r = 0; r < rank; ++r) {
        for (Index s = 0; s <= r; ++s) *next++ = row[r] * Eigen::numext::conj(row[s]);
      }
    }
  });
  const Index cols = pair_count(a.cols);
  if (is_complex<T> && a.conjugated)
    std::transform(out, out + a.rows * cols, out, [](T pair) { return T(Eigen::numext::conj(pair)); });
  return {out, a.rows, cols, cols};
}

// The most rows of pairs, or of packed Gram matrices, that a fit of x holds in one array. Equal on all processes.
template <class T>
Index get_pair_block_rows(const Distribution& x, Index rank) {
  const Index bytes = (2 << 20) + std::min(x.thickest().size() * Index{sizeof(T)} / 64, x.spare_bytes / 16);
  return std::max<Index>(256, bytes / (pair_count(rank) * sizeof(Wide<T>)));
}

}  // namespace polyad
