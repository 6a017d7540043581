#include "kernels/mode_product.h"

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"
#include "kernels/tiling.h"

namespace polyad {
namespace {

template <class T>
void multiply_slabs(T* out, const TensorView<T>& x, Slabs s, const MatrixView<T>& matrix) {
  const Index rows = matrix.rows;
  if (s.inner == 1 && s.outer > 1) {  // Y = X Uᵀ
    Buffer<T> storage;
    MatrixView<T> transposed = matrix.transpose();
    if (rows > 1 && transposed.col_stride != 1 && s.outer > 8) {  // with few rows, each block is transposed but once
      copy(storage.matrix(s.middle, rows), transposed);
      transposed = {storage.data(), s.middle, rows, rows};
    }
    return parallel_multiply(MatrixSpan<T>{out, s.outer, rows, rows}, x.matrix(0, s.outer, s.middle), transposed);
  }
  if (s.outer == 1 && s.middle > 16 * s.inner && rows >= 2 * simd::width<T>) {  // Yᵀ = Xᵀ Uᵀ, which reads X once
    Buffer<T> storage;
    const MatrixSpan<T> transposed = storage.matrix(s.inner, rows);
    parallel_multiply(transposed, x.matrix(0, s.middle, s.inner).transpose(), matrix.transpose());
    return copy(MatrixSpan<T>{out, rows, s.inner, s.inner}, transposed.view().transpose());
  }
  // Y_l = U X_l for each slab l. Threads share the slabs if there are enough, or else each slab.
  const auto result = [&](Index l) { return MatrixSpan<T>{out + l * rows * s.inner, rows, s.inner, s.inner}; };
  const auto slab = [&](Index l) { return x.matrix(l * s.middle * s.inner, s.middle, s.inner); };
  const double slab_work = simd::work<T>(s.inner) * s.middle * (rows + 4);
  if (s.outer < 16 && slab_work > 4 * kTaskWork) {
    for (Index l = 0; l < s.outer; ++l) parallel_multiply(result(l), matrix, slab(l));
    return;
  }
  parallel_ranges(s.outer, slab_work * s.outer, 1, [&](Range slabs) {
    const Index size = s.middle * s.inner, together = (16 << 10) / sizeof(T) / std::max(size, rows * s.inner);
    if (x.has_gaps() || together == 0) {
      for (Index l = slabs.begin; l < slabs.end; ++l) multiply(result(l), matrix, slab(l));
      return;
    }
    Buffer<T> storage;
    for_blocks(slabs, together, [&](Range some) {  // a small slab takes less time than a call
      const T* entries = decoded(x.matrix(some.begin * size, 1, some.size() * size), storage).data;
      const MatrixView<T> first{entries, s.middle, s.inner, s.inner};
      Tiling<T>(result(some.begin), matrix, first, false).cover_slabs(some.size());
    });
  });
}

// The same, gathering and converting x a block of fibers at a time.
template <class T, class P>
void multiply_converted(P* out, const TensorView<T>& x, Slabs s, const MatrixView<P>& matrix) {
  const auto source = Unfolding<T>::of_middle(x.data, s, x.reading);
  const Index fibers = s.outer * s.inner, room = std::clamp<Index>((1 << 16) / s.middle, 1, 256);
  const Index block = room > 32 ? room / 32 * 32 : room;
  parallel_ranges(fibers, simd::work<P>(fibers) * s.middle * matrix.rows, block, [&](Range part) {
    Buffer<P> in_storage, out_storage;
    for_blocks(part, block, [&](Range cols) {
      const MatrixSpan<P> in = in_storage.matrix(s.middle, cols.size());
      const MatrixSpan<P> done = out_storage.matrix(matrix.rows, cols.size());
      gather(in, source, cols);
      multiply(done, matrix, in.view());
      scatter(out, {s.outer, matrix.rows, s.inner}, cols, done.view());
    });
  });
}

}  // namespace

template <class T, class P>
void mode_product(P* out, const TensorView<T>& x, const MatrixView<P>& matrix, int mode) {
  if (x.size() == 0 || matrix.rows == 0) return void(std::fill_n(out, x.resized(mode, matrix.rows).size(), P(0)));
  const Slabs s = x.around(mode);
  if constexpr (std::is_same_v<T, P>) {
    // Slabs narrower than a packet leave lanes idle, which in a long product costs more than gathering their fibers.
    const double idle = s.inner > 1 && s.outer >= 16 ? simd::work<T>(s.inner) / s.inner - simd::work<T>(64) / 64 : 0;
    if (idle * matrix.rows * s.middle <= 6.0 * (matrix.rows + s.middle)) return multiply_slabs(out, x, s, matrix);
  }
  multiply_converted(out, x, s, matrix);
}

template <class T, class P>
void multi_mode_product(P* out, const TensorView<T>& x, std::vector<ModeOperand<P>> operands) {
  if (operands.empty()) {
    return parallel_ranges(x.size(), x.size(), 4096, [&](Range part) {
      copy(MatrixSpan<P>{out + part.begin, 1, part.size(), part.size()}, x.flat().col_block(part));
    });
  }
  if (operands.size() == 1) return mode_product(out, x, operands[0].matrix, operands[0].mode);
  // A product I -> J costs J for each entry, and more to move it and to fill lanes. It scales the entries by J / I.
  // Exchanging two neighbours shows that the total is least in descending order of (1 - J / I) / cost.
  Layout layout = x;
  const auto priority = [&](const ModeOperand<P>& operand) {
    const double from = operand.matrix.cols, to = operand.matrix.rows, inner = layout.around(operand.mode).inner;
    const double lanes = std::max(1.0, inner > 1 ? inner : to);
    const double filled = lanes / (ceil_div(lanes, simd::width<P>) * simd::width<P>);
    const double cost = to / filled * (1 + 4 / from) + 4 * (1 + to / from) + (inner < 64 ? 2 : 0);
    return std::pair((1 - to / from) / cost, -x.position(operand.mode));
  };
  for (auto next = operands.begin(); next + 1 != operands.end(); ++next) {
    std::iter_swap(next, std::ranges::max_element(next, operands.end(), {}, priority));
    layout.shape[next->mode] = next->matrix.rows;
  }
  Tensor<P> partial = mode_product(x, operands[0].matrix, operands[0].mode);
  for (std::size_t i = 1; i + 1 < operands.size(); ++i) {
    partial = mode_product(partial.view(), operands[i].matrix, operands[i].mode);
  }
  mode_product(out, partial.view(), operands.back().matrix, operands.back().mode);
}

#define INSTANTIATE(T, P)                                                          \
  template void mode_product(P*, const TensorView<T>&, const MatrixView<P>&, int); \
  template void multi_mode_product(P*, const TensorView<T>&, std::vector<ModeOperand<P>>);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
