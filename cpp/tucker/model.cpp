#include "tucker/model.h"

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/norm.h"
#include "kernels/projection.h"

namespace polyad {
namespace {

// This process's share. The model is rebuilt in A, a few slices at a time: enough that rereading the core costs little.
template <class A, class T, class P>
double squared_error_in(const ScaledTensor<T>& x, const TuckerModel<P>& model) {
  if (x.local.size() == 0) return 0;
  Tensor<A> core{Layout(model.core)};
  for_blocks({0, core.size()}, 4096, [&](Range part) {
    const Matrix<T> rounded = to_matrix<T>(model.core.view().flat().col_block(part));
    copy(core.flat().col_block(part), view(rounded), x.scale);
  });
  if (x.partition && !x.cuts_any(model.reduced_modes())) core = own_slab(core, x);
  Matrices<A> bases(x.order());
  for (const int mode : model.reduced_modes())
    bases[mode] = to_matrix<A>(view(to_matrix<T>(view(model.bases[mode]).row_block(x.own(mode)))));

  const int outermost = x.position(0);
  const bool kept = bases[outermost].size() == 0;
  const Index slabs = x.local.shape[outermost], slab_size = x.local.size() / slabs;
  const Index step = std::max<Index>(1, std::max<Index>(1 << 15, kept ? 0 : core.size() / 2) / slab_size);
  const auto error_of = [&](Range blocks) {
    double total = 0;
    Buffer<A> fitted(std::min(step, slabs) * slab_size);
    for_blocks({blocks.begin * step, std::min(slabs, blocks.end * step)}, step, [&](Range rows) {
      std::vector<ModeOperand<A>> operands;
      for (const int mode : model.reduced_modes()) {
        operands.push_back({mode, mode == outermost ? view(bases[mode]).row_block(rows) : view(bases[mode])});
      }
      multi_mode_product(fitted.data(), kept ? core.view().slabs(rows) : core.view(), std::move(operands));
      const MatrixView<T> data = x.local.slabs(rows).flat();
      total += parallel_total(rows.size() * slab_size, 0.1 * rows.size() * slab_size, [&](Range part) {
        return squared_distance(data.col_block(part), x.scale, fitted.data() + part.begin, 1024);
      });
      Execution::poll();
    });
    return total;
  };
  const Index blocks = ceil_div(slabs, step);
  const bool small_blocks = step * slab_size <= (1 << 17);  // threads may each hold one
  const double squares = small_blocks ? parallel_total(blocks, x.local.size(), error_of) : error_of({0, blocks});
  return squares / (x.scaled_norm() * x.scaled_norm());
}

}  // namespace

template <class T, class P>
Estimate quick_estimate(const ScaledTensor<T>& x, const TuckerModel<P>& model) {
  if (x.norm == 0) return {0, 0};
  const double kept = norm(model.core.data(), model.core.size()) / x.norm;
  return {1 - kept * kept, x.order() * (x.precision() / epsilon<T> * epsilon<P> + 4 * epsilon<double>)};
}

template <class T, class P>
Estimate exact_estimate(const ScaledTensor<T>& x, const TuckerModel<P>& model, bool as_returned) {
  if (x.norm == 0) return {0, 0};
  return {x.total(as_returned ? squared_error_in<Wide<T>>(x, model) : squared_error_in<P>(x, model)), 0};
}

#define INSTANTIATE(T, P)                                                          \
  template Estimate quick_estimate(const ScaledTensor<T>&, const TuckerModel<P>&); \
  template Estimate exact_estimate(const ScaledTensor<T>&, const TuckerModel<P>&, bool);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
