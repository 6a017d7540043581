// The state of a fit as bytes. A class lists its fields once, in `archive(Archive&)`, for saving and for restoring.
// They are the solver cache of a checkpoint: a change to any list needs a new kSolverRevision, in fit/fit.h.
#pragma once

#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/workspace.h"

namespace polyad {

class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view saved) : unread_(saved), restores_(true) {}

  bool restores() const { return restores_; }
  const std::string& written() const { return written_; }

  template <class... Fields>
  void operator()(Fields&... fields) {
    (visit(fields), ...);
  }

  // Saves a value and returns it, or returns the one that was saved.
  template <class T>
  T value(T present) {
    visit(present);
    return present;
  }

 private:
  template <class T>
  void visit(T& field) {
    if constexpr (requires { field.archive(*this); }) {
      field.archive(*this);
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      transfer(&field, sizeof(T));
    }
  }

  template <class T, int Rows>
  void visit(Eigen::Matrix<T, Rows, Eigen::Dynamic, Eigen::RowMajor>& matrix) {
    const Index rows = value(matrix.rows());
    matrix.resize(rows, value(matrix.cols()));
    transfer(matrix.data(), matrix.size() * sizeof(T));
  }

  template <class T>
  void visit(Tensor<T>& tensor) {
    Layout layout = tensor;
    (*this)(layout.shape, layout.fortran);
    if (layout.shape.empty()) return;
    if (restores_) tensor = Tensor<T>(layout);
    transfer(tensor.data(), tensor.size() * sizeof(T));
  }

  template <class T>
  void visit(std::vector<T>& items) {
    items.resize(value(items.size()));
    for (T& item : items) visit(item);
  }

  template <class T>
  void visit(std::optional<T>& item) {
    if (!value(item.has_value())) return item.reset();
    visit(item ? *item : item.emplace());
  }

  void transfer(void* data, std::size_t bytes) {
    if (bytes == 0) return;
    if (!restores_) return void(written_.append(static_cast<const char*>(data), bytes));
    if (bytes > unread_.size()) throw std::invalid_argument("the solver cache of the checkpoint is truncated");
    std::memcpy(data, unread_.data(), bytes);
    unread_.remove_prefix(bytes);
  }

  std::string written_;
  std::string_view unread_;
  bool restores_ = false;
};

}  // namespace polyad
