// QR factorisations.
#pragma once

#include "base/types.h"

namespace polyad {

template <class W>
using ColumnMajor = Eigen::Matrix<W, Eigen::Dynamic, Eigen::Dynamic>;

// The Q of a = Q R, for a matrix that is not wide. Its first k columns span those of a; where those are dependent or
// zero it is still orthonormal.
template <class W>
Matrix<W> orthonormalized(Matrix<W> a);

// The orthonormal `basis`, followed by any further orthonormal columns.
template <class W>
Matrix<W> completed(const Matrix<W>& basis, Index columns);

// The part of each column of `next` that lies outside the span of the orthonormal `basis`. Columns may turn within
// their subspace without changing a model, so this is how far a factor has moved.
template <class W>
Matrix<W> outside_of(const Matrix<W>& basis, const Matrix<W>& next);

// The square R of a = Q R, for a matrix that is not wide.
template <class W>
Matrix<W> triangular_factor(const Matrix<W>& a);

}  // namespace polyad
