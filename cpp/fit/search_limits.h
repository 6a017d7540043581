// How long the search goes on, for each verdict on the residual. docs/search.md has the same table.
#pragma once

#include "fit/search_problem.h"

namespace polyad {

// Failures and agreements are counted since the best model last improved. A minimum holds beyond the budget.
struct SearchLimits {
  int min_failed_exchanges = 0, max_failed_exchanges = 0;
  int min_starts = 0, max_failed_starts = 4, max_agreeing_starts = 2;
  double work_budget = 3e9;  // multiply-adds: about 0.3 s on one core
};

inline constexpr int kMaxFailedStarts = 64;

// `is_unfinished`: the best model is degenerate, or reached max_iter.
// `is_hard`: only many starts find the lowest minimum, as in an undersampled problem.
inline SearchLimits get_search_limits(ResidualVerdict verdict, bool is_unfinished, bool is_hard) {
  if (is_hard) {
    return {.min_failed_exchanges = 3,
            .max_failed_exchanges = 3,
            .min_starts = 5,
            .max_failed_starts = kMaxFailedStarts,
            .max_agreeing_starts = 8,
            .work_budget = 1.5e10};
  }
  switch (verdict) {
    case ResidualVerdict::negligible:
      return {.max_failed_starts = 0};
    case ResidualVerdict::weak:
      return {.min_starts = 5};
    case ResidualVerdict::noise:  // another unfinished fit to noise is worth little
      return {.max_failed_exchanges = 8, .work_budget = is_unfinished ? 1.5e8 : 3e9};
    default:
      return {.min_failed_exchanges = is_unfinished ? 1 : 3, .max_failed_exchanges = 8, .min_starts = 5};
  }
}

}  // namespace polyad
