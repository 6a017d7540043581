#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/topics.h"
#include "kernels/mode_product.h"
#include "kernels/mttkrp.h"
#include "kernels/norm.h"
#include "linalg/cosines.h"
#include "linalg/independence.h"
#include "linalg/normal_equations.h"

namespace polyad::bindings {
namespace {

using Arrays = std::vector<py::array>;

double norm_of(const py::array& x, const py::dtype& dtype, int threads) {
  return with_scalar_of(dtype, [&]<class T>(T) {
    const Operand<T> tensor(x);
    double result = 0;
    without_gil(threads, [&] { result = norm(tensor.view().flat()); });
    return result;
  });
}

// A copy in double precision with unit or zero columns, and their lengths.
py::tuple unit_columns(const py::array& matrix) {
  return with_scalar_of(matrix.dtype(), [&]<class T>(T) -> py::tuple {
    const Output<Wide<T>> columns(matrix.shape(0), matrix.shape(1));
    const Output<double> lengths(Layout{{matrix.shape(1)}});
    copy(columns.matrix(), matrix_view<T>(matrix));
    normalize_columns(columns.matrix(), lengths.data);
    return py::make_tuple(columns.array, lengths.array);
  });
}

// None if they are declined.
py::object cosines_of(const py::array& a, const py::array& b) {
  return with_scalar_of(a.dtype(), [&]<class T>(T) {
    const MatrixView<T> left = matrix_view<T>(a), right = matrix_view<T>(b);
    const Output<Wide<T>> out(left.cols, right.cols);
    bool found = false;
    without_gil(1, [&, target = out.matrix()] { found = column_cosines(target, left, right); });
    return found ? py::object(out.array) : py::none();
  });
}

// Of a matrix in double precision. Each row of `sets` lists columns.
py::array independence_of(const py::array& matrix, const py::array_t<Index, py::array::c_style>& sets) {
  const Output<double> bounds(Layout{{sets.shape(0)}});
  with_scalar_of(matrix.dtype(), [&]<class T>(T) {
    without_gil(1, [&, a = matrix_view<Wide<T>>(matrix)] {
      bound_independence(bounds.data, a, sets.data(), sets.shape(0), sets.shape(1));
    });
  });
  return bounds.array;
}

py::array khatri_rao_of(const Arrays& matrices, int threads) {
  return with_scalar_of(matrices[0].dtype(), [&]<class T>(T) {
    std::vector<MatrixView<T>> factors = matrix_views<T>(matrices);
    Index rows = 1;
    for (const MatrixView<T>& factor : factors) rows *= factor.rows;
    const Output<T> out(rows, factors[0].cols);
    without_gil(threads, [&, target = out.matrix()] {
      Matrices<T> by_rows(factors.size());
      for (std::size_t i = 0; i < factors.size(); ++i) {
        if (factors[i].col_stride != 1) factors[i] = view(by_rows[i] = to_matrix<T>(factors[i]));
      }
      khatri_rao<T>(target, factors);
    });
    return out.array;
  });
}

py::array mode_products_of(const py::array& x, const py::dtype& dtype, const Arrays& matrices,
                           const std::vector<int>& modes, int threads) {
  return with_scalar_of(dtype, [&]<class T>(T) {
    const Operand<T> operand(x);
    const TensorView<T>& tensor = operand.view();
    std::vector<ModeOperand<T>> operands;
    for (std::size_t i = 0; i < modes.size(); ++i) operands.push_back({modes[i], matrix_view<T>(matrices[i])});
    const Output<T> out(layout_after(tensor, operands));
    without_gil(threads, [&] { multi_mode_product(out.data, tensor, std::move(operands)); });
    return out.array;
  });
}

// `others` are the factors of every mode but `mode`.
py::array mttkrp_of(const py::array& x, const Arrays& others, int mode, int threads) {
  return with_scalar_of(others[0].dtype(), [&]<class T>(T) {
    const std::vector<MatrixView<T>> factors = matrix_views<T>(others);
    const Operand<T> tensor(x);
    const Output<T> out(x.shape(mode), factors[0].cols);
    without_gil(threads,
                [&, target = out.matrix()] { DimensionTree<T>::mttkrp_once(target, tensor.view(), factors, mode); });
    return out.array;
  });
}

// None if the equations are declined.
py::object solution_of(const py::array& rhs, const Arrays& others, bool ordinary_only, int threads) {
  return with_scalar_of(rhs.dtype(), [&]<class T>(T) {
    const MatrixView<T> right = matrix_view<T>(rhs);
    const std::vector<MatrixView<T>> factors = matrix_views<T>(others);
    const Output<T> out(right.rows, right.cols);
    bool solved = false;
    without_gil(threads,
                [&, target = out.matrix()] { solved = solve_normal_equations(target, right, factors, ordinary_only); });
    return solved ? py::object(out.array) : py::none();
  });
}

}  // namespace

void register_kernels(py::module_& module) {
  module.def("norm", norm_of);
  module.def("unit_columns", unit_columns);
  module.def("column_cosines", cosines_of);
  module.def("independence", independence_of);
  module.def("khatri_rao", khatri_rao_of);
  module.def("mode_products", mode_products_of);
  module.def("mttkrp", mttkrp_of);
  module.def("solve_normal_equations", solution_of);
}

}  // namespace polyad::bindings
