// Uninitialised, aligned memory. Small blocks are recycled within a thread, so that an iteration allocates nothing.
#pragma once

#include <cstddef>
#include <utility>

#include "base/views.h"

namespace polyad {

struct MemoryBlock {
  void* data = nullptr;
  std::size_t bytes = 0;
};

MemoryBlock acquire_memory(std::size_t bytes);
void release_memory(MemoryBlock block) noexcept;

// Two large blocks are recycled too, until this is called. An Execution does so when it ends.
void release_large_blocks() noexcept;

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }
  Buffer(Buffer&& other) noexcept : block_(std::exchange(other.block_, {})) {}
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Buffer() { clear(); }

  // Makes room for `size` entries. The contents are lost if the buffer has to grow.
  T* reserve(Index size) {
    const std::size_t bytes = static_cast<std::size_t>(size) * sizeof(T);
    if (bytes > block_.bytes) {
      clear();
      block_ = acquire_memory(bytes);
    }
    return data();
  }
  MatrixSpan<T> matrix(Index rows, Index cols) { return {reserve(rows * cols), rows, cols, cols}; }
  T* data() const { return static_cast<T*>(block_.data); }
  void clear() {
    if (block_.data) release_memory(std::exchange(block_, {}));
  }

 private:
  MemoryBlock block_;
};

// A contiguous tensor that owns its entries.
template <class T>
struct Tensor : Layout {
  Buffer<T> storage;

  Tensor() = default;
  explicit Tensor(Layout layout) : Layout(std::move(layout)), storage(size()) {}
  T* data() const { return storage.data(); }
  MatrixSpan<T> flat() const { return {data(), 1, size(), size()}; }
  TensorView<T> view() const { return {*this, data()}; }
};

}  // namespace polyad
