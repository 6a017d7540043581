// The Khatri-Rao product, a few rows at a time. The last factor's index varies fastest.
#pragma once

#include <span>

#include "base/workspace.h"

namespace polyad {

// Matrices with contiguous rows and equally many columns. All of them are conjugated, or none.
template <class T>
using FactorViews = std::span<const MatrixView<T>>;

// The given rows of factors[0] ⊙ factors[1] ⊙ ...: a view of the factor if there is only one, or else of `storage`.
template <class T>
MatrixView<T> khatri_rao_rows(FactorViews<T> factors, Range rows, Buffer<T>& storage);

// The whole product, on all threads.
template <class T>
void khatri_rao(MatrixSpan<T> out, FactorViews<T> factors);

// out = in diag(scales), on all threads. `in` may be `out`.
template <class T>
void scale_columns(MatrixSpan<T> out, const MatrixView<T>& in, const T* scales);

}  // namespace polyad
