#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/topics.h"
#include "fit/fit.h"
#include "fit/tucker_problem.h"
#include "linalg/leading_subspace.h"
#include "tucker/observed.h"

namespace polyad::bindings {
namespace {

// With `widen`, single-precision data is computed on in double precision. A given start has unit columns
// in double precision, and an empty one for a mode that is kept.
Plan plan_tucker(const py::dtype& dtype, const HosvdOptions& start, const SearchOptions& search, const StopRule& rule,
                 bool widen, const std::vector<py::array>& bases) {
  return with_scalar_of(dtype, [&]<class T>(T) {
    const auto plan = [&]<class P>(P) {
      return Plan{search, rule, [start, rule, given = to_matrices<Wide<T>>(bases)](const Source& source) {
                    return make_tucker_problem<T, P>(source, start, rule.max_iter > 0, given);
                  }};
    };
    return widen ? plan(Wide<T>{}) : plan(T{});
  });
}

// The rows of factor `mode` that fit the observed entries best, where `design_unit` times `design` is the model without
// that factor.
py::array tucker_scores(const py::array& x, const py::array& design, int mode, double design_unit, int threads) {
  return with_scalar_of(x.dtype(), [&]<class T>(T) {
    using W = Wide<T>;
    const Source tensor = source_of(x);
    TensorView<W> rest = tensor_view<W>(design);
    rest.fortran = tensor.layout.fortran;  // Python stores it so; NumPy cannot say which order a thin array has
    Matrix<W> scores;
    without_gil(threads, [&] {
      const ScaledTensor<T> scaled(tensor);
      scores = best_rows(scaled, rest, mode) / (scaled.scale * design_unit);
    });
    return to_numpy<T>(scores);
  });
}

Shape multilinear_rank(const py::array& x, double max_error, int threads) {
  return with_scalar_of(x.dtype(), [&]<class T>(T) {
    const Source tensor = source_of(x);
    Shape ranks;
    without_gil(threads, [&] {
      const ScaledTensor<T> scaled(tensor, "a rank computation");
      for (int mode = 0; mode < scaled.order(); ++mode) {
        const bool known = mode == 1 && scaled.order() == 2;  // a matrix has one rank
        ranks.push_back(known ? ranks[0] : mode_rank(scaled, mode, max_error * max_error));
      }
    });
    return ranks;
  });
}

}  // namespace

void register_tucker(py::module_& module) {
  module.attr("KEEP_MODE") = kKeepMode;
  module.attr("CHOOSE_RANK") = kChooseRank;
  py::class_<HosvdOptions>(module, "HosvdOptions", py::module_local()).def(py::init<Shape, double, bool, double>());
  module.def("plan_tucker", plan_tucker);
  module.def("tucker_scores", tucker_scores);
  module.def("multilinear_rank", multilinear_rank);
}

}  // namespace polyad::bindings
