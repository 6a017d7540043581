// A Tucker model with orthonormal factors, whose core is the projection of x on them.
#pragma once

#include <optional>
#include <span>

#include "base/archive.h"
#include "base/estimate.h"
#include "kernels/scaled_tensor.h"

namespace polyad {

// Ranks that are not numbers.
inline constexpr Index kKeepMode = -1, kChooseRank = 0;

// The arithmetic is in P: the tensor's type T, or Wide<T> where single precision would spoil the error.
template <class P>
struct TuckerModel {
  Tensor<P> core;           // in the units and storage order of x
  Matrices<Wide<P>> bases;  // empty where the factor is the identity

  std::vector<int> reduced_modes() const {
    std::vector<int> modes;
    modes.reserve(bases.size());
    for (int mode = 0; mode < std::ssize(bases); ++mode) {
      if (bases[mode].size() > 0) modes.push_back(mode);
    }
    return modes;
  }

  void archive(Archive& archive) { archive(core, bases); }
};

// ‖x‖² − ‖core‖², as a share of ‖x‖².
template <class T, class P>
Estimate quick_estimate(const ScaledTensor<T>& x, const TuckerModel<P>& model);

// The same from the residual. With `as_returned`, in double precision for the model rounded to T.
template <class T, class P>
Estimate exact_estimate(const ScaledTensor<T>& x, const TuckerModel<P>& model, bool as_returned);

// The quick estimate of a large single-precision projection, if the roundings in its core average out.
template <class T, class P>
std::optional<Estimate> averaged_estimate(const ScaledTensor<T>& x, const TuckerModel<P>& model) {
  if (std::is_same_v<P, Wide<P>> || x.has_gaps() || x.size() < kEntriesToAverage || x.norm == 0) return std::nullopt;
  double fourth_powers = 0;
  for (const P entry : std::span(model.core.data(), model.core.size())) {
    const double share = Eigen::numext::abs2(static_cast<Wide<P>>(entry) / x.norm);
    fourth_powers += share * share;
  }
  const Estimate quick = quick_estimate(x, model);
  return quick.averages_out(std::sqrt(fourth_powers)) ? std::optional(quick) : std::nullopt;
}

// The first of the quick and the exact estimate that is good enough to report.
template <class T, class P>
Estimate final_estimate(const ScaledTensor<T>& x, const TuckerModel<P>& model) {
  const Estimate quick = quick_estimate(x, model);
  return quick.is_final() && std::is_same_v<T, P> ? quick : exact_estimate(x, model, true);
}

}  // namespace polyad
