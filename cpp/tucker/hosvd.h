// The higher-order singular value decomposition.
#pragma once

#include "tucker/model.h"

namespace polyad {

struct HosvdOptions {
  Shape ranks;       // numbers, kKeepMode or kChooseRank
  double max_error;  // for the ranks that are chosen; 0 leaves out only rounding
  bool sequential;   // project after each mode, in ascending order
  double slack;      // see Truncation
};

template <class P>
struct TuckerState {
  TuckerModel<P> model;
  Estimate estimate;  // final, if there is a max_error

  void archive(Archive& archive) { archive(model, estimate); }
};

template <class T, class P>
TuckerState<P> hosvd(const ScaledTensor<T>& x, const HosvdOptions& options);

// The model whose bases span these columns.
template <class T, class P>
TuckerState<P> projection_on(const ScaledTensor<T>& x, Matrices<Wide<T>> bases);

// A method that improves on a start.
template <class P>
class TuckerIteration : public Iteration {
 public:
  // Either this or restoring comes first.
  virtual void begin(TuckerState<P> start) = 0;
  virtual void archive(Archive& archive) = 0;

  // The model so far. No step follows `release`.
  virtual TuckerState<P> copy_state() const = 0;
  virtual TuckerState<P> release() = 0;
};

}  // namespace polyad
