// The orders in which tiles can cover a block of a product, and what each of them fetches ahead.
#pragma once

#include "base/views.h"
#include "kernels/tile.h"

namespace polyad {

inline constexpr Index kStreams = 64;            // rows of a large operand that are read side by side
inline constexpr Index kStreamLeadBytes = 384;   // how far ahead each row of a large operand is fetched
inline constexpr Index kStripLeadBytes = 16384;  // the same, when the operand is read a strip of rows at a time
inline constexpr Index kNoOffsets[8] = {};

// Covers one cache block with tiles. Hardware prefetchers lose track of many short streams, and a tile that waits for
// memory runs at a third of its speed, so each tile fetches a later one's share of the large operand.
template <class T>
class Tiling {
 public:
  using R = Real<T>;
  static constexpr Index kReals = is_complex<T> ? 2 : 1, kWidth = simd::width<T>, kBytes = sizeof(T);

  Tiling(MatrixSpan<T> c, const MatrixView<T>& a, const MatrixView<T>& b, bool accumulate) : c_(c), a_(a), b_(b) {
    tile_.a_row_stride = a.row_stride * kReals;
    tile_.a_col_stride = a.col_stride * kReals;
    tile_.b_row_stride = b.row_stride * kReals;
    tile_.c_row_stride = c.row_stride * kReals;
    tile_.depth = a.cols;
    tile_.accumulate = accumulate;
    tile_.complex = is_complex<T>;
    tile_.conjugate_a = a.conjugated;
    tile_.conjugate_b = b.conjugated;
    tile_.prefetch_offsets = kNoOffsets;
    tile_.next_prefetch = 0;
    // Tiles of nearly equal width: five packets are 3 + 2, not 4 + 1.
    constexpr Index kBestPackets = simd::kRegisters >= 32 ? 4 : 2;
    const Index packets = ceil_div(c.cols, kWidth);
    set_packets(packets <= kMaxTilePackets ? packets : ceil_div(packets, ceil_div(packets, kBestPackets)));
  }

  // Each entry of a stands for a group.
  Tiling& grouped() {
    kernels_ = TileKernels<R>::table.grouped;
    return *this;
  }

  // Both operands are small.
  void cover_small() {
    prefetch(b_.data, 0);
    for (Index j = 0; j < c_.cols; j += breadth()) run_down(j, 0);
  }

  // The same for `count` products, whose b and c each follow the last.
  void cover_slabs(Index count) {
    const Index b_size = b_.rows * b_.row_stride;
    set_line(0, b_size * kReals, c_.rows * tile_.c_row_stride, b_size * kBytes);
    for (Index j = 0; j < c_.cols; j += breadth()) {
      for (Index i = 0; i < c_.rows; i += height_) {
        prefetch(b_.at(count * b_.rows, std::min(j + i / height_ * kWidth, b_.cols)), b_.row_stride * kBytes);
        run(i, j, count);
      }
    }
  }

  // c has few rows, and b is in some level of cache.
  void cover_cached() {
    if (c_.rows > height_ && packets_ > 3) set_packets(3);
    if (c_.rows <= height_) {
      prefetch(b_.at(0, 2 * breadth()), b_.row_stride * kBytes);
      return run_across(0, breadth() * kBytes);
    }
    for (Index j = 0; j < c_.cols; j += breadth()) {
      prefetch(b_.at(0, j + 2 * breadth()), b_.row_stride * kBytes);
      run_down(j, 0);
    }
  }

  // c is small, and b is one run of rows, which goes on past this block.
  void stream_short_rows_of_b() {
    if (c_.rows > height_ && packets_ > 3) set_packets(3);
    cover_fetching_next(b_);
  }

  // c and b both have few rows. Those of b are fetched a page at a time, and not side by side.
  void stream_pages_of_b() {
    constexpr Index kPage = 4096 / kBytes;
    set_packets(c_.rows <= tile_rows(4) && kMaxTilePackets == 4 ? 4 : 2);  // which divides a page
    prefetch(a_.data, 0);
    for_blocks({0, c_.cols}, kPage, [&](Range page) {
      const T* row = page.end < c_.cols ? b_.at(0, page.end) : b_.at(b_.rows);
      const Index length = std::min(kPage, c_.cols);
      for (Index j = page.begin, fetched = 0; j < page.end; j += breadth()) {
        for (Index count = b_.rows * std::min(breadth(), page.end - j); count > 0; count -= 64 / kBytes) {
          __builtin_prefetch(row + fetched);
          if ((fetched += 64 / kBytes) >= length) row += b_.row_stride, fetched = 0;
        }
        for (Index i = 0; i < c_.rows; i += height_) run(i, j);
      }
    });
  }

  // b is in cache, and the rows of a are contiguous.
  void stream_rows_of_a() {
    static constexpr Index kTwoLines[8] = {0, 0, 0, 0, 64, 64, 64, 64};
    const Index row_length = a_.cols * a_.col_stride, tiles = ceil_div(c_.cols, breadth());
    const Index lead = ceil_div(kStripLeadBytes / kBytes, height_ * row_length) * height_;
    const bool in_order = a_.row_stride < row_length + a_.col_stride;  // which memory delivers faster than row by row
    Index offsets[8];
    for (Index i = 0; i < 8; ++i) {
      offsets[i] = !in_order ? std::min(i, height_ - 1) * a_.row_stride * kBytes : a_.col_stride > 1 ? kTwoLines[i] : 0;
    }
    tile_.prefetch_offsets = offsets;
    const Index step = a_.col_stride * kBytes / kReals;
    const Index strip_bytes = height_ * a_.row_stride * kBytes;
    prefetch(a_.at(lead), in_order ? ceil_div(step * height_, tiles) : step);
    if (tiles == 1) run_down(0, strip_bytes);
    for (Index i = 0; i < c_.rows && tiles > 1; i += height_) {
      prefetch(a_.at(i + lead), tile_.prefetch_step);
      run_across(i, in_order ? fetched_bytes() : 0);
    }
    tile_.prefetch_offsets = kNoOffsets;
  }

  // b is in cache, and the columns of a are contiguous.
  void stream_columns_of_a() {
    if (is_one_small_run(a_.transpose())) return cover_fetching_next(a_.transpose());
    for (Index i = 0; i < c_.rows; i += height_) {
      prefetch(ahead_of(a_.transpose(), i), a_.col_stride * kBytes);
      run_across(i, 0);
    }
  }

  // a is in cache. A tile fetches one packet of b a step, so a strip has no more packets than tiles.
  void stream_b() {
    set_packets(std::min(packets_, ceil_div(c_.rows, kMaxTileRows)));
    height_ = ceil_div(c_.rows, ceil_div(c_.rows, height_));
    if (is_one_small_run(b_)) return cover_fetching_next(b_);
    const Index in_line = c_.rows <= height_ ? (c_.cols - kStreamLeadBytes / kBytes) / breadth() : 0;
    if (in_line > 0) {
      prefetch(ahead_of(b_, 0), b_.row_stride * kBytes);
      set_line(0, breadth() * kReals, breadth() * kReals, breadth() * kBytes);
      run(0, 0, in_line);
    }
    for (Index j = std::max<Index>(0, in_line) * breadth(); j < c_.cols; j += breadth()) {
      const T* ahead = ahead_of(b_, j);
      for (Index i = 0; i < c_.rows && packets_ > 1; ++i) {  // with many rows, c is as many streams again
        for (Index p = 0; p < packets_; ++p) __builtin_prefetch(c_.at(i, j + (8 + p) * kWidth), 1, 2);
      }
      for (Index i = 0, packet = 0; i < c_.rows; i += height_, ++packet) {
        prefetch(ahead + std::min(packet, packets_ - 1) * kWidth, b_.row_stride * kBytes);
        run(i, j);
      }
    }
  }

  // The product is shallow, and most of its time goes to writing c. Before each tile, a later one's place is fetched.
  void stream_c() {
    prefetch(b_.data, 0);
    for (Index i = 0; i < c_.rows; i += height_) {
      for (Index j = 0; j < c_.cols; j += breadth()) {
        const Index later = j + 4 * breadth();
        const T* first = later < c_.cols ? c_.at(i, later) : c_.at(i + height_, later - c_.cols);
        for (Index row = 0; row < height_; ++row) {
          for (Index p = 0; p < breadth(); p += 64 / kBytes) __builtin_prefetch(first + row * c_.row_stride + p, 1);
        }
        run(i, j);
      }
    }
  }

 private:
  static bool is_one_small_run(const MatrixView<T>& block) {
    return block.row_stride == block.cols && block.rows * block.cols * kBytes <= (256 << 10);
  }

  // The block of the large operand is contiguous, and so is the next. The tiles fetch that in order.
  void cover_fetching_next(const MatrixView<T>& block) {
    const Index tiles = ceil_div(c_.rows, height_) * ceil_div(c_.cols, breadth());
    prefetch(block.at(block.rows), ceil_div(block.cols * kBytes, tiles * kReals));
    if (c_.rows < c_.cols ? c_.rows > height_ : c_.cols <= breadth()) {
      for (Index j = 0; j < c_.cols; j += breadth()) run_down(j, fetched_bytes());
    } else {
      for (Index i = 0; i < c_.rows; i += height_) run_across(i, fetched_bytes());
    }
  }

  // Further along the rows of `block` than `column`, or in the block below it when they end.
  static const T* ahead_of(const MatrixView<T>& block, Index column) {
    const Index ahead = column + kStreamLeadBytes / kBytes;
    return ahead < block.cols ? block.at(0, ahead) : block.at(ahead / block.cols * block.rows, ahead % block.cols);
  }

  void set_packets(Index packets) {
    static constexpr int kHeights[] = {tile_rows(1), tile_rows(2), tile_rows(3), tile_rows(4)};
    packets_ = packets;
    height_ = kHeights[packets - 1];
  }

  void prefetch(const T* from, Index step) {
    tile_.prefetch = reinterpret_cast<const char*>(from);
    tile_.prefetch_step = step;
  }

  Index breadth() const { return packets_ * kWidth; }
  // How far one tile moves along what it fetches.
  Index fetched_bytes() const { return tile_.prefetch_step * tile_.depth * kReals; }

  // A column of tiles. Each fetches `advance` bytes further on than the last.
  void run_down(Index j, Index advance) {
    const Index count = c_.rows / height_;
    set_line(height_ * tile_.a_row_stride, 0, height_ * tile_.c_row_stride, advance);
    if (count > 0) run(0, j, count);
    if (count * height_ < c_.rows) run(count * height_, j);
  }

  void run_across(Index i, Index advance) {
    const Index count = c_.cols / breadth();
    set_line(0, breadth() * kReals, breadth() * kReals, advance);
    if (count > 0) run(i, 0, count);
    if (count * breadth() < c_.cols) run(i, count * breadth());
  }

  void set_line(Index next_a, Index next_b, Index next_c, Index next_prefetch) {
    tile_.next_a = next_a;
    tile_.next_b = next_b;
    tile_.next_c = next_c;
    tile_.next_prefetch = next_prefetch;
  }

  void run(Index i, Index j, Index count = 1) {
    tile_.count = count;
    const Index rows = std::min(height_, c_.rows - i), cols = std::min(breadth(), c_.cols - j);
    const Index leading_packets = (cols - 1) / kWidth;
    tile_.a = reinterpret_cast<const R*>(a_.at(i));
    tile_.b = reinterpret_cast<const R*>(b_.data + j);
    tile_.c = reinterpret_cast<R*>(c_.at(i, j));
    tile_.last_lanes = (cols - leading_packets * kWidth) * kReals;
    const TileEdge edge = cols % kWidth == 0 ? kAllLanes : 2 * cols == kWidth ? kHalfPacket : kSomeLanes;
    kernels_[leading_packets][rows - 1][edge](tile_);
    tile_.prefetch += count * tile_.next_prefetch;
  }

  MatrixSpan<T> c_;
  const MatrixView<T>&a_, &b_;
  const TileKernel<R> (*kernels_)[kMaxTileRows][3] = TileKernels<R>::table.of;
  Tile<R> tile_;
  Index packets_, height_;
};

}  // namespace polyad
