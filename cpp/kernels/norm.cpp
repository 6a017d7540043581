#include "kernels/norm.h"

#include <cmath>

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/khatri_rao.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"

namespace polyad {
namespace {

template <class T>
constexpr Index reals_in = is_complex<T> ? 2 : 1;

template <class T>
const Real<T>* as_reals(const T* data) {
  return reinterpret_cast<const Real<T>*>(data);
}

// Σ term(i)², where term(i) reads x[i]. Several streams draw more from memory than one. The lanes are independent sums,
// which the compiler makes vectors of, and summing in stages keeps rounding from growing with the size.
template <class R, class Term>
[[gnu::flatten]] double sum_of_squares(const R* x, Index size, Index prefetch_lead, const Term& term) {
  constexpr Index kLanes = 2 * simd::width<double>, kStreams = 4, kStage = 4096;
  using Lanes = Eigen::Array<double, kLanes, 1>;
  const auto add = [&](Lanes& sums, Index first) {
    Lanes terms;
#pragma GCC unroll 16
    for (Index lane = 0; lane < kLanes; ++lane) terms[lane] = term(first + lane);
    sums += terms.square();
  };
  const Index length = size / (kStreams * kLanes) * kLanes;
  Lanes total = Lanes::Zero();
  for_blocks({0, length}, kStage, [&](Range stage) {
    Lanes sums[kStreams];
    simd::unrolled<kStreams>([&](int k) { sums[k].setZero(); });
    for (Index i = stage.begin; i < stage.end; i += kLanes) {
      simd::unrolled<kStreams>([&](int k) {
        for (Index line = 0; prefetch_lead > 0 && line < kLanes; line += 64 / sizeof(R))
          __builtin_prefetch(x + k * length + i + line + prefetch_lead, 0, 2);
        add(sums[k], k * length + i);
      });
    }
    simd::unrolled<kStreams>([&](int k) { total += sums[k]; });
  });
  Index i = kStreams * length;
  for (; i + kLanes <= size; i += kLanes) add(total, i);
  double rest = 0;
  for (; i < size; ++i) rest += term(i) * term(i);
  return total.sum() + rest;
}

// Whether real number i is part of an entry that is missing.
template <class T>
bool in_gap(const Real<T>* reals, Index i) {
  return std::isunordered(reals[i], reals[is_complex<T> ? i ^ 1 : i]);
}

template <bool SkipGaps, class T>
double norm_of(const MatrixView<T>& row) {
  const Index size = row.cols;
  const auto scaled = [&](auto scale) {
    const double squares = parallel_total(size, (row.reading.encoding ? 1 : 0.2) * size * reals_in<T>, [&](Range part) {
      double total = 0;
      Buffer<T> storage;
      for_blocks(part, row.reading.encoding ? 1 << 11 : 1 << 22, [&](Range block) {
        const Real<T>* x = as_reals(decoded(row.col_block(block), storage).data);
        total += sum_of_squares(x, block.size() * reals_in<T>, 0, [=](Index i) {
          const double entry = static_cast<double>(x[i]) * scale;
          return SkipGaps && in_gap<T>(x, i) ? 0 : entry;
        });
      });
      return total;
    });
    return std::sqrt(squares) / scale;
  };
  const double plain = scaled(std::integral_constant<int, 1>());
  return plain > 1e150 ? scaled(0x1p-600) : plain < 1e-140 ? scaled(0x1p600) : plain;
}

}  // namespace

double unit_scale(double magnitude) {
  return magnitude > 0 ? std::ldexp(1.0, std::clamp(-std::ilogb(magnitude), -1020, 1020)) : 1;
}

template <class T>
double norm(const MatrixView<T>& row) {
  if (row.cols == 0) return 0;
  return row.reading.entries == Entries::plain ? norm_of<false>(row) : norm_of<true>(row);
}

template <class W>
void normalize_columns(MatrixSpan<W> a, double* lengths) {
  RowVector<W> scales = RowVector<W>::Ones(a.cols);
  Buffer<W> storage;
  const MatrixSpan<W> columns = storage.matrix(a.cols, a.rows);
  copy(columns, a.view().transpose());
  for (Index r = 0; r < a.cols; ++r) {
    double length = lengths[r] = norm(columns.at(r), a.rows);
    if (length > 1e300 || (length > 0 && length < 1e-300)) {  // its reciprocal, or it, is out of range
      const double scale = length > 1 ? 0x1p-600 : 0x1p600;
      columns.eigen().row(r) *= scale;
      a.eigen().col(r) *= scale;
      length = norm(columns.at(r), a.rows);
    }
    if (!std::isfinite(length)) lengths[r] = std::numeric_limits<double>::quiet_NaN();
    if (lengths[r] > 0) scales[r] = 1 / length;
  }
  scale_columns(a, a.view(), scales.data());
}

template <class T, class P>
double squared_distance(const MatrixView<T>& x, double scale, const P* y, Index prefetch_lead) {
  if (x.reading.encoding) {
    double total = 0;
    Buffer<T> storage;
    for_blocks({0, x.cols}, 1 << 11, [&](Range block) {
      total += squared_distance(decoded(x.col_block(block), storage), scale, y + block.begin, 0);
    });
    return total;
  }
  const auto* first = as_reals(x.data);
  const auto* second = as_reals(y);
  const auto sum = [&](const auto& term) {
    return sum_of_squares(first, x.cols * reals_in<T>, prefetch_lead * reals_in<T>, term);
  };
  const auto difference = [=](Index i) { return first[i] * scale - second[i]; };
  if (x.reading.entries == Entries::plain) return sum(difference);
  return sum([=](Index i) {
    const double value = difference(i);
    return in_gap<T>(first, i) ? 0 : value;
  });
}

template <class T, class P>
double squared_residual(const MatrixView<T>& x, double scale, Index rank, const RowSource<P>& left,
                        const RowSource<P>& right) {
  constexpr Index kBlockEntries = (64 << 10) / sizeof(P), kMaxCols = 4096 / sizeof(P);
  const Index strips = ceil_div(x.cols, kMaxCols);
  const Index height = std::max(kRowGrain, kBlockEntries / ceil_div(x.cols, strips) / kRowGrain * kRowGrain);
  const Index blocks_in_strip = ceil_div(x.rows, height);
  const double work = simd::work<P>(x.cols) * x.rows * (rank + 6);
  return parallel_total(strips * blocks_in_strip, work, [&](Range blocks) {
    Buffer<P> left_storage, right_storage, panel_storage, model_storage;
    MatrixSpan<P> panel{};
    double total = 0;
    for (Index block = blocks.begin; block < blocks.end; ++block) {
      const Range cols = Range{0, x.cols}.part(block / blocks_in_strip, strips, simd::width<P>);
      const Index first_row = block % blocks_in_strip * height;
      if (block == blocks.begin || first_row == 0) {
        panel = panel_storage.matrix(rank, cols.size());
        copy(panel, right(cols, right_storage).transpose());
      }
      const Range rows{first_row, std::min(x.rows, first_row + height)};
      const MatrixSpan<P> model = model_storage.matrix(rows.size(), cols.size());
      multiply(model, left(rows, left_storage), panel.view());
      const Index runs = strips == 1 ? 1 : rows.size(), length = rows.size() / runs * cols.size();
      for (Index run = 0; run < runs; ++run) {
        total += squared_distance(x.block({first_row + run, first_row + run + 1}, {cols.begin, cols.begin + length}),
                                  scale, model.at(run), height * x.cols);
      }
      if (block % 64 == 63) Execution::poll();
    }
    return total;
  });
}

#define INSTANTIATE(W) template void normalize_columns(MatrixSpan<W>, double*);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T) template double norm(const MatrixView<T>&);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T, P)                                                          \
  template double squared_distance(const MatrixView<T>&, double, const P*, Index); \
  template double squared_residual(const MatrixView<T>&, double, Index, const RowSource<P>&, const RowSource<P>&);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
