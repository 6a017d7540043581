// Random starts that are the same on every platform.
#pragma once

#include <cstdint>

#include "base/types.h"

namespace polyad {

// The SplitMix64 generator. Streams of one seed are unrelated.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : state_(seed) {
    state_ = next() ^ stream;
    state_ = next();
  }

  // Entries, or their real and imaginary parts, uniform between `low` and 1.
  template <class T>
  Matrix<T> matrix(Index rows, Index cols, double low = -1) {
    Matrix<T> result(rows, cols);
    std::generate_n(reinterpret_cast<Real<T>*>(result.data()), result.size() * (is_complex<T> ? 2 : 1),
                    [&] { return static_cast<Real<T>>(low + (1 - low) * 0x1p-53 * (next() >> 11)); });
    return result;
  }

  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

 private:
  std::uint64_t next() { return mix(state_ += kStep); }

  std::uint64_t state_;
};

}  // namespace polyad
