// The best factor given the rest of a model, a row at a time: minimise a V aᴴ − 2 Re(m aᴴ), perhaps over a ≥ 0.
#pragma once

#include <optional>

#include "base/distribution.h"
#include "linalg/normal_equations.h"

namespace polyad {

// Row Gram matrices that are computed `block_rows` at a time, during the solve. If x is partitioned along `mode`, each
// process solves only its local rows. Otherwise all processes solve every block, and `compute` sums over them.
template <class W>
struct RowGramBlocks {
  const Distribution* x;
  int mode;
  Index block_rows;
  std::function<MatrixView<W>(Range rows)> compute;  // may also set these rows of the right-hand side
  std::optional<double> solution_squared_norm{};     // accumulated by the solve, if initialized to 0
};

template <class W>
struct NormalEquations {
  Matrix<W> rhs;
  Matrix<W> gram{};                          // V, if all rows share it
  MatrixView<W> row_grams{};                 // or else the lower triangle of each row's V
  std::optional<RowGramBlocks<W>> blocks{};  // or else their source

  bool is_shared() const { return row_grams.rows == 0 && !blocks; }

  // Σ a V aᴴ over the rows a of factor diag(weights), which must be the solution. For Grams that are not shared.
  double squared_norm_of(const Matrix<W>& factor, const RowVector<double>& weights) const;
};

template <class W>
class FactorUpdate {
 public:
  // Sets its argument to the factor as it is now, which is feasible. Called only if the solve needs that.
  using Present = std::function<void(Matrix<W>&)>;

  // `ridge` is added to the diagonal of V, and may be empty. `precision` is the relative error of the equations. In
  // directions that they cannot resolve the factor is zero, or if there is a `present` one and V is shared, unchanged.
  void solve(Matrix<W>& factor, NormalEquations<W>& equations, const RowVector<double>& ridge, bool nonneg,
             double precision, const Present& present = {});

 private:
  void correct(Matrix<W>& factor, const NormalEquations<W>& equations, const Present& present) const;

  PseudoInverse<W> inverse_;
};

}  // namespace polyad
