// Tells one tensor from another, at the speed of memory.
#pragma once

#include <cstdint>

#include "base/distribution.h"

namespace polyad {

// The sum, modulo 2^64, of a hash of each entry's bits and its place in the whole tensor. So the fingerprints of
// slabs add up to that of the whole, however it is cut.
std::uint64_t fingerprint(const Source& source, Index entry_bytes);

}  // namespace polyad
