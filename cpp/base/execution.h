// How the work of one call is run: on how many threads, and how it learns that it should stop.
#pragma once

#include <chrono>
#include <functional>

namespace polyad {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Governs the kernels called on this thread while it lives. Without one they run serially and to the end.
class Execution {
 public:
  // `check` is called now and then, and throws to abandon the work.
  Execution(int threads, std::function<void()> check, double seconds_between_checks);
  ~Execution();
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  static bool is_active();
  static int threads();
  static void poll();

 private:
  int threads_;
  std::function<void()> check_;
  double seconds_between_checks_;
  Clock::time_point last_check_{};
  Execution* enclosing_;
};

// Runs a library routine that cannot poll. If it is long, it gets a thread of its own, so that the caller can leave
// it behind on an interrupt: `routine` must own, or share ownership of, everything that it touches.
void run_uninterruptible(double flops, std::function<void()> routine);

}  // namespace polyad
