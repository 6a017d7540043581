// Views of matrices and tensors that someone else owns.
#pragma once

#include <cmath>
#include <functional>
#include <numeric>

#include "base/encoding.h"

namespace polyad {

// How a kernel reads a tensor in which NaN marks the missing entries.
enum class Entries : char {
  plain,        // there are no gaps
  zero_filled,  // a gap is 0
  observed,     // a gap is 0, and every other entry is 1
};

// Entries that cannot be read in place are converted a block at a time.
struct Reading {
  [[no_unique_address]] Encoding encoding{};
  Entries entries = Entries::plain;

  bool is_in_place() const { return entries == Entries::plain && !encoding; }

  // The address of a later entry. With an encoding, only `decode` may read there.
  template <class T>
  const T* advanced(const T* data, Index count) const {
    return encoding ? reinterpret_cast<const T*>(reinterpret_cast<const char*>(data) + count * encoding.bytes)
                    : data + count;
  }
};

template <class T>
inline bool is_gap(T entry) {
  return std::isunordered(std::real(entry), std::imag(entry));
}

// A read-only matrix with any strides, counted in entries.
template <class T>
struct MatrixView {
  const T* data;
  Index rows, cols, row_stride, col_stride = 1;
  bool conjugated = false;
  Reading reading{};

  const T* at(Index i, Index j = 0) const { return data + i * row_stride + j * col_stride; }
  MatrixView block(Range r, Range c) const {
    const T* first = reading.advanced(data, r.begin * row_stride + c.begin * col_stride);
    return {first, r.size(), c.size(), row_stride, col_stride, conjugated, reading};
  }
  MatrixView row_block(Range r) const { return block(r, {0, cols}); }
  MatrixView col_block(Range c) const { return block({0, rows}, c); }
  MatrixView transpose() const { return {data, cols, rows, col_stride, row_stride, conjugated, reading}; }
  MatrixView conjugate() const { return {data, rows, cols, row_stride, col_stride, !conjugated, reading}; }
  MatrixView adjoint() const { return transpose().conjugate(); }
};

// A writable matrix whose rows are contiguous.
template <class T>
struct MatrixSpan {
  T* data;
  Index rows, cols, row_stride;

  T* at(Index i, Index j = 0) const { return data + i * row_stride + j; }
  MatrixSpan block(Range r, Range c) const { return {at(r.begin, c.begin), r.size(), c.size(), row_stride}; }
  MatrixSpan row_block(Range r) const { return block(r, {0, cols}); }
  MatrixSpan col_block(Range c) const { return block({0, rows}, c); }
  MatrixView<T> view() const { return {data, rows, cols, row_stride}; }
  auto eigen() const {
    return Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>>(data, rows, cols, Eigen::OuterStride<>(row_stride));
  }
};

template <class T>
MatrixView<T> view(const Matrix<T>& m) {
  return {m.data(), m.rows(), m.cols(), m.cols()};
}

template <class T>
MatrixSpan<T> span(Matrix<T>& m) {
  return {m.data(), m.rows(), m.cols(), m.cols()};
}

// The sizes of a contiguous tensor seen as three-way: the modes stored outside some modes, those, and the ones inside.
struct Slabs {
  Index outer, middle, inner;
};

// The shape and order of a contiguous tensor. A mode's position is its place in storage, slowest first.
struct Layout {
  Shape shape;
  bool fortran = false;

  int order() const { return static_cast<int>(shape.size()); }
  Index size() const { return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies<>()); }

  // Maps a mode to its position, and back.
  int position(int mode) const { return fortran ? order() - 1 - mode : mode; }

  // Split around the positions first, ..., last - 1.
  Slabs around_positions(int first, int last) const {
    Slabs slabs{1, 1, 1};
    for (int p = 0; p < order(); ++p) {
      (p < first ? slabs.outer : p < last ? slabs.middle : slabs.inner) *= shape[position(p)];
    }
    return slabs;
  }
  Slabs around(int mode) const { return around_positions(position(mode), position(mode) + 1); }

  // The index of the entry at this offset.
  Shape index_at(Index offset) const {
    Shape index(order());
    for (int p = order() - 1; p >= 0; --p) {
      index[position(p)] = offset % shape[position(p)];
      offset /= shape[position(p)];
    }
    return index;
  }

  Layout resized(int mode, Index size) const {
    Layout result = *this;
    result.shape[mode] = size;
    return result;
  }
};

template <class T>
struct TensorView : Layout {
  const T* data;
  Reading reading{};

  bool has_gaps() const { return reading.entries != Entries::plain; }
  TensorView read_as(Entries how) const { return {*this, data, {reading.encoding, how}}; }

  MatrixView<T> matrix(Index offset, Index rows, Index cols) const {
    return {reading.advanced(data, offset), rows, cols, cols, 1, false, reading};
  }
  MatrixView<T> flat() const { return matrix(0, 1, size()); }

  // The given indices of the mode that is stored outermost.
  TensorView slabs(Range range) const {
    return {resized(position(0), range.size()), reading.advanced(data, range.begin * around_positions(0, 1).inner),
            reading};
  }
};

// A matrix read in place from a tensor. Each of its two axes counts blocks, and evenly spaced entries in a block.
template <class T>
struct Unfolding {
  struct Axis {
    Index blocks, block_stride, length, stride;

    Index size() const { return blocks * length; }

    // Calls body(part of the range, its offset in the tensor) for each block that the range touches.
    template <class Body>
    void for_runs(Range range, Body&& body) const {
      if (blocks == 1) return body(range, range.begin * stride);
      Index block = range.begin / length, within = range.begin - block * length;
      for (Index begin = range.begin; begin < range.end; ++block, within = 0) {
        const Index end = std::min(range.end, begin + length - within);
        body(Range{begin, end}, block * block_stride + within * stride);
        begin = end;
      }
    }
  };

  const T* data;
  Axis rows, cols;
  Reading reading;

  // Rows follow the middle of `s`, and columns the rest in storage order.
  static Unfolding of_middle(const T* data, Slabs s, Reading reading) {
    const Axis rest = s.inner == 1 ? Axis{1, 0, s.outer, s.middle} : Axis{s.outer, s.middle * s.inner, s.inner, 1};
    return {data, {1, 0, s.middle, s.inner}, rest, reading};
  }
  static Unfolding of_mode(const TensorView<T>& x, int mode) { return of_middle(x.data, x.around(mode), x.reading); }

  Unfolding transpose() const { return {data, cols, rows, reading}; }

  // Calls body(rows, columns, that part as a strided matrix) until the given block is covered.
  template <class Body>
  void for_parts(Range row_range, Range col_range, Body&& body) const {
    rows.for_runs(row_range, [&](Range r, Index row_offset) {
      cols.for_runs(col_range, [&](Range c, Index col_offset) {
        body(r, c,
             MatrixView<T>{reading.advanced(data, row_offset + col_offset), r.size(), c.size(), rows.stride,
                           cols.stride, false, reading});
      });
    });
  }
};

}  // namespace polyad
