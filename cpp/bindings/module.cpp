#include "base/types.h"
#include "bindings/gil.h"
#include "bindings/topics.h"

PYBIND11_MODULE(POLYAD_MODULE, module) {
  using namespace polyad::bindings;
  remember_main_thread();
  pybind11::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      PyErr_SetString(PyExc_MemoryError, "there is not enough memory for this call");
    }
  });
  module.attr("eigen_version") = pybind11::make_tuple(EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION, EIGEN_PATCH_VERSION);
  module.attr("vector_bits") = 64 * Eigen::internal::packet_traits<double>::size;
  register_kernels(module);
  register_partition(module);
  register_fit(module);
  register_batch(module);
  register_cp(module);
  register_tucker(module);
  register_undetermined(module);
}
