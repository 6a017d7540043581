// The sign rule of every model.
#pragma once

#include "kernels/khatri_rao.h"

namespace polyad {

// Makes the largest entry of each column real and positive. Returns the phases that the columns have given up.
template <class W>
RowVector<W> orient_columns(Matrix<W>& a) {
  using Eigen::numext::abs2;
  RowVector<W> phases = RowVector<W>::Zero(a.cols());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index r = 0; r < a.cols(); ++r) {  // the margin keeps rounding from deciding between equal entries
      phases[r] = abs2(a(i, r)) > (1 + 1e-6) * abs2(phases[r]) ? a(i, r) : phases[r];
    }
  }
  for (W& phase : phases) phase = phase == W(0) ? W(1) : phase / std::abs(phase);
  const RowVector<W> inverses = phases.conjugate();
  scale_columns(span(a), view(a), inverses.data());
  return phases;
}

}  // namespace polyad
