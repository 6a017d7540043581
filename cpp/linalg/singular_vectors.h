// The singular value decomposition of a wide unfolding, accurate down to rounding, where a Gram matrix stops at the
// square root of rounding. It costs ten times as much.
#pragma once

#include "kernels/shared_matrix.h"

namespace polyad {

template <class W>
struct SingularVectors {
  Matrix<W> left;
  RowVector<double> values;
};

// Of scale x.
template <class T>
SingularVectors<Wide<T>> singular_vectors(const SharedMatrix<T>& x, double scale);

}  // namespace polyad
