// A Tucker fit to the observed entries alone. Filling the missing entries from the model and repeating HOOI slows down
// with the fraction that is missing; these sweeps do not.
#pragma once

#include <optional>

#include "tucker/hosvd.h"
#include "tucker/observed_als.h"

namespace polyad {

template <class T, class P>
class Completion final : public TuckerIteration<P> {
 public:
  using W = Wide<T>;

  // x is not zero, and outlives this.
  explicit Completion(const ScaledTensor<T>& x) : x_(x) {}

  void begin(TuckerState<P> start) override;
  void archive(Archive& archive) override;
  Progress step(const StopRule& rule) override { return extrapolation_.step(*als_, rule); }
  TuckerState<P> copy_state() const override;
  TuckerState<P> release() override { return copy_state(); }

  // For changes to the model or its ridge. The extrapolation begins again.
  ObservedAls<T>& restart_als() {
    extrapolation_.restart();
    return *als_;
  }

  // ‖model‖², missing entries included, over the ‖x‖² that is observed.
  double get_energy() const { return als_->energy(); }

 private:
  const ScaledTensor<T>& x_;
  Shape ranks_;
  std::optional<ObservedAls<T>> als_;
  Extrapolation extrapolation_;
};

// An imputed tensor has a norm near 1 unless the model has diverged. Above this it is not used.
inline constexpr double kMaxImputedNorm = 1e10;

// This process's slab of x.scale times: the model, plus `residual_weight` times its residual in the observed entries.
template <class T, class P>
Tensor<P> impute_missing(const ScaledTensor<T>& x, const TuckerModel<P>& model, double residual_weight);

// Bases of these `ranks`, which grow from rank 1. Each stage is the HOSVD of x imputed from the stage before. Zeros in
// the missing entries would give the HOSVD strong components in the shape of those entries, in place of weak true ones.
template <class T, class P>
Matrices<Wide<T>> grow_ranks(const ScaledTensor<T>& x, const Shape& ranks, Deadline& deadline);

}  // namespace polyad
