// Raises the ranks of a Tucker model, and finds the best model of the original ranks inside the result.
#pragma once

#include "base/deadline.h"
#include "base/random.h"
#include "tucker/model.h"

namespace polyad {

// The squared singular value of this `index` in an unfolding of `core`, or 0 if the mode is too short.
template <class W>
double compute_slice_energy(const Tensor<W>& core, int mode, Index index);

// A few sweeps of HOOI from `bases` with extra random columns. x has no missing entries.
template <class T, class P>
TuckerModel<P> expand_ranks(const ScaledTensor<T>& x, Matrices<Wide<T>> bases, Random& random, Deadline& deadline);

template <class W>
struct Contraction {
  Matrices<W> bases;
  double error = std::numeric_limits<double>::infinity();  // relative to the expanded model

  void archive(Archive& archive) { archive(bases, error); }
};

// Lowers the ranks of `expanded` to `ranks`, one at a time and with a few sweeps of HOOI on its core at each. Without
// `random` it begins from the whole core, and with it from random subspaces of a little more than `ranks`.
template <class W>
Contraction<W> contract_ranks(const TuckerModel<W>& expanded, const Shape& ranks, Random* random);

}  // namespace polyad
