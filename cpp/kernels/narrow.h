// Products whose result has so few rows or columns that plain tiles would leave most of the processor idle.
#pragma once

#include <array>

#include "kernels/copy.h"
#include "kernels/multiply.h"
#include "kernels/tiling.h"

namespace polyad {

inline constexpr Index kShortRow = 8;  // in reals

template <class T>
inline constexpr Index kLongRow = 8 * simd::width<T>;

// c (+)= flippedᵀ. With the width known to it, the compiler interleaves whole vectors.
template <class T, Index Cols = simd::width<T>>
[[gnu::flatten]] void unflip(MatrixSpan<T> c, const T* __restrict flipped, Index stride, bool accumulate) {
  if constexpr (Cols > 1) {
    if (c.cols < Cols) return unflip<T, Cols - 1>(c, flipped, stride, accumulate);
  }
  T* __restrict const out = c.data;
  const auto fill = [&](const auto& combine) {
    for (Index i = 0; i < c.rows; ++i) {
      simd::unrolled<Cols>([&](int j) { combine(out[i * Cols + j], flipped[j * stride + i]); });
    }
  };
  accumulate ? fill([](T& to, T from) { to += from; }) : fill([](T& to, T from) { to = from; });
}

// When the rows of c fill one packet at most and the columns of a are contiguous, cᵀ = bᵀ aᵀ uses every lane and loads
// less.
template <class T>
[[gnu::noinline]] void multiply_flipped(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                        bool accumulate) {
  constexpr Index kRows = 4096 / sizeof(T);
  alignas(64) T storage[kRows * simd::width<T>];
  for_blocks({0, c.rows}, kRows, [&](Range rows) {
    const MatrixSpan<T> flipped{storage, c.cols, rows.size(), kRows};
    for_blocks({0, a.cols}, kStreams, [&](Range depth) {
      const MatrixView<T> left = b.row_block(depth).transpose(), right = a.block(rows, depth).transpose();
      Tiling<T>(flipped, left, right, depth.begin > 0).cover_cached();
    });
    unflip(c.row_block(rows), flipped.data, kRows, accumulate);
  });
}

// When the rows of c fill half a packet at most and those of a are contiguous, neighbouring terms take the idle lanes.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply_grouped(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                                      bool accumulate) {
  constexpr Index kTerms = kGroup<T>, kMaxGroups = 512;
  const Index groups = a.cols / kTerms, lanes = c.cols * kTerms;
  Buffer<T> panel_storage, sum_storage;
  const Range rest{groups * kTerms, a.cols};
  for_blocks({0, groups}, ceil_div(groups, ceil_div(groups, kMaxGroups)), [&](Range depth) {
    const MatrixSpan<T> panel = panel_storage.matrix(depth.size(), lanes);
    const auto interleave = [&](auto cols, auto row_stride) {
      T* __restrict to = panel.data;
      const T* __restrict from = b.at(depth.begin * kTerms);
      for (Index g = 0; g < panel.rows; ++g, to += cols * kTerms, from += row_stride * kTerms) {
        for (Index j = 0; j < cols; ++j)
          simd::unrolled<kTerms>([&](int k) { to[j * kTerms + k] = from[k * row_stride + j]; });
      }
    };
    if (b.row_stride == b.cols) {
      with_size<4>(b.cols, [&](auto cols) { interleave(cols, cols); });
    } else {
      interleave(b.cols, b.row_stride);
    }
    const MatrixView<T> right = panel.view();
    for_blocks({0, c.rows}, 1024, [&](Range rows) {
      const MatrixSpan<T> sums = sum_storage.matrix(rows.size(), lanes);
      const MatrixView<T> left{a.at(rows.begin, depth.begin * kTerms), rows.size(), depth.size(), a.row_stride, kTerms};
      Tiling<T>(sums, left, right, false).grouped().stream_rows_of_a();
      T* __restrict const out = c.at(rows.begin);
      const T* __restrict const in = sums.data;
      if (!accumulate && depth.begin == 0) std::fill_n(out, rows.size() * c.cols, T(0));
      for (Index i = 0; i < rows.size() * c.cols; ++i)
        simd::unrolled<kTerms>([&](int k) { out[i] += in[i * kTerms + k]; });
      if (rest.size() > 0 && depth.end == groups)
        Tiling<T>(c.row_block(rows), a.block(rows, rest), b.row_block(rest), true).cover_small();
      if (rows.begin > 0) Execution::poll();
    });
  });
}

// A deep product with a thin result keeps too few sums in flight. Laying `fold` consecutive terms side by side makes a
// larger one, whose diagonal blocks add up to c. Its longer side takes the lanes.
template <class T>
[[gnu::noinline]] void multiply_folded(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                       bool accumulate) {
  const bool flips = c.rows > c.cols;
  const MatrixView<T> thin = flips ? b : a.transpose(), wide = flips ? a.transpose() : b;  // a term in each row
  const auto time = [&](Index fold) {  // of a term, if eight sums can be in flight
    return std::max(8.0, 1.0 * fold * thin.cols * ceil_div(fold * wide.cols, simd::width<T>)) / fold;
  };
  const Index fold = std::ranges::min(std::array<Index, 6>{1, 2, 3, 4, 6, 8}, {}, time);
  const Index depth = a.cols / fold;
  Buffer<T> storage;
  const MatrixSpan<T> folded = storage.matrix(fold * thin.cols, fold * wide.cols);
  const MatrixView<T> left{thin.data, folded.rows, depth, 1, folded.rows, thin.conjugated};
  const MatrixView<T> right{wide.data, depth, folded.cols, folded.cols, 1, wide.conjugated};
  for_blocks({0, depth}, 128, [&](Range terms) {  // summing in stages keeps rounding from growing with the depth
    Tiling<T>(folded, left.col_block(terms), right.row_block(terms), terms.begin > 0).stream_short_rows_of_b();
  });
  const Range rest{depth * fold, a.cols};
  Tiling<T>(c, a.col_block(rest), b.row_block(rest), accumulate).cover_small();
  for (Index k = 0; k < fold; ++k) {
    for (Index i = 0; i < thin.cols; ++i) {
      for (Index j = 0; j < wide.cols; ++j)
        *(flips ? c.at(j, i) : c.at(i, j)) += *folded.at(k * thin.cols + i, k * wide.cols + j);
    }
  }
}

// With a few short rows of b, a tile would spend its time on partial stores. Given every size but the length, the
// compiler takes its vectors down the columns of a.
template <class T, int Cols, int Depth = kShortRow>
[[gnu::noinline, gnu::flatten]] void multiply_short_rows(MatrixSpan<T> c, const MatrixView<T>& a,
                                                         const MatrixView<T>& b, bool accumulate) {
  if constexpr (Depth > 2) {
    if (a.cols < Depth) return multiply_short_rows<T, Cols, Depth - 1>(c, a, b, accumulate);
  }
  T weights[Depth * Cols];
  simd::unrolled<Depth * Cols>([&](int k) { weights[k] = *b.at(k / Cols, k % Cols); });
  const T* const in = a.data;
  T* const out = c.data;
  const auto fill = [&, rows = c.rows](const auto& combine) {
    POLYAD_INDEPENDENT_TURNS
    for (Index i = 0; i < rows; ++i) {
      T sums[Cols] = {};
      simd::unrolled<Depth * Cols>([&](int k) { sums[k % Cols] += in[i * Depth + k / Cols] * weights[k]; });
      simd::unrolled<Cols>([&](int j) { combine(out[i * Cols + j], sums[j]); });
    }
  };
  accumulate ? fill([](T& to, T sum) { to += sum; }) : fill([](T& to, T sum) { to = sum; });
}

// One complex column is two real ones: (Re a, Im a) times the rows (Re b, Im b) and (−Im b, Re b).
template <class T>
[[gnu::noinline]] void multiply_short_complex_rows(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                                   bool accumulate) {
  using R = Real<T>;
  T weights[kShortRow];
  for (Index k = 0; k < a.cols; ++k) {
    weights[2 * k] = b.conjugated ? std::conj(*b.at(k)) : *b.at(k);
    weights[2 * k + 1] = weights[2 * k] * T(0, a.conjugated ? -1 : 1);
  }
  multiply_short_rows<R, 2>({reinterpret_cast<R*>(c.data), c.rows, 2, 2},
                            {reinterpret_cast<const R*>(a.data), a.rows, 2 * a.cols, 2 * a.cols},
                            {reinterpret_cast<const R*>(weights), 2 * a.cols, 2, 2}, accumulate);
}

// c (+)= a v for one column c. The vectors run along the rows of a, and those of several rows are summed together.
template <class T>
[[gnu::noinline, gnu::flatten]] void row_products(MatrixSpan<T> c, const MatrixView<T>& a, const T* v,
                                                  bool accumulate) {
  using namespace simd;
  using R = Real<T>;
  using P = Packet<R>;
  constexpr int kParts = is_complex<T> ? 2 : 1, kAtOnce = 4, kRows = std::max(kAtOnce, width<T>);
  const Index length = a.cols * kParts, whole = length / width<R> * width<R>;
  const Lanes<R> tail(length - whole);
  const P in_tail = pcmp_lt(plset<P>(0), pset1<P>(length - whole));
  const R* const weights = reinterpret_cast<const R*>(v);
  constexpr Index kLead = 2048 / sizeof(R);  // along a long row, or else in a later group of rows
  const Index group = std::max<Index>(1, kAtOnce * a.row_stride * kParts);
  const Index lead = length >= 4 * kLead ? kLead / 2 : ceil_div(kLead, group) * group;
  constexpr int kMerged = std::min(width<R>, kAtOnce * kParts);  // sums that leave the registers as one packet
  const auto sum_rows = [&]<int Count>(P* out, Index first) {
    const R* rows[Count];
    P sums[kAtOnce * kParts] = {};
    unrolled<Count>([&](int i) { rows[i] = reinterpret_cast<const R*>(a.at(std::min(first + i, a.rows - 1))); });
    const auto add = [&](Index k, const auto& load) {
      P factors[kParts] = {load(weights + k)};
      if constexpr (is_complex<T>) {  // Re(a v) = Re a Re v − Im a Im v, and Im(a v) = Re a Im v + Im a Re v
        factors[1] = pcplxflip(Packet<T>(factors[0])).v;
        factors[0] = pconj(Packet<T>(factors[0])).v;
      }
      unrolled<Count>([&](int i) {
        __builtin_prefetch(rows[i] + k + lead);
        P entries = load(rows[i] + k);
        if constexpr (is_complex<T>) EIGEN_OPTIMIZATION_BARRIER(entries);  // or it is loaded twice
        unrolled<kParts>([&](int j) { sums[i * kParts + j] = pmadd(entries, factors[j], sums[i * kParts + j]); });
      });
    };
    for (Index k = 0; k < whole; k += width<R>) add(k, [](const R* from) { return ploadu<P>(from); });
    if (whole < length) add(whole, [&](const R* from) { return pand(tail.load(from), in_tail); });
    unrolled<kAtOnce * kParts / kMerged>([&](int i) { out[i] = lane_sums<R, kMerged>(sums + i * kMerged); });
  };
  P sums[kRows * kParts / kMerged] = {};
  for (Index first = 0; first < a.rows; first += kRows) {
    const Index count = std::min<Index>(kRows, a.rows - first);
    for (Index i = 0; i < count; i += kAtOnce) {
      P* const out = sums + i * kParts / kMerged;
      count - i > 2 ? sum_rows.template operator()<kAtOnce>(out, first + i)
                    : sum_rows.template operator()<2>(out, first + i);
    }
    for (Index i = 0; i < count; i += width<T>) {
      const Packet<T> total(lane_sums<R, width<R> / kMerged>(sums + i * kParts / kMerged));
      T* const out = c.at(first + i);
      if (count == kRows && c.row_stride == 1) {
        pstoreu(out, accumulate ? padd(total, ploadu<Packet<T>>(out)) : total);
        continue;
      }
      T lanes[width<T>];
      pstoreu(lanes, total);
      for (Index k = 0; k < std::min<Index>(width<T>, count - i); ++k)
        out[k * c.row_stride] = lanes[k] + (accumulate ? out[k * c.row_stride] : T(0));
    }
  }
}

// With one column, or a few and few rows, a tile would use few lanes.
template <class T>
[[gnu::noinline]] void multiply_by_vector(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                          bool accumulate) {
  constexpr Index kTerms = (128 << 10) / sizeof(T);  // which stay in cache
  Buffer<T> storage;
  for_blocks({0, a.cols}, c.cols > 1 ? 1024 : kTerms, [&](Range terms) {
    MatrixView<T> vectors = b.row_block(terms).transpose();
    if ((is_complex<T> && b.conjugated) || b.row_stride != 1) {
      copy(storage.matrix(c.cols, terms.size()), vectors);
      vectors = {storage.data(), c.cols, terms.size(), terms.size()};
    }
    for (Index j = 0; j < c.cols; ++j)
      row_products(c.col_block({j, j + 1}), a.col_block(terms), vectors.at(j), accumulate || terms.begin > 0);
  });
}

// With one row, a tile spends more on its steps than on its sums. This adds up a few rows of b at a time. The
// hardware fetches long ones best unaided.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply_vector_by(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                                        bool accumulate) {
  using namespace simd;
  const Index run = std::max<Index>(1, 8 * b.row_stride);  // short rows are fetched a few of these ahead
  const Index lead = c.cols * sizeof(T) >= 4096 ? 0 : ceil_div(4096 / sizeof(T), run) * run;
  const auto add_rows = [&]<int Count>(Index first, Range cols) {
    T weights[Count];
    unrolled<Count>([&](int t) { weights[t] = *a.at(0, first + t); });
    const T* const rows = b.at(first, cols.begin);
    T* const out = c.at(0, cols.begin);
    const bool adds = accumulate || first > 0;
    for_packets<T>(cols.size(), [&, stride = b.row_stride](Index j, auto lanes) {
      using P = decltype(lanes.load(out));
      const auto entries = [&](int t) {
        if (lead > 0) __builtin_prefetch(rows + t * stride + j + lead);
        return lanes.load(rows + t * stride + j);
      };
      P sum = pset1<P>(T(0));
      if constexpr (is_complex<T>) {  // w b = Re(w) b + i Im(w) b
        P turned = sum;
        unrolled<Count>([&](int t) {
          auto reals = entries(t).v;
          EIGEN_OPTIMIZATION_BARRIER(reals);
          sum.v = pmadd(pset1<decltype(reals)>(weights[t].real()), reals, sum.v);
          turned.v = pmadd(pset1<decltype(reals)>(weights[t].imag()), reals, turned.v);
        });
        turned = pcplxflip(pconj(turned));
        sum = a.conjugated ? psub(sum, turned) : padd(sum, turned);
      } else {
        unrolled<Count>([&](int t) { sum = pmadd(pset1<P>(weights[t]), entries(t), sum); });
      }
      lanes.store(out + j, adds ? padd(sum, lanes.load(out + j)) : sum);
    });
  };
  for_blocks({0, c.cols}, (64 << 10) / sizeof(T), [&](Range cols) {
    Index first = 0;
    for (; first + 8 <= a.cols; first += 8) add_rows.template operator()<8>(first, cols);
    with_size<7>(a.cols - first, [&]<class Count>(Count rest) {
      if constexpr (!std::is_same_v<Count, Index>) {
        add_rows.template operator()<Count::value>(first, cols);
      } else if (rest == 1) {
        add_rows.template operator()<1>(first, cols);
      }
    });
    if (cols.begin > 0) Execution::poll();
  });
}

// The same for many rows. Summing in stages keeps rounding from growing with their number.
template <class T>
[[gnu::noinline]] void multiply_vector_by_many(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                               bool accumulate) {
  const Buffer<T> storage(c.cols);
  T* const stage = storage.data();
  for_blocks({0, a.cols}, 512, [&](Range terms) {
    multiply_vector_by<T>({stage, 1, c.cols, c.cols}, a.col_block(terms), b.row_block(terms), false);
    for (Index j = 0; j < c.cols; ++j) c.data[j] = accumulate || terms.begin > 0 ? c.data[j] + stage[j] : stage[j];
  });
}

template <class T>
[[gnu::noinline]] void multiply_as_row(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                       bool accumulate) {
  multiply(MatrixSpan<T>{c.data, 1, c.rows, c.rows}, b.transpose(), a.transpose(), accumulate);
}

template <class T>
using Route = void (*)(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b, bool accumulate);

// The best of these for operands that are read in place, or null if plain tiles are better.
template <class T>
Route<T> narrow_route(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b) {
  constexpr Index kLong = 64, kWidth = simd::width<T>;
  if (c.rows == 1 && a.cols > 0 && b.col_stride == 1 && !(is_complex<T> && b.conjugated)) {
    if (c.cols >= kLongRow<T> && a.cols <= 16 * kLong) return multiply_vector_by<T>;
    if (c.cols >= std::max<Index>(kWidth, 4) && a.cols >= 4 * kLong) return multiply_vector_by_many<T>;
  }
  const Index thin = std::min(c.rows, c.cols);
  const bool terms_are_rows = a.col_stride == c.rows && (a.row_stride == 1 || c.rows == 1) && b.row_stride == c.cols &&
                              (b.col_stride == 1 || c.cols == 1);
  if (a.cols >= 4 * kLong && thin > 0 && thin <= 3 && c.rows * c.cols > 1 && c.rows * c.cols < thin * kLongRow<T> &&
      terms_are_rows)
    return multiply_folded<T>;
  if (c.cols > std::max<Index>(kWidth, 3) || c.rows == 0) return nullptr;
  if (c.cols == 1 && c.row_stride == 1 && a.rows >= kLong && a.row_stride == 1) return multiply_as_row<T>;
  if (c.row_stride == c.cols && a.col_stride == 1 && a.row_stride == a.cols && a.rows >= kLong && a.cols > 1) {
    if constexpr (is_complex<T>) {
      if (c.cols == 1 && 2 * a.cols <= kShortRow) return multiply_short_complex_rows<T>;
    } else if (c.cols <= 2 && a.cols <= kShortRow) {
      return c.cols == 1 ? multiply_short_rows<T, 1> : multiply_short_rows<T, 2>;
    } else if (c.cols == 3 && a.cols <= 4) {
      return multiply_short_rows<T, 3, 4>;
    }
  }
  if (c.row_stride == c.cols && a.col_stride == 1 && !(is_complex<T> && a.conjugated)) {
    if (c.cols == 1 ? a.cols * (is_complex<T> ? 2 : 1) > kShortRow : c.cols <= 3 && c.rows <= 8 && a.cols >= 8 * kLong)
      return multiply_by_vector<T>;
  }
  if constexpr (!is_complex<T>) {
    if (c.cols > kWidth || c.row_stride != c.cols) return nullptr;
    const bool half_empty = 2 * c.cols <= kWidth;
    // Flipping pays while a is in cache or only a few streams, and deep enough to make up for the transposition.
    const Index least_depth = c.cols <= 3 && a.rows >= 4 * kLong ? 1 : half_empty ? 6 : 48;
    if (a.row_stride == 1 && a.rows >= kWidth && a.cols >= least_depth && a.rows * a.cols >= 128 &&
        (a.cols <= 8 || a.cols * a.col_stride <= kSharedCacheBytes / Index{sizeof(T)}))
      return multiply_flipped<T>;
    if (a.col_stride == 1 && b.col_stride == 1 && half_empty && a.cols >= kGroupedTerms &&
        a.rows >= (a.cols < 128 ? kGroupedRows : 4 * c.cols))
      return multiply_grouped<T>;
  }
  return nullptr;
}

}  // namespace polyad
