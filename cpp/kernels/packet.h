// Eigen's vector registers, and the one operation that it lacks on some instruction sets: a partial load or store.
#pragma once

#include <utility>

#include "base/types.h"

// Before a loop in which no turn reads what another writes. Clang tests that as it runs.
#if defined(__clang__)
#define POLYAD_INDEPENDENT_TURNS
#else
#define POLYAD_INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

namespace polyad::simd {

using namespace Eigen::internal;

template <class T>
using Packet = typename packet_traits<T>::type;

template <class T>
inline constexpr int width = packet_traits<T>::size;

inline constexpr int kRegisters = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS;

// Vector instructions for one multiplication of `count` entries by a scalar: the unit in which work is counted.
template <class T>
constexpr double work(Index count) {
  return static_cast<double>(ceil_div(count, width<T>) * (is_complex<T> ? 2 : 1));
}

// Calls body(0), ..., body(N - 1) with constant indices, so that arrays of packets stay in registers. The caller must
// be [[gnu::flatten]], and this not always_inline: GCC stops flattening there, and may then leave sums in memory.
template <int N, class Body>
inline void unrolled(Body&& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) { (body(I), ...); }(std::make_integer_sequence<int, N>{});
}

// The first `count` lanes of a packet. Memory beyond them is not touched, and the other lanes load finite or repeated
// values.
template <class T>
class Lanes {
 public:
#if defined(EIGEN_VECTORIZE_AVX512)
  explicit Lanes(Index count) : mask_(static_cast<Mask>((1u << count) - 1)) {}
  Packet<T> load(const T* from) const { return ploadu<Packet<T>>(from, mask_); }
  void store(T* to, Packet<T> value) const { pstoreu<T>(to, value, mask_); }

 private:
  using Mask = typename unpacket_traits<Packet<T>>::mask_t;
  Mask mask_;
#else
  explicit Lanes(Index count) : count_(count) {}
  Packet<T> load(const T* from) const {
    if constexpr (has_packet_segment<Packet<T>>::value) {
      return ploaduSegment<Packet<T>>(from, 0, count_);
    } else {
      T lanes[width<T>];
      for (Index i = 0; i < width<T>; ++i) lanes[i] = from[std::min(i, count_ - 1)];
      return ploadu<Packet<T>>(lanes);
    }
  }
  void store(T* to, Packet<T> value) const {
    if (count_ == width<T>) return pstoreu(to, value);
    T lanes[width<T>];
    pstoreu(lanes, value);
    for (Index i = 0; i < width<T> - 1; ++i) {
      if (i < count_) to[i] = lanes[i];
    }
  }

 private:
  Index count_;
#endif
};

template <class R>
class Lanes<std::complex<R>> {
 public:
  using T = std::complex<R>;
  static_assert(2 * width<T> == width<R>);

  explicit Lanes(Index count) : reals_(2 * count) {}
  Packet<T> load(const T* from) const { return Packet<T>(reals_.load(reinterpret_cast<const R*>(from))); }
  void store(T* to, Packet<T> value) const { reals_.store(reinterpret_cast<R*>(to), value.v); }

 private:
  Lanes<R> reals_;
};

// Every lane of a packet P, with the interface of Lanes.
template <class T, class P>
struct AllLanes {
  P load(const T* from) const { return ploadu<P>(from); }
  void store(T* to, P value) const { pstoreu(to, value); }
};

// Calls body(offset, lanes) for each packet of a row of `count` entries. A load that follows a masked store waits for
// it even if their lanes differ, so half a packet is taken as such.
template <class T, class Body>
inline void for_packets(Index count, Body&& body) {
  using Half = typename unpacket_traits<Packet<T>>::half;
  Index offset = 0;
  for (; offset + width<T> <= count; offset += width<T>) body(offset, AllLanes<T, Packet<T>>{});
  if (count - offset == unpacket_traits<Half>::size) return body(offset, AllLanes<T, Half>{});
  if (offset < count) body(offset, Lanes<T>(count - offset));
}

// Lane k is the sum of the lanes of packets[k]. Each level adds neighbouring lanes, and puts two packets into one.
template <class R, int Count = width<R>>
inline Packet<R> lane_sums(const Packet<R>* packets) {
  if constexpr (Count == 1) {
    return *packets;
  } else {
    const Packet<R> left = lane_sums<R, Count / 2>(packets), right = lane_sums<R, Count / 2>(packets + Count / 2);
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      const auto lane = [&](int k) { return k < width<R> ? left[k] : right[k - width<R>]; };
      return padd(Packet<R>{lane(2 * I)...}, Packet<R>{lane(2 * I + 1)...});
    }(std::make_integer_sequence<int, width<R>>{});
  }
}

}  // namespace polyad::simd
