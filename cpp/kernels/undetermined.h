// Patterns of missing entries under which the observed entries cannot determine a model.
#pragma once

#include <array>

#include "base/distribution.h"

namespace polyad {

struct Undetermined {
  // (mode, index) of each incomplete slice that has observed entries, but fewer than its row has unknowns.
  std::vector<std::pair<int, Index>> slices;

  // The first two modes in which the observed entries fall into disconnected groups. For each of them, `group_labels`
  // has the group of every index, or -1 for an empty slice. It is empty if there are no such modes.
  std::array<int, 2> group_modes{};
  std::vector<Shape> group_labels;

  bool is_empty() const { return slices.empty() && group_labels.empty(); }
};

// `unknown_counts` has the unknowns in one row of each factor, or 0 for a fixed factor. `slab` is this process's part
// of x. The result is the same on all processes.
template <class T>
Undetermined find_undetermined(const Distribution& x, const TensorView<T>& slab, const Shape& unknown_counts);

}  // namespace polyad
