// Keeps one run bounded in the missing entries, by a ridge in proportion to its squared error.
#pragma once

#include "fit/search_problem.h"

namespace polyad {

class AutoRidge {
 public:
  double get_value() const { return value_; }

  // Follows each iteration of `run`. Returns whether it changed the ridge, after which the run has not converged.
  bool update(SearchProblem& problem, const Run& run, long max_iter) {
    // A run often passes through growth on its way to a bounded minimum, so the ridge is added late.
    const std::size_t check_interval = value_ == 0 ? std::clamp(max_iter / 4, 10L, 100L) : 10;
    constexpr double kMaxExactError = 1e-4, kStaleErrorRatio = 0.9, kMinVisibilityRatio = 0.6;
    const bool has_ended = run.reason != StopReason::none;
    const double error = run.history.back();
    // Any error is within the rounding of a model that has diverged far enough.
    const bool is_exact = run.reason == StopReason::exact && error < kMaxExactError;
    const bool has_broken_down = error > 1;  // worse than the zero model
    if (is_exact || has_broken_down || (!has_ended && run.history.size() % check_interval != 0)) return false;
    if (value_ == 0 ? problem.compute_visibility() < min_visibility_ : error < kStaleErrorRatio * noise_error_) {
      noise_error_ = error;
    } else if (value_ > 0 && has_ended && !std::exchange(was_removed_, true)) {
      // The growth may have been transient, or the data may be large in the missing entries. So the run goes on without
      // the ridge, which returns for good if the visibility falls well below its present value.
      noise_error_ = 0;
      min_visibility_ = std::min(min_visibility_, kMinVisibilityRatio * problem.compute_visibility());
    } else {
      return false;
    }
    value_ = problem.set_ridge(noise_error_);
    return true;
  }

 private:
  double value_ = 0, noise_error_ = 0, min_visibility_ = 0.5;
  bool was_removed_ = false;
};

}  // namespace polyad
