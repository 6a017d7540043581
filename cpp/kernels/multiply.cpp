#include "kernels/multiply.h"

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/narrow.h"
#include "kernels/tiling.h"

namespace polyad {
namespace {

constexpr Index kCacheBytes = 192 << 10;      // a block that is reused stays in any level-2 cache
constexpr Index kRivalStrideBytes = 8 << 10;  // streams a multiple of this apart compete for the same cache sets
constexpr Index kFewStreams = 4;              // which the hardware follows unaided

template <class T>
[[gnu::noinline]] void multiply_in_blocks(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                          bool accumulate, bool pack_b) {
  constexpr Index kCached = kCacheBytes / sizeof(T), kMaxRows = 192, kMaxDepth = 2048, kMaxCols = 1024 / sizeof(T);
  Index row_block, col_block = std::min(c.cols, kMaxCols), depth_block = kStreams;
  void (Tiling<T>::*cover)();
  if (a.cols <= 96 && c.rows >= std::max<Index>(2 * a.cols, 2 * kMaxTileRows) && c.cols >= 4 * kMaxCols &&
      c.rows * c.cols > kCached) {
    cover = &Tiling<T>::stream_c;
    row_block = c.rows;
    depth_block = a.cols;
    col_block = kCached / a.cols / 64 * 64;
  } else if (!pack_b && c.cols > c.rows && c.rows <= kMaxRows) {
    cover = a.cols <= kFewStreams && c.rows <= kMaxTileRows ? &Tiling<T>::cover_cached : &Tiling<T>::stream_b;
    row_block = c.rows;
    if (c.rows <= kMaxTileRows) depth_block /= 2;  // reloading so few sums costs less than more streams do
    if (c.rows <= kMaxTileRows && a.cols > kFewStreams && b.row_stride * sizeof(T) % kRivalStrideBytes == 0) {
      cover = &Tiling<T>::stream_pages_of_b;
      depth_block = c.rows <= kFewStreams ? kFewStreams : 2 * kFewStreams;
    }
    col_block = kCached / row_block / 32 * 32;
  } else if (!b.reading.is_in_place() && b.col_stride == 1 && c.rows <= 2 * kMaxTileRows && c.cols > kMaxCols) {
    cover = &Tiling<T>::cover_cached;  // converting b is most of the work, and quicker in long runs
    row_block = c.rows;
    col_block = 8 * kMaxCols;
    depth_block = kStreams / 4;
  } else if (a.col_stride <= a.row_stride) {
    cover = &Tiling<T>::stream_rows_of_a;
    row_block = 256 * kRowGrain;
    depth_block = std::min(kMaxDepth, kCached / col_block);
  } else {
    cover = &Tiling<T>::stream_columns_of_a;
    row_block = kCached / col_block / kRowGrain * kRowGrain;
    if (a.col_stride == a.rows && a.rows * kStreams > kCached * 2 / 3)
      depth_block /= 2;  // the next block is cached too
    if (a.col_stride * sizeof(T) % kRivalStrideBytes == 0) depth_block = c.cols <= simd::width<T> ? 12 : kStreams / 2;
  }
  depth_block = ceil_div(a.cols, ceil_div(a.cols, depth_block + depth_block / 16 * 4));

  Buffer<T> panel;
  Index since_poll = 0;
  for_blocks({0, c.cols}, col_block, [&](Range cols) {
    for_blocks({0, c.rows}, row_block, [&](Range rows) {
      for_blocks({0, a.cols}, depth_block, [&](Range depth) {
        const MatrixView<T> left = a.block(rows, depth);
        MatrixView<T> right = b.block(depth, cols);
        if (pack_b) {
          const MatrixSpan<T> packed = panel.matrix(depth.size(), cols.size());
          copy(packed, right);
          right = packed.view();
        }
        if (cover == &Tiling<T>::stream_columns_of_a && b.col_stride == 1 && depth.end < b.rows) {
          for (Index t = depth.end; t < depth.end + depth.size(); ++t) {  // the next block of b may be in memory too
            for (Index j = cols.begin; j < cols.end; j += 64 / sizeof(T)) __builtin_prefetch(b.at(t, j));
          }
        }
        Tiling<T> tiling(c.block(rows, cols), left, right, accumulate || depth.begin > 0);
        (tiling.*cover)();
        since_poll += rows.size() * cols.size() * depth.size();
        if (since_poll > (1 << 22)) {
          since_poll = 0;
          Execution::poll();
        }
      });
    });
  });
}

// Converts a in blocks that follow its storage order.
template <class T>
[[gnu::noinline]] void multiply_converting(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b,
                                           bool accumulate) {
  constexpr Index kRun = 2048 / sizeof(T);
  const bool by_rows = a.col_stride <= a.row_stride;
  const Index length = by_rows ? a.cols : a.rows, run = length < 2 * kRun ? std::max<Index>(1, length) : kRun;
  const Index runs = std::max<Index>(2, kRun / run) * kRowGrain;
  Buffer<T> storage;
  for_blocks({0, a.rows}, by_rows ? runs : run, [&](Range rows) {
    for_blocks({0, a.cols}, by_rows ? run : runs, [&](Range depth) {
      const MatrixView<T> stored = by_rows ? a.block(rows, depth) : a.block(rows, depth).transpose();
      const MatrixSpan<T> block = storage.matrix(stored.rows, stored.cols);
      copy(block, stored);
      multiply(c.row_block(rows), by_rows ? block.view() : block.view().transpose(), b.row_block(depth),
               accumulate || depth.begin > 0);
    });
    if (rows.begin > 0) Execution::poll();
  });
}

}  // namespace

template <class T>
void multiply(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b, bool accumulate) {
  constexpr Index kSmallOperand = 1024;
  if (c.cols == 0 || (a.cols == 0 && accumulate)) return;
  if (!a.reading.is_in_place()) return multiply_converting(c, a, b, accumulate);
  if (const Route<T> route = b.reading.is_in_place() ? narrow_route(c, a, b) : nullptr)
    return route(c, a, b, accumulate);
  const bool pack_b = ((b.col_stride != 1 && b.cols > 1) || !b.reading.is_in_place()) && a.cols > 0;
  if (a.cols == 0 || (!pack_b && std::max(a.rows, b.cols) * a.cols <= kSmallOperand)) {
    Tiling<T>(c, a, b, accumulate).cover_small();
  } else if (c.rows > 0) {
    multiply_in_blocks(c, a, b, accumulate, pack_b);
  }
}

template <class T>
void parallel_multiply(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b) {
  const double work = simd::work<T>(b.cols) * a.rows * a.cols + 0.5 * a.cols * b.cols;
  // A product with few rows is bound by memory, and wants long runs. Cutting its terms instead costs little.
  const bool long_runs = c.rows <= kMaxTileRows && (a.cols >= 512 || c.cols * sizeof(T) >= (128 << 10));
  const Index grain = (long_runs ? 16 << 10 : 2 << 10) / sizeof(T);
  if (c.cols > c.rows && c.cols >= 8 * grain) {
    parallel_ranges(c.cols, work, grain, [&](Range cols) { multiply(c.col_block(cols), a, b.col_block(cols)); });
  } else {
    const auto add_terms = [&](Range rows, Range terms, MatrixSpan<T> target) {
      multiply(target, a.block(rows, terms), b.row_block(terms));
    };
    parallel_sum(c, a.cols, work, add_terms, least_parts<T>(c.cols, a.col_stride == 1));
  }
}

template <class T>
void parallel_multiply(MatrixSpan<T> c, const Unfolding<T>& a, Range rows, Range cols, const MatrixView<T>& b) {
  const double work = (simd::work<T>(b.cols) + 0.5) * c.rows * b.rows;
  parallel_sum(c, b.rows, work, [&](Range part, Range terms, MatrixSpan<T> target) {
    multiply(target, a, {rows.begin + part.begin, rows.begin + part.end},
             {cols.begin + terms.begin, cols.begin + terms.end}, b.row_block(terms), false);
  });
}

#define INSTANTIATE(T)                                                                                     \
  template void parallel_multiply(MatrixSpan<T>, const Unfolding<T>&, Range, Range, const MatrixView<T>&); \
  template void multiply(MatrixSpan<T>, const MatrixView<T>&, const MatrixView<T>&, bool);                 \
  template void parallel_multiply(MatrixSpan<T>, const MatrixView<T>&, const MatrixView<T>&);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
