#include "bindings/gil.h"

#include <pthread.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include "base/execution.h"

namespace polyad::bindings {
namespace {

namespace py = pybind11;

constexpr double kSecondsBetweenSignalChecks = 0.05;

unsigned long main_thread;  // the only one on which Python runs signal handlers

// Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, which would run
// destructors that need the GIL. Such a thread waits here for the process to end.
void retake_gil(PyThreadState* state) {
  struct WaitIfUnwound {
    bool returned = false;
    ~WaitIfUnwound() {
      while (!returned) pause();
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.returned = true;
}

}  // namespace

void remember_main_thread() {
  main_thread = py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
}

void without_gil(int threads, const std::function<void()>& work, const std::function<void()>& meanwhile) {
  const bool gets_signals = PyThread_get_thread_ident() == main_thread;
  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  const auto check = [&] {
    if (!gets_signals && !meanwhile) return;
    retake_gil(state);
    struct Release {
      ~Release() { PyEval_SaveThread(); }
    } release;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (meanwhile) meanwhile();
  };
  try {
    const Execution execution(threads, check, kSecondsBetweenSignalChecks);
    work();
  } catch (...) {
    error = std::current_exception();
  }
  retake_gil(state);
  if (error) std::rethrow_exception(error);
}

}  // namespace polyad::bindings
