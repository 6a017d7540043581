// The time limit of a fit. The processes of a partition agree on it, so all must call these methods together.
#pragma once

#include "base/distribution.h"
#include "base/execution.h"

namespace polyad {

class Deadline {
 public:
  Deadline(double time_limit, const Partition* partition) : time_limit_(time_limit), partition_(partition) {
    has_limit_ = holds_on_any_process(std::isfinite(time_limit));
  }

  double get_elapsed_seconds() const { return seconds_since(start_); }

  // Whether `seconds` have elapsed on any process.
  bool has_elapsed(double seconds) const { return holds_on_any_process(get_elapsed_seconds() >= seconds); }

  bool has_passed() const { return has_limit_ && has_elapsed(time_limit_); }

  // For work of many sweeps within one step, which returns early if this is true. A resumed fit repeats that work.
  bool should_interrupt() { return has_interrupted_ = has_interrupted_ || has_passed(); }
  bool has_interrupted() const { return has_interrupted_; }

 private:
  bool holds_on_any_process(bool condition) const {
    double process_count = condition;
    if (partition_) partition_->sum(&process_count, 1);
    return process_count > 0;
  }

  Clock::time_point start_ = Clock::now();
  double time_limit_;
  const Partition* partition_;
  bool has_limit_, has_interrupted_ = false;
};

}  // namespace polyad
