#include "cp/model.h"

#include "kernels/khatri_rao.h"
#include "linalg/normal_equations.h"

namespace polyad {

template <class W>
CpModel<W>::CpModel(Matrices<W> unnormalized)
    : weights(RowVector<double>::Ones(unnormalized[0].cols())),
      factors(unnormalized.size()),
      grams(unnormalized.size()) {
  RowVector<double> lengths;
  for (int mode = 0; mode < order(); ++mode) {
    replace_factor(mode, unnormalized[mode], lengths);
    weights.array() *= lengths.array();
  }
}

template <class W>
void CpModel<W>::replace_factor(int mode, Matrix<W>& columns, RowVector<double>& lengths) {
  constexpr double kVanished = 1e-120;
  const Index count = columns.cols();
  Matrix<W>& gram = grams[mode];
  gram_of_columns(gram, view(columns));
  Buffer<W> storage(count);
  W* const scales = storage.data();
  lengths.resize(count);
  bool restored = false;
  for (Index r = 0; r < count; ++r) {
    lengths[r] = std::sqrt(std::real(gram(r, r)));
    scales[r] = lengths[r] > kVanished ? 1 / lengths[r] : 1;
    if (lengths[r] > kVanished) continue;
    lengths[r] = 0;
    if (factors[mode].size() == 0) factors[mode].setZero(columns.rows(), count);
    columns.col(r) = factors[mode].col(r);
    restored = true;
  }
  scale_columns(span(columns), view(columns), scales);
  factors[mode].swap(columns);
  if (restored) return gram_of_columns(gram, view(factors[mode]));
  with_size(count, [entries = gram.data(), scales](auto n) {
    for (Index r = 0; r < n; ++r) {
      for (Index s = 0; s < n; ++s) entries[r * n + s] *= std::real(scales[r]) * std::real(scales[s]);
    }
  });
}

template <class W>
double CpModel<W>::congruence(Index r, Index s) const {
  W product = 1;
  for (const Matrix<W>& gram : grams) product *= gram(r, s);
  return std::real(product);
}

template <class W>
double CpModel<W>::squared_norm() const {
  double total = 0;
  for (Index r = 0; r < rank(); ++r) {
    double row = weights[r] * congruence(r, r);
    for (Index s = 0; s < r; ++s) row += 2 * weights[s] * congruence(r, s);
    total += weights[r] * row;
  }
  return total;
}

template <class W>
double CpModel<W>::concentration() const {
  double largest = 0;
  for (const Matrix<W>& factor : factors) {
    largest = std::max(largest, (factor * weights.asDiagonal()).cwiseAbs2().norm());
  }
  return largest;
}

template <class W>
double largest_column_change(const Matrix<W>& a, const Matrix<W>& b) {
  RowVector<double> squares = RowVector<double>::Zero(a.cols());
  for (Index i = 0; i < a.rows(); ++i) squares += (a.row(i) - b.row(i)).cwiseAbs2();
  return std::sqrt(squares.maxCoeff());
}

#define INSTANTIATE(W)        \
  template struct CpModel<W>; \
  template double largest_column_change(const Matrix<W>&, const Matrix<W>&);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
