// What the fitting loop needs of a method: one step at a time, and how each went.
#pragma once

#include <limits>

namespace polyad {

enum class StopReason { none, exact, tol, factor_tol, max_iter, time_limit, callback, degenerate };

inline constexpr const char* kStopReasonNames[] = {"none",     "exact",      "tol",      "factor_tol",
                                                   "max_iter", "time_limit", "callback", "degenerate"};

struct StopRule {
  double tol;         // 0: no test
  double factor_tol;  // negative: no test
  long max_iter;
  double time_limit;
};

struct Progress {
  double error;
  double gain;  // by how much the step lowered the objective's root, as a share of it; infinite if that says nothing
  double movement = std::numeric_limits<double>::infinity();  // the largest change in a unit column, if asked for
  StopReason verdict = StopReason::none;                      // why the method itself would stop
};

inline constexpr double kInconclusive = std::numeric_limits<double>::infinity();

class Iteration {
 public:
  virtual ~Iteration() = default;
  virtual Progress step(const StopRule& rule) = 0;
};

}  // namespace polyad
