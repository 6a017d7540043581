// The result of a fit in flat form, which is the same for a single call and for each item of a batch.
#pragma once

#include <cstddef>

#include "base/run.h"
#include "kernels/copy.h"
#include "kernels/gaps.h"

namespace polyad {

// A report begins with seven numbers: the error, the stop reason, whether the model is degenerate, the missing
// fraction, the counts of iterations and of empty slices, and the automatic ridge. Then come the history, the
// (mode, index) of each empty slice, the details of the kind of model, and the error of each start.
inline std::vector<double> report_of_failure() { return {std::numeric_limits<double>::quiet_NaN(), 0, 0, 0, 0, 0, 0}; }

// Writes arrays end to end, in C order. Without a destination it only counts their bytes.
class Packer {
 public:
  explicit Packer(std::byte* destination = nullptr) : destination_(destination) {}

  template <class T, class From>
  void add(const MatrixView<From>& matrix) {
    if (T* out = claim<T>(matrix.rows * matrix.cols))
      copy(MatrixSpan<T>{out, matrix.rows, matrix.cols, matrix.cols}, matrix);
  }

  template <class T, class From>
  void add(const TensorView<From>& tensor) {
    if (!tensor.fortran) return add<T>(tensor.flat());
    T* out = claim<T>(tensor.size());
    if (out) reverse_modes(out, tensor.data, tensor, 0, tensor.size() / tensor.shape[0], 1);
  }

  Index used() const { return used_; }

  // Padded, so that the next record is aligned for any scalar.
  Index bytes() const { return ceil_div(used_, 8) * 8; }

 private:
  template <class T>
  T* claim(Index count) {
    const Index first = std::exchange(used_, used_ + count * Index{sizeof(T)});
    return destination_ ? reinterpret_cast<T*>(destination_ + first) : nullptr;
  }

  // Fortran order to C order: a transposed matrix of the first and the last mode, for each index of those between.
  template <class T, class From>
  static void reverse_modes(T* out, const From* in, const Layout& layout, int mode, Index out_stride, Index in_stride) {
    const Index rows = layout.shape.front(), cols = layout.shape.back();
    if (mode + 2 == layout.order()) {
      return copy(MatrixSpan<T>{out, rows, cols, layout.size() / rows},
                  MatrixView<From>{in, rows, cols, 1, layout.size() / cols});
    }
    out_stride /= layout.shape[mode + 1];
    in_stride *= layout.shape[mode];
    for (Index i = 0; i < layout.shape[mode + 1]; ++i) {
      reverse_modes(out + i * out_stride, in + i * in_stride, layout, mode + 1, out_stride, in_stride);
    }
  }

  std::byte* destination_;
  Index used_ = 0;
};

}  // namespace polyad
