// Matrix products on the micro-kernel.
#pragma once

#include "base/views.h"

namespace polyad {

inline constexpr Index kSharedCacheBytes = 16 << 20;  // what the last level of cache is taken to hold

// A product whose rows fill half a packet at most, and whose a has contiguous rows, uses every lane from this size on.
inline constexpr Index kGroupedRows = 48, kGroupedTerms = 16;

// c = a b, or c += a b, on this thread. a is read in place, and so is b if its rows are contiguous.
template <class T>
void multiply(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b, bool accumulate = false);

// The same for a block of an unfolding.
template <class T>
void multiply(MatrixSpan<T> c, const Unfolding<T>& a, Range rows, Range cols, const MatrixView<T>& b, bool accumulate) {
  a.for_parts(rows, cols, [&](Range r, Range t, const MatrixView<T>& part) {
    multiply(c.row_block(r.within(rows)), part, b.row_block(t.within(cols)), accumulate || t.begin > cols.begin);
  });
}

// c = a b on all threads.
template <class T>
void parallel_multiply(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b);

template <class T>
void parallel_multiply(MatrixSpan<T> c, const Unfolding<T>& a, Range rows, Range cols, const MatrixView<T>& b);

template <class T>
void parallel_multiply(Matrix<T>& c, const MatrixView<T>& a, const MatrixView<T>& b) {
  c.resize(a.rows, b.cols);
  parallel_multiply(span(c), a, b);
}

template <class T>
Matrix<T> product(const MatrixView<T>& a, const MatrixView<T>& b) {
  Matrix<T> c;
  parallel_multiply(c, a, b);
  return c;
}

}  // namespace polyad
