// All eigenvalues of a Hermitian matrix, and as many eigenvectors as turn out to be needed.
#pragma once

#include <memory>

#include "base/types.h"

namespace polyad {

template <class W>
class HermitianEigen {
 public:
  explicit HermitianEigen(Matrix<W> a);

  // In descending order.
  const RowVector<double>& values() const { return values_; }

  // Orthonormal columns for the first `count` values.
  Matrix<W> vectors(Index count) const;

 private:
  struct Reduction;
  std::shared_ptr<Reduction> reduction_;
  RowVector<double> values_;
};

}  // namespace polyad
