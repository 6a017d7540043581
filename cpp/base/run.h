// The iterations from one start, under the stop rule.
#pragma once

#include <vector>

#include "base/archive.h"
#include "base/iteration.h"

namespace polyad {

struct Run {
  std::vector<double> history{};  // the error after each iteration
  StopReason reason = StopReason::none;

  void archive(Archive& archive) { archive(history, reason); }

  // Takes a step and applies the rule to it.
  void step(Iteration& iteration, const StopRule& rule) {
    const Progress progress = iteration.step(rule);
    history.push_back(progress.error);
    if (rule.tol > 0 && progress.verdict != StopReason::none) {
      reason = progress.verdict;
    } else if (rule.tol > 0 && progress.gain < rule.tol) {
      reason = StopReason::tol;
    } else if (progress.movement <= rule.factor_tol) {
      reason = StopReason::factor_tol;
    } else if (std::ssize(history) >= rule.max_iter) {
      reason = StopReason::max_iter;
    }
  }
};

}  // namespace polyad
