#include "kernels/khatri_rao.h"

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/packet.h"

namespace polyad {
namespace {

template <class T>
[[gnu::flatten]] void scale_rows_by(const T* scales, MatrixSpan<T> out, MatrixView<T> in) {
  // Short enough that a wide matrix is still written in order, as far as the memory system can tell.
  const Index block = out.cols <= simd::width<T> ? out.rows : 8;
  for_blocks({0, out.rows}, block, [&](Range rows) {
    simd::for_packets<T>(out.cols, [&](Index r, auto lanes) {
      const auto scale = lanes.load(scales + r);
      Index i = rows.begin;
      for (; i + 4 <= rows.end; i += 4) {  // loads before stores, which in place would stall them
        std::remove_const_t<decltype(scale)> entries[4];
        simd::unrolled<4>([&](int k) { entries[k] = lanes.load(in.at(i + k) + r); });
        simd::unrolled<4>([&](int k) { lanes.store(out.at(i + k, r), simd::pmul(scale, entries[k])); });
      }
      for (; i < rows.end; ++i) lanes.store(out.at(i, r), simd::pmul(scale, lanes.load(in.at(i) + r)));
    });
  });
}

// Many rows narrower than half a packet are taken several at a time, as one wider row.
template <class T>
void scale_rows(const T* scales, MatrixSpan<T> out, MatrixView<T> in) {
  constexpr Index kFold = simd::width<T>;
  if (2 * out.cols < kFold && out.rows >= 8 * kFold && out.row_stride == out.cols && in.row_stride == out.cols) {
    const Index rows = out.rows / kFold, cols = out.cols * kFold;
    T repeated[kFold * kFold];
    for (Index k = 0; k < kFold; ++k) std::copy_n(scales, out.cols, repeated + k * out.cols);
    scale_rows_by<T>(repeated, {out.data, rows, cols, cols}, {in.data, rows, cols, cols});
    in = in.row_block({rows * kFold, out.rows});
    out = out.row_block({rows * kFold, out.rows});
  }
  scale_rows_by(scales, out, in);
}

// out = the rows of leading ⊙ last from row `first`, in one loop: a short run costs more to begin than to write.
template <class T>
[[gnu::flatten]] void write_short_runs(MatrixSpan<T> out, MatrixView<T> leading, MatrixView<T> last, Index first) {
  simd::for_packets<T>(out.cols, [&](Index r, auto lanes) {
    for (Index i = 0, run = 0; i < out.rows; ++run) {
      const auto scale = lanes.load(leading.at(run) + r);
      for (Index k = run == 0 ? first : 0; k < last.rows && i < out.rows; ++k, ++i)
        lanes.store(out.at(i, r), simd::pmul(scale, lanes.load(last.at(k) + r)));
    }
  });
}

// The same for single columns, which are contiguous and take whole packets.
template <class T>
[[gnu::flatten]] void write_column(MatrixSpan<T> out, MatrixView<T> leading, MatrixView<T> last, Index first) {
  for (Index i = 0, run = 0; i < out.rows; ++run, first = 0) {
    const Index count = std::min(last.rows - first, out.rows - i);
    const T& scale = *leading.at(run);
    simd::for_packets<T>(count, [&](Index k, auto lanes) {
      const auto entries = lanes.load(last.data + first + k);
      lanes.store(out.data + i + k, simd::pmul(simd::pset1<std::remove_const_t<decltype(entries)>>(scale), entries));
    });
    i += count;
  }
}

template <class T>
void write_khatri_rao_rows(MatrixSpan<T> out, FactorViews<T> factors, Range rows) {
  const MatrixView<T>& last = factors.back();
  const Index merged_rows = factors[factors.size() - 2].rows * last.rows;
  if (last.rows * last.cols < 64 * simd::width<T> && rows.size() >= 8 * merged_rows && factors.size() > 2) {
    // Short runs cost more to begin than to write, so the last two factors become one.
    Buffer<T> merged;
    std::vector<MatrixView<T>> fewer(factors.begin(), factors.end() - 1);
    fewer.back() = khatri_rao_rows(factors.last(2), {0, merged_rows}, merged);
    return write_khatri_rao_rows<T>(out, fewer, rows);
  }
  const Index first_run = rows.begin / last.rows;
  Buffer<T> storage;
  const MatrixView<T> leading =
      khatri_rao_rows(factors.first(factors.size() - 1), {first_run, ceil_div(rows.end, last.rows)}, storage);
  const Index first = rows.begin - first_run * last.rows;
  if (out.row_stride == 1 && last.row_stride == 1) return write_column(out, leading, last, first);
  if (last.rows < 32 && last.cols <= 2 * simd::width<T>) return write_short_runs(out, leading, last, first);
  for (Index run = 0; run < leading.rows; ++run) {
    const Index offset = (first_run + run) * last.rows;
    const Index begin = std::max(rows.begin, offset), end = std::min(rows.end, offset + last.rows);
    scale_rows(leading.at(run), out.row_block({begin - rows.begin, end - rows.begin}),
               last.row_block({begin - offset, end - offset}));
  }
}

}  // namespace

template <class T>
MatrixView<T> khatri_rao_rows(FactorViews<T> factors, Range rows, Buffer<T>& storage) {
  if (factors.size() == 1) return factors[0].row_block(rows);
  const MatrixSpan<T> out = storage.matrix(rows.size(), factors[0].cols);
  write_khatri_rao_rows(out, factors, rows);
  return factors[0].conjugated ? out.view().conjugate() : out.view();
}

template <class T>
void khatri_rao(MatrixSpan<T> out, FactorViews<T> factors) {
  if (factors.size() == 1) return copy(out, factors[0]);
  parallel_ranges(out.rows, 4 * simd::work<T>(out.cols) * out.rows, 1, [&](Range part) {
    for_blocks(part, std::max<Index>(4096, 32768 / out.cols),
               [&](Range rows) { write_khatri_rao_rows(out.row_block(rows), factors, rows); });
  });
}

template <class T>
void scale_columns(MatrixSpan<T> out, const MatrixView<T>& in, const T* scales) {
  parallel_ranges(out.rows, 2 * simd::work<T>(out.cols) * out.rows, 1,
                  [&](Range rows) { scale_rows(scales, out.row_block(rows), in.row_block(rows)); });
}

#define INSTANTIATE(T)                                                       \
  template MatrixView<T> khatri_rao_rows(FactorViews<T>, Range, Buffer<T>&); \
  template void khatri_rao(MatrixSpan<T>, FactorViews<T>);                   \
  template void scale_columns(MatrixSpan<T>, const MatrixView<T>&, const T*);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
