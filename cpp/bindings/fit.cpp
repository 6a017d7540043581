#include "fit/fit.h"

#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/topics.h"
#include "kernels/fingerprint.h"

namespace polyad::bindings {
namespace {

struct FitHandle {
  py::array tensor;  // which the fit reads in place
  int threads;
  std::unique_ptr<Fit> fit;
};

ResumeState convert_to_state(const std::map<std::string, py::array>& arrays) {
  ResumeState state;
  for (const auto& [name, array] : arrays) {
    const auto add_array = [&]<class W>(W) {
      const py::array_t<W, py::array::c_style | py::array::forcecast> dense(array);
      std::copy_n(dense.data(), dense.size(), state.add_array<W>(name, layout_of(array).shape));
    };
    array.dtype().kind() == 'c' ? add_array(std::complex<double>{}) : add_array(double{});
  }
  return state;
}

py::dict export_state(const FitHandle& self) {
  py::dict arrays;
  for (const auto& [name, array] : self.fit->export_state().arrays) {
    arrays[py::str(name)] = py::array(py::dtype(array.is_complex ? "D" : "d"), array.shape, array.values.data());
  }
  return arrays;
}

// The partition, if there is one, outlives the fit. See Fit::begin.
FitHandle begin(const Plan& plan, const py::array& x, const Partition* partition, Index spare_bytes, int threads,
                const std::map<std::string, py::array>& arrays, std::string_view solver_cache) {
  const ResumeState state = convert_to_state(arrays);
  FitHandle handle{x, threads, nullptr};
  without_gil(threads, [&, source = source_of(x, partition, spare_bytes)] {
    handle.fit = plan.make(source);
    handle.fit->begin(state, solver_cache);
  });
  return handle;
}

std::uint64_t fingerprint_of(const py::array& x, const Partition* partition, int threads) {
  std::uint64_t result = 0;
  without_gil(threads,
              [&, source = source_of(x, partition), bytes = x.itemsize()] { result = fingerprint(source, bytes); });
  return result;
}

bool advance(FitHandle& self, double seconds) {
  bool ended = false;
  without_gil(self.threads, [&] { ended = self.fit->advance(seconds); });
  return ended;
}

py::tuple conclude(const FitHandle& self) {
  without_gil(self.threads, [&] { self.fit->conclude(); });
  const Output<std::uint8_t> packed(Layout{{self.fit->packed_bytes()}});
  self.fit->pack_into(reinterpret_cast<std::byte*>(packed.data));
  const std::vector<double> report = self.fit->report();
  return py::make_tuple(packed.array, py::array_t<double>(report.size(), report.data()));
}

}  // namespace

void register_fit(py::module_& module) {
  module.attr("STOP_REASONS") = std::vector<std::string>(std::begin(kStopReasonNames), std::end(kStopReasonNames));
  py::class_<StopRule>(module, "StopRule", py::module_local()).def(py::init<double, double, long, double>());
  module.attr("SOLVER_REVISION") = kSolverRevision;
  py::class_<SearchOptions>(module, "SearchOptions", py::module_local())
      .def(py::init<Index, bool, bool, std::uint64_t>(), py::kw_only(), py::arg("start_count"), py::arg("exchanges"),
           py::arg("adds_ridge"), py::arg("seed"));
  py::class_<FitHandle>(module, "Fit", py::module_local())
      .def("advance", advance)
      .def("get_state", export_state)
      .def("get_solver_cache", [](FitHandle& self) { return py::bytes(self.fit->export_solver_cache()); })
      .def("latest", [](const FitHandle& self) { return self.fit->get_latest_iteration(); })
      .def("conclude", conclude);
  py::class_<Plan>(module, "Plan", py::module_local()).def("begin", begin);
  module.def("fingerprint", fingerprint_of);
}

}  // namespace polyad::bindings
