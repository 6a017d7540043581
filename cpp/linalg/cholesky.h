// The inverse of a Cholesky factor, for the small Hermitian matrices of normal equations.
#pragma once

#include "base/types.h"

namespace polyad {

// Sets `root` to the upper triangular W with W Wᴴ = v⁻¹. Returns Σ v_ii (v⁻¹)_ii, which is within a factor of the size
// of v's condition number at its best diagonal scaling, or infinity if v is not positive definite.
template <class W>
double inverse_cholesky(Matrix<W>& root, const Matrix<W>& v);

// Whether every eigenvalue of the Hermitian v exceeds `bound`. That takes a tenth of the time of finding them.
template <class W>
bool eigenvalues_exceed(Matrix<W> v, double bound);

}  // namespace polyad
