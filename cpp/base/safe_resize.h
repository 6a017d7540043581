// If Eigen's own resize runs out of memory, the matrix keeps the block that it has just freed, and frees it again.
// This one leaves it empty. It covers Matrix<T>, the only kind that changes from one large size to another.
#pragma once

#include "base/huge_pages.h"

#define RESIZE_SAFELY(T)                                                                                              \
  template <>                                                                                                         \
  inline void DenseStorage_impl<T, Dynamic, Dynamic, Dynamic, RowMajor>::resize(Index size, Index rows, Index cols) { \
    if (size != this->size()) {                                                                                       \
      DenseStorage_impl().swap(*this);                                                                                \
      m_data = conditional_aligned_new_auto<T, Align>(size);                                                          \
    }                                                                                                                 \
    m_rows = rows;                                                                                                    \
    m_cols = cols;                                                                                                    \
  }

namespace Eigen::internal {
RESIZE_SAFELY(float)
RESIZE_SAFELY(double)
RESIZE_SAFELY(std::complex<float>)
RESIZE_SAFELY(std::complex<double>)
}  // namespace Eigen::internal

#undef RESIZE_SAFELY
