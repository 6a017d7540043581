#include "kernels/fingerprint.h"

#include <atomic>
#include <cstring>

#include "base/parallel.h"
#include "base/random.h"

namespace polyad {
namespace {

template <class Word>
std::uint64_t hash_words(const char* data, Index count, std::uint64_t first_place) {
  std::uint64_t total = 0;
  for (Index i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, data + i * sizeof(Word), sizeof(Word));
    total += Random::mix(word + (first_place + i + 1) * Random::kStep);
  }
  return total;
}

}  // namespace

std::uint64_t fingerprint(const Source& source, Index entry_bytes) {
  const Index size = source.layout.size(), words = ceil_div(entry_bytes, 8);
  if (size == 0) return 0;
  const auto hash = entry_bytes == 1   ? hash_words<std::uint8_t>
                    : entry_bytes == 2 ? hash_words<std::uint16_t>
                    : entry_bytes == 4 ? hash_words<std::uint32_t>
                                       : hash_words<std::uint64_t>;
  const Distribution whole = source.distribution();
  const Index run = source.partition ? size / whole.around(source.partition->mode).outer : size;
  const Unfolding<char>::Axis runs{size / run, run, run, 1};
  std::atomic<std::uint64_t> total = 0;
  parallel_ranges(size, size, 1, [&](Range part) {
    runs.for_runs(part, [&](Range entries, Index offset) {
      const char* data = static_cast<const char*>(source.data) + offset * entry_bytes;
      total += hash(data, entries.size() * words, whole.whole_offset(offset) * words);
    });
  });
  return total;
}

}  // namespace polyad
