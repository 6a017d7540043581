// Chooses which modes a pass over the tensor keeps, so that one pass serves the MTTKRPs of several modes.
#pragma once

#include "base/views.h"

namespace polyad {

// `count` neighbouring storage positions from `first`, going round from the last position to position 0. Either
// they or the others are contiguous, so the tensor is a matrix with these as its rows.
struct KeptRun {
  int first = 0, count = 0;

  bool contains(int position, int order) const {
    return (position >= first ? position : position + order) < first + count;
  }

  // The middle is these positions, or if they go round, the others.
  Slabs slabs(const Layout& layout) const {
    const int end = first + count, order = layout.order();
    return end <= order ? layout.around_positions(first, end) : layout.around_positions(end - order, first);
  }

  template <class T>
  Unfolding<T> unfold(const Layout& layout, const T* data, Reading reading) const {
    const Unfolding<T> matrix = Unfolding<T>::of_middle(data, slabs(layout), reading);
    return first + count <= layout.order() ? matrix : matrix.transpose();
  }
};

struct RowCost {
  double work;  // to multiply one entry of the tensor by one row of a factor
  Index entry_bytes, row_bytes, packet_bytes;
  double memory_share;  // of the tensor, that a partial result may take
  double spare_bytes;
  double factor_copies;  // that a partial result may take instead
};

// The run with the least time per MTTKRP, if `mode` and the modes after it, `upcoming` in all, are wanted in turn.
// It keeps none of `excluded_modes`. If `spare_bytes` allows, what it keeps may take its share of the tensor and 12 MB,
// or `factor_copies` times the factors that are not excluded. One copy of those is always allowed.
KeptRun cheapest_run(const Layout& layout, RowCost cost, int mode, int upcoming,
                     const std::vector<int>& excluded_modes);

}  // namespace polyad
