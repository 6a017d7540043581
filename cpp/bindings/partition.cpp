#include "bindings/arrays.h"
#include "bindings/topics.h"

namespace polyad::bindings {
namespace {

// Communicates through a Python object, so that nothing here is linked to MPI.
class PythonPartition final : public Partition {
 public:
  PythonPartition(int mode, Shape bounds, Index self, bool fortran, py::object group)
      : Partition(mode, std::move(bounds), self, fortran), group_(std::move(group)) {}

  void sum(double* data, Index count) const override { sum_of(data, count); }
  void sum(float* data, Index count) const override { sum_of(data, count); }

  void exchange(const void* sent, const Shape& sent_bytes, void* received, const Shape& received_bytes) const override {
    const py::gil_scoped_acquire gil;
    const auto bytes = [&](const void* data, const Shape& sizes) {
      return borrowed(static_cast<const std::uint8_t*>(data), std::accumulate(sizes.begin(), sizes.end(), Index{0}));
    };
    group_.attr("exchange")(bytes(sent, sent_bytes), sent_bytes, bytes(received, received_bytes), received_bytes);
  }

 private:
  template <class T>
  py::array borrowed(const T* data, Index count) const {
    return py::array_t<T>(count, data, group_);
  }

  template <class R>
  void sum_of(R* data, Index count) const {
    const py::gil_scoped_acquire gil;
    group_.attr("sum")(borrowed(data, count));
  }

  py::object group_;
};

}  // namespace

void register_partition(py::module_& module) {
  py::class_<Partition>(module, "Partition", py::module_local())
      .def(py::init([](int mode, Shape bounds, Index self, bool fortran, py::object group) -> Partition* {
        return new PythonPartition(mode, std::move(bounds), self, fortran, std::move(group));
      }))
      .def_readonly("fortran", &Partition::fortran);
}

}  // namespace polyad::bindings
