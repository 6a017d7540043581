#include "kernels/tile.h"

#include <bit>
#include <utility>

namespace polyad {
namespace {

template <class P, bool Halved>
using PacketOrHalf = std::conditional_t<Halved, typename simd::unpacket_traits<P>::half, P>;

template <class P, bool Grouped, class R>
P broadcast(const R* entries) {
  using Group = std::complex<double>;  // which Eigen reads by an unaligned vector load; a copy would pass the stack
  if constexpr (Grouped) {
    return std::bit_cast<P>(simd::pset1<simd::Packet<Group>>(*reinterpret_cast<const Group*>(entries)).v);
  } else {
    return simd::pset1<P>(*entries);
  }
}

template <class R, int Rows, int Packets, TileEdge Edge, bool Grouped>
inline void one_tile(const Tile<R>& t, const R* const first_a, const R* const first_b, R* const c, const char* ahead) {
  using namespace simd;
  using P = PacketOrHalf<Packet<R>, Edge == kHalfPacket>;
  using Complex = PacketOrHalf<Packet<std::complex<R>>, Edge == kHalfPacket>;
  const AllLanes<R, P> all{};
  const auto last = [&] {
    if constexpr (Edge == kSomeLanes)
      return Lanes<R>(t.last_lanes);
    else
      return all;
  }();
  const auto load = [&](const R* row, int j) {
    return j == Packets - 1 ? last.load(row + j * width<R>) : all.load(row + j * width<R>);
  };

  P sums[Rows][Packets];
  const auto for_sums = [&](auto&& body) {
    unrolled<Rows>([&](int i) { unrolled<Packets>([&](int j) { body(sums[i][j], i, j); }); });
  };
  for_sums([](P& sum, int, int) { sum = pset1<P>(0); });

  const Index a_row_stride = t.a_row_stride, a_col_stride = t.a_col_stride, b_row_stride = t.b_row_stride;
  const Index prefetch_step = t.prefetch_step;
  const Index* offsets = t.prefetch_offsets;
  for (int part = !Grouped && t.complex ? 1 : 0;; --part) {  // the imaginary part of A, then its real part
    const R *a = first_a + part, *b = first_b;
    for (Index steps = t.depth; steps > 0; --steps, a += a_col_stride, b += b_row_stride, ahead += prefetch_step) {
      __builtin_prefetch(ahead + offsets[steps & 7]);
      if (Grouped) __builtin_prefetch(ahead + offsets[(steps + 4) & 7]);
      P row[Packets];
      unrolled<Packets>([&](int j) { row[j] = load(b, j); });
      unrolled<Rows>([&](int i) {
        const P entry = broadcast<P, Grouped>(a + i * a_row_stride);
        unrolled<Packets>([&](int j) { sums[i][j] = pmadd(entry, row[j], sums[i][j]); });
      });
    }
    if (part == 0) break;
    // Multiply by i, or by -i for conj(A) B. A conj(B) is the conjugate of that.
    const R sign = t.conjugate_a == t.conjugate_b ? 1 : -1;
    const P signs = pset1<Complex>(std::complex<R>(-sign, sign)).v;
    for_sums([&](P& sum, int, int) { sum = pmul(pcplxflip(Complex(sum)).v, signs); });
  }

  if (!Grouped && t.complex && t.conjugate_b) for_sums([](P& sum, int, int) { sum = pconj(Complex(sum)).v; });
  const Index c_row_stride = t.c_row_stride;
  if (t.accumulate) for_sums([&](P& sum, int i, int j) { sum = padd(sum, load(c + i * c_row_stride, j)); });
  for_sums([&](P& sum, int i, int j) {
    R* to = c + i * c_row_stride + j * width<R>;
    j == Packets - 1 ? last.store(to, sum) : all.store(to, sum);
  });
}

template <class R, int Rows, int Packets, TileEdge Edge, bool Grouped = false>
[[gnu::flatten]] void tile_kernel(const Tile<R>& t) {
  const R *a = t.a, *b = t.b;
  R* c = t.c;
  const char* ahead = t.prefetch;
  for (Index left = t.count;; a += t.next_a, b += t.next_b, c += t.next_c, ahead += t.next_prefetch) {
    one_tile<R, Rows, Packets, Edge, Grouped>(t, a, b, c, ahead);
    if (--left == 0) return;
  }
}

template <class R, int Rows, int Packets>
constexpr void enter_kernels(TileKernels<R>& kernels) {
  if constexpr (Rows <= tile_rows(Packets)) {
    auto& edges = kernels.of[Packets - 1][Rows - 1];
    edges[kAllLanes] = tile_kernel<R, Rows, Packets, kAllLanes>;
    edges[kSomeLanes] = tile_kernel<R, Rows, Packets, kSomeLanes>;
    constexpr bool kHasHalf = Packets == 1 && sizeof(simd::Packet<R>) > 16;
    edges[kHalfPacket] = tile_kernel < R, Rows, Packets, kHasHalf ? kHalfPacket : kSomeLanes > ;
    if constexpr (Packets <= kMaxGroupedPackets) {
      auto& grouped = kernels.grouped[Packets - 1][Rows - 1];
      grouped[kAllLanes] = tile_kernel<R, Rows, Packets, kAllLanes, true>;
      grouped[kSomeLanes] = grouped[kHalfPacket] = tile_kernel<R, Rows, Packets, kSomeLanes, true>;
    }
  }
}

template <class R, int... I>
constexpr TileKernels<R> all_kernels(std::integer_sequence<int, I...>) {
  TileKernels<R> kernels{};
  (enter_kernels<R, I % kMaxTileRows + 1, I / kMaxTileRows + 1>(kernels), ...);
  return kernels;
}

}  // namespace

template <class R>
const TileKernels<R> TileKernels<R>::table =
    all_kernels<R>(std::make_integer_sequence<int, kMaxTileRows * kMaxTilePackets>{});

template struct TileKernels<float>;
template struct TileKernels<double>;

}  // namespace polyad
