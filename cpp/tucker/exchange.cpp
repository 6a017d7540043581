#include "tucker/exchange.h"

#include "base/run.h"
#include "kernels/gram.h"
#include "kernels/multiply.h"
#include "linalg/hermitian_eigen.h"
#include "tucker/hooi.h"

namespace polyad {

template <class W>
double compute_slice_energy(const Tensor<W>& core, int mode, Index index) {
  if (index >= core.shape[mode]) return 0;
  return HermitianEigen<W>(gram_of_rows<W, W>(Unfolding<W>::of_mode(core.view(), mode), 1)).values()[index];
}

template <class T, class P>
TuckerModel<P> expand_ranks(const ScaledTensor<T>& x, Matrices<Wide<T>> bases, Random& random, Deadline& deadline) {
  constexpr Index kMaxExtraColumns = 8, kSweeps = 2;
  for (Matrix<Wide<T>>& basis : bases) {
    if (basis.size() == 0) continue;
    // At most a quarter of the mode, so that a projection stays much smaller than x.
    const Index extra = std::min({kMaxExtraColumns, ceil_div(basis.rows(), 4), basis.rows() - basis.cols()});
    Matrix<Wide<T>> columns = random.matrix<Wide<T>>(basis.rows(), basis.cols() + extra);
    columns.leftCols(basis.cols()) = basis;
    basis = std::move(columns);
  }
  Hooi<T, P> hooi(x);
  hooi.begin(projection_on<T, P>(x, std::move(bases)));
  const StopRule rule{.tol = 0, .factor_tol = -1, .max_iter = kSweeps, .time_limit = 0};
  for (Run run; run.reason == StopReason::none && !deadline.should_interrupt();) run.step(hooi, rule);
  return hooi.release().model;
}

template <class W>
Contraction<W> contract_ranks(const TuckerModel<W>& expanded, const Shape& ranks, Random* random) {
  constexpr Index kRandomSurplus = 1;
  constexpr long kStageSweeps = 4, kFinalSweeps = 20;
  const ScaledTensor<W> core(expanded.core.view());
  const std::vector<int> modes = expanded.reduced_modes();
  Index surplus = 0;
  for (const int mode : modes) surplus = std::max(surplus, core.shape[mode] - ranks[mode]);
  surplus = std::max<Index>(0, random ? std::min(surplus - 1, kRandomSurplus) : surplus - 1);
  const auto get_rank = [&](int mode) { return std::min(core.shape[mode], ranks[mode] + surplus); };

  TuckerState<W> state{{scaled_copy<W>(expanded.core, 1), Matrices<W>(core.order())}, {}};
  for (const int mode : modes) state.model.bases[mode].setIdentity(core.shape[mode], core.shape[mode]);
  for (; surplus >= 0; --surplus) {
    HosvdOptions options{.ranks = Shape(core.order(), kKeepMode), .max_error = 0, .sequential = true, .slack = 1e-2};
    for (const int mode : modes) options.ranks[mode] = get_rank(mode);
    Matrices<W> bases =
        random ? Matrices<W>(core.order()) : hosvd<W, W>(ScaledTensor<W>(state.model.core.view()), options).model.bases;
    for (const int mode : modes) {
      bases[mode] = random ? random->matrix<W>(core.shape[mode], get_rank(mode))
                           : product(view(state.model.bases[mode]), view(bases[mode]));
    }
    random = nullptr;
    Hooi<W, W> hooi(core);
    hooi.begin(projection_on<W, W>(core, std::move(bases)));
    const StopRule rule{
        .tol = 1e-4, .factor_tol = -1, .max_iter = surplus > 0 ? kStageSweeps : kFinalSweeps, .time_limit = 0};
    for (Run run; run.reason == StopReason::none;) run.step(hooi, rule);
    state = hooi.release();
  }
  for (const int mode : modes) {
    state.model.bases[mode] = product(view(expanded.bases[mode]), view(state.model.bases[mode]));
  }
  return {std::move(state.model.bases), state.estimate.error()};
}

#define INSTANTIATE(W)                                                \
  template double compute_slice_energy(const Tensor<W>&, int, Index); \
  template Contraction<W> contract_ranks(const TuckerModel<W>&, const Shape&, Random*);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T, P) \
  template TuckerModel<P> expand_ranks<T, P>(const ScaledTensor<T>&, Matrices<Wide<T>>, Random&, Deadline&);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
