// The matricised tensor times Khatri-Rao product, M_n = X_(n) conj(⊙ of the other factors), by a dimension tree.
#pragma once

#include "base/archive.h"
#include "base/distribution.h"
#include "kernels/copy.h"
#include "kernels/gap_list.h"
#include "kernels/khatri_rao.h"
#include "kernels/tree_plan.h"

namespace polyad {

// A pass over the tensor contracts some modes and keeps the rest. The kept partial result gives the MTTKRP of each
// kept mode until a contracted factor changes, even in the next sweep: an ALS sweep takes N / (N - 1) to 2 passes.
template <class T>
class DimensionTree {
 public:
  // x is this process's slab of `whole`, which outlives the tree. Factors and results are those of the whole.
  DimensionTree(const Distribution& whole, TensorView<T> x, Index rank);

  // A tree whose factors are the column pairs of those of `base`. A long mode, of over `block_rows` indices, has
  // neither its pairs nor its result stored: the pairs are formed a panel at a time, and `compute_rows` gives the
  // result. `gap_list`, unless it is null, stands in for x where it can. It and `base` outlive the tree.
  DimensionTree(const DimensionTree& base, TensorView<T> x, Index block_rows, GapList<T>* gap_list);

  bool is_long(int mode) const { return std::ranges::count(long_modes_, mode) > 0; }

  // Call this after the factor of `mode` has been set in `base`.
  void update_pairs(int mode);

  // These rows of M_mode, straight from x. Valid until the next call. If `mode` is partitioned they must be local.
  MatrixView<T> compute_rows(int mode, Range rows);

  template <class From>
  void set_factor(int mode, const MatrixView<From>& factor) {
    copy(conjugate_factor(mode), factor.conjugate());
  }

  // The same, for a caller that writes the conjugate of the factor here.
  MatrixSpan<T> conjugate_factor(int mode) {
    const int position = x_.position(mode);
    invalidate_partial(position);
    conjugates_[position].resize(whole_.shape[mode], rank_);
    return span(conjugates_[position]);
  }

  // M_mode, valid until the next call. `upcoming` counts the modes, from this one on and round to mode 0, whose
  // MTTKRPs are about to be asked for.
  MatrixView<T> mttkrp(int mode, int upcoming);

  void archive(Archive& archive);

  // A single MTTKRP, from the factors of every other mode. It has no time to copy a long factor, or the result.
  static void mttkrp_once(MatrixSpan<T> out, const TensorView<T>& x, FactorViews<T> others, int mode);

 private:
  void invalidate_partial(int changed_position) {
    if (!kept_.contains(changed_position, x_.order())) kept_ = {};
  }
  MatrixView<T> summed(MatrixView<T> own, int mode);
  template <class Chosen>
  FactorViews<T> factors_where(std::vector<MatrixView<T>>& views, const Chosen& chosen) const;
  KeptRun plan(int mode, int upcoming);
  void contract_tensor(KeptRun run, T* out = nullptr);
  void contract_rows(MatrixSpan<T> out, KeptRun run, Index first_row);
  void contract_partial(int position, T* out);

  const Distribution& whole_;
  TensorView<T> x_;
  Index rank_;
  const DimensionTree* base_ = nullptr;
  GapList<T>* gap_list_ = nullptr;
  std::vector<int> long_modes_;
  Matrices<T> conjugates_;      // by position
  std::vector<KeptRun> plans_;  // by mode and `upcoming`, as they are needed
  KeptRun kept_;
  Buffer<T> partial_, result_, sum_;
  std::vector<MatrixView<T>> lent_, outer_views_, inner_views_;
};

}  // namespace polyad
