// NumPy arrays as views, and results as NumPy arrays. Python has checked dtypes, shapes and, where it is needed,
// contiguity.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <bit>

#include "base/distribution.h"
#include "kernels/copy.h"

namespace polyad::bindings {

namespace py = pybind11;

// Calls body(T{}) with the scalar type of the array.
template <class Body>
auto with_scalar_of(const py::dtype& dtype, const Body& body) {
  switch (dtype.char_()) {
    case 'f':
      return body(float{});
    case 'd':
      return body(double{});
    case 'F':
      return body(std::complex<float>{});
    case 'D':
      return body(std::complex<double>{});
  }
  throw py::type_error("unsupported dtype");
}

inline Layout layout_of(const py::array& array) {
  return {Shape(array.shape(), array.shape() + array.ndim()), !(array.flags() & py::array::c_style)};
}

inline Encoding encoding_of(const py::array& array, const Spacing* spacing = nullptr) {
  const py::dtype dtype = array.dtype();
  const bool swapped = dtype.byteorder() == (std::endian::native == std::endian::little ? '>' : '<');
  const bool aligned = array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  if (std::string_view("fdFD").find(dtype.char_()) != std::string_view::npos && aligned && !swapped && !spacing)
    return {};
  return {spacing, dtype.kind(), static_cast<unsigned char>(dtype.itemsize()), swapped};
}

// Of a contiguous array with any dtype and alignment.
inline Source source_of(const py::array& array, const Partition* partition = nullptr,
                        Index spare_bytes = std::numeric_limits<Index>::max()) {
  Source source{layout_of(array), array.data(), encoding_of(array), partition, spare_bytes};
  if (partition) source.layout.fortran = partition->fortran;
  return source;
}

// A tensor that is read only once or twice, with any strides and any dtype that is computed in T. Only a small one is
// copied.
template <class T>
class Operand {
 public:
  explicit Operand(const py::array& array) : view_{layout_of(array), static_cast<const T*>(array.data())} {
    constexpr Index kSmallBytes = 256 << 10;
    if (!(array.flags() & (py::array::c_style | py::array::f_style))) {
      spacing_.emplace(array.data(), view_.shape, Shape(array.strides(), array.strides() + array.ndim()));
      view_.fortran = false;
    }
    view_.reading.encoding = encoding_of(array, spacing_ ? &*spacing_ : nullptr);
    if (view_.size() > kSmallBytes / Index{sizeof(T)}) return;
    view_.data = decoded(view_.flat(), storage_).data;
    view_.reading = {};
  }
  Operand(const Operand&) = delete;

  const TensorView<T>& view() const { return view_; }
  Source source() const { return {view_, view_.data, view_.reading.encoding}; }

 private:
  std::optional<Spacing> spacing_;
  Buffer<T> storage_;
  TensorView<T> view_;
};

template <class T>
TensorView<T> tensor_view(const py::array& array) {
  return {layout_of(array), static_cast<const T*>(array.data())};
}

template <class T>
MatrixView<T> matrix_view(const py::array& array) {
  const Index rows = array.shape(0), cols = array.shape(1);
  const bool c_order = array.flags() & py::array::c_style;
  return {static_cast<const T*>(array.data()), rows, cols, c_order ? cols : 1, c_order ? 1 : rows};
}

template <class T>
std::vector<MatrixView<T>> matrix_views(const std::vector<py::array>& arrays) {
  std::vector<MatrixView<T>> views;
  for (const py::array& array : arrays) views.push_back(matrix_view<T>(array));
  return views;
}

template <class T>
Matrices<T> to_matrices(const std::vector<py::array>& arrays) {
  Matrices<T> matrices;
  for (const py::array& array : arrays) matrices.push_back(to_matrix<T>(matrix_view<T>(array)));
  return matrices;
}

template <class T>
struct Output {
  py::array array;
  T* data;

  explicit Output(const Layout& layout)
      : array(py::dtype::of<T>(), layout.shape, strides_of(layout)), data(static_cast<T*>(array.mutable_data())) {}

  Output(Index rows, Index cols) : Output(Layout{{rows, cols}}) {}

  MatrixSpan<T> matrix() const { return {data, array.shape(0), array.shape(1), array.shape(1)}; }

 private:
  static Shape strides_of(const Layout& layout) {
    Shape strides(layout.order());
    for (int mode = 0; mode < layout.order(); ++mode) strides[mode] = layout.around(mode).inner * sizeof(T);
    return strides;
  }
};

template <class T, class From>
py::array to_numpy(const Matrix<From>& matrix) {
  const Output<T> out(matrix.rows(), matrix.cols());
  copy(out.matrix(), view(matrix));
  return out.array;
}

}  // namespace polyad::bindings
