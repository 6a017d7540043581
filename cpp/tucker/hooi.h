// Higher-order orthogonal iteration: alternating least squares for a Tucker model.
#pragma once

#include <span>

#include "kernels/copy.h"
#include "tucker/hosvd.h"

namespace polyad {

template <class T, class P>
class Hooi final : public TuckerIteration<P> {
 public:
  // x outlives this.
  explicit Hooi(const ScaledTensor<T>& x) : x_(x), spares_(x.order()) {}

  void begin(TuckerState<P> start) override {
    model_ = std::move(start.model);
    estimate_ = start.estimate;
  }

  void archive(Archive& archive) override {
    archive(model_, estimate_, spares_, last_gain_, overshoot_, may_overshoot_);
  }

  // Sets each basis in turn to the leading subspace of x projected on the others.
  Progress step(const StopRule& rule) override;

  TuckerState<P> copy_state() const override { return {{scaled_copy<P>(model_.core, 1), model_.bases}, estimate_}; }
  TuckerState<P> release() override { return {std::move(model_), estimate_}; }

 private:
  template <class S>
  void update_modes(const TensorView<S>& y, std::span<const int> modes, const StopRule& rule);
  template <class S>
  void update_basis(const ScaledTensor<S>& y, int mode, const StopRule& rule);
  double relax(double gain, const StopRule& rule);

  const ScaledTensor<T>& x_;
  TuckerModel<P> model_;
  Estimate estimate_;
  Matrices<Wide<T>> spares_;
  double movement_ = 0, last_gain_ = kInconclusive, overshoot_ = 0;
  bool may_overshoot_ = true;
};

}  // namespace polyad
