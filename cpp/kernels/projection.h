// A tensor on its way to a Tucker core.
#pragma once

#include "kernels/copy.h"
#include "kernels/mode_product.h"
#include "kernels/scaled_tensor.h"

namespace polyad {

// y ×_n bases[n]ᴴ over the given modes, with the arithmetic in P, where y is what has become of this process's slab
// of x. Projecting the mode that is cut leaves each process with a term of a sum.
template <class P, class T>
Tensor<P> projected(const TensorView<T>& y, const Distribution& x, const Matrices<Wide<T>>& bases,
                    const std::vector<int>& modes) {
  Matrices<P> adjoints(modes.size());
  std::vector<ModeOperand<P>> operands;
  operands.reserve(modes.size());
  for (std::size_t k = 0; k < modes.size(); ++k) {
    adjoints[k] = to_matrix<P>(view(bases[modes[k]]).row_block(x.own(modes[k])).adjoint());
    operands.push_back({modes[k], view(adjoints[k])});
  }
  return multi_mode_product(y, std::move(operands));
}

// Where this process's slab lies in a tensor that is cut like x.
template <class T>
MatrixSpan<T> own_span(const Tensor<T>& whole, const Distribution& x) {
  const Slabs s = whole.around(x.partition->mode);
  const Range own = x.own(x.partition->mode);
  return {whole.data() + own.begin * s.inner, s.outer, own.size() * s.inner, s.middle * s.inner};
}

template <class T>
Tensor<T> own_slab(const Tensor<T>& whole, const Distribution& x) {
  Tensor<T> slab(whole.resized(x.partition->mode, x.own(x.partition->mode).size()));
  const MatrixSpan<T> part = own_span(whole, x);
  copy(MatrixSpan<T>{slab.data(), part.rows, part.cols, part.cols}, part.view());
  return slab;
}

// The whole tensor, from what each process has after x was projected in these modes.
template <class T>
Tensor<T> assembled(Tensor<T> part, const Distribution& x, const std::vector<int>& modes) {
  if (x.partition && !x.cuts_any(modes)) {
    Tensor<T> whole(part.resized(x.partition->mode, x.partition->bounds.back()));
    std::fill_n(whole.data(), whole.size(), T(0));
    const MatrixSpan<T> own = own_span(whole, x);
    copy(own, part.view().matrix(0, own.rows, own.cols));
    part = std::move(whole);
  }
  x.sum(part.data(), part.size());
  return part;
}

template <class P, class T>
Tensor<P> whole_projection(const ScaledTensor<T>& x, const Matrices<Wide<T>>& bases, const std::vector<int>& modes) {
  return assembled(projected<P>(x.local, x, bases, modes), x, modes);
}

// Starts as a view of x, and owns its entries from the first projection on. It stays cut as long as it can.
template <class T>
class Projection {
 public:
  explicit Projection(const ScaledTensor<T>& x) : tensor_(x) {}

  // From what this process has after x was projected in these modes.
  Projection(Tensor<T> part, const Distribution& x, const std::vector<int>& modes)
      : entries_(x.cuts_any(modes) ? assembled(std::move(part), x, modes) : std::move(part)),
        tensor_(Distribution::of_slab(entries_, x.cuts_any(modes) ? nullptr : x.partition, x.spare_bytes),
                entries_.view()) {}

  template <class From>
  static Projection of(const ScaledTensor<From>& x, const Matrices<Wide<T>>& bases, const std::vector<int>& modes) {
    return {projected<T>(x.local, x, bases, modes), x, modes};
  }

  void project(const Matrices<Wide<T>>& bases, const std::vector<int>& modes) {
    if (!modes.empty()) *this = of(tensor_, bases, modes);
  }

  const ScaledTensor<T>& tensor() const { return tensor_; }
  Tensor<T> whole() && { return assembled(std::move(entries_), tensor_, {}); }

 private:
  Tensor<T> entries_;
  ScaledTensor<T> tensor_;
};

}  // namespace polyad
