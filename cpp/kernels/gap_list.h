// The gaps of a tensor that has few, as a list.
#pragma once

#include <cstdint>
#include <memory>

#include "base/workspace.h"
#include "kernels/tree_plan.h"

namespace polyad {

// It multiplies the tensor that is 1 where x is observed by factors whose columns are pairs (see column_pairs.h), as
// the sum over all entries less that over the gaps. So its time grows with the gaps, and not with the tensor.
template <class T>
class GapList {
 public:
  static constexpr double kMaxMissingFraction = 0.03;

  // Null unless the gaps, this share of the whole, are few enough to pay and to fit.
  static std::unique_ptr<GapList> of(const TensorView<T>& x, double share, Index spare_bytes);

  // Whether a Khatri-Rao product with these dimensions is small enough to form for `contract`.
  static bool accepts_terms(Index rows, Index cols) {
    return rows <= (1 << 16) && rows * cols <= (4 << 20) / Index{sizeof(T)};
  }

  // out = (that tensor, with the modes of `run` as its rows, from `first_row` on) terms.
  void contract(MatrixSpan<T> out, KeptRun run, Index first_row, const MatrixView<T>& terms);

 private:
  struct Rows {
    KeptRun run;
    std::vector<std::uint32_t> ends;
    std::vector<std::uint16_t> columns;
  };
  const Rows& rows_of(KeptRun run);

  Layout layout_;
  std::vector<std::uint32_t> offsets_;
  std::vector<Rows> unfoldings_;  // as they are needed
};

}  // namespace polyad
