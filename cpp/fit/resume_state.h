// The stable part of a checkpoint: named arrays in the tensor's coordinates and units. docs/hpc.md lists the names.
#pragma once

#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>

#include "base/types.h"

namespace polyad {

// In C order. A complex entry is two values.
struct StateArray {
  Shape shape;
  bool is_complex = false;
  std::vector<double> values;
};

struct ResumeState {
  static constexpr Index kAnySize = -1;

  std::map<std::string, StateArray> arrays;

  bool contains(const std::string& name) const { return arrays.contains(name); }

  // Returns the entries of a new array, for the caller to fill.
  template <class W>
  W* add_array(const std::string& name, const Shape& shape) {
    const Index size = std::accumulate(shape.begin(), shape.end(), Index{is_complex<W> ? 2 : 1}, std::multiplies<>());
    StateArray& array = arrays[name] = {shape, is_complex<W>, std::vector<double>(size)};
    return reinterpret_cast<W*>(array.values.data());
  }

  template <class W>
  void put_matrix(const std::string& name, const Matrix<W>& matrix) {
    std::copy_n(matrix.data(), matrix.size(), add_array<W>(name, {matrix.rows(), matrix.cols()}));
  }

  void put_vector(const std::string& name, const std::vector<double>& values) {
    std::ranges::copy(values, add_array<double>(name, {std::ssize(values)}));
  }

  // Throws unless the array exists, is finite, and has the scalar type W and `expected_shape`.
  template <class W>
  const StateArray& get_array(const std::string& name, const Shape& expected_shape) const {
    const auto found = arrays.find(name);
    const auto matches = [](Index size, Index expected) { return expected == kAnySize || size == expected; };
    if (found == arrays.end() || found->second.is_complex != is_complex<W> ||
        !std::ranges::equal(found->second.shape, expected_shape, matches) ||
        !std::ranges::all_of(found->second.values, [](double value) { return std::isfinite(value); })) {
      throw std::invalid_argument("checkpoint array " + name + " is missing, not finite, or of another shape or dtype");
    }
    return found->second;
  }

  template <class W>
  Matrix<W> get_matrix(const std::string& name, Index row_count, Index column_count) const {
    const StateArray& array = get_array<W>(name, {row_count, column_count});
    return Eigen::Map<const Matrix<W>>(reinterpret_cast<const W*>(array.values.data()), row_count, array.shape[1]);
  }

  std::vector<double> get_vector(const std::string& name, Index size = kAnySize) const {
    return get_array<double>(name, {size}).values;
  }
};

inline std::string get_factor_name(const std::string& prefix, int mode) {
  return prefix + "factor_" + std::to_string(mode);
}

}  // namespace polyad
