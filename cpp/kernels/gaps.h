// Where a tensor's data is missing.
#pragma once

#include "kernels/observations.h"

namespace polyad {

struct Gaps {
  double share = 0;                                 // of the entries
  std::vector<std::pair<int, Index>> empty_slices;  // (mode, index)
  bool chained = false;  // distant slices are linked only through a chain of others, as when a band is observed

  template <class T>
  explicit Gaps(const ScaledTensor<T>& x) {
    if (!x.has_gaps()) return;
    Observations<T> observations(x);
    std::vector<Counts> counts;
    for (int mode = 0; mode < x.order(); ++mode) {
      counts.push_back(observations.in_slices(mode));
      for (Index i = 0; i < x.shape[mode]; ++i) {
        if (counts[mode][i] == 0) empty_slices.emplace_back(mode, i);
      }
    }
    share = std::max(1.0, x.size() - counts[0].sum()) / x.size();  // single precision may lose count of a few
    chained = share > 0.5 && finds_chain(observations, counts);
  }

 private:
  // Whether two steps from the fullest slice of a mode, through another mode, miss far more slices than by chance.
  template <class T>
  static bool finds_chain(Observations<T>& observations, const std::vector<Counts>& counts) {
    const auto missed_share = [&](const Counts& reached, int mode) {
      return 1 - (reached > 0).count() / std::max<double>(1, (counts[mode] > 0).count());
    };
    constexpr double kFar = 0.25;
    for (int mode = 0; mode + 1 < std::ssize(counts); ++mode) {
      observations.choose_only(mode, std::ranges::max_element(counts[mode]) - counts[mode].begin());
      for (int other = mode + 1; other < std::ssize(counts); ++other) {
        const Counts met = observations.in_slices(other);
        if (missed_share(met, other) < kFar) continue;
        observations.choose(other, met > 0);
        const Counts reached = observations.in_slices(mode);
        if (missed_share(reached, mode) > kFar + std::exp(-reached.mean())) return true;
        observations.choose_all(other);
      }
      observations.choose_all(mode);
    }
    return false;
  }
};

}  // namespace polyad
