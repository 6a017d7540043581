// Counts the observed entries of each slice, among chosen indices of the other modes.
#pragma once

#include "kernels/mttkrp.h"
#include "kernels/scaled_tensor.h"

namespace polyad {

using Counts = Eigen::ArrayXd;
using Chosen = Eigen::Array<bool, Eigen::Dynamic, 1>;

// The counts are an MTTKRP with factors of zeros and ones. At first every index is chosen.
template <class T>
class Observations {
 public:
  explicit Observations(const ScaledTensor<T>& x) : x_(x), tree_(x, x.local.read_as(Entries::observed), 1) {
    for (int mode = 0; mode < x.order(); ++mode) choose_all(mode);
  }

  void choose(int mode, const Chosen& chosen) {
    std::ranges::transform(chosen, tree_.conjugate_factor(mode).data, [](bool is) { return T(is); });
  }
  void choose_all(int mode) { choose(mode, Chosen::Ones(x_.shape[mode])); }
  Chosen choose_only(int mode, Index index) {
    Chosen chosen = Chosen::Zero(x_.shape[mode]);
    chosen[index] = true;
    choose(mode, chosen);
    return chosen;
  }

  Counts in_slices(int mode) {
    const MatrixView<T> sums = tree_.mttkrp(mode, std::min(x_.order() - mode, x_.order() - 1));
    Counts counts(sums.rows);
    std::transform(sums.data, sums.data + sums.rows, counts.begin(), [](T sum) { return std::real(sum); });
    return counts;
  }

 private:
  const ScaledTensor<T>& x_;
  DimensionTree<T> tree_;
};

}  // namespace polyad
