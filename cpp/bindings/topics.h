// One function for each part of the compiled module.
#pragma once

#include <pybind11/pybind11.h>

namespace polyad::bindings {

void register_kernels(pybind11::module_& module);
void register_partition(pybind11::module_& module);
void register_fit(pybind11::module_& module);
void register_batch(pybind11::module_& module);
void register_cp(pybind11::module_& module);
void register_tucker(pybind11::module_& module);
void register_undetermined(pybind11::module_& module);

}  // namespace polyad::bindings
