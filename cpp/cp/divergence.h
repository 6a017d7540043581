// Some tensors have no best fit of a given rank: components grow without bound and cancel, as the error creeps down.
#pragma once

#include <span>

#include "cp/model.h"

namespace polyad {

inline constexpr double kMarkedCancellation = 20;  // two equal components with a congruence of -0.95

// How many times the energy of some components exceeds that of their sum, at worst: for a pair, or for all those below
// some weight. So a strong component, such as an offset, hides no cancellation among weak ones.
template <class W>
double cancellation(const CpModel<W>& model, double precision) {
  // Weak components whose sum is near rounding are what remains of surplus ones.
  constexpr double kWeakEnergy = 1e-6;
  const double rounding_energy = std::pow(1e3 * precision, 2);
  const RowVector<double>& w = model.weights;
  double worst = 1;
  const auto consider = [&](double parts, double sum) {
    if (parts > worst * sum && (parts > kWeakEnergy || sum > std::max(rounding_energy, 1e-12 * parts)))
      worst = std::max(worst, parts / std::max(sum, 1e-16 * parts));
  };
  Buffer<Index> storage(model.rank());
  const std::span order(storage.data(), model.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index r) { return std::pair(std::isnan(w[r]) ? 0 : w[r], r); });
  double parts_so_far = 0, sum_so_far = 0;
  for (Index k = 0; k < model.rank(); ++k) {
    const Index r = order[k];
    for (const Index s : order.first(k)) {
      const double parts = w[r] * w[r] + w[s] * w[s], overlap = 2 * w[r] * w[s] * model.congruence(r, s);
      sum_so_far += overlap;
      consider(parts, parts + overlap);
    }
    consider(parts_so_far += w[r] * w[r], sum_so_far += w[r] * w[r]);
  }
  return worst;
}

// Watches one start. A true minimum can have some cancellation, so up to a point it counts only while it grows.
class Divergence {
 public:
  // The rounding of this `precision` hides the growth of a large cancellation.
  explicit Divergence(double precision = epsilon<double>)
      : severe_(std::min(250.0, 3e-5 / precision)), extreme_(std::min(1e6, 1e-4 / precision)) {}

  void record(double cancellation, double error);

  // Whether the model so far should be called degenerate. Extrapolated sweeps can come to rest in a valley that still
  // descends, so their convergence excuses less cancellation.
  bool suspected(bool exact, bool extrapolated) const;

  // Whether more iterations would only make the components larger.
  bool certain() const;

  void archive(Archive& archive) { archive(severe_, extreme_, records_); }

 private:
  struct Record {
    double cancellation, error;
  };
  std::size_t window() const;
  bool growing(double factor) const;
  const Record& ago(std::size_t iterations) const { return records_[records_.size() - 1 - iterations]; }

  double severe_;   // a cancellation that only an exact fit can excuse
  double extreme_;  // and one that nothing can
  std::vector<Record> records_;
};

}  // namespace polyad
