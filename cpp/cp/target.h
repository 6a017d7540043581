// All that a CP method asks of the tensor x / ‖x‖. It hides the tensor's scalar type.
#pragma once

#include <memory>

#include "cp/model.h"
#include "kernels/scaled_tensor.h"
#include "linalg/factor_update.h"

namespace polyad {

template <class W>
class CpTarget {
 public:
  virtual ~CpTarget() = default;

  virtual void set_factor(int mode, const Matrix<W>& factor) = 0;

  // See DimensionTree::mttkrp.
  virtual void mttkrp(Matrix<W>& out, int mode, int upcoming) = 0;

  // The normal equations for the factor of `mode`. `model` has the factors that were last set. They are valid
  // for one solve, until the next call.
  virtual void normal_equations(NormalEquations<W>& out, const CpModel<W>& model, int mode) = 0;

  // Summed from the residual. With `as_returned`, in double precision for the factors rounded to the tensor's type.
  virtual double squared_error(const CpModel<W>& model, bool as_returned) = 0;

  // The entry at which x exceeds the model most, or with `either_sign` differs from it most; and that residual.
  virtual std::pair<Shape, double> largest_residual(const CpModel<W>& model, bool either_sign) const = 0;

  // The relative rounding error of the other results.
  virtual double precision() const = 0;

  virtual bool has_gaps() const = 0;

  // Whether it is complete and in single precision, with so many entries that roundings may average out.
  virtual bool averages_roundings() const = 0;

  virtual void archive(Archive& archive) = 0;
};

// x outlives the target, which is not used if x is zero. It may be the core of a compressed tensor, with that tensor's
// norm: errors then include the energy that the compression has `lost`, and so are those of the expanded model.
// A `gap_share` that is known may speed it up.
template <class T>
std::unique_ptr<CpTarget<Wide<T>>> make_target(const ScaledTensor<T>& x, Index rank, double lost = 0,
                                               double gap_share = 1);

}  // namespace polyad
