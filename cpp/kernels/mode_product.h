// Products of a tensor with a matrix along one mode, or along several.
#pragma once

#include "base/workspace.h"

namespace polyad {

// out = x ×_mode matrix, in the storage order of x. The arithmetic is in P, which is T or Wide<T>.
template <class T, class P>
void mode_product(P* out, const TensorView<T>& x, const MatrixView<P>& matrix, int mode);

template <class T, class P>
Tensor<P> mode_product(const TensorView<T>& x, const MatrixView<P>& matrix, int mode) {
  Tensor<P> out(x.resized(mode, matrix.rows));
  mode_product(out.data(), x, matrix, mode);
  return out;
}

template <class P>
struct ModeOperand {
  int mode;
  MatrixView<P> matrix;
};

template <class P>
Layout layout_after(Layout layout, const std::vector<ModeOperand<P>>& operands) {
  for (const ModeOperand<P>& operand : operands) layout.shape[operand.mode] = operand.matrix.rows;
  return layout;
}

// The products along distinct modes, taken in the cheapest order. With no operands, a copy.
template <class T, class P>
void multi_mode_product(P* out, const TensorView<T>& x, std::vector<ModeOperand<P>> operands);

template <class T, class P>
Tensor<P> multi_mode_product(const TensorView<T>& x, std::vector<ModeOperand<P>> operands) {
  Tensor<P> out(layout_after(x, operands));
  multi_mode_product(out.data(), x, std::move(operands));
  return out;
}

}  // namespace polyad
