#include "kernels/gram.h"

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"

namespace polyad {

// Blocks of columns are copied as rows of a panel Z, which then serves as both operands of Zᵀ conj(Z). Only the lower
// triangle is computed, in bands.
template <class T, class P>
Matrix<P> gram_of_rows(const Unfolding<T>& x, double scale) {
  const Index n = x.rows.size(), terms = x.cols.size();
  constexpr Index kBand = 4 * simd::width<P>;
  const Index stride = ceil_div(n, simd::width<P>) * simd::width<P>;
  const Index depth = std::clamp<Index>((256 << 10) / sizeof(P) / n, 64, 512);
  Matrix<P> gram(n, n);
  const auto add_terms = [&](Range rows, Range part, MatrixSpan<P> target) {
    Buffer<P> storage;
    std::fill_n(target.data, target.rows * n, P(0));
    for_blocks(part, depth, [&](Range block) {
      const MatrixSpan<P> panel = storage.matrix(block.size(), stride).col_block({0, rows.end});
      gather_transposed(panel, x, block, scale);
      for_blocks({0, rows.end}, kBand, [&](Range band) {
        const Range below{std::max(band.begin, rows.begin), rows.end};
        multiply(target.block(below.within(rows), band), panel.view().col_block(below).transpose(),
                 panel.view().col_block(band).conjugate(), true);
      });
      Execution::poll();
    });
  };
  const double work = simd::work<P>(n) * (n / 2 + 8) * terms;
  parallel_sum(span(gram), SumSplit::by_terms(n, n * sizeof(P), terms, work), terms, add_terms);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) gram(j, i) = Eigen::numext::conj(gram(i, j));
  }
  return gram;
}

#define INSTANTIATE(T, P) template Matrix<P> gram_of_rows<T, P>(const Unfolding<T>&, double);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
