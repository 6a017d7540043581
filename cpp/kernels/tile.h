// The micro-kernel: a few rows of C = A B or C += A B, held in registers. Entries of A are broadcast, so A has any
// strides; rows of B and C are vectors. Nothing is packed, so either A or B can be a tensor read in place.
#pragma once

#include "kernels/packet.h"

namespace polyad {

// Complex matrices are passed as interleaved reals: A B = Re(A) B + i Im(A) B. Sizes and strides count reals.
template <class R>
struct Tile {
  const R* a;
  Index a_row_stride, a_col_stride;
  const R* b;
  Index b_row_stride;
  R* c;
  Index c_row_stride;
  Index depth;
  Index last_lanes;  // lanes in use in the last packet of a row
  bool accumulate, complex, conjugate_a, conjugate_b;
  // Step s in depth fetches prefetch + s prefetch_step + prefetch_offsets[s % 8] for a later tile, all in bytes.
  const char* prefetch;
  Index prefetch_step;
  const Index* prefetch_offsets;
  // One call makes `count` tiles in a line, since a small tile takes no longer than a call. From one to the next the
  // pointers move on by these.
  Index count, next_a, next_b, next_c, next_prefetch;
};

template <class R>
using TileKernel = void (*)(const Tile<R>&);

// How much of the last packet of a row is in use.
enum TileEdge { kAllLanes, kSomeLanes, kHalfPacket };

inline constexpr int kMaxTileRows = 8;
inline constexpr int kMaxTilePackets = simd::kRegisters >= 32 ? 4 : 3;

// The tallest tile whose sums take at most three quarters of the registers.
constexpr int tile_rows(int packets) { return std::min(kMaxTileRows, simd::kRegisters * 3 / 4 / packets); }

// A grouped tile broadcasts this many neighbouring entries of a row of A at once, so that a narrow product uses every
// lane. Each lane of B and C then belongs to one entry of the group.
template <class R>
inline constexpr Index kGroup = 16 / sizeof(R);
inline constexpr int kMaxGroupedPackets = 2;

template <class R>
struct TileKernels {
  // [packets - 1][rows - 1][edge]
  TileKernel<R> of[kMaxTilePackets][kMaxTileRows][3], grouped[kMaxGroupedPackets][kMaxTileRows][3];

  static const TileKernels table;
};

extern template struct TileKernels<float>;
extern template struct TileKernels<double>;

}  // namespace polyad
