#include "base/execution.h"

#include <future>
#include <system_error>
#include <thread>
#include <utility>

#include "base/workspace.h"

namespace polyad {
namespace {

thread_local Execution* current_execution = nullptr;

}  // namespace

Execution::Execution(int threads, std::function<void()> check, double seconds_between_checks)
    : threads_(threads),
      check_(std::move(check)),
      seconds_between_checks_(seconds_between_checks),
      enclosing_(std::exchange(current_execution, this)) {}

Execution::~Execution() {
  current_execution = enclosing_;
  if (!enclosing_) release_large_blocks();
}

bool Execution::is_active() { return current_execution != nullptr; }

int Execution::threads() { return current_execution ? current_execution->threads_ : 1; }

void Execution::poll() {
  Execution* self = current_execution;
  if (!self) return;
  if (self->seconds_between_checks_ > 0) {
    if (self->last_check_ == Clock::time_point{}) self->last_check_ = Clock::now();
    if (seconds_since(self->last_check_) < self->seconds_between_checks_) return;
    self->last_check_ = Clock::now();
  }
  self->check_();
}

void run_uninterruptible(double flops, std::function<void()> routine) {
  constexpr double kQuickFlops = 2e8;
  Execution::poll();
  if (flops < kQuickFlops) return routine();
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(routine));
  std::future<void> done = task->get_future();
  try {
    std::thread([task] { (*task)(); }).detach();
  } catch (const std::system_error&) {  // the process may start no more threads
    (*task)();
  }
  while (done.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) Execution::poll();
  done.get();
}

}  // namespace polyad
