// A tensor that may be cut into slabs, one for each process. Everything else in a fit is whole on every process, and
// has the same bits there, so all processes take the same branches. Only the thread that began a fit may communicate.
#pragma once

#include "base/workspace.h"

namespace polyad {

class Partition {
 public:
  // Process p has the indices bounds[p], ..., bounds[p + 1] - 1 of `mode`, which may be none.
  Partition(int mode, Shape bounds, Index self, bool fortran)
      : mode(mode), bounds(std::move(bounds)), self(self), fortran(fortran) {}
  virtual ~Partition() = default;

  Index processes() const { return std::ssize(bounds) - 1; }
  Range range_of(Index process) const { return {bounds[process], bounds[process + 1]}; }

  // Replaces each number by its sum over the processes.
  virtual void sum(double* data, Index count) const = 0;
  virtual void sum(float* data, Index count) const = 0;

  // Sends consecutive parts of `sent` to each process in turn, and lays what each sends end to end.
  virtual void exchange(const void* sent, const Shape& sent_bytes, void* received,
                        const Shape& received_bytes) const = 0;

  const int mode;
  const Shape bounds;
  const Index self;
  const bool fortran;  // the order of all slabs, which a thin one does not show
};

// The layout of the whole tensor, and who holds it. Without a partition this process does, and sums cost nothing.
struct Distribution : Layout {
  const Partition* partition = nullptr;
  Index spare_bytes = std::numeric_limits<Index>::max();  // for a workspace that is not essential

  // From the layout of this process's slab.
  static Distribution of_slab(Layout slab, const Partition* partition, Index spare_bytes) {
    if (partition) slab.shape[partition->mode] = partition->bounds.back();
    return {std::move(slab), partition, spare_bytes};
  }

  bool cuts(int mode) const { return partition && partition->mode == mode; }
  bool cuts_any(const std::vector<int>& modes) const { return partition && std::ranges::count(modes, partition->mode); }

  // The indices of a mode that this process has.
  Range own(int mode) const { return cuts(mode) ? partition->range_of(partition->self) : Range{0, shape[mode]}; }

  // The layout of the thickest slab, from which every process makes the same plans.
  Layout thickest() const;

  // Where an entry of this process's slab lies in the whole tensor.
  Index whole_offset(Index offset) const;

  template <class T>
  void sum(T* data, Index count) const {
    if (partition) partition->sum(reinterpret_cast<Real<T>*>(data), count * (is_complex<T> ? 2 : 1));
  }

  double total(double term) const {
    sum(&term, 1);
    return term;
  }

  // If `mode` is partitioned, completes a matrix with a row for each of its indices from the local rows of each
  // process.
  template <class T>
  void all_gather_rows(Matrix<T>& matrix, int mode) const {
    if (!cuts(mode)) return;
    matrix.topRows(own(mode).begin).setZero();
    matrix.bottomRows(matrix.rows() - own(mode).end).setZero();
    sum(matrix.data(), matrix.size());
  }

  // The value of each process.
  std::vector<double> each(double value) const;
};

// A tensor as it is handed to a fit.
struct Source {
  Layout layout;  // of this process's slab
  const void* data;
  Encoding encoding{};
  const Partition* partition = nullptr;
  Index spare_bytes = std::numeric_limits<Index>::max();

  Distribution distribution() const { return Distribution::of_slab(layout, partition, spare_bytes); }
};

}  // namespace polyad
