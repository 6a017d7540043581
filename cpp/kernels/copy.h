// Copies between layouts and precisions.
#pragma once

#include "base/workspace.h"

namespace polyad {

// to = scale * from. The product is taken in double precision.
template <class To, class From>
void copy(MatrixSpan<To> to, const MatrixView<From>& from, double scale = 1);

template <class To, class From>
Matrix<To> to_matrix(const MatrixView<From>& from, double scale = 1) {
  Matrix<To> result(from.rows, from.cols);
  copy(span(result), from, scale);
  return result;
}

template <class To, class From>
Tensor<To> scaled_copy(const Tensor<From>& from, double scale) {
  Tensor<To> to{Layout(from)};
  copy(to.flat(), from.view().flat(), scale);
  return to;
}

// One contiguous row with its gaps as they are: itself, or if it has an encoding, a copy in `storage`.
template <class T>
MatrixView<T> decoded(const MatrixView<T>& row, Buffer<T>& storage) {
  if (!row.reading.encoding) return row;
  decode(storage.reserve(row.cols), row.data, row.cols, row.reading.encoding);
  return {storage.data(), 1, row.cols, row.cols, 1, row.conjugated, {.entries = row.reading.entries}};
}

// Copies the given columns of an unfolding.
template <class To, class From>
void gather(MatrixSpan<To> to, const Unfolding<From>& from, Range cols, double scale = 1) {
  from.for_parts({0, to.rows}, cols, [&](Range r, Range c, const MatrixView<From>& part) {
    copy(to.block(r, c.within(cols)), part, scale);
  });
}

// Copies them as rows.
template <class To, class From>
void gather_transposed(MatrixSpan<To> to, const Unfolding<From>& from, Range cols, double scale = 1) {
  from.for_parts({0, to.cols}, cols, [&](Range r, Range c, const MatrixView<From>& part) {
    copy(to.block(c.within(cols), r), part.transpose(), scale);
  });
}

// A block of an unfolding in another type, stored whichever way round is quicker to copy.
template <class To, class From>
MatrixView<To> converted(const Unfolding<From>& from, Range rows, Range cols, double scale, Buffer<To>& storage) {
  if (from.rows.stride < from.cols.stride) return converted(from.transpose(), cols, rows, scale, storage).transpose();
  const MatrixSpan<To> to = storage.matrix(rows.size(), cols.size());
  from.for_parts(rows, cols, [&](Range r, Range c, const MatrixView<From>& part) {
    copy(to.block(r.within(rows), c.within(cols)), part, scale);
  });
  return to.view();
}

// The reverse of gather, into the unfolding of a mode.
template <class T>
void scatter(T* tensor, Slabs s, Range cols, const MatrixView<T>& from) {
  Unfolding<T>::of_middle(tensor, s, {}).cols.for_runs(cols, [&](Range run, Index offset) {
    const MatrixView<T> piece =
        s.inner == 1 ? from.col_block(run.within(cols)).transpose() : from.col_block(run.within(cols));
    copy(MatrixSpan<T>{tensor + offset, piece.rows, piece.cols, s.inner == 1 ? s.middle : s.inner}, piece);
  });
}

}  // namespace polyad
