#include "base/workspace.h"

#include <array>
#include <bit>
#include <cstdlib>
#include <new>

#include "base/execution.h"

namespace polyad {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr int kSmallestClass = 10, kLargestClass = 20;  // recycled blocks have 2^class bytes
constexpr int kKeptPerClass = 3;
constexpr std::size_t kHarmlessBytes = 8 << 20;  // of large blocks that may lie idle while another is allocated

// AddressSanitizer would miss an overrun into the slack of a rounded block, and a stale pointer into a recycled one.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kExactBlocks = true;
#elif defined(__has_feature)
constexpr bool kExactBlocks = __has_feature(address_sanitizer);
#else
constexpr bool kExactBlocks = false;
#endif

struct Recycled {
  struct Shelf {
    std::array<void*, kKeptPerClass> blocks{};
    int count = 0;
  };
  std::array<Shelf, kLargestClass + 1> shelves;
  std::array<MemoryBlock, 2> large;  // the last ones released, since fresh pages cost as much as a pass over them

  ~Recycled() {
    for (const MemoryBlock& block : large) std::free(block.data);
    for (Shelf& shelf : shelves) {
      while (shelf.count > 0) std::free(shelf.blocks[--shelf.count]);
    }
  }
};

thread_local Recycled recycled;

int size_class(std::size_t bytes) { return std::max<int>(kSmallestClass, std::bit_width(bytes - 1)); }

MemoryBlock allocate(std::size_t bytes, std::size_t alignment) {
  void* data = nullptr;
  if (posix_memalign(&data, alignment, bytes) != 0) throw std::bad_alloc();
  return {data, bytes};
}

}  // namespace

MemoryBlock acquire_memory(std::size_t bytes) {
  if (kExactBlocks) return allocate(bytes, kCacheLine);
  const int exponent = size_class(bytes);
  if (exponent <= kLargestClass) {
    auto& shelf = recycled.shelves[exponent];
    const std::size_t rounded = std::size_t{1} << exponent;
    return shelf.count > 0 ? MemoryBlock{shelf.blocks[--shelf.count], rounded} : allocate(rounded, kCacheLine);
  }
  for (MemoryBlock& kept : recycled.large) {
    if (kept.bytes >= bytes && kept.bytes < bytes + bytes / 4 + kHugePage) return std::exchange(kept, {});
  }
  if (recycled.large[0].bytes + recycled.large[1].bytes > kHarmlessBytes) release_large_blocks();
  const MemoryBlock block = allocate((bytes + kHugePage - 1) / kHugePage * kHugePage, kHugePage);
  prefer_huge_pages(block.data, block.bytes);
  return block;
}

void release_memory(MemoryBlock block) noexcept {
  const int exponent = size_class(block.bytes);
  if (!kExactBlocks && exponent <= kLargestClass) {
    auto& shelf = recycled.shelves[exponent];
    if (shelf.count < kKeptPerClass) {
      shelf.blocks[shelf.count++] = block.data;
      return;
    }
  } else if (!kExactBlocks && Execution::is_active()) {
    auto& [older, newer] = recycled.large;
    std::swap(block, newer);
    if (block.data) std::swap(block, older);
  }
  std::free(block.data);
}

void release_large_blocks() noexcept {
  for (MemoryBlock& kept : recycled.large) std::free(std::exchange(kept, {}).data);
}

}  // namespace polyad
