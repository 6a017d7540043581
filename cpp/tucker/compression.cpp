#include "tucker/compression.h"

#include "kernels/copy.h"
#include "kernels/norm.h"
#include "kernels/projection.h"
#include "linalg/leading_subspace.h"

namespace polyad {
namespace {

// The modes that shrink, those that shrink most first. Ties go to the last in storage: MPI jobs tend to cut the
// first, and mixing the mode that is cut makes every process hold the whole sketch.
std::vector<int> shrinking_modes(const Layout& layout, const Shape& sizes) {
  std::vector<int> modes;
  for (int position = layout.order() - 1; position >= 0; --position) {
    if (const int mode = layout.position(position); sizes[mode] < layout.shape[mode]) modes.push_back(mode);
  }
  std::ranges::stable_sort(modes, {}, [&](int mode) { return static_cast<double>(sizes[mode]) / layout.shape[mode]; });
  return modes;
}

}  // namespace

Index compression_workspace(const Layout& layout, const Shape& sizes) {
  const std::vector<int> modes = shrinking_modes(layout, sizes);
  if (modes.empty()) return layout.size();
  const int mode = modes[modes.size() > 1];
  const Index partial = layout.resized(mode, sizes[mode]).size();
  return partial + partial / layout.shape[mode] * sizes[mode];
}

// The first pass mixes one mode at random, which keeps the other modes' subspaces and their ratio of signal to noise.
// The second projects x on those subspaces, and what is left gives the first mode's.
template <class T>
Compression<Wide<T>> compress(const ScaledTensor<T>& x, const Shape& sizes, Random random) {
  using W = Wide<T>;
  constexpr int kSteps = 2;
  const std::vector<int> modes = shrinking_modes(x, sizes), others(modes.begin() + 1, modes.end());
  Matrices<W> bases(x.order());
  for (const int mode : modes) bases[mode] = random.matrix<W>(x.shape[mode], sizes[mode]);
  bases[modes[0]] /= std::sqrt(bases[modes[0]].size());
  const auto shrink = [&](const Projection<T>& partial, int mode) {
    bases[mode] = rough_subspace(partial.tensor(), mode, std::move(bases[mode]), kSteps);
  };
  const auto two_passes = [&] {
    if (!others.empty()) {
      Projection<T> sketch(x);
      sketch.project(bases, {modes[0]});
      for (const int mode : others) {
        shrink(sketch, mode);
        if (mode != others.back()) sketch.project(bases, {mode});
      }
    }
    Projection<T> partial(x);
    partial.project(bases, others);
    shrink(partial, modes[0]);
    partial.project(bases, {modes[0]});
    return partial;
  };
  Projection<T> partial = two_passes();
  // Zeros in many gaps are heavy noise, which the bases now found shut out far better than a random one.
  for (int round = 0; round < 2 && x.has_gaps() && partial.tensor().norm < 0.7 * x.norm; ++round)
    partial = two_passes();

  const Tensor<T> result = std::move(partial).whole();
  Tensor<W> core{Layout(result)};
  copy(core.flat(), result.view().flat(), x.scale);
  copy(core.flat(), core.view().flat(), 1 / x.scaled_norm());
  const double kept = norm(core.data(), core.size()), lost = 1 - kept * kept;
  if (lost > 8 * x.precision() + 64 * epsilon<double>) return {std::move(bases), std::move(core), lost};
  // The loss is rounding. Left in the core's norm, it would pass for an error of √ε that hides weaker components.
  copy(core.flat(), core.view().flat(), 1 / kept);
  return {std::move(bases), std::move(core), 0};
}

#define INSTANTIATE(T) template Compression<Wide<T>> compress(const ScaledTensor<T>&, const Shape&, Random);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
