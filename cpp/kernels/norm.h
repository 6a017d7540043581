// Sums of squares, in double precision and safe from overflow and underflow.
#pragma once

#include "base/workspace.h"

namespace polyad {

// The Frobenius norm of one contiguous row, leaving out its gaps if it is read as having some. Otherwise it is NaN if
// an entry is. It is infinite if an entry is.
template <class T>
double norm(const MatrixView<T>& row);

template <class T>
double norm(const T* data, Index size) {
  return norm(MatrixView<T>{data, 1, size, size});
}

// Scales the nonzero columns of a to unit length, at any magnitude, and sets `lengths` to what they were. That of a
// column with an entry that is not finite is NaN.
template <class W>
void normalize_columns(MatrixSpan<W> a, double* lengths);

// A power of two that brings numbers of this magnitude near 1.
double unit_scale(double magnitude);

// ‖scale x − y‖² for one row x, leaving out its gaps. It runs on this thread, fetching x `prefetch_lead` entries ahead.
template <class T, class P>
double squared_distance(const MatrixView<T>& x, double scale, const P* y, Index prefetch_lead);

// A matrix given by blocks: block(rows) is a view of those rows, valid until the next call with the same storage.
template <class T>
using RowSource = std::function<MatrixView<T>(Range rows, Buffer<T>& storage)>;

// ‖scale x − left rightᵀ‖², without the cancellation of ‖x‖² − 2⟨x, m⟩ + ‖m‖². The product is formed a block at a
// time in type P. x is contiguous.
template <class T, class P>
double squared_residual(const MatrixView<T>& x, double scale, Index rank, const RowSource<P>& left,
                        const RowSource<P>& right);

}  // namespace polyad
