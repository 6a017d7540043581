// The scalar types, and the owning matrices that hold everything smaller than a tensor.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <complex>
#include <limits>
#include <type_traits>
#include <vector>

#include "base/huge_pages.h"
#include "base/safe_resize.h"

namespace polyad {

using Index = Eigen::Index;
static_assert(sizeof(Index) == 8, "tensors may have more than 2^31 entries");

using Shape = std::vector<Index>;

template <class T>
using Real = typename Eigen::NumTraits<T>::Real;

template <class T>
inline constexpr bool is_complex = Eigen::NumTraits<T>::IsComplex;

// Only the code that reads a tensor works in the tensor's type T. The small algebra works in Wide<T>, named W.
template <class T>
using Wide = std::conditional_t<is_complex<T>, std::complex<double>, double>;

template <class T>
inline constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
using Matrices = std::vector<Matrix<T>>;

template <class T>
using RowVector = Eigen::Matrix<T, 1, Eigen::Dynamic>;

// Explicit instantiation: APPLY(T) for each type.
#define POLYAD_FOR_WIDE_SCALARS(APPLY) APPLY(double) APPLY(std::complex<double>)
#define POLYAD_FOR_ALL_SCALARS(APPLY) POLYAD_FOR_WIDE_SCALARS(APPLY) APPLY(float) APPLY(std::complex<float>)
// APPLY(T, P) for each type T of a tensor and each type P in which it can be computed on.
#define POLYAD_FOR_PRECISIONS(APPLY)              \
  APPLY(float, float)                             \
  APPLY(float, double)                            \
  APPLY(double, double)                           \
  APPLY(std::complex<float>, std::complex<float>) \
  APPLY(std::complex<float>, std::complex<double>) APPLY(std::complex<double>, std::complex<double>)

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// The indices begin, ..., end - 1.
struct Range {
  Index begin, end;

  Index size() const { return end - begin; }

  // The same indices, counted from the start of `outer`.
  Range within(Range outer) const { return {begin - outer.begin, end - outer.begin}; }

  // One of `count` nearly equal parts, cut at multiples of `grain` from the start.
  Range part(Index index, Index count, Index grain = 1) const {
    if (count == 1) return *this;
    const Index grains = ceil_div(size(), grain);
    return {begin + grains * index / count * grain, std::min(end, begin + grains * (index + 1) / count * grain)};
  }
};

// Calls body(size), with the size as a constant if it is tiny. Loops of a few turns cost more to run than to unroll.
template <Index Most = 6, class Body>
inline auto with_size(Index size, const Body& body) {
  if constexpr (Most == 1) {
    return body(size);
  } else {
    return size == Most ? body(std::integral_constant<Index, Most>()) : with_size<Most - 1>(size, body);
  }
}

// Calls body(Range) on consecutive blocks of at most `block` indices.
template <class Body>
inline void for_blocks(Range range, Index block, Body&& body) {
  for (Index begin = range.begin; begin < range.end; begin += block) {
    body(Range{begin, std::min(range.end, begin + block)});
  }
}

}  // namespace polyad
