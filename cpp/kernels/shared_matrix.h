// An unfolding of a tensor that may be cut into slabs. Each process then has some of its rows, or some of its columns,
// and that axis runs through the processes in turn.
#pragma once

#include "kernels/copy.h"
#include "kernels/scaled_tensor.h"

namespace polyad {

template <class T>
struct SharedMatrix {
  const Distribution& x;
  Unfolding<T> local;
  Index rows, cols;
  bool rows_are_cut;

  static SharedMatrix of_mode(const ScaledTensor<T>& x, int mode) {
    return {x, Unfolding<T>::of_mode(x.local, mode), x.shape[mode], x.size() / x.shape[mode], x.cuts(mode)};
  }

  SharedMatrix transpose() const { return {x, local.transpose(), cols, rows, x.partition && !rows_are_cut}; }

  bool holds_entries() const { return local.rows.size() > 0 && local.cols.size() > 0; }
  Range own_rows() const { return rows_are_cut ? rows_of(x.partition->self) : Range{0, rows}; }
  Range own_cols() const { return transpose().own_rows(); }

  // Calls body(Unfolding) on blocks of whole columns. Each column reaches one process.
  template <class Body>
  void for_whole_columns(const Body& body) const {
    if (!rows_are_cut) return holds_entries() ? body(local) : void();
    const Index processes = x.partition->processes(), own = local.rows.size();
    Buffer<T> sent, received;
    for_blocks({0, cols}, processes * std::max<Index>(256, (1 << 20) / rows), [&](Range round) {
      const Index width = round.part(x.partition->self, processes).size();
      Shape sent_bytes, received_bytes;
      sent.reserve(own * round.size());
      for (Index p = 0; p < processes; ++p) {
        const Range part = round.part(p, processes);
        T* const first = sent.data() + own * (part.begin - round.begin);
        if (own * part.size() > 0) gather(MatrixSpan<T>{first, own, part.size(), part.size()}, local, part);
        sent_bytes.push_back(own * part.size() * sizeof(T));
        received_bytes.push_back(rows_of(p).size() * width * sizeof(T));
      }
      x.partition->exchange(sent.data(), sent_bytes, received.reserve(rows * width), received_bytes);
      if (width > 0) body(Unfolding<T>::of_middle(received.data(), {1, rows, width}, {}));
    });
  }

 private:
  Range rows_of(Index process) const {
    const Index each = rows / x.partition->bounds.back();
    return {x.partition->bounds[process] * each, x.partition->bounds[process + 1] * each};
  }
};

}  // namespace polyad
