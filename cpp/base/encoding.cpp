#include "base/encoding.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace polyad {
namespace {

template <class Stored, class R, class Convert>
void decode_as(R* __restrict out, const void* stored, Index count, bool swapped, const Convert& convert) {
  using Bytes = std::array<unsigned char, sizeof(Stored)>;
  const auto decode_all = [&](const auto& reorder) {
    for (Index i = 0; i < count; ++i) {
      Stored entry;
      std::memcpy(&entry, static_cast<const char*>(stored) + i * sizeof(Stored), sizeof(Stored));
      out[i] = convert(reorder(entry));
    }
  };
  if (!swapped) return decode_all(std::identity());
  decode_all([](Stored entry) {
    Bytes bytes = std::bit_cast<Bytes>(entry);
    std::ranges::reverse(bytes);
    return std::bit_cast<Stored>(bytes);
  });
}

// Every second entry, as in the real part of a complex array, is common enough to get a loop that vectorises.
template <Index Bytes>
void copy_run(char* __restrict out, const char* __restrict from, Index count, Index stride) {
  const auto copy_at = [=](auto step) {
    const auto copy_entry = [=](Index i) { std::memcpy(out + i * Bytes, from + i * step, Bytes); };
    Index i = 0;
    for (; Bytes == 16 && i + 4 <= count; i += 4) {  // no vector is quicker, and too few loads would be in flight
      for (const Index k : {0, 2}) __builtin_prefetch(from + (i + k + 64) * step);
      copy_entry(i), copy_entry(i + 1), copy_entry(i + 2), copy_entry(i + 3);
    }
    for (; i < count; ++i) copy_entry(i);
  };
  if (count * Bytes < 64) return copy_at(stride);
  if (stride == Bytes) return void(std::memcpy(out, from, count * Bytes));
  stride == 2 * Bytes ? copy_at(std::integral_constant<Index, 2 * Bytes>()) : copy_at(stride);
}

// Integers are computed in double precision.
void decode_reals(double* out, const void* stored, Index count, Encoding encoding) {
  const auto as = [&]<class Stored>(Stored) {
    decode_as<Stored>(out, stored, count, encoding.swapped, [](Stored entry) { return static_cast<double>(entry); });
  };
  const auto as_integers = [&]<class Signed>(Signed) {
    encoding.kind == 'i' ? as(Signed{}) : as(std::make_unsigned_t<Signed>{});
  };
  if (encoding.kind == 'f' || encoding.kind == 'c') return as(double{});
  if (encoding.kind == 'b') return decode_as<std::uint8_t>(out, stored, count, false, [](auto b) { return b != 0; });
  if (encoding.bytes == 1) return as_integers(std::int8_t{});
  if (encoding.bytes == 2) return as_integers(std::int16_t{});
  encoding.bytes == 4 ? as_integers(std::int32_t{}) : as_integers(std::int64_t{});
}

// And half precision in single.
void decode_reals(float* out, const void* stored, Index count, Encoding encoding) {
  if (encoding.bytes > 2) return decode_as<float>(out, stored, count, encoding.swapped, std::identity());
  decode_as<std::uint16_t>(out, stored, count, encoding.swapped,
                           [](auto bits) { return static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(bits)); });
}

}  // namespace

Spacing::Spacing(const void* origin, const Shape& shape, const Shape& strides)
    : origin_(static_cast<const char*>(origin)) {
  for (Index mode = std::ssize(shape) - 1; mode >= 0; --mode) {
    if (shape[mode] == 1) continue;
    if (!axes_.empty() && strides[mode] == axes_.back().size * axes_.back().stride) {
      axes_.back().size *= shape[mode];
    } else {
      axes_.push_back({shape[mode], strides[mode]});
    }
  }
  if (axes_.size() < 2) axes_.resize(2, {1, 0});
}

const char* Spacing::start_of_run(Index run) const {
  const char* start = origin_;
  for (const Axis& axis : std::span(axes_).subspan(1)) {
    start += run % axis.size * axis.stride;
    run /= axis.size;
  }
  return start;
}

std::pair<const char*, Index> Spacing::locate(const void* entry, Index bytes) const {
  const Index offset = (static_cast<const char*>(entry) - origin_) / bytes;
  return {start_of_run(offset / axes_[0].size) + offset % axes_[0].size * axes_[0].stride, axes_[0].stride};
}

template <Index Bytes>
void Spacing::gather_from(char* out, Index first, Index count) const {
  const Axis inner = axes_[0], outer = axes_[1];
  while (count > 0) {  // one matrix of the two innermost axes at a time
    const Index first_run = first / inner.size, runs = outer.size - first_run % outer.size;
    Index column = first - first_run * inner.size;
    const char* run = start_of_run(first_run);
    for (Index k = 0; k < runs && count > 0; ++k, run += outer.stride, column = 0) {
      const Index length = std::min(count, inner.size - column);
      copy_run<Bytes>(out, run + column * inner.stride, length, inner.stride);
      out += length * Bytes;
      first += length;
      count -= length;
    }
  }
}

void Spacing::gather(void* out, const void* first, Index count, Index bytes) const {
  static constexpr std::array kBySize{&Spacing::gather_from<1>, &Spacing::gather_from<2>, &Spacing::gather_from<4>,
                                      &Spacing::gather_from<8>, &Spacing::gather_from<16>};
  const int log_bytes = std::countr_zero(static_cast<unsigned>(bytes));
  (this->*kBySize[log_bytes])(static_cast<char*>(out), (static_cast<const char*>(first) - origin_) >> log_bytes, count);
}

void prefetch(const void* stored, Index count, Encoding encoding) {
  const auto [first, stride] = encoding.spacing ? encoding.spacing->locate(stored, encoding.bytes)
                                                : std::pair(static_cast<const char*>(stored), Index{encoding.bytes});
  if (encoding.spacing && count * stride >= 4096) return;  // so long a run is quicker unaided
  for (Index byte = 0; byte < std::min<Index>(count * stride, 4096); byte += 64) __builtin_prefetch(first + byte, 0, 2);
}

template <class T>
void decode(T* out, const void* stored, Index count, Encoding encoding) {
  const auto convert = [&](T* to, const void* from, Index entries) {
    decode_reals(reinterpret_cast<Real<T>*>(to), from, entries * (is_complex<T> ? 2 : 1), encoding);
  };
  if (!encoding.spacing) return convert(out, stored, count);
  if (encoding.kind == (is_complex<T> ? 'c' : 'f') && encoding.bytes == sizeof(T) && !encoding.swapped)
    return encoding.spacing->gather(out, stored, count, sizeof(T));
  constexpr Index kBlock = 512;
  alignas(64) char gathered[kBlock * sizeof(T)];
  for_blocks({0, count}, kBlock, [&](Range block) {
    const char* first = static_cast<const char*>(stored) + block.begin * encoding.bytes;
    encoding.spacing->gather(gathered, first, block.size(), encoding.bytes);
    convert(out + block.begin, gathered, block.size());
  });
}

#define INSTANTIATE(T) template void decode(T*, const void*, Index, Encoding);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
