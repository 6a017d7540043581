// The least-squares factor A = M V⁺, where M is an MTTKRP and V the Hadamard product of the other factors' Grams.
#pragma once

#include "base/workspace.h"

namespace polyad {

// gram = aᵀ conj(a)
template <class W>
void gram_of_columns(Matrix<W>& gram, const MatrixView<W>& a);

// v = the Hadamard product of all Grams but those of modes `skip` and `also_skip`.
template <class W>
void hadamard_of_others(Matrix<W>& v, const Matrices<W>& grams, int skip, int also_skip = -1);

// The share of the largest eigenvalue below which equations with this relative error say nothing.
inline double singular_cutoff(double precision, Index size) {
  return std::max(precision / 2, 4 * size * epsilon<double>);
}

// V⁺ = W Wᴴ for a positive semidefinite V. Applying the two halves in turn keeps the rounding error in the directions
// where it least harms the fit.
template <class W>
class PseudoInverse {
 public:
  // `precision` is the relative error of the right-hand sides. Directions of v that it would swamp count as singular.
  void compute(const Matrix<W>& v, double precision);

  // out = rhs V⁺
  void apply(MatrixSpan<W> out, const MatrixView<W>& rhs) const;

  bool is_singular() const { return root_.cols() < root_.rows(); }
  void to_matrix(Matrix<W>& out) const;

 private:
  void compute_singular(const Matrix<W>& v, double cutoff);

  Matrix<W> root_, adjoint_;
};

// The same from the other factors, at any scale. All are contiguous. Returns false if an entry is not finite;
// or with `ordinary_only`, if V is singular or the units are so extreme that an MTTKRP may have left its range.
template <class T>
bool solve_normal_equations(MatrixSpan<T> out, const MatrixView<T>& rhs, const std::vector<MatrixView<T>>& others,
                            bool ordinary_only);

}  // namespace polyad
