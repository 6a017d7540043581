// Runs C++ work while other Python threads run, and while Ctrl-C still works.
#pragma once

#include <functional>

namespace polyad::bindings {

void remember_main_thread();

// `meanwhile` is called now and then, with the GIL.
void without_gil(int threads, const std::function<void()>& work, const std::function<void()>& meanwhile = {});

}  // namespace polyad::bindings
