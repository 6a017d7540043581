#include "tucker/hosvd.h"

#include <optional>
#include <stdexcept>

#include "kernels/projection.h"
#include "linalg/leading_subspace.h"
#include "linalg/orientation.h"
#include "linalg/orthonormal.h"
#include "tucker/trim.h"

namespace polyad {
namespace {

// Each chosen rank leaves out at most `energy`.
template <class T, class P>
TuckerModel<P> truncated_hosvd(const ScaledTensor<T>& x, const HosvdOptions& options, double energy) {
  TuckerModel<P> model{{}, Matrices<Wide<T>>(x.order())};
  std::optional<Projection<P>> partial;
  for (int mode = 0; mode < x.order(); ++mode) {
    if (options.ranks[mode] == kKeepMode) continue;
    const auto reduce = [&](const auto& y) {
      const double share = y.norm > 0 ? std::pow(x.norm / y.norm, 2) : 1;
      model.bases[mode] = leading_subspace(y, mode, {options.ranks[mode], energy * share, options.slack});
      orient_columns(model.bases[mode]);
      if (options.sequential) partial = Projection<P>::of(y, model.bases, {mode});
    };
    partial ? reduce(partial->tensor()) : reduce(x);
  }
  model.core = partial ? std::move(*partial).whole() : whole_projection<P>(x, model.bases, model.reduced_modes());
  return model;
}

}  // namespace

// The squared error is at most the sum of what the modes leave out, so each gets an equal share of max_error². That
// bound is loose, and trimming the core then spends what remains.
template <class T, class P>
TuckerState<P> hosvd(const ScaledTensor<T>& x, const HosvdOptions& options) {
  if (options.max_error == 0) {
    TuckerModel<P> model = truncated_hosvd<T, P>(x, options, rounding_energy(x));
    const Estimate estimate = quick_estimate(x, model);
    return {std::move(model), estimate};
  }
  const double bound = options.max_error * options.max_error;
  const double rounding = 16 * epsilon<T> * (epsilon<T> + 1e-2 * options.max_error) + std::pow(64 * epsilon<double>, 2);
  const double budget = bound * (1 - 1e-8) - rounding;
  const double share = bound / std::ranges::count(options.ranks, kChooseRank);
  TuckerState<P> result;
  for (const double energy : {share, share / 2, 0.0}) {
    result.model = truncated_hosvd<T, P>(x, options, energy);
    result.estimate = final_estimate(x, result.model);
    if (result.estimate.squared_error <= budget) break;
  }
  if (result.estimate.squared_error > bound && x.precision() > epsilon<T>) {
    throw std::invalid_argument("the entries of x are too small for its dtype to meet max_error; scale x up");
  }
  if (x.norm > 0) result.estimate.squared_error += trim(result.model, x.norm, budget - result.estimate.squared_error);
  return result;
}

template <class T, class P>
TuckerState<P> projection_on(const ScaledTensor<T>& x, Matrices<Wide<T>> bases) {
  TuckerModel<P> model{{}, std::move(bases)};
  for (const int mode : model.reduced_modes()) model.bases[mode] = orthonormalized(std::move(model.bases[mode]));
  model.core = whole_projection<P>(x, model.bases, model.reduced_modes());
  const Estimate estimate = quick_estimate(x, model);
  return {std::move(model), estimate};
}

#define INSTANTIATE(T, P)                                                           \
  template TuckerState<P> hosvd<T, P>(const ScaledTensor<T>&, const HosvdOptions&); \
  template TuckerState<P> projection_on<T, P>(const ScaledTensor<T>&, Matrices<Wide<T>>);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
