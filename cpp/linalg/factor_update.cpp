#include "linalg/factor_update.h"

#include "base/parallel.h"
#include "kernels/multiply.h"
#include "linalg/row_solver.h"

namespace polyad {
namespace {

// Σ a V aᴴ over the rows a of factor diag(weights), where `row_grams` has the lower triangle of each V.
template <class W>
double sum_quadratic_forms(const MatrixView<W>& factor, const RowVector<double>& weights,
                           const MatrixView<W>& row_grams) {
  return parallel_total(factor.rows, 2.0 * row_grams.rows * row_grams.cols, [&](Range rows) {
    double total = 0;
    for (Index i = rows.begin; i < rows.end; ++i) {
      const W *entry = row_grams.at(i), *row = factor.at(i);
      double row_total = 0;
      for (Index r = 0; r < factor.cols; ++r) {
        W sum = 0;
        for (Index s = 0; s <= r; ++s) sum += (s < r ? 2 : 1) * weights[s] * *entry++ * Eigen::numext::conj(row[s]);
        row_total += weights[r] * std::real(row[r] * sum);
      }
      total += row_total;
    }
    return total;
  });
}

// Sets all rows of `factor` on every process, given solve_rows(rows, their Gram matrices).
template <class W, class SolveRows>
void solve_row_blocks(Matrix<W>& factor, RowGramBlocks<W>& blocks, const SolveRows& solve_rows) {
  std::optional<double>& squared_norm = blocks.solution_squared_norm;
  for_blocks(blocks.x->own(blocks.mode), blocks.block_rows, [&](Range rows) {
    const MatrixView<W> grams = blocks.compute(rows);
    solve_rows(rows, grams);
    if (squared_norm)
      *squared_norm += sum_quadratic_forms(view(factor).row_block(rows), RowVector<double>::Ones(factor.cols()), grams);
    Execution::poll();
  });
  blocks.x->all_gather_rows(factor, blocks.mode);
  if (squared_norm && blocks.x->cuts(blocks.mode)) squared_norm = blocks.x->total(*squared_norm);
}

}  // namespace

template <class W>
double NormalEquations<W>::squared_norm_of(const Matrix<W>& factor, const RowVector<double>& weights) const {
  return blocks ? blocks->solution_squared_norm.value() : sum_quadratic_forms(view(factor), weights, row_grams);
}

// factor = present + (M − present V) V⁺, which no rounding in V⁺ can make worse than `present`.
template <class W>
void FactorUpdate<W>::correct(Matrix<W>& factor, const NormalEquations<W>& equations, const Present& present) const {
  present(factor);
  Matrix<W> change = equations.rhs - product(view(factor), view(equations.gram));
  inverse_.apply(span(change), view(change));
  factor += change;
}

template <class W>
void FactorUpdate<W>::solve(Matrix<W>& factor, NormalEquations<W>& equations, const RowVector<double>& ridge,
                            bool nonneg, double precision, const Present& present) {
  const Index rows = equations.rhs.rows(), rank = equations.rhs.cols();
  if (equations.is_shared() && ridge.size() > 0) equations.gram.diagonal() += ridge.transpose();
  factor.resize(rows, rank);
  bool bounds_ignored = false;  // then `factor` is already right in each row that has no negative entry
  if (equations.is_shared()) {
    inverse_.compute(equations.gram, precision);
    bounds_ignored = !inverse_.is_singular() || !(nonneg || present);
    if (bounds_ignored) inverse_.apply(span(factor), view(equations.rhs));
    if (!nonneg) {
      if (!bounds_ignored) correct(factor, equations, present);
      return;
    }
  }
  if (nonneg && !bounds_ignored) present ? present(factor) : void(factor.setZero());
  const auto solve_rows = [&](Range block, const MatrixView<W>& row_grams) {
    parallel_ranges(block.size(), block.size() * (300.0 + rank * rank * (20 + rank)), 1, [&](Range part) {
      RowSolver<W> solver(rank, precision);
      Matrix<W> own(rank, rank);
      for (Index i = block.begin + part.begin; i < block.begin + part.end; ++i) {
        if (bounds_ignored && std::all_of(&factor(i, 0), &factor(i, 0) + rank, [](W a) { return std::real(a) >= 0; }))
          continue;
        if (!equations.is_shared()) {
          const W* entry = row_grams.at(i - block.begin);
          for (Index r = 0; r < rank; ++r) {
            for (Index s = 0; s <= r; ++s, ++entry)
              std::tie(own(s, r), own(r, s)) = std::pair(Eigen::numext::conj(*entry), *entry);
            if (ridge.size() > 0) own(r, r) += ridge[r];
          }
        }
        const Matrix<W>& v = equations.is_shared() ? equations.gram : own;
        nonneg ? solver.solve_nonneg(&factor(i, 0), v, &equations.rhs(i, 0))
               : solver.solve(&factor(i, 0), v, &equations.rhs(i, 0));
        if (rank > 32 || i % 1024 == 1023) Execution::poll();
      }
    });
  };
  equations.blocks ? solve_row_blocks(factor, *equations.blocks, solve_rows)
                   : solve_rows({0, rows}, equations.row_grams);
}

#define INSTANTIATE(W)                \
  template struct NormalEquations<W>; \
  template class FactorUpdate<W>;
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
