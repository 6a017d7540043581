// Faulting in small pages costs more than a pass over them, so every large allocation asks for huge ones.
#pragma once

#include <sys/mman.h>

#include <Eigen/Core>
#include <cstdint>

namespace polyad {

inline constexpr std::size_t kHugePage = std::size_t{1} << 21;

// For the huge pages that lie wholly in this block.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  if (bytes >= skipped + kHugePage)
    madvise(static_cast<char*>(data) + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace polyad

// Eigen's matrices allocate through this. Every file includes types.h before it makes one.
template <>
inline void* Eigen::internal::conditional_aligned_malloc<true>(std::size_t bytes) {
  void* const data = aligned_malloc(bytes);
  if (bytes >= 2 * polyad::kHugePage) polyad::prefer_huge_pages(data, bytes);
  return data;
}
