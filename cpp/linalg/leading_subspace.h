// The leading left singular vectors of an unfolding, by the cheapest method that is accurate enough.
#pragma once

#include "kernels/scaled_tensor.h"

namespace polyad {

// How many vectors to keep: `rank`, or if that is 0, the fewest that leave out at most `energy`. An energy is a sum of
// squared singular values, as a share of ‖x‖².
struct Truncation {
  Index rank = 0;
  double energy = 0;
  double slack = 1e-14;  // for a given rank: by what share the energy left out may exceed the least possible
  bool frugal = false;   // for a given rank: settle for a few steps of iteration rather than form a large Gram matrix
};

// An orthonormal basis.
template <class T>
Matrix<Wide<T>> leading_subspace(const ScaledTensor<T>& x, int mode, Truncation truncation);

// A basis that holds at least as much of x as `basis` does, for an x that changes a little between calls. For a small
// x it is the leading one. Otherwise it is two steps nearer. The caller keeps `spares` between calls.
template <class T>
Matrix<Wide<T>> tracked_subspace(const ScaledTensor<T>& x, int mode, const Matrix<Wide<T>>& basis,
                                 Matrix<Wide<T>>& spares);

// An orthonormal basis after `steps` rounds of subspace iteration from `start`, however good it is by then.
template <class T>
Matrix<Wide<T>> rough_subspace(const ScaledTensor<T>& x, int mode, Matrix<Wide<T>> start, int steps);

// The energy below which a part of a tensor is rounding: of its entries in T, or of sums over them in double.
template <class T>
double rounding_energy(const ScaledTensor<T>& x);

// The number of vectors that leave out at most `energy`, or only rounding.
template <class T>
Index mode_rank(const ScaledTensor<T>& x, int mode, double energy);

}  // namespace polyad
