// A rough Tucker core in two passes over the tensor, on which a CP fit can try its starts cheaply.
#pragma once

#include "base/archive.h"
#include "base/random.h"
#include "kernels/scaled_tensor.h"

namespace polyad {

template <class W>
struct Compression {
  Matrices<W> bases;  // empty for a mode that is kept whole
  Tensor<W> core;     // of x / ‖x‖
  double lost;        // 1 − ‖core‖², or 0 if that is rounding

  void archive(Archive& archive) { archive(bases, core, lost); }
};

// The most entries that `compress` holds at once.
Index compression_workspace(const Layout& layout, const Shape& sizes);

template <class T>
Compression<Wide<T>> compress(const ScaledTensor<T>& x, const Shape& sizes, Random random);

}  // namespace polyad
