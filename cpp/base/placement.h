// Where the pool's workers may run.
//
// When no core is idle, as while OpenBLAS's threads spin after a NumPy product, Linux wakes a worker on the core of the
// thread that woke it, and the two take turns there. So that core is taken from the workers, if they can spare it.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <vector>

namespace polyad {

class Placement {
 public:
  void add(pthread_t worker) {
    workers_.push_back(worker);
    callers_core_ = -1;
  }

  // Returns whether the workers are now kept off this thread's core. It is free unless the thread has moved.
  bool avoid_this_core() {
#if defined(__linux__)
    const int core = sched_getcpu();
    if (core == callers_core_) return taken_core_ >= 0;
    cpu_set_t own, cores;
    if (core < 0 || sched_getaffinity(0, sizeof(own), &own) != 0) return false;
    // The process may have been confined since, so a core goes back only if the caller still has it.
    const bool gives_back = taken_core_ >= 0 && CPU_ISSET(taken_core_, &own);
    bool apart = true;
    for (const pthread_t worker : workers_) {
      if (pthread_getaffinity_np(worker, sizeof(cores), &cores) != 0) continue;
      if (gives_back) CPU_SET(taken_core_, &cores);
      const bool spare = CPU_COUNT(&cores) > std::ssize(workers_);
      if (spare) CPU_CLR(core, &cores);
      apart &= spare;
      pthread_setaffinity_np(worker, sizeof(cores), &cores);
    }
    callers_core_ = core;
    taken_core_ = apart ? core : -1;
#endif
    return taken_core_ >= 0;
  }

 private:
  std::vector<pthread_t> workers_;
  int callers_core_ = -1, taken_core_ = -1;
};

}  // namespace polyad
