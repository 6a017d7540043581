#include "cp/divergence.h"

namespace polyad {
namespace {

constexpr std::size_t kShortestWindow = 10, kLongWindow = 20;

}  // namespace

void Divergence::record(double cancellation, double error) {
  const bool rejected_step = !records_.empty() && ago(0).cancellation == cancellation;
  if (!rejected_step) records_.push_back({cancellation, error});
}

// The window lengthens with the run, because growth slows.
std::size_t Divergence::window() const { return std::max(kShortestWindow, records_.size() / 3); }

bool Divergence::growing(double factor) const {
  if (records_.size() <= kShortestWindow) return false;
  const double now = ago(0).cancellation, before = ago(window()).cancellation;
  const bool settling = (now - ago(2).cancellation) / 2 < 0.2 * (now - before) / window();
  return before > kMarkedCancellation && now > factor * before && !settling;
}

bool Divergence::suspected(bool exact, bool extrapolated) const {
  if (records_.empty()) return false;
  return exact ? ago(0).cancellation > extreme_
               : ago(0).cancellation > (extrapolated ? 2 * kMarkedCancellation : severe_) || growing(1);
}

bool Divergence::certain() const {
  if (records_.size() <= kShortestWindow) return false;
  const bool stalled = ago(kShortestWindow).error < (1 + 1e-4) * ago(0).error;
  const bool long_severe = window() >= kLongWindow && ago(window()).cancellation > severe_;
  return (stalled && growing(1.1)) || (long_severe && growing(1));
}

}  // namespace polyad
