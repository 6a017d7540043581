// A compressed tensor on which a CP fit tries its starts.
#pragma once

#include "cp/solver.h"
#include "kernels/multiply.h"
#include "tucker/compression.h"

namespace polyad {

// The approximate weight of the best rank-1 fit to white noise of unit norm.
inline double estimate_noise_weight(const Layout& layout) {
  double roots = 0;
  for (const Index size : layout.shape) roots += std::sqrt(size);
  return roots / std::sqrt(layout.size());
}

template <class W>
class SearchCore {
 public:
  SearchCore(const Layout& layout, Compression<W> compression)
      : layout_(layout), compression_(std::move(compression)), tensor_(compression_.core.view(), 1.0) {}
  SearchCore(const SearchCore&) = delete;

  const ScaledTensor<W>& tensor() const { return tensor_; }
  Compression<W>& compression() { return compression_; }
  double lost() const { return compression_.lost; }

  // From the core's coordinates to the tensor's. The bases are orthonormal, so the Grams stay as they are.
  void expand(CpModel<W>& model) const {
    for (int mode = 0; mode < model.order(); ++mode) {
      const Matrix<W>& basis = compression_.bases[mode];
      if (basis.size() > 0) model.factors[mode] = product(view(basis), view(model.factors[mode]));
    }
  }

  // A component whose `energy` is not well above that of a fit to noise may stand in for one that the compression
  // missed.
  bool may_hide_component(double energy) const {
    return energy < 4 * lost() * std::pow(estimate_noise_weight(layout_), 2);
  }

 private:
  Layout layout_;
  Compression<W> compression_;
  ScaledTensor<W> tensor_;
};

}  // namespace polyad
