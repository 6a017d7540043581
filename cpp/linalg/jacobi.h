// Eigenvectors of a small Hermitian matrix, from a guess that is nearly right.
#pragma once

#include "kernels/copy.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"

namespace polyad {

// h = J h Jᴴ and rows = J rows, for the plane rotation J that clears h(p, q).
template <class W>
[[gnu::flatten]] void rotate_away(Matrix<W>& h, Matrix<W>& rows, Index p, Index q) {
  using Eigen::numext::abs2, Eigen::numext::conj;
  const W coupling = h(p, q);
  const double first = std::real(h(p, p)), second = std::real(h(q, q)), half_gap = (first - second) / 2;
  const double reciprocal = 1 / (half_gap + std::copysign(std::sqrt(half_gap * half_gap + abs2(coupling)), half_gap));
  const W tangent = coupling * reciprocal;
  const double cosine = 1 / std::sqrt(1 + abs2(tangent)), shift = abs2(coupling) * reciprocal;
  for (Matrix<W>* matrix : {&h, &rows}) {
    simd::for_packets<W>(h.cols(), [&, upper = &(*matrix)(p, 0), lower = &(*matrix)(q, 0)](Index j, auto lanes) {
      using namespace simd;
      const auto a = lanes.load(upper + j), b = lanes.load(lower + j);
      using P = std::remove_const_t<decltype(a)>;
      lanes.store(upper + j, pmadd(pset1<P>(cosine * tangent), b, pmul(pset1<P>(cosine), a)));
      lanes.store(lower + j, pmadd(pset1<P>(-cosine * conj(tangent)), a, pmul(pset1<P>(cosine), b)));
    });
  }
  for (Index i = 0; i < h.rows(); ++i) h(i, p) = conj(h(p, i)), h(i, q) = conj(h(q, i));
  h(p, p) = first + shift;
  h(q, q) = second - shift;
  h(p, q) = h(q, p) = 0;
}

// In the coordinates of the unitary `vectors`, a is nearly diagonal, and a round or two of Jacobi rotations makes it
// so. That is several times quicker than starting afresh. Returns the eigenvalues, descending as `vectors` then is.
// Those after the first `wanted` are left mixed if they are far smaller, and only their sum is then right.
template <class W>
RowVector<double> refine_eigenvectors(const Matrix<W>& a, Matrix<W>& vectors, Index wanted) {
  constexpr int kMostRounds = 30;
  const Index n = a.rows();
  Matrix<W> rows = to_matrix<W>(view(vectors).adjoint()),
            h = product(view(rows), view(product(view(a), view(vectors))));
  const double negligible = std::pow(2 * epsilon<double> * h.diagonal().real().maxCoeff(), 2);
  const auto diagonal = h.diagonal().real();
  const bool separated = 20 * diagonal.tail(n - wanted).sum() < diagonal.head(wanted).minCoeff();
  int round = 0;
  for (int rotations = 1; round < kMostRounds && rotations > 0; ++round) {
    rotations = 0;
    for (Index gap = 1; gap < n; ++gap) {
      for (Index p = 0, q = gap; q < n && (p < wanted || !separated); ++p, ++q) {
        if (Eigen::numext::abs2(h(p, q)) <= negligible) continue;
        rotate_away(h, rows, p, q);
        ++rotations;
      }
    }
  }
  if (round > 1) {  // V (3 I − Vᴴ V) / 2 is unitary again, or rounding would add up over the calls
    const Matrix<W> turned = to_matrix<W>(view(rows).adjoint());
    Matrix<W> correction = -0.5 * product(view(rows), view(turned));
    correction.diagonal().array() += 1.5;
    parallel_multiply(vectors, view(turned), view(correction));
  }
  RowVector<double> values = h.diagonal().real();
  for (Index i = 0; i < n; ++i) {
    const Index largest = std::max_element(values.begin() + i, values.end()) - values.begin();
    if (largest == i) continue;
    std::swap(values[i], values[largest]);
    vectors.col(i).swap(vectors.col(largest));
  }
  return values;
}

}  // namespace polyad
