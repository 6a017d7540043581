#include "tucker/observed.h"

#include "base/parallel.h"
#include "kernels/column_pairs.h"
#include "kernels/copy.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"
#include "linalg/factor_update.h"

namespace polyad {
namespace {

Index fibers_in_cache(Index entries_per_fiber) { return std::clamp<Index>((1 << 14) / entries_per_fiber, 16, 256); }

}  // namespace

template <class T>
Matrix<Wide<T>> best_rows(const ScaledTensor<T>& x, const TensorView<Wide<T>>& design, int mode,
                          const Matrix<Wide<T>>& ridge) {
  using W = Wide<T>;
  const auto values = Unfolding<T>::of_mode(x.local, mode),
             observed = Unfolding<T>::of_mode(x.local.read_as(Entries::observed), mode);
  const auto z = Unfolding<W>::of_mode(design, mode);
  const Index rank = design.shape[mode], fibers = values.cols.size();
  NormalEquations<W> equations{Matrix<W>(x.shape[mode], rank)};
  Matrix<W> sums;  // of one block of rows: each row's right-hand side, then its Gram
  Index first_local_row = 0;
  const auto add_terms = [&](Range part, Range terms, MatrixSpan<W> target) {
    Buffer<W> z_storage, pair_storage, x_storage;
    for_blocks(terms, fibers_in_cache(sums.cols()), [&](Range block) {
      const MatrixSpan<W> z_rows = z_storage.matrix(block.size(), rank);
      gather_transposed(z_rows, z, block);
      const MatrixView<W> pairs =
          write_column_pairs(pair_storage.reserve(block.size() * pair_count(rank)), z_rows.view());
      for_blocks(part, 4 * kRowGrain, [&](Range some) {
        const MatrixSpan<W> out = target.row_block(some.within(part));
        const Range local_rows{first_local_row + some.begin, first_local_row + some.end};
        const auto add = [&](const Unfolding<T>& source, Range cols, const MatrixView<W>& right) {
          multiply(out.col_block(cols), converted(source, local_rows, block, x.scale, x_storage), right,
                   block.begin > terms.begin);
        };
        add(values, {0, rank}, z_rows.view().conjugate());
        add(observed, {rank, sums.cols()}, pairs);
      });
      Execution::poll();
    });
  };
  const auto compute_block = [&](Range rows) {
    sums.setZero(rows.size(), rank + pair_count(rank));
    first_local_row = rows.begin - x.own(mode).begin;
    const double work = ((simd::work<W>(sums.cols()) + 3) * rows.size() + 4.0 * sums.cols()) * fibers;
    if (x.local.size() > 0) parallel_sum(span(sums), fibers, work, add_terms);
    if (!x.cuts(mode)) x.sum(sums.data(), sums.size());
    for (Index r = 0; r < ridge.rows(); ++r)
      sums.middleCols(rank + pair_count(r), r + 1).rowwise() += ridge.row(r).head(r + 1);
    equations.rhs.middleRows(rows.begin, rows.size()) = sums.leftCols(rank);
    return view(sums).col_block({rank, sums.cols()});
  };
  equations.blocks = {&x, mode, get_pair_block_rows<T>(x, rank), std::cref(compute_block)};
  Matrix<W> factor;
  FactorUpdate<W>().solve(factor, equations, {}, false, epsilon<double>);
  return factor;
}

template <class T>
double project_residual(Tensor<Wide<T>>& design, const ScaledTensor<T>& x, double weight,
                        const Matrix<Wide<T>>& whole_factor, int mode) {
  using W = Wide<T>;
  const auto values = Unfolding<T>::of_mode(x.local.read_as(Entries::plain), mode);
  const auto z = Unfolding<W>::of_mode(design.view(), mode);
  const MatrixView<W> factor = view(whole_factor).row_block(x.own(mode));
  const Index rows = factor.rows, rank = factor.cols, fibers = values.cols.size();
  if (x.local.size() == 0) {
    std::fill_n(design.data(), design.size(), W(0));
    return 0;
  }
  return parallel_total(fibers, (2 * simd::work<W>(rank) + 3) * x.local.size(), [&](Range part) {
    Buffer<W> z_storage, x_storage, residual_storage;
    double total = 0;
    for_blocks(part, fibers_in_cache(rows), [&](Range block) {
      const MatrixSpan<W> z_block = z_storage.matrix(rank, block.size()), data = x_storage.matrix(rows, block.size());
      const MatrixSpan<W> residual = residual_storage.matrix(rows, block.size());
      gather(z_block, z, block);
      gather(data, values, block, weight);
      multiply(residual, factor, z_block.view());
      for (Index i = 0; i < rows * block.size(); ++i) {
        const W difference = data.data[i] - residual.data[i];
        residual.data[i] = is_gap(difference) ? W(0) : difference;
      }
      total += Eigen::Map<RowVector<W>>(residual.data, rows * block.size()).squaredNorm();
      multiply(z_block, factor.adjoint(), residual.view());
      scatter(design.data(), design.around(mode), block, z_block.view());
      Execution::poll();
    });
    return total;
  });
}

#define INSTANTIATE(T)                                                                                                 \
  template Matrix<Wide<T>> best_rows(const ScaledTensor<T>&, const TensorView<Wide<T>>&, int, const Matrix<Wide<T>>&); \
  template double project_residual(Tensor<Wide<T>>&, const ScaledTensor<T>&, double, const Matrix<Wide<T>>&, int);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
