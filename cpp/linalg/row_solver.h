// One row a of a factor from its own small equations a V = m.
#pragma once

#include "linalg/normal_equations.h"

namespace polyad {

template <class W>
class RowSolver {
 public:
  RowSolver(Index rank, double precision)
      : precision_(precision),
        cutoff_(singular_cutoff(precision, rank)),
        lower_(rank, rank),
        forward_(rank),
        solution_(rank),
        reciprocals_(rank),
        eliminated_(rank),
        shares_(rank) {}

  // The solution of least norm.
  void solve(W* a, const Matrix<W>& v, const W* m) {
    free_.resize(v.rows());
    std::iota(free_.begin(), free_.end(), 0);
    factored_ = 0;
    // Pivots only hint at the condition number, so the careful solver takes over well before they vanish.
    if (solve_free(v, m) > std::sqrt(cutoff_)) {
      std::copy_n(solution_.data(), v.rows(), a);
      return;
    }
    inverse_.compute(v, precision_);
    inverse_.apply({a, 1, v.rows(), v.rows()}, {m, 1, v.rows(), v.rows()});
  }

  // Lawson and Hanson's active-set method, from the positive part of a. That mostly has the right zeros, and each
  // change of them only updates the factorisation.
  void solve_nonneg(W* a, const Matrix<W>& v, const W* m) {
    if constexpr (!is_complex<W>) {
      free_.clear();
      for (Index r = 0; r < v.rows(); ++r) {
        if (a[r] > 0 && v(r, r) > 0)
          free_.push_back(r);
        else
          a[r] = 0;
      }
      factored_ = 0;
      // An entry that leaves changes the factorisation from its place on, and the small ones are likeliest to.
      if (std::ssize(free_) > kLongSum) std::ranges::sort(free_, {}, [a](Index r) { return std::pair(-a[r], r); });
      for (Index round = 0; round < 3 * v.rows(); ++round) {
        do solve_free(v, m);
        while (!move_towards_solution(a, m));
        const Index entering = steepest_zero_entry(a, v, m);
        if (entering < 0) return;
        free_.push_back(entering);
      }
    }
  }

 private:
  static constexpr Index kLongSum = 12;  // from which vectors pay

  // Solves for the free entries alone, by V = L D Lᴴ. Returns the least new pivot as a share of its diagonal entry. One
  // that has vanished is raised to rounding level, which bounds the solution and does not harm the fit.
  double solve_free(const Matrix<W>& v, const W* m) {
    using Eigen::numext::conj;
    const Index n = std::ssize(free_);
    double least = 1;
    for (Index i = std::exchange(factored_, n); i < n; ++i) {  // a V = m is conj(V) aᵀ = mᵀ.
      W* const row = &lower_(i, 0);
      const double diagonal = std::real(v(free_[i], free_[i]));
      double pivot = diagonal;
      W forward = m[free_[i]];
      for (Index j = 0; j < i; ++j) {
        W entry = v(free_[j], free_[i]);
        // The latest entries are left out of the vectors, whose loads would wait for them.
        const Index head = j < kLongSum ? 0 : (j - 2) / 4 * 4;
        if (head > 0) entry -= lower_.row(j).head(head).dot(lower_.row(i).head(head));
        for (Index k = head; k < j; ++k) entry -= row[k] * conj(lower_(j, k));
        row[j] = entry;  // L_ij D_j, until the row is complete
      }
      for (Index j = 0; j < i; ++j) {
        const W entry = row[j] * reciprocals_[j];
        pivot -= std::real(entry * conj(row[j]));
        forward -= entry * forward_[j];
        row[j] = entry;
      }
      if (!(pivot >= least * diagonal && pivot > 0)) least = pivot > 0 ? pivot / diagonal : 0;
      reciprocals_[i] = 1 / std::max({pivot, cutoff_ * diagonal, 1e-200});
      forward_[i] = forward;
    }
    if (n > kLongSum) {
      solution_.head(n) = forward_.head(n).cwiseProduct(reciprocals_.head(n));
      for (Index i = n - 1; i > 0; --i) solution_.head(i) -= solution_[i] * lower_.row(i).head(i).conjugate();
      return least;
    }
    for (Index i = n - 1; i >= 0; --i) {
      W entry = forward_[i] * reciprocals_[i];
      for (Index j = i + 1; j < n; ++j) entry -= conj(lower_(j, i)) * solution_[j];
      solution_[i] = entry;
    }
    return least;
  }

  // Goes as far as a stays nonnegative, and fixes what reaches zero. Returns whether it went all the way.
  bool move_towards_solution(double* a, const double* m) {
    double length = 1;
    Index blocking = -1;
    for (Index k = 0; k < std::ssize(free_); ++k) {
      const double now = a[free_[k]];
      if (solution_[k] < 0 && now <= length * (now - solution_[k]))
        std::tie(length, blocking) = std::pair(now / (now - solution_[k]), k);
    }
    for (Index k = 0; k < std::ssize(free_); ++k) {
      a[free_[k]] = k == blocking ? 0 : std::max(0.0, (1 - length) * a[free_[k]] + length * solution_[k]);
    }
    for (Index k = std::ssize(free_) - 1; k >= 0; --k) {
      if (a[free_[k]] == 0) remove_free(k, m);
    }
    return blocking < 0;
  }

  // Without row and column `place`, the later part of V is L D Lᵀ + d l lᵀ, for that column l of L and its pivot d.
  // This is the update of Gill, Golub, Murray and Saunders, a row at a time.
  void remove_free(Index place, const double* m) {
    free_.erase(free_.begin() + place);
    factored_ = std::ssize(free_);
    double weight = 1 / reciprocals_[place];
    for (Index i = place; i < factored_; ++i) {
      const double* const from = &lower_(i + 1, 0);
      double* const row = &lower_(i, 0);
      std::copy_n(from, place, row);
      double rest = from[place];
      for (Index j = place; j < i; ++j) {
        rest -= eliminated_[j] * from[j + 1];
        row[j] = from[j + 1] + shares_[j] * rest;
      }
      const double pivot = 1 / reciprocals_[i + 1];
      reciprocals_[i] = 1 / (pivot + weight * rest * rest);
      eliminated_[i] = rest;
      shares_[i] = weight * rest * reciprocals_[i];
      weight *= pivot * reciprocals_[i];
      forward_[i] = m[free_[i]] - lower_.row(i).head(i).dot(forward_.head(i));
    }
  }

  // The zero entry whose growth would help most, beyond rounding; or -1, at the minimum.
  Index steepest_zero_entry(const double* a, const Matrix<double>& v, const double* m) const {
    Index best = -1;
    double steepest = 0;
    for (Index r = 0; r < v.rows(); ++r) {
      if (a[r] > 0 || !(v(r, r) > 0)) continue;
      if (v.rows() > kLongSum && m[r] - v.row(r).dot(Eigen::Map<const RowVector<double>>(a, v.rows())) <= steepest)
        continue;
      double slope = m[r], size = std::abs(m[r]);
      for (const Index s : free_) {
        slope -= a[s] * v(r, s);
        size += std::abs(a[s] * v(r, s));
      }
      if (slope > std::max(steepest, cutoff_ * size)) std::tie(steepest, best) = std::pair(slope, r);
    }
    return best;
  }

  double precision_, cutoff_;
  std::vector<Index> free_;
  Matrix<W> lower_;
  Index factored_ = 0;  // the rows of lower_, forward_ and reciprocals_ that still belong to free_
  RowVector<W> forward_, solution_;
  RowVector<double> reciprocals_, eliminated_, shares_;
  PseudoInverse<W> inverse_;
};

}  // namespace polyad
