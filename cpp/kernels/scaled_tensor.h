// A tensor that is to be fitted. Fits work on x / ‖x‖ without forming it, so no result depends on the data's units.
#pragma once

#include "base/distribution.h"

namespace polyad {

// Its shape and norm are those of the whole tensor, and `local` is this process's slab.
template <class T>
struct ScaledTensor : Distribution {
  TensorView<T> local;
  double norm = 0;
  double scale = 1;  // a power of two near 1 / norm, which multiplies exactly

  // Throws if an entry is infinite, if the norm is too large for T, or if there are gaps and the call that is named
  // cannot handle them. With gaps, the norm is that of the observed entries.
  explicit ScaledTensor(const Source& source, const char* refuses_gaps = nullptr);

  // For finite entries that a fit has made itself. Without `known_norm` it is computed.
  ScaledTensor(Distribution whole, TensorView<T> slab, double known_norm = -1);
  explicit ScaledTensor(const TensorView<T>& x, double known_norm = -1) : ScaledTensor({x}, x, known_norm) {}

  bool has_gaps() const { return local.has_gaps(); }

  // ‖scale x‖
  double scaled_norm() const { return norm * scale; }

  // The relative rounding error of arithmetic on the entries, which is larger if they are subnormal.
  double precision() const;
};

}  // namespace polyad
