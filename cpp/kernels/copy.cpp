#include "kernels/copy.h"

#include "kernels/packet.h"

namespace polyad {
namespace {

// Transposes whole squares of packets in registers, and returns the rows and columns that they covered.
template <class T>
std::pair<Index, Index> transpose_squares(MatrixSpan<T> to, const MatrixView<T>& from, double scale) {
  using namespace simd;
  constexpr int kSide = width<T>;
  const Index rows = from.rows / kSide * kSide, cols = from.cols / kSide * kSide;
  const Packet<T> factor = pset1<Packet<T>>(static_cast<T>(scale));
  for (Index j = 0; j < cols; j += kSide) {
    for (Index i = 0; i < rows; i += kSide) {
      PacketBlock<Packet<T>, kSide> square;
      for (int k = 0; k < kSide; ++k) {
        __builtin_prefetch(from.at(i, j + k + 2 * kSide), 0, 2);
        square.packet[k] = pmul(ploadu<Packet<T>>(from.at(i, j + k)), factor);
      }
      ptranspose(square);
      for (int k = 0; k < kSide; ++k) pstoreu(to.at(i + k, j), square.packet[k]);
    }
  }
  return {rows, cols};
}

// Transposes a long matrix with a few rows or columns. With their number known to it, the compiler shuffles vectors.
// Returns false, and does nothing, for any other.
template <class T>
[[gnu::flatten]] bool transpose_thin(MatrixSpan<T> to, const MatrixView<T>& from) {
  const Index few = std::min(from.rows, from.cols), many = std::max(from.rows, from.cols);
  const bool tall = from.rows > from.cols;
  if (few < 2 || few > 4 || many < 32 || (tall ? to.row_stride : from.col_stride) != few) return false;
  const Index stride = tall ? from.col_stride : to.row_stride;
  with_size<4>(few, [&](auto count) {
    const auto for_entries = [&](const auto& move) {
      POLYAD_INDEPENDENT_TURNS
      for (Index i = 0; i < many; ++i) {
        for (Index j = 0; j < count; ++j) move(i * count + j, j * stride + i);
      }
    };
    T* const out = to.data;
    const T* const in = from.data;
    tall ? for_entries([=](Index mixed, Index apart) { out[mixed] = in[apart]; })
         : for_entries([=](Index mixed, Index apart) { out[apart] = in[mixed]; });
  });
  return true;
}

template <class To, class From, class Convert>
void copy_entries(MatrixSpan<To> to, const MatrixView<From>& from, const Convert& converted) {
  if (from.col_stride == 1) {
    const bool flat = from.row_stride == from.cols && to.row_stride == from.cols;
    const Index rows = flat ? 1 : from.rows, cols = flat ? from.rows * from.cols : from.cols;
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols && rows > 4; j += 64 / sizeof(From)) __builtin_prefetch(from.at(i + 4, j), 0, 2);
      std::transform(from.at(i), from.at(i) + cols, to.at(i), converted);
    }
    return;
  }
  // A few rows at a time, so that a transposed source is read by whole cache lines.
  for_blocks({0, from.rows}, 8, [&](Range rows) {
    for (Index j = 0; j < from.cols; ++j) {
      for (Index i = rows.begin; i < rows.end; ++i) *to.at(i, j) = converted(*from.at(i, j));
    }
  });
}

template <class To, class From>
void copy_as_reals(MatrixSpan<To> to, const MatrixView<From>& from, double scale) {
  const double imaginary_scale = from.conjugated ? -scale : scale;
  const bool flat = from.row_stride == from.cols && to.row_stride == from.cols;
  const Index rows = flat ? 1 : from.rows, reals = 2 * (flat ? from.rows * from.cols : from.cols);
  for (Index i = 0; i < rows; ++i) {
    const auto* in = reinterpret_cast<const Real<From>*>(from.at(i));
    auto* out = reinterpret_cast<Real<To>*>(to.at(i));
    for (Index j = 0; j < reals; j += 2) {
      const double real = in[j] * scale, imaginary = in[j + 1] * imaginary_scale;
      out[j] = static_cast<Real<To>>(real);
      out[j + 1] = static_cast<Real<To>>(imaginary);
    }
  }
}

template <class T>
void decode_rows(MatrixSpan<T> to, const MatrixView<T>& from) {
  const Encoding encoding = from.reading.encoding;
  if (from.row_stride == from.cols && to.row_stride == from.cols)
    return decode(to.data, from.data, from.rows * from.cols, encoding);
  for (Index i = 0; i < from.rows; ++i) {
    prefetch(from.row_block({i + 4, i + 5}).data, from.cols, encoding);
    decode(to.at(i), from.row_block({i, i + 1}).data, from.cols, encoding);
  }
}

// Decodes a block at a time, in storage order. One of the strides of a view of a tensor is 1.
template <class To, class From>
[[gnu::noinline]] void copy_decoded(MatrixSpan<To> to, const MatrixView<From>& from, double scale) {
  constexpr Index kBlock = 4096;
  const bool by_rows = from.col_stride == 1;
  if constexpr (std::is_same_v<To, From>) {
    if (by_rows && scale == 1 && from.reading.entries == Entries::plain && !from.conjugated)
      return decode_rows(to, from);
  }
  const MatrixView<From> stored = by_rows ? from : from.transpose();
  const Index length = stored.col_stride == 1 ? std::clamp<Index>(stored.cols, 1, kBlock / 8) : 1;
  Buffer<From> storage;
  for_blocks({0, stored.rows}, kBlock / length, [&](Range rows) {
    for_blocks({0, stored.cols}, length, [&](Range cols) {
      const MatrixSpan<From> block = storage.matrix(rows.size(), cols.size());
      decode_rows(block, stored.block(rows, cols));
      MatrixView<From> plain = from.conjugated ? block.view().conjugate() : block.view();
      plain.reading.entries = from.reading.entries;
      by_rows ? copy(to.block(rows, cols), plain, scale) : copy(to.block(cols, rows), plain.transpose(), scale);
    });
  });
}

}  // namespace

template <class To, class From>
void copy(MatrixSpan<To> to, const MatrixView<From>& from, double scale) {
  if (from.reading.encoding) return copy_decoded(to, from, scale);
  if (from.cols == 1 && from.rows > 1 && from.row_stride == 1 && to.row_stride == 1)  // a column is quicker as a row
    return copy(MatrixSpan<To>{to.data, 1, to.rows, to.rows}, from.transpose(), scale);
  if constexpr (is_complex<To>) {
    if (from.col_stride == 1 && from.reading.entries == Entries::plain) return copy_as_reals(to, from, scale);
  }
  const auto scaled = [scale](From entry) { return static_cast<To>(static_cast<Wide<From>>(entry) * scale); };
  const auto is_moved_thin = [&] {
    if constexpr (std::is_same_v<To, From>) return from.row_stride == 1 && scale == 1 && transpose_thin(to, from);
    return false;
  };
  if (from.reading.entries == Entries::observed)
    return copy_entries(to, from, [](From entry) { return To(is_gap(entry) ? 0 : 1); });
  if (from.reading.entries == Entries::zero_filled) {
    copy_entries(to, from, [scaled](From entry) { return scaled(is_gap(entry) ? From(0) : entry); });
  } else if (!is_moved_thin()) {
    Index rows = 0, cols = 0;
    if constexpr (std::is_same_v<To, From> && !is_complex<To>) {
      const bool representable = static_cast<To>(scale) == scale;
      if (from.row_stride == 1 && from.col_stride != 1 && representable) {
        std::tie(rows, cols) = transpose_squares(to, from, scale);
        copy_entries(to.block({0, rows}, {cols, to.cols}), from.block({0, rows}, {cols, to.cols}), scaled);
      }
    }
    copy_entries(to.row_block({rows, to.rows}), from.row_block({rows, to.rows}), scaled);
  }
  if constexpr (is_complex<To>) {
    if (from.conjugated) to.eigen() = to.eigen().conjugate();
  }
}

template void copy(MatrixSpan<float>, const MatrixView<double>&, double);
template void copy(MatrixSpan<std::complex<float>>, const MatrixView<std::complex<double>>&, double);
#define INSTANTIATE(T, P) template void copy(MatrixSpan<P>, const MatrixView<T>&, double);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
