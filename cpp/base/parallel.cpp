#include "base/parallel.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/placement.h"

namespace polyad {
namespace {

// Idle threads spin this long before they sleep: waking one costs more than the gaps inside an iteration.
constexpr double kSpinSeconds = 200e-6;

struct Cancelled {};

struct Job;
thread_local const Job* current_job = nullptr;

struct Job {
  void (*run)(const void*, Index);
  const void* body;
  Index count;
  int threads;
  const Job* parent = current_job;
  std::atomic<Index> next{0};
  std::atomic<int> helpers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void fail() {
    if (!failed.exchange(true)) error = std::current_exception();
    next = count;
  }

  bool descends_from(const Job* ancestor) const {
    return parent == ancestor || (parent && parent->descends_from(ancestor));
  }

  void work() {
    const Job* const enclosing = std::exchange(current_job, this);
    try {
      for (Index task = next++; task < count; task = next++) {
        run(body, task);
        Execution::poll();
      }
    } catch (...) {
      fail();
    }
    current_job = enclosing;
  }
};

// Spins until ready() or for kSpinSeconds, and says which. Yielding lets in a thread of ours on the same core, but
// forfeits this one's turn to any stranger there.
template <class Ready>
bool spin_until(const Ready& ready, bool yields) {
  const Clock::time_point start = Clock::now();
  for (int turn = 1; !ready(); ++turn) {
    if (turn % 256 != 0) continue;
    if (seconds_since(start) > kSpinSeconds) return false;
    if (yields) std::this_thread::yield();
  }
  return true;
}

class Pool {
 public:
  // The pool is never destroyed, so its threads may outlive main(). A forked child has none of them, and perhaps a
  // locked mutex: it abandons its parent's pool and starts another.
  static Pool& instance() {
    Pool* pool = instance_.load();
    if (pool) return *pool;
    auto fresh = std::make_unique<Pool>();
    return instance_.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  void run(Job& job) {
    publish(job);
    job.work();
    {
      const std::lock_guard lock(mutex_);
      std::erase(jobs_, &job);
    }
    // While its last tasks run elsewhere, help with the loops that they start.
    while (job.helpers > 0) {
      const unsigned seen = published_;
      if (Job* nested = join_a_job(&job)) {
        help(*nested);
      } else if (!spin_until([&] { return job.helpers == 0 || published_ != seen; }, !apart_)) {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
      try {
        if (!job.failed) Execution::poll();
      } catch (...) {
        job.fail();
      }
    }
  }

 private:
  void publish(Job& job) {
    const std::lock_guard lock(mutex_);
    const Index wanted = std::min<Index>(job.threads, job.count) - 1;
    const bool may_move = !job.parent && (sleepers_ == workers_ || workers_ < wanted);
    try {
      for (; workers_ < wanted; ++workers_) {
        std::thread worker([this] { serve(); });
        const pthread_t handle = worker.native_handle();
        worker.detach();
        placement_.add(handle);
        apart_ = false;
      }
    } catch (const std::system_error&) {
      // The process may start no more threads; those that it has do the work.
    }
    if (may_move) apart_ = placement_.avoid_this_core();
    jobs_.push_back(&job);
    ++published_;
    for (Index i = 0; i < std::min(wanted, sleepers_); ++i) wake_.notify_one();
  }

  Job* join_a_job(const Job* ancestor = nullptr) {
    const std::lock_guard lock(mutex_);
    for (Job* job : jobs_) {
      if (job->next >= job->count || job->helpers + 1 >= job->threads || !job->descends_from(ancestor)) continue;
      ++job->helpers;
      return job;
    }
    return nullptr;
  }

  static void help(Job& job) {
    {
      const Execution execution(
          job.threads,
          [&job] {
            if (job.failed) throw Cancelled{};
          },
          0);
      job.work();
    }
    --job.helpers;  // the job may be gone after this
  }

  [[noreturn]] void serve() {
    while (true) {
      const unsigned seen = published_;
      if (Job* job = join_a_job()) {
        help(*job);
        continue;
      }
      const auto news = [&] { return published_ != seen; };
      if (spin_until(news, !apart_)) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, news);
      --sleepers_;
    }
  }

  static inline std::atomic<Pool*> instance_{nullptr};
  static inline const int fork_handler_ = pthread_atfork(nullptr, nullptr, [] { instance_ = nullptr; });

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Job*> jobs_;
  std::atomic<unsigned> published_{0};
  Index workers_ = 0, sleepers_ = 0;
  Placement placement_;
  std::atomic<bool> apart_{false};
};

// Each part of a sum after the first needs memory for its result, and time to add it in.
Index affordable_parts(Index wanted, Index terms, Index result_bytes, Index budget_bytes, Index least_terms = 256) {
  return std::max<Index>(1, std::min({wanted, terms / least_terms, 1 + budget_bytes / result_bytes}));
}

}  // namespace

void run_tasks(Index count, void (*run)(const void*, Index), const void* body) {
  Job job{run, body, count, Execution::threads()};
  job.threads > 1 ? Pool::instance().run(job) : job.work();
  if (job.error) std::rethrow_exception(job.error);
}

// Long runs of rows stream best and share what a task prepares, so rows are cut finely only when terms cannot be.
SumSplit SumSplit::by_rows(Index rows, Index row_bytes, Index terms, double work, Least least) {
  constexpr Index kEnoughTasks = 32;
  const Index tasks = task_count(work), enough = std::min(tasks, kEnoughTasks);
  const Index row_parts = std::clamp<Index>(rows / least.rows, 1, tasks);
  const Index term_parts = affordable_parts(ceil_div(enough, row_parts), terms, rows * row_bytes, 4 << 20, least.terms);
  return {std::max(row_parts, std::min(enough / term_parts, rows / kRowGrain)), term_parts};
}

SumSplit SumSplit::by_terms(Index rows, Index row_bytes, Index terms, double work) {
  constexpr Index kEnoughTasks = 16;
  const Index enough = std::min(task_count(work), kEnoughTasks);
  const Index term_parts = affordable_parts(enough, terms, rows * row_bytes, 12 << 20);
  return {std::max<Index>(1, std::min(enough / term_parts, rows / (4 * kRowGrain))), term_parts};
}

}  // namespace polyad
