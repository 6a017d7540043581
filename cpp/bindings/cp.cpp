#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/topics.h"
#include "fit/cp_problem.h"
#include "fit/fit.h"

namespace polyad::bindings {
namespace {

// A given start has unit columns in double precision, and real weights.
Plan plan_cp(const py::dtype& dtype, const CpOptions& options, const SearchOptions& search, const StopRule& rule,
             const std::vector<double>& weights, const std::vector<py::array>& factors) {
  return with_scalar_of(dtype, [&]<class T>(T) {
    std::optional<CpModel<Wide<T>>> given;
    if (!factors.empty()) {
      given.emplace(to_matrices<Wide<T>>(factors));
      std::ranges::copy(weights, given->weights.begin());
    }
    return Plan{search, rule, [options, given = std::move(given)](const Source& source) {
                  return std::make_unique<CpProblem<T>>(ScaledTensor<T>(source), options, given);
                }};
  });
}

// `factors` have unit columns in double precision. That of `mode` is not read.
py::array cp_scores(const py::array& x, const py::dtype& dtype, const std::vector<py::array>& factors, int mode,
                    bool nonneg, const std::vector<double>& ridge, int threads) {
  return with_scalar_of(dtype, [&]<class T>(T) {
    using W = Wide<T>;
    const Operand<T> tensor(x);
    const Matrices<W> columns = to_matrices<W>(factors);
    Matrix<W> scores;
    without_gil(threads, [&] {
      const RowVector<double> ridges = Eigen::Map<const RowVector<double>>(ridge.data(), std::ssize(ridge));
      scores = best_factor(ScaledTensor<T>(tensor.source()), CpModel<W>(columns), mode, nonneg, ridges);
    });
    return to_numpy<T>(scores);
  });
}

}  // namespace

void register_cp(py::module_& module) {
  py::enum_<CpMethod>(module, "CpMethod", py::module_local())
      .value("auto", CpMethod::automatic)
      .value("als", CpMethod::als)
      .value("gauss_newton", CpMethod::gauss_newton);
  py::enum_<StartKind>(module, "StartKind", py::module_local())
      .value("random", StartKind::random)
      .value("positive", StartKind::positive)
      .value("svd", StartKind::svd)
      .value("gevd", StartKind::gevd);
  py::class_<CpObjective>(module, "CpObjective", py::module_local())
      .def(py::init<std::vector<int>, double, std::vector<int>>());
  py::class_<CpOptions>(module, "CpOptions", py::module_local())
      .def(py::init<Index, CpMethod, CpObjective, std::vector<StartKind>, std::vector<StartKind>, bool, Shape,
                    std::uint64_t>(),
           py::kw_only(), py::arg("rank"), py::arg("method"), py::arg("objective"), py::arg("first_kinds"),
           py::arg("repeated_kinds"), py::arg("grows"), py::arg("core_sizes"), py::arg("seed"));
  module.def("plan_cp", plan_cp);
  module.def("cp_scores", cp_scores);
}

}  // namespace polyad::bindings
