// Eigenvectors of a general square matrix.
#pragma once

#include "base/types.h"

namespace polyad {

// For a real matrix, a conjugate pair gives its real and imaginary parts. If the solver fails, the identity.
template <class W>
Matrix<W> eigenvectors(const Matrix<W>& a);

}  // namespace polyad
