// Least squares for the parts of a Tucker model over the observed entries. In each, the model is factor · Z along one
// mode, where the `design` Z is the core multiplied by all other factors. Each process has the part of Z
// that meets its slab.
#pragma once

#include "base/workspace.h"
#include "kernels/scaled_tensor.h"

namespace polyad {

// The factor that best fits x.scale x. `ridge`, unless it is empty, is added to the Gram of every row.
template <class T>
Matrix<Wide<T>> best_rows(const ScaledTensor<T>& x, const TensorView<Wide<T>>& design, int mode,
                          const Matrix<Wide<T>>& ridge = {});

// Replaces Z by factorᴴ E, where E is `weight` x − factor Z on the observed entries and 0 elsewhere. Returns ‖E‖².
// All are this process's share.
template <class T>
double project_residual(Tensor<Wide<T>>& design, const ScaledTensor<T>& x, double weight, const Matrix<Wide<T>>& factor,
                        int mode);

}  // namespace polyad
