// Entries that a kernel cannot read as they are stored, such as the integers of a mapped file, or a strided view.
#pragma once

#include "base/types.h"

namespace polyad {

// Where the entries of an array with any strides lie. Kernels address them as if they followed `origin` in C order.
class Spacing {
 public:
  // Strides count bytes.
  Spacing(const void* origin, const Shape& shape, const Shape& strides);

  // Copies `count` entries of this many bytes each, from the one that a kernel addresses as `first`.
  void gather(void* out, const void* first, Index count, Index bytes) const;
  // The true address of such an entry, and the stride to the next.
  std::pair<const char*, Index> locate(const void* entry, Index bytes) const;

 private:
  const char* start_of_run(Index run) const;
  template <Index Bytes>
  void gather_from(char* out, Index first, Index count) const;

  struct Axis {
    Index size, stride;
  };
  const char* origin_;
  std::vector<Axis> axes_;  // innermost first, and at least two
};

struct Encoding {
  const Spacing* spacing = nullptr;  // unless the entries are contiguous
  char kind = 0;  // as in NumPy: 'b', 'i', 'u', 'f' or 'c'. 0 if the entries can be read as they are.
  unsigned char bytes = 0;
  bool swapped = false;

  explicit operator bool() const { return kind != 0; }
};

// Begins to fetch consecutive entries that are soon to be decoded. They need not exist.
void prefetch(const void* stored, Index count, Encoding encoding);

// Converts consecutive entries, which need not be aligned.
template <class T>
void decode(T* out, const void* stored, Index count, Encoding encoding);

}  // namespace polyad
